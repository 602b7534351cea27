"""Every garment and accessory in a photo, from its one backbone pass."""
