"""Tests of competition.accounts."""
