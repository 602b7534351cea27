"""Each stored format, as the script that makes it from the one before."""
