"""Tests of competition.bundles."""
