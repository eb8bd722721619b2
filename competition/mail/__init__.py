"""The outbox, through which all email is sent."""
