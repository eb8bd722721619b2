"""The web server, workers and sweep, and their supervisor."""
