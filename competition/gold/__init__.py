"""Validates gold files, computes their splits, and scans downloads for copies of them."""
