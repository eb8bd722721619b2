"""The analyses that read predictions. Only workers import this package."""
