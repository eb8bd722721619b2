"""The navigation and the downloads of boards."""
