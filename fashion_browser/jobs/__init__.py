"""Training jobs, their events, and the trainer as a child process."""
