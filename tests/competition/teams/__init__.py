"""Tests of competition.teams."""
