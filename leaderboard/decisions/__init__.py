"""Decisions that change who is ranked, and by which run."""
