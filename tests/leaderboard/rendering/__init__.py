"""Tests of `leaderboard.rendering`."""
