"""Tests of competition.starter_kits."""
