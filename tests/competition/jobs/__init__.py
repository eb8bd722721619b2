"""Tests of `competition.jobs`."""
