"""Tests of competition.submissions."""
