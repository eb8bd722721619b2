"""Utilities that depend on no model."""
