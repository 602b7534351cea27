"""Chooses what to draw: a garment's labels and colours, and the repeating tile of its cloth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import Image, ImageDraw

from fashion_browser.garments import AttributeGroup, GarmentType, LabelSchema

Rgb = tuple[int, int, int]
_Option = TypeVar("_Option")

DYES: dict[str, Rgb] = {
    "black": (36, 36, 41),
    "charcoal": (72, 74, 80),
    "grey": (166, 168, 171),
    "white": (250, 249, 246),
    "cream": (243, 232, 209),
    "sand": (214, 192, 160),
    "camel": (188, 142, 92),
    "chocolate": (96, 63, 46),
    "rust": (182, 84, 48),
    "orange": (232, 128, 58),
    "red": (198, 45, 48),
    "burgundy": (116, 34, 52),
    "coral": (236, 120, 104),
    "blush": (239, 192, 188),
    "pink": (226, 112, 150),
    "mustard": (219, 168, 52),
    "butter": (245, 221, 138),
    "olive": (110, 116, 66),
    "sage": (163, 184, 154),
    "emerald": (28, 122, 88),
    "forest": (36, 76, 60),
    "teal": (30, 110, 122),
    "sky": (162, 196, 224),
    "cobalt": (42, 82, 172),
    "navy": (32, 44, 82),
    "lilac": (190, 172, 214),
    "plum": (98, 54, 100),
}
DENIMS: dict[str, Rgb] = {
    "indigo": (44, 62, 100),
    "blue": (72, 106, 150),
    "stonewash": (108, 140, 176),
    "bleached": (156, 182, 208),
    "black": (52, 54, 60),
}
LEATHERS = {name: DYES[name] for name in ("black", "chocolate", "burgundy", "camel")}

# A main accent, a second, and one for leaves.
_ON_DARK = (("cream", "blush", "sage"), ("white", "butter", "sage"), ("cream", "mustard", "sky"))
_ON_LIGHT = (
    ("navy", "red", "emerald"),
    ("rust", "mustard", "olive"),
    ("cobalt", "sky", "teal"),
    ("burgundy", "coral", "olive"),
    ("forest", "orange", "emerald"),
)


def is_dark(colour: Rgb, limit: float) -> bool:
    return 0.3 * colour[0] + 0.59 * colour[1] + 0.11 * colour[2] < limit


def accents_for(colour: Rgb, rng: np.random.Generator) -> tuple[Rgb, Rgb, Rgb]:
    """Chooses three colours that go with this one."""
    first, second, third = pick(rng, _ON_DARK if is_dark(colour, 172) else _ON_LIGHT)
    return DYES[first], DYES[second], DYES[third]


def mix(first: Rgb, second: Rgb, share: float) -> Rgb:
    red, green, blue = (round(a + share * (b - a)) for a, b in zip(first, second, strict=True))
    return red, green, blue


def darker(colour: Rgb, share: float) -> Rgb:
    return mix(colour, (12, 8, 16), share)


def lighter(colour: Rgb, share: float) -> Rgb:
    return mix(colour, (255, 255, 255), share)


class _Style(NamedTuple):
    """What a category may look like. Choices are separated by spaces, and a repeated one is likelier."""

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
_DRESS_PATTERNS, _DRESS_FABRICS = f"{_PRETTY} pleated pleated", "chiffon cotton chiffon cotton knit"
_SKIRT_PATTERNS = "pleated pleated floral lattice solid solid striped"
_MOSTLY_CREW, _ANY_LENGTH = f"{_CREW} {_CREW} {_V}", "mini_length maxi_length"
_STYLES = {
    "Dress": _Style(
        18, "full", _DRESS_PATTERNS, _DRESS_FABRICS, _ANY_FIT, _ANY_SLEEVE, _ANY_NECK, _ANY_LENGTH
    ),
    "Tee": _Style(
        13, "upper", "graphic graphic striped solid", "cotton", _EASY, "short_sleeve", _MOSTLY_CREW
    ),
    "Blouse": _Style(9, "upper", _PRETTY, "chiffon", _EASY, f"{_LONG} short_sleeve", _ANY_NECK),
    "Skirt": _Style(8, "lower", _SKIRT_PATTERNS, "chiffon cotton cotton denim leather", _ANY_FIT),
    "Sweater": _Style(7, "upper", "solid striped graphic", "knit", _EASY, _LONG, _MOSTLY_CREW),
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
    """One garment's labels and colours."""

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
    """Returns a random, plausible design in one of the categories."""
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


