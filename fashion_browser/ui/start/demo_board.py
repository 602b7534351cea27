"""Arranges the finished board that the demo opens on."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter

from fashion_browser.demo.designs import DYES
from fashion_browser.demo.story import StoryPhoto
from fashion_browser.desk import canvas
from fashion_browser.desk.boards import swatch_item
from fashion_browser.desk.cutouts import frame_of
from fashion_browser.garments import Box
from fashion_browser.imaging.silhouette import WHOLE_PHOTO, Silhouette
from fashion_browser.library.edits.boards import BoardStyle, CanvasItem
from fashion_browser.library.library import Library
from fashion_browser.library.records import PieceRef
from fashion_browser.translation import N_, _
from fashion_browser.ui.browse.canvas.painting import with_text, with_unwrapped_text

# Each picture's centre, height and angle, from the bottom layer up.
_PLACES = {
    "look": (240 + 480j, 960, 0),
    "coat": (725 + 435j, 560, 0),
    "skirt": (1030 + 555j, 350, 0),
    "sweater": (1040 + 255j, 200, -4),
    "blouse": (1295 + 275j, 210, 4),
    "hat": (1295 + 65j, 85, 8),
    "bag": (1310 + 490j, 175, 0),
    "shoes": (1315 + 665j, 135, 0),
}
_LOOK_CROP = Box(1 / 6, 0, 5 / 6, 1)
_SWATCHES = {
    "camel": N_("Camel hair"),
    "burgundy": N_("Oxblood"),
    "cream": N_("Oatmeal"),
    "forest": N_("Pine"),
    "chocolate": N_("Bitter chocolate"),
}
_LEFT, _SWATCH_TOP, _SWATCH_SCALE = 530, 800, 0.72


def arrange_story(library: Library, story: dict[str, StoryPhoto]) -> None:
    """Makes the board. Its outlines are the drawings' exact ones, so it needs no model and no download."""
    title = _("Autumn story")
    items = [_picture(library, story[name], *place) for name, place in _PLACES.items()]
    heading = with_unwrapped_text(CanvasItem("heading", 1, 1, text_size=76), title)
    items += canvas.in_rows([heading], _LEFT + 0j)
    swatches = [
        replace(swatch_item(f"#{bytes(DYES[dye]).hex()}"), text=_(name)) for dye, name in _SWATCHES.items()
    ]
    corner = complex(_LEFT, _SWATCH_TOP)
    items += canvas.scaled(canvas.in_rows(swatches, corner, np.inf, canvas.GAP / 2), _SWATCH_SCALE, corner)
    words = _("A long coat over pleats and a fine knit. Double-click a piece to find more like it.")
    note = with_text(CanvasItem("note", 230, 1, angle=-2, text_size=19), words)
    items.append(canvas.put_at(note, 1295 + 878j))
    board = library.boards.create(title).id
    library.canvases.change(board, title, canvas.stacked(items, ()), style=BoardStyle("A3"))


def _picture(library: Library, photo: StoryPhoto, centre: complex, height: float, angle: float) -> CanvasItem:
    number, outline = library.photos.find(photo.path) or 0, None
    item = CanvasItem(
        "photo", 1, height, centre.real, centre.imag, angle % 360, photo=number, crop=_LOOK_CROP
    )
    if photo.kind:
        # A little inside the mask, whose last pixels are half paper.
        outline = Silhouette.of_map(gaussian_filter(photo.mask.astype(np.float32), 1.5) - 0.7, WHOLE_PHOTO)
        item = replace(item, piece=PieceRef(photo.kind, outline.box), cut_out=True, crop=None)
        library.outlines.mend(number, item.piece, outline)
    frame = frame_of(item, outline).scaled(*photo.mask.shape[::-1])
    return replace(item, width=height * frame.width / frame.height)
