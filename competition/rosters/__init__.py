"""The import of a course's roster as invitations."""
