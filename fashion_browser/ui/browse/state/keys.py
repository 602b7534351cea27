"""The keys and gestures that have no menu entry, for Help."""

from fashion_browser.translation import N_

KEYS = (
    (N_("Arrows, Home, End"), N_("Move in the grid; with Shift, select a range")),
    (N_("Ctrl+Space"), N_("Add the photo to the selection, or take it out")),
    (N_("Enter"), N_("Find garments like the photo")),
    (N_("Space"), N_("Open or close the large preview")),
    (N_("Esc"), N_("Clear the selection, then end the search")),
    (N_("+, −, 0, arrows"), N_("On a photo: zoom, fit and pan")),
    (N_("Shift+drag"), N_("On the photo: pan")),
    (N_("Enter"), N_("On a zoomed photo: search for what is in view")),
    (N_("Delete"), N_("On a tag: remove it")),
    (N_("Alt+click"), N_("On a filter or a tag: leave those photos out")),
    (N_("Shift+Enter"), N_("In a note: start a new line")),
    (N_("[, ], arrows, Enter"), N_("On a canvas: select, move and open items")),
    (N_("Space+drag"), N_("On a canvas: pan")),
    (N_("Shift+drag, Enter"), N_("On the map: lasso, or select what is in view")),
)
