"""Tests of competition.community."""
