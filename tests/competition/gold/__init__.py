"""Tests of `competition.gold`."""
