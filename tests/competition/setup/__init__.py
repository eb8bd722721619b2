"""Tests of competition.setup."""
