"""Teaching a tag: pages of guesses, answered yes or no."""
