"""Middleware for errors, logs and rate limits."""
