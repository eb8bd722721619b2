"""Setup operations shared by the views and the API."""
