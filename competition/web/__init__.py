"""Helpers shared by views and API endpoints."""
