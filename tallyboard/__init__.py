"""The Django project: settings, URLs, processes, the command line and the API client."""
