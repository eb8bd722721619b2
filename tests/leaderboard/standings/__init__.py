"""Tests of `leaderboard.standings`."""
