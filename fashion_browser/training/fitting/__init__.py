"""What every stage of training shares: the run, the loop, checkpoints and devices."""
