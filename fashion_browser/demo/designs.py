"""What to draw: a garment's labels, colours and trims, chosen at random from plausible ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from fashion_browser.demo.dyes import DENIMS, DYES, LEATHERS, Rgb, accents_for
from fashion_browser.garments import AttributeGroup, GarmentType, LabelSchema

_Option = TypeVar("_Option")


class _Style(NamedTuple):
    """Choices are words apart by spaces; a repeated word is likelier."""

    weight: float
    garment_type: GarmentType
    patterns: str
    fabrics: str
    fits: str
    sleeves: str = "sleeveless"
    necklines: str = "no_neckline"
    lengths: str = "no_dress"


_LONG, _ANY_SLEEVE = "long_sleeve", "long_sleeve short_sleeve sleeveless"
_CREW, _V = "crew_neckline", "v_neckline"
_ANY_NECK, _ANY_FIT, _EASY = f"{_CREW} {_V} square_neckline", "tight conventional loose", "conventional loose"
_PRETTY = "floral floral floral solid solid graphic striped embroidered lattice"
_STYLES = {
    "Dress": _Style(
        18,
        "full",
        f"{_PRETTY} pleated pleated",
        "chiffon cotton chiffon cotton knit",
        _ANY_FIT,
        _ANY_SLEEVE,
        _ANY_NECK,
        "mini_length maxi_length",
    ),
    "Tee": _Style(
        13, "upper", "graphic graphic striped solid", "cotton", _EASY, "short_sleeve", f"{_CREW} {_CREW} {_V}"
    ),
    "Blouse": _Style(9, "upper", _PRETTY, "chiffon", _EASY, f"{_LONG} short_sleeve", _ANY_NECK),
    "Skirt": _Style(
        8,
        "lower",
        "pleated pleated floral lattice solid solid striped",
        "chiffon cotton cotton denim leather",
        _ANY_FIT,
    ),
    "Sweater": _Style(7, "upper", "solid striped graphic", "knit", _EASY, _LONG, f"{_CREW} {_CREW} {_V}"),
    "Shorts": _Style(6, "lower", "solid solid striped floral", "cotton cotton denim", _EASY),
    "Jeans": _Style(6, "lower", "solid", "denim", _ANY_FIT),
    "Tank": _Style(5, "upper", "solid striped floral graphic", "cotton", _ANY_FIT, necklines=_ANY_NECK),
    "Cardigan": _Style(4, "upper", "solid solid striped", "knit", _EASY, _LONG, _V),
    "Jacket": _Style(4, "upper", "solid", "denim denim leather cotton faux", "conventional", _LONG),
    "Button-Down": _Style(
        3.5, "upper", "striped lattice solid", "cotton", _EASY, f"{_LONG} {_LONG} short_sleeve"
    ),
    "Blazer": _Style(3, "upper", "solid solid lattice", "cotton", "tight conventional", _LONG, _V),
    "Hoodie": _Style(3, "upper", "solid solid graphic", "cotton", _EASY, _LONG),
    "Romper": _Style(2, "full", _PRETTY, "chiffon cotton", _EASY, _ANY_SLEEVE, _ANY_NECK),
    "Joggers": _Style(2, "lower", "solid", "cotton", _EASY),
    "Coat": _Style(2, "full", "solid solid lattice", "cotton cotton cotton faux", _EASY, _LONG, _V),
    "Leggings": _Style(1.5, "lower", "solid solid floral graphic", "cotton", "tight"),
    "Jumpsuit": _Style(
        1.5, "full", "solid striped floral", "chiffon cotton denim", _EASY, _ANY_SLEEVE, _ANY_NECK
    ),
    "Chinos": _Style(1, "lower", "solid solid lattice", "cotton", "conventional"),
    "Turtleneck": _Style(0.7, "upper", "solid solid striped", "knit", "tight conventional", _LONG),
    "Culottes": _Style(0.5, "lower", "solid striped pleated", "cotton chiffon", "loose"),
}
_GROUPS = {
    "pattern": "floral graphic striped embroidered pleated solid lattice",
    "sleeve": "long_sleeve short_sleeve sleeveless",
    "length": "maxi_length mini_length no_dress",
    "neckline": "crew_neckline v_neckline square_neckline no_neckline",
    "fabric": "denim chiffon cotton leather faux knit",
    "fit": "tight loose conventional",
}
_PIECE_KINDS = {
    **dict.fromkeys(("Dress", "Jumpsuit", "Romper"), "dress"),
    **dict.fromkeys(("Blazer", "Cardigan", "Coat", "Jacket"), "outerwear"),
    **dict.fromkeys(("Chinos", "Culottes", "Jeans", "Joggers", "Leggings"), "trousers"),
    "Skirt": "skirt",
    "Shorts": "shorts",
}
SCHEMA = LabelSchema(
    categories=tuple(sorted(_STYLES)),
    groups=tuple(AttributeGroup(name, tuple(values.split()), True) for name, values in _GROUPS.items()),
    garment_types={category: style.garment_type for category, style in _STYLES.items()},
)


@dataclass(frozen=True)
class Design:
    category: str
    pattern: str
    sleeve: str
    length: str
    neckline: str
    fabric: str
    fit: str
    colour_name: str
    colour: Rgb
    accents: tuple[Rgb, Rgb, Rgb]
    seed: int  # Settles every unlabelled detail, so that a design looks the same in each photo.

    @property
    def garment_type(self) -> GarmentType:
        return SCHEMA.garment_types[self.category]

    @property
    def kind(self) -> str:
        return _PIECE_KINDS.get(self.category, "top")

    @property
    def attributes(self) -> tuple[str, ...]:
        return tuple(getattr(self, group) for group in _GROUPS)


def pick(rng: np.random.Generator, options: Sequence[_Option]) -> _Option:
    return options[int(rng.integers(len(options)))]


def categories_of(*kinds: str) -> list[str]:
    return [name for name in SCHEMA.categories if _PIECE_KINDS.get(name, "top") in kinds]


def choose_design(rng: np.random.Generator, categories: Sequence[str] = SCHEMA.categories) -> Design:
    weights = np.array([_STYLES[name].weight for name in categories])
    category = categories[rng.choice(len(categories), p=weights / weights.sum())]
    style = _STYLES[category]
    pattern, fabric, fit, sleeve, neckline, length = (pick(rng, words.split()) for words in style[2:])
    if fabric in ("denim", "leather", "faux") or (fabric == "knit" and pattern in ("floral", "embroidered")):
        pattern = "solid"
    if pattern == "pleated" and fit == "tight":
        fit = "conventional"
    name, colour = pick(rng, list({"denim": DENIMS, "leather": LEATHERS}.get(fabric, DYES).items()))
    accents, seed = accents_for(colour, rng), int(rng.integers(2**32))
    return Design(category, pattern, sleeve, length, neckline, fabric, fit, name, colour, accents, seed)
