"""Tests of `leaderboard.publication`."""
