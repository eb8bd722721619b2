"""Tests of `leaderboard.boards`."""
