"""Tests of `leaderboard.exports`."""
