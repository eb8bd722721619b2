"""Tests of `leaderboard.corrections`."""
