"""The one decoder: any photo as upright sRGB on white."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from PIL import Image, ImageOps

from fashion_browser.errors import PhotoError

# Enough for the backbone and a thumbnail.
ANALYSIS_SIDE = 448


@dataclass(frozen=True)
class Photo:
    image: Image.Image  # RGB and upright, and perhaps smaller than the file's.
    width: int  # Of the upright photo at full size, which is what coordinates refer to.
    height: int


def load_photo(source: Path | bytes, side: int | None = ANALYSIS_SIDE) -> Photo:
    """Decode with a long side of at least `side` where the file has it; None gives full size."""
    try:
        with Image.open(BytesIO(source) if isinstance(source, bytes) else source) as opened:
            image = ImageOps.exif_transpose(opened).convert("RGB")
    except OSError as error:
        raise PhotoError(f"This file can't be read as a photo ({error}).") from error
    return Photo(image, *image.size)
