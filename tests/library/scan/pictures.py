"""Pictures of one size in bytes, and what people do to them."""

import os
from functools import cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from tests.library.helpers import put

DATE = 1_600_000_000


@cache
def picture(seed):
    cells = np.random.default_rng(seed).integers(0, 256, (20, 15, 3), np.uint8)
    return saved(Image.fromarray(cells).resize((75, 100), Image.Resampling.BICUBIC))


def saved(image, kind="BMP"):
    buffer = BytesIO()
    image.save(buffer, kind)
    return buffer.getvalue()


def dated(path, data):
    """With the date that all others have, so that only their contents tell such files apart."""
    os.utime(put(path, data), (DATE, DATE))
    return path


def _retouch(image):
    width, height = image.size
    ImageDraw.Draw(image).ellipse((0.3 * width, 0.3 * height, 0.42 * width, 0.4 * height), "white")
    return ImageEnhance.Brightness(image).enhance(0.95)


EDITS = {
    "retouched": _retouch,
    "cropped": lambda x: x.crop((x.width // 8, x.height // 20, x.width * 19 // 20, x.height * 4 // 5)),
    "enlarged": lambda x: x.resize((2 * x.width, 2 * x.height)),
    "turned": lambda x: x.rotate(90, expand=True),
    "mirrored": ImageOps.mirror,
    "padded": lambda x: ImageOps.expand(x, (x.width // 4, x.height // 10), "white"),
}
CHANGES = EDITS | {"recoloured": lambda x: Image.merge("RGB", x.split()[::-1])}


def edited(data, how="retouched", kind="BMP"):
    return saved(CHANGES[how](Image.open(BytesIO(data)).convert("RGB")), kind)
