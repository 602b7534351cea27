"""The Browse page: find photos, look into them, and keep what you find.

A dropped photo goes from `drag_drop` into the navigator's `BrowseState` (`navigation`, `state`). `open_photo`
analyses it, `results` searches with that analysis, and `tiles` shows what was found.
"""
