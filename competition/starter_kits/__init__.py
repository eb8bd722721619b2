"""Baseline training for organizers, and starting kits for teams."""
