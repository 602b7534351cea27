"""Drawn outfits, with boxes under meaningless names: the top, each shoe, and hair, which no kind covers."""

import csv

import numpy as np
from scipy import ndimage

from fashion_browser.demo.outfits import choose_outfit, draw_outfit
from fashion_browser.demo.sketch import SEGMENTS

NAMES = {"hair": "zib", "top": "quon", "shoes": "vel"}


def write_boxed_outfits(folder, trained, tested):
    """Returns the sheet. The test photos come first, and the last photo has the only box of "rare"."""
    rows = []
    for number in range(tested + trained):
        rng, split = np.random.default_rng([3, number]), "test" if number < tested else "train"
        picture = draw_outfit(choose_outfit(rng), rng, 280)
        picture.image.save(folder / f"{number}.png")
        for segment, name in NAMES.items():
            pixels = picture.segments == SEGMENTS.index(segment)
            patches = ndimage.label(pixels)[0] if segment == "shoes" else 1 * pixels
            for down, across in ndimage.find_objects(patches):
                rows.append((f"{number}.png", name, across.start, down.start, across.stop, down.stop, split))
    rows.append((rows[-1][0], "rare", 0, 0, 30, 30, "train"))
    with (folder / "boxes.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("image", "category", "x1", "y1", "x2", "y2", "split"), *rows])
    return folder / "boxes.csv"
