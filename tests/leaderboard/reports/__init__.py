"""Tests of `leaderboard.reports`."""
