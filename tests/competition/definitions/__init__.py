"""Tests of competition.definitions."""
