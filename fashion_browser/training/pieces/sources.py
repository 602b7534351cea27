"""Labelled photos as scenes: outlined outfits, drawings, and weak labels."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from fashion_browser.demo.scenes import Picture
from fashion_browser.demo.sketch import SEGMENTS
from fashion_browser.garments import CLOTHES, PIECE_KINDS, Box
from fashion_browser.imaging.colours import rgb_to_lab
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.spaces import unit
from fashion_browser.training.landmarks.loss import BODY_OUTLINE
from fashion_browser.training.pieces.scene import ANYTHING, BACKDROP, BODY, Scene, flags


class Outfits:
    """Clothing Co-Parsing's street photos, with a mask each."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._splits = {Path(row["photo"]).stem: row["split"] for row in self._rows("pieces.csv")}
        self._flags = np.array(
            [flags(row["kind"]) if row["kind"] else BODY for row in self._rows("mask-values.csv")]
        )
        self._flags[0] = BACKDROP

    def names(self, split: str) -> list[str]:
        return [name for name, own in self._splits.items() if own == split]

    def scene(self, name: str) -> Scene:
        photo = load_photo(self._folder / "photos" / f"{name}.jpg", None)
        mask = np.asarray(Image.open(self._folder / "masks" / f"{name}.png"))
        return Scene.outlined(np.asarray(photo.image), self._flags[mask], alone=0)

    def _rows(self, name: str) -> list[dict[str, str]]:
        return list(csv.DictReader((self._folder / name).read_text("utf-8").splitlines()))


def drawn(picture: Picture) -> Scene:
    own = [flags(name) if name in PIECE_KINDS else BODY for name in SEGMENTS[1:]]
    allowed = np.array([BACKDROP, *own])[picture.segments]
    pieces = set(np.unique(allowed).tolist()) - {BACKDROP, BODY}
    return Scene.outlined(np.asarray(picture.image.convert("RGB")), allowed, alone=len(pieces) == 1)


def unworn(rgb: np.ndarray, tokens: np.ndarray, kinds: tuple[str, ...]) -> Scene:
    """One piece with no outline. Labels spread to alike cells, from the middle and the corners."""
    rows, columns, channels = tokens.shape
    looks = tokens.reshape(rows * columns, -1)[:, : channels // 3]  # The earliest layer is the most local.
    looks = unit((looks - looks.mean(axis=0)) / (looks.std(axis=0) + 0.05))
    small = Image.fromarray(rgb).resize((columns, rows), Image.Resampling.BOX)
    lab = rgb_to_lab(np.asarray(small).reshape(-1, 3)) * (0.5, 1, 1)
    alike = np.exp(looks @ looks.T / 0.12) * (0.1 + np.exp(-((lab[:, None] - lab) ** 2).sum(axis=2) / 200))
    np.fill_diagonal(alike, 0)
    reach = np.hypot(*((np.indices((rows, columns)).reshape(2, -1).T + 0.5) / (rows, columns) * 2 - 1).T)
    steps = np.eye(len(alike)) - 0.9 * alike / alike.sum(axis=1, keepdims=True)
    lean = np.linalg.solve(steps, (0.82 - reach).clip(-0.4, 0.4))
    lean = (lean - (np.median(lean[reach < 0.4]) + np.median(lean[reach > 1.1])) / 2) / lean.std()
    cells = Image.fromarray(lean.reshape(rows, columns).astype(np.float32))
    lean = np.asarray(cells.resize(rgb.shape[1::-1], Image.Resampling.BICUBIC))
    return Scene.outlined(rgb, flags(*kinds) * (lean > -0.3) | BACKDROP * (lean < 0.45), alone=1)


def boxed(rgb: np.ndarray, kind: str, box: Box, landmarks: np.ndarray) -> Scene:
    """One garment's box and landmarks, in a photo that may show others."""
    size = rgb.shape[1::-1]
    rivals = {"dress": ("skirt",), "skirt": ("dress", "shorts"), "shorts": ("dress", "skirt", "trousers")}
    elsewhere = ANYTHING & ~flags(*rivals.get(kind, ("dress",) * (kind != "outerwear")))
    allowed = Image.new("I", size, elsewhere & ~flags(kind))
    draw = ImageDraw.Draw(allowed)
    draw.rectangle(box.padded(0.05), elsewhere)
    corners = landmarks[list(BODY_OUTLINE)]
    corners = corners[~np.isnan(corners[:, 0])]
    if len(corners) >= 4:
        # Hair, arms and an open front lie within the landmarks, and two legs leave a gap.
        middle = corners.mean(axis=0)
        if kind == "trousers":
            corners[2:] = (corners[2:] + 3 * corners[1::-1]) / 4
            middle = corners.mean(axis=0)
        core = (middle + 0.7 * (corners - middle)).ravel().tolist()
        under = [name for name in CLOTHES if kind == "outerwear"]
        draw.polygon(core, flags(kind, *under))
    return Scene(rgb, np.asarray(allowed).astype(np.uint16), np.zeros(size[::-1], np.uint8))