# Categories whose "graphic" is one picture on the chest, not a print all over.
CHEST_PRINTS = ("Tee", "Tank", "Hoodie")


def weave(design: Design, scale: float) -> Image.Image:
    """Returns one repeat of the design's cloth, at `scale` pixels a centimetre."""
    rng = np.random.default_rng([design.seed, 1])
    painter = _PAINTERS.get(design.pattern)
    if design.pattern == "graphic" and design.category in CHEST_PRINTS:
        painter = None
    size = max(round(scale * rng.uniform(20, 30) / 24), 1) * 24
    tile = Image.new("RGB", (size, size), design.colour)
    if painter:
        painter(ImageDraw.Draw(tile, "RGBA"), size, design, rng)
    texture = _texture(design.fabric, size, rng)
    return Image.fromarray((np.asarray(tile) + texture[..., None]).clip(0, 255).astype(np.uint8))


def tiled(tile: Image.Image, size: tuple[int, int], start: Sequence[int] = (0, 0)) -> Image.Image:
    """Repeats a tile, with one corner at `start`, so that a pattern runs on across seams."""
    sheet = Image.new(tile.mode, size)
    for x in range(start[0] % tile.width - tile.width, size[0], tile.width):
        for y in range(start[1] % tile.height - tile.height, size[1], tile.height):
            sheet.paste(tile, (x, y))
    return sheet


