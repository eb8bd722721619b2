"""Scores submissions with a built-in or custom scorer, and manages scoring versions."""
