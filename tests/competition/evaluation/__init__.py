"""Tests of `competition.evaluation`."""
