"""What is suspect in a dataset's labels."""
