"""Template tags and filters for boards and reports."""
