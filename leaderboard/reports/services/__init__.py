"""Builds reports, comparisons and error analyses from stored results."""
