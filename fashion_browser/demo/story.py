"""Draws the demo's colour story: one outfit, and pieces that go with it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.demo.designs import DYES, Design
from fashion_browser.demo.outfits import Accessory, Outfit, draw_accessory, draw_outfit
from fashion_browser.demo.scenes import Picture, draw_flat


class StoryPhoto(NamedTuple):
    path: Path
    kind: str | None  # None for the outfit.
    mask: np.ndarray  # Of all but the backdrop.


def _design(dye: str, labels: str, seed: int) -> Design:
    category, pattern, sleeve, length, neckline, fabric, fit = labels.split()
    accents = DYES["cream"], DYES["camel"], DYES["sage"]
    return Design(category, pattern, sleeve, length, neckline, fabric, fit, dye, DYES[dye], accents, seed)


_COAT = _design("camel", "Coat solid long_sleeve no_dress v_neckline cotton conventional", 2)
_SKIRT = _design("burgundy", "Skirt pleated sleeveless maxi_length no_neckline chiffon conventional", 1)
_SWEATER = _design("cream", "Sweater solid long_sleeve no_dress crew_neckline knit conventional", 1)
_BLOUSE = _design("forest", "Blouse floral long_sleeve no_dress v_neckline chiffon conventional", 4)
_BOOTS = Accessory("shoes", "boots", "chocolate", DYES["chocolate"])
_BAG = Accessory("bag", "saddle-bag", "burgundy", DYES["burgundy"])
_HAT = Accessory("hat", "fedora", "forest", DYES["forest"])


def write_story(folder: Path) -> dict[str, StoryPhoto]:
    """Draws the story's photos, and returns them by a short name."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, photos = np.random.default_rng(3), {}

    def keep(name: str, stem: str, kind: str | None, picture: Picture) -> None:
        photos[name] = StoryPhoto(folder / f"{stem}.jpg", kind, picture.segments > 0)
        picture.image.save(photos[name].path, quality=90)

    look = draw_outfit(Outfit((_SKIRT, _SWEATER, _COAT), (_BOOTS, _BAG, _HAT)), rng, 1200)
    keep("look", "autumn-look", None, look)
    for design in (_COAT, _SKIRT, _SWEATER, _BLOUSE):
        name = design.category.lower()
        keep(name, f"{design.colour_name}-{name}", design.kind, draw_flat(design, rng, 800))
    for accessory in (_BOOTS, _BAG, _HAT):
        picture = draw_accessory(accessory, rng, 640)
        keep(accessory.kind, f"{accessory.colour_name}-{accessory.style}", accessory.kind, picture)
    return photos
