"""Tests of `competition.permissions`."""
