"""Team operations shared by the views, the API and the command line."""
