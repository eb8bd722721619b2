"""Tests of `competition.core`."""
