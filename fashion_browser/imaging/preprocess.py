"""Turns a photo into a network's input, in the same way for training and for inference."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from fashion_browser.errors import PhotoError
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import Photo

# A drawn box gets a margin, as landmarks lie on its very edge, where they are hard to see.
_BOX_MARGIN = 0.1
_SMALLEST_BOX = 4
_FEWEST_CELLS = 4


@dataclass(frozen=True)
class Preprocessing:
    """How a photo is resized and scaled. It is stretched to whole cells, so the output grid covers it."""

    side: int = 224
    cell: int = 16  # The side of the patch of pixels that gives one token.
    follow_shape: bool = True  # Otherwise every photo becomes a square.
    mean: tuple[float, float, float] = (0.5, 0.5, 0.5)
    spread: tuple[float, float, float] = (0.5, 0.5, 0.5)

    def input_size(self, width: float, height: float) -> tuple[int, int]:
        """Returns the width and height in pixels that a crop of this size is resized to."""
        if not self.follow_shape:
            return self.side, self.side
        cells_per_pixel = self.side / self.cell / max(width, height)
        # Halves round down: the common 3:4 photo takes 10 columns of 14, not 11.
        columns, rows = (max(int(edge * cells_per_pixel + 0.45), _FEWEST_CELLS) for edge in (width, height))
        return columns * self.cell, rows * self.cell

    def resize(self, photo: Photo, crop: Box) -> Image.Image:
        image = photo.image
        in_image = crop.scaled(image.width / photo.width, image.height / photo.height).clipped(*image.size)
        size = self.input_size(crop.width, crop.height)
        return image.resize(size, Image.Resampling.BICUBIC, box=in_image)

    def pixels(self, resized: Image.Image) -> np.ndarray:
        """Returns the normalised pixels as a float32 array of shape (3, height, width)."""
        values = np.asarray(resized).transpose(2, 0, 1).astype(np.float32, order="C") / 255
        mean, spread = np.array([self.mean, self.spread], np.float32)[:, :, None, None]
        return (values - mean) / spread


def analysed_crop(width: int, height: int, box: Box | None) -> Box:
    """Returns the part of a photo that the network sees, and that its heatmaps cover."""
    if box is None:
        return Box(0, 0, width, height)
    inside = box.clipped(width, height)
    if not (inside.width >= _SMALLEST_BOX and inside.height >= _SMALLEST_BOX):
        raise PhotoError(
            f"The box covers almost none of this {width}×{height} photo; "
            "give its top left and bottom right corners in pixels."
        )
    return inside.padded(_BOX_MARGIN).clipped(width, height)
