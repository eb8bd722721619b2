"""Runs an organizer's Python file that scores one item at a time."""
