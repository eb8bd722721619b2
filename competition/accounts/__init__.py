"""User accounts, API tokens and site administration."""
