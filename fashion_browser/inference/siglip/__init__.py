"""All that the app knows of SigLIP: its files, and its encoders of pictures and of words."""
