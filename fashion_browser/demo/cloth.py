"""Printed and woven patterns, as repeating tiles."""

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageDraw

from fashion_browser.demo.designs import Design, pick
from fashion_browser.demo.dyes import darker, lighter, mix

# Categories whose "graphic" is one picture on the chest, not a print all over.
CHEST_PRINTS = ("Tee", "Tank", "Hoodie")


def weave(design: Design, scale: float) -> Image.Image:
    """One repeat of the design's cloth, at `scale` pixels a centimetre."""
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
    """One repeat has its corner at `start`, so that a pattern runs on across seams."""
    sheet = Image.new(tile.mode, size)
    for x in range(start[0] % tile.width - tile.width, size[0], tile.width):
        for y in range(start[1] % tile.height - tile.height, size[1], tile.height):
            sheet.paste(tile, (x, y))
    return sheet


def _texture(fabric: str, size: int, rng: np.random.Generator) -> np.ndarray:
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


def _print(draw: ImageDraw.ImageDraw, size: int, design: Design, rng: np.random.Generator) -> None:
    first, second, _ = design.accents
    if design.fabric == "knit":
        xs = np.linspace(0, size, 13)
        for y, colour in zip((0.1, 0.24, 0.38), (first, second, first), strict=True):
            zigzag = np.column_stack([xs, size * (y + 0.07 * (np.arange(13) % 2))])
            draw.polygon(
                np.vstack([zigzag, (zigzag + np.array([0, size / 16]))[::-1]]).ravel().tolist(), colour
            )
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
    "graphic": _print,
}