def _texture(fabric: str, size: int, rng: np.random.Generator) -> np.ndarray:
    """Returns the changes of lightness that show a fabric's weave."""
    grain = rng.standard_normal((size, size), np.float32)
    phase = np.arange(size, dtype=np.float32) * (2 * np.pi / size)
    if fabric == "knit":
        ribs = np.abs(np.sin(phase * pick(rng, (8, 12, 12))))
        return 16 * (ribs - 0.64) + 4 * np.sin(phase[:, None] * 24 + 4 * ribs) + 4 * grain
    if fabric == "denim":
        return 9 * grain + 2.5 * grain[0] + 4 * np.sin((phase[:, None] + phase) * (size // 6))
    if fabric == "faux":
        tufts = np.kron(grain[: size // 8, : size // 2], np.ones((8, 2), np.float32))
        return 7 * (tufts + np.roll(tufts, (4, 1), (0, 1))) + 4 * grain
    return grain * (3.5 if fabric == "cotton" else 1)


def _stripes(draw: ImageDraw.ImageDraw, size: int, design: Design, rng: np.random.Generator) -> None:
    upright = design.category in ("Button-Down", "Blouse", "Shorts", "Jumpsuit", "Culottes", "Romper")
    count, share = pick(rng, ((8, 0.3), (12, 0.3)) if upright else ((6, 0.35), (4, 0.5), (8, 0.3), (2, 0.45)))
    colours = design.accents[: pick(rng, (1, 1, 2))]
    for index in range(count):
        start, end = size * index / count, size * (index + share) / count
        box = (start, 0, end, size) if upright else (0, start, size, end)
        draw.rectangle(box, colours[index % len(colours)])


def _checks(draw: ImageDraw.ImageDraw, size: int, design: Design, rng: np.random.Generator) -> None:
    first, second, _ = design.accents
    gingham = [(index / 6, 1 / 12, (*first, 105)) for index in range(6)]
    window = [(index / 3, 0.012, (*first, 170)) for index in range(3)]
    sett = [
        (0, 0.2, (*darker(design.colour, 0.7), 95)),
        (0.09, 0.012, (*second, 190)),
        (0.32, 0.05, (*first, 110)),
    ]
    tartan = [(start + half, width, colour) for half in (0, 0.5) for start, width, colour in sett]
    for start, width, colour in pick(rng, (gingham, window, tartan, tartan)):
        draw.rectangle((start * size, 0, (start + width) * size, size), colour)
        draw.rectangle((0, start * size, size, (start + width) * size), colour)


def _flowers(draw: ImageDraw.ImageDraw, size: int, design: Design, rng: np.random.Generator) -> None:
    across, petals = pick(rng, (2, 2, 3, 4)), pick(rng, (5, 6, 9))
    step, leaf = size / across, mix(design.accents[2], design.colour, 0.15)
    blade = np.array([0.3, 0.8 + 0.27j, 1.3 + 0.27j, 1.95, 1.3 - 0.27j, 0.8 - 0.27j])
    angles = np.linspace(0, 2 * np.pi, 8 * petals)
    bloom = (0.55 + 0.45 * np.abs(np.sin(angles * petals / 2)) ** 0.6) * np.exp(1j * angles)

    def stamp(shape: np.ndarray, colour: tuple[int, ...]) -> None:
        for x in {0, size * (shape.real.min() < 0), -size * (shape.real.max() > size)}:
            for y in {0, size * (shape.imag.min() < 0), -size * (shape.imag.max() > size)}:
                draw.polygon((shape + complex(x, y)).view(float).tolist(), colour)

    for cell in range(2 * across * across):
        small, (row, column) = cell % 2, divmod(cell // 2, across)
        centre = step * (complex(column, row) + small * (0.5 + 0.5j) + complex(*rng.uniform(-0.12, 0.12, 2)))
        reach = step * rng.uniform(0.2, 0.27) * (0.6 if small else 1) * np.exp(1j * rng.uniform(0, 7))
        for turn in (1, np.exp(2.4j), np.exp(3.3j))[: 3 - small]:
            stamp(centre + reach * turn * blade, leaf)
        colour = design.accents[(row + column + small) % 2]
        stamp(centre + reach * bloom, colour)
        stamp(centre + reach * bloom * 0.58, mix(colour, design.colour, 0.3))
        stamp(centre + reach * 0.22 * np.exp(1j * angles[::3]), (226, 170, 60))


def _graphic_print(draw: ImageDraw.ImageDraw, size: int, design: Design, rng: np.random.Generator) -> None:
    first, second, _ = design.accents
    if design.fabric == "knit":
        xs = np.linspace(0, size, 13)
        for y, colour in zip((0.1, 0.24, 0.38), (first, second, first), strict=True):
            zigzag = np.column_stack([xs, size * (y + 0.07 * (np.arange(13) % 2))])
            band = np.vstack([zigzag, (zigzag + np.array([0, size / 16]))[::-1]])
            draw.polygon(band.ravel().tolist(), colour)
        for x in xs[1::2]:
            draw.regular_polygon((x, 0.76 * size, size / 30), 4, 45, lighter(first, 0.1))
        return
    across, dots = pick(rng, (3, 4, 6)), rng.random() < 0.65
    step = size / across
    for x, y in np.ndindex(across, across):
        for shift, colour in ((0.25, first), (0.75, first if dots else second)):
            centre = ((x + shift) * step, (y + shift) * step)
            if dots:
                draw.circle(centre, step * 0.13, colour)
            else:
                draw.regular_polygon((centre, step * 0.25), 4, 45, colour)


_PAINTERS: dict[str, Callable[[ImageDraw.ImageDraw, int, Design, np.random.Generator], None]] = {
    "striped": _stripes,
    "lattice": _checks,
    "floral": _flowers,
    "graphic": _graphic_print,
}
