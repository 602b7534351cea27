"""What a photo says about itself, and writing tags where other programs read them."""
