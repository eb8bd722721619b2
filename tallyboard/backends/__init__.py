"""Adapters for storage, cache, queue and form rendering, which the settings name."""
