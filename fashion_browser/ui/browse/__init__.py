"""The Browse page: find photos, look into them, and keep what you find.

A dropped photo reaches the grid in three steps. `drag_drop` makes it the photo of a new `BrowseState`
(`state`). `context` has it loaded and analysed. `results` has `result_set` search with that analysis, and
shows the photos.
"""
