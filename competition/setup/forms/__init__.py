"""Forms of the setup pages."""
