"""Background jobs. The database row holds a job's state; a queue message only notifies a worker."""
