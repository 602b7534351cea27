"""Floors, beds and walls, as float RGB arrays."""

import numpy as np
from PIL import Image, ImageDraw

from fashion_browser.demo.cloth import tiled, weave
from fashion_browser.demo.designs import choose_design, pick

Size = tuple[int, int]


def noise(rng: np.random.Generator, size: Size, cells: Size) -> np.ndarray:
    """Smooth noise of about unit spread, with so many bumps across and down."""
    coarse = Image.fromarray(rng.standard_normal(cells[::-1], np.float32))
    return np.asarray(coarse.resize(size, Image.Resampling.BICUBIC))


def creases(rng: np.random.Generator, size: Size) -> np.ndarray:
    """Light and shade on rumpled cloth: the slope of a surface with ridges."""
    across, down = int(rng.integers(5, 14)), int(rng.integers(3, 7))
    relief = np.sqrt(noise(rng, size, (across, down)) ** 2 + 0.03)
    relief += 0.4 * np.sqrt(noise(rng, size, (down + 3, across + 3)) ** 2 + 0.03)
    slope = np.gradient(relief, axis=1) + 0.5 * np.gradient(relief, axis=0)
    return slope / slope.std() * (0.7 + 0.45 * noise(rng, size, (4, 4)))


def floor(rng: np.random.Generator, size: Size) -> np.ndarray:
    return pick(rng, (_wood, _wood, _tiles, _carpet, _carpet, _sheet, _sheet, _printed_sheet, wall))(
        rng, size
    )


def wall(rng: np.random.Generator, size: Size) -> np.ndarray:
    image = Image.fromarray(
        _flat(_neutral(rng, 150), 1 + 0.02 * noise(rng, size, (9, 9))).clip(0, 255).astype(np.uint8)
    )
    draw = ImageDraw.Draw(image, "RGBA")
    for _ in range(pick(rng, (0, 0, 1, 2, 6))):  # Doors, skirting boards and furniture.
        x, y = (rng.uniform(-0.3, 1, 2) * size).tolist()
        width, height = (
            np.array(pick(rng, ((0.02, 2), (2, 0.05), (0.3, 2), (2, 1), (0.2, 0.3)))) * size
        ).tolist()
        draw.rectangle((x, y, x + width, y + height), (*_neutral(rng, 30).astype(int).tolist(), 150))
    return np.asarray(image, np.float32)


def studio(rng: np.random.Generator, size: Size) -> np.ndarray:
    if rng.random() < 0.3:
        return pick(rng, (wall, wall, _tiles, _blurred_street))(rng, size)
    return _flat(np.full(3, rng.uniform(222, 262), np.float32), 1 + 0.01 * noise(rng, size, (3, 3)))


def _neutral(rng: np.random.Generator, darkest: float) -> np.ndarray:
    tint = np.array([1, 0.1, -1]) * rng.uniform(-4, 22) + rng.normal(0, pick(rng, (2, 2, 5, 22)), 3)
    return (rng.uniform(darkest, 232) + tint).clip(0, 255).astype(np.float32)


def _flat(colour: np.ndarray, light: np.ndarray) -> np.ndarray:
    return light[..., None] * colour


def _slanted_grid(rng: np.random.Generator, size: Size, most: float) -> tuple[np.ndarray, np.ndarray]:
    y, x = np.indices(size[::-1], np.float32) / max(size)
    turn = float(rng.uniform(-most, most))
    return x + turn * y + 2, y - turn * x + 2


def _wood(rng: np.random.Generator, size: Size) -> np.ndarray:
    if rng.random() < 0.35:
        return _wood(rng, size[::-1]).swapaxes(0, 1)
    colour = np.array(
        pick(rng, ((190, 140, 88), (128, 82, 50), (214, 190, 152), (150, 146, 142), (84, 52, 38)))
    )
    planks = _slanted_grid(rng, size, 0.08)[0] * rng.uniform(3, 9)
    light = rng.normal(1, 0.07, 64).astype(np.float32)[planks.astype(int)] - 0.3 * (planks % 1 < 0.025)
    grain = 0.05 * noise(rng, size, (120, 7)) + 0.05 * noise(rng, size, (26, 5))
    return _flat(colour.astype(np.float32), light + grain)


def _tiles(rng: np.random.Generator, size: Size) -> np.ndarray:
    x, y = _slanted_grid(rng, size, pick(rng, (0.1, 1)))
    count = rng.uniform(1.5, 6)
    grout = (x * count % 1 < 0.02) | (y * count % 1 < 0.02)
    return _flat(_neutral(rng, 110), 1 + 0.035 * noise(rng, size, (24, 24)) - rng.uniform(0.15, 0.5) * grout)


def _carpet(rng: np.random.Generator, size: Size) -> np.ndarray:
    tufts = int(rng.integers(90, 260))
    pile = rng.uniform(0.04, 0.14) * noise(rng, size, (tufts, tufts))
    return _flat(_neutral(rng, 60), 1 + pile + 0.04 * noise(rng, size, (14, 14)))


def _sheet(rng: np.random.Generator, size: Size) -> np.ndarray:
    return _flat(_neutral(rng, 140), 1 + rng.uniform(0.02, 0.08) * creases(rng, size))


def _printed_sheet(rng: np.random.Generator, size: Size) -> np.ndarray:
    cloth = tiled(weave(choose_design(rng, ("Blouse",)), rng.uniform(0.008, 0.02) * max(size)), size)
    faded = rng.uniform(0.2, 0.75)
    printed = np.asarray(cloth, np.float32) * (1 - faded) + faded * _neutral(rng, 110)
    return printed * (1 + 0.05 * creases(rng, size))[..., None]


def _blurred_street(rng: np.random.Generator, size: Size) -> np.ndarray:
    light = 1 + 0.3 * noise(rng, size, (12, 5)) + 0.12 * noise(rng, size, (30, 30))
    return _flat(_neutral(rng, 90), light) + 7 * np.dstack([noise(rng, size, (6, 6)) for _ in range(3)])
