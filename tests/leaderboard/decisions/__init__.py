"""Tests of `leaderboard.decisions`."""
