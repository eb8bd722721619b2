"""Updating a competition from its competition folder."""
