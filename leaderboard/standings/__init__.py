"""Computes and caches the ranked rows of boards. Callers check the viewer's permissions."""
