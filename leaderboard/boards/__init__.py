"""The pages and API endpoints of boards, and their response cache."""
