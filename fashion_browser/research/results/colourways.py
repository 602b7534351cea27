"""How often a scan takes another product for an edit of a photo, and how often it knows a real edit."""

from collections.abc import Callable, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from fashion_browser.imaging.decode import THUMBNAIL_SIDE, load_photo, make_thumbnail
from fashion_browser.library.scan.likeness import Likeness, align
from fashion_browser.research.data import data_path, data_rows

_DESIGN_PAIRS, _EDITED_PHOTOS = 100, 30


def _paint_a_spot(image: Image.Image) -> Image.Image:
    painted, (x, y) = image.copy(), (image.width // 2, image.height // 2)
    ImageDraw.Draw(painted).circle((x, y), image.width // 16, "grey")
    return painted


_EDITS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "halved and saved again": lambda x: x.reduce(2),
    "a spot painted over": _paint_a_spot,
    "10% brighter": lambda x: ImageEnhance.Brightness(x).enhance(1.1),
    "10% more contrast": lambda x: ImageEnhance.Contrast(x).enhance(1.1),
    "cropped to 80%": lambda x: x.crop((x.width // 8, x.height // 20, x.width * 0.925, x.height * 0.85)),
    "mirrored": ImageOps.mirror,
    "padded to a square": lambda x: ImageOps.pad(x, (max(x.size),) * 2, color="white"),
}


def colourway_rows() -> list[Sequence[object]]:
    """Scores each product's two closest colourways, the closest designs, and edits of some photos."""
    articles = [row for row in data_rows("catalogue/articles.csv") if row["split"] != "train"]
    paths = [data_path("catalogue/images/{0:.3}/{0}.jpg".format(row["article_id"])) for row in articles]
    products = np.array([row["product_code"] for row in articles])
    colourways: dict[str, tuple[Path, Path]] = {}
    designs: list[tuple[Path, Path]] = []
    for first, second in _closest_first(paths):
        if products[first] == products[second]:
            colourways.setdefault(products[first], (paths[first], paths[second]))
        elif len(designs) < _DESIGN_PAIRS:
            designs.append((paths[first], paths[second]))

    rows: list[Sequence[object]] = [["the new file is", "pairs", "work passes by itself"]]
    for title, pairs in (("another colourway", list(colourways.values())), ("another design", designs)):
        rows.append([title, len(pairs), sum(_passes(*pair) for pair in pairs)])
    photos = paths[:: len(paths) // _EDITED_PHOTOS][:_EDITED_PHOTOS]
    for title, edit in _EDITS.items():
        passed = sum(_passes(photo, _as_jpeg(edit(load_photo(photo).image))) for photo in photos)
        rows.append([f"the photo, {title}", len(photos), passed])
    return rows


def _closest_first(paths: Sequence[Path]) -> list[list[int]]:
    """Returns all pairs of positions, by the distance between their photos' miniatures."""
    miniatures = [np.asarray(load_photo(path, 64).image.resize((16, 24))).ravel() for path in paths]
    pixels = np.array(miniatures, np.float64)
    squares = (pixels**2).sum(axis=1)
    distances = squares[:, None] + squares - 2 * pixels @ pixels.T
    pairs = np.transpose(np.triu_indices(len(paths), 1))
    return pairs[distances[*pairs.T].argsort(kind="stable")].tolist()


def _passes(before: Path, after: Path | bytes) -> bool:
    old, new = (load_photo(make_thumbnail(load_photo(x, THUMBNAIL_SIDE))).image for x in (before, after))
    return align(old, new).likeness == Likeness.SAME


def _as_jpeg(image: Image.Image) -> bytes:
    buffer = BytesIO()
    image.save(buffer, "JPEG", quality=88)
    return buffer.getvalue()
