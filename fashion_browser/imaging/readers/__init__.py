"""A reader for each kind of picture file. `decode.open_photo` chooses among them."""
