"""All that the app knows of Segment Anything 2.1: its files, its network, and how it is prompted."""
