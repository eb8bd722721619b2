"""The home page, and each competition's overview, terms and data pages."""
