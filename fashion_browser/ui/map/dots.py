"""Many dots as one image, as Qt would take a second to paint a hundred thousand."""

import numpy as np
from PySide6.QtGui import QImage


def dots_image(points: np.ndarray, colours: np.ndarray, radius: float, width: int, height: int) -> QImage:
    """All in device pixels. `colours` are RGBA, a row a point."""
    reach = int(radius) + 1
    stride = width + 4 * reach
    at = np.rint(points).astype(np.intp) + 2 * reach
    seen = ((at >= reach) & (at < np.array([width, height]) + 3 * reach)).all(axis=1)
    centres, colours = at[seen] @ (1, stride), colours[seen]
    pixels = np.zeros((height + 4 * reach) * stride, np.uint32)
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    cover = np.ceil((radius + 0.4 - np.hypot(down, across)).clip(0, 1) * 3) / 3
    for share in np.unique(cover[cover > 0]):  # Rims first, so that they never cut into a neighbour.
        inks = np.ascontiguousarray(colours * (1, 1, 1, share), np.uint8).view(np.uint32)
        pixels[centres[:, None] + (down * stride + across)[cover == share]] = inks
    image = QImage(pixels.data, stride, height + 4 * reach, QImage.Format.Format_RGBA8888)
    return image.copy(2 * reach, 2 * reach, width, height)
