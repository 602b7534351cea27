"""What Browse shows and says, and its rules, without Qt."""
