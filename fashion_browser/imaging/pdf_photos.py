"""Finds the photos on a PDF's page, and gives each upright and whole, at its own resolution."""

import hashlib
import io
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pypdfium2 as pdfium
from PIL import Image, ImageOps

from fashion_browser.errors import PhotoError
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import load_photo

MOST_PIXELS = 120 * 10**6  # On one page.
_DEEPEST_GROUP = 32
_MOST_IMAGES = 5000  # A page with more is a drawing made of specks.
# What is smaller or longer is a logo, an icon or a rule.
_SHORTEST_SIDE, _LEAST_SHARE_OF_PAGE, _LONGEST_ASPECT = 100, 0.008, 6
_GAP, _OVERLAP = 0.4, 2.0  # Between the slices of one photo, in points.
_STRIP_ASPECT, _BAND_ASPECT = 4, 1.9
# A backdrop's shading has less of both: the mean square of its steps, and its range, in grey levels.
_LEAST_DETAIL, _LEAST_RANGE = 2, 30
_SHADOW_LEVEL, _SHADOW_STEP = 8, 64  # A drop shadow is no lighter, and its opacity changes no faster.
_COMPARED_SIZE, _SAME_LOOK = (48, 48), 3


class PlacedImage:
    """An image on a page. Its box and size are as a reader sees the page, with y downwards."""

    def __init__(self, image: pdfium.PdfImage, page_turn: complex) -> None:
        self._image, matrix, group = image, image.get_matrix(), image.container
        while group:
            matrix, group = matrix.multiply(group.get_matrix()), group.container
        corners = [_seen(matrix.on_point(*corner), page_turn) for corner in ((0, 1), (1, 1), (0, 0), (1, 0))]
        self.box = _box_round(corners)
        self._across, self._down = corners[1] - corners[0], corners[2] - corners[0]
        self._sideways = abs(self._across.imag) > abs(self._across.real)
        self.size = image.get_px_size()[:: -1 if self._sideways else 1]
        self.pixels = self.size[0] * self.size[1]
        self.digest = hashlib.sha256(image.get_data()).digest()
        self.is_jpeg = image.get_filters(skip_simple=True) == ["DCTDecode"]

    @cached_property
    def picture(self) -> Image.Image:
        """The pixels in sRGB. They are RGBA where a mask or an outline cuts them, but a frame crops none."""
        picture = self._image.get_bitmap().to_pil().convert("RGB")
        if alpha := self._alpha(picture.size):
            picture.putalpha(alpha)
        across, down = self._across, self._down
        if self._sideways:
            picture, across, down = picture.transpose(Image.Transpose.TRANSPOSE), down, across
        picture = ImageOps.mirror(picture) if across.real < 0 else picture
        return ImageOps.flip(picture) if down.imag < 0 else picture

    def jpeg(self) -> bytes | None:
        """Returns the embedded file, if other programs would show it just as the page does."""
        if not (self.is_jpeg and self.picture.mode == "RGB"):
            return None
        data = bytes(self._image.get_data(decode_simple=True))
        with suppress(PhotoError, OSError), Image.open(io.BytesIO(data)) as opened:
            alone = load_photo(data, 4 * max(_COMPARED_SIZE))
            looks = [
                np.asarray(x.resize(_COMPARED_SIZE), float)
                for x in (alone.image, self.picture.convert("RGB"))
            ]
            same = (alone.width, alone.height) == self.size and np.abs(
                looks[0] - looks[1]
            ).mean() < _SAME_LOOK
            return data if same and opened.mode != "CMYK" else None
        return None

    def _alpha(self, size: tuple[int, ...]) -> Image.Image | None:
        """Returns what its mask and its clipping path leave of it, unless that is a plain rectangle."""
        self._image.set_matrix(pdfium.PdfMatrix(size[0], 0, 0, size[1]))  # Its clipping path follows.
        alpha = self._image.get_bitmap(render=True, scale_to_original=False).to_pil().getchannel("A")
        if not (shown := alpha.getbbox()):
            return alpha
        inside = np.asarray(alpha.crop(shown))[1:-1, 1:-1]  # A frame may cut through its border's pixels.
        return alpha if inside.size and np.ptp(inside) > 2 else None


class PageContent(NamedTuple):
    box: Box
    images: list[PlacedImage]
    paths: int


def read_page(page: pdfium.PdfPage) -> PageContent:
    """Lists what is on a page, and decodes nothing."""
    turn, (left, bottom, right, top) = 1j ** (page.get_rotation() // 90), page.get_bbox()
    kinds = (pdfium.raw.FPDF_PAGEOBJ_IMAGE, pdfium.raw.FPDF_PAGEOBJ_PATH)
    images, paths = [], 0
    for found in page.get_objects(kinds, _DEEPEST_GROUP):
        if isinstance(found, pdfium.PdfImage):
            images.append(found)
        else:
            paths += 1
    box = _box_round([_seen((left, bottom), turn), _seen((right, top), turn)])
    placed = [PlacedImage(image, turn) for image in images] if len(images) <= _MOST_IMAGES else []
    return PageContent(box, [x for x in placed if x.pixels and x.box.intersection(box).area], paths)


def photos_among(content: PageContent) -> list[list[PlacedImage]]:
    """Returns the page's photos in reading order, each as the slices that it is made of."""
    from scipy.cluster.hierarchy import DisjointSet

    images = content.images
    boxes, joined = np.array([image.box for image in images]), DisjointSet(images)
    for image, box in zip(images, boxes, strict=True):
        for axis in (0, 1):  # Its neighbours to the right, and then below.
            gaps, side = boxes[:, axis] - box[axis + 2], [1 - axis, 3 - axis]
            touching = (gaps > -_OVERLAP) & (gaps < _GAP) & (boxes[:, axis] > box[axis])
            for index in np.flatnonzero(touching & (abs(boxes[:, side] - box[side]) < 1).all(axis=1)):
                if not joined.connected(image, images[index]) and _continues(image, images[index], axis):
                    joined.merge(image, images[index])
    groups = [sorted(group, key=lambda part: (part.box.y1, part.box.x1)) for group in joined.subsets()]
    photos = [parts for parts in groups if _is_photo(parts, content.box)]
    return sorted(photos, key=lambda parts: (round(parts[0].box.y1 / 20), parts[0].box.x1))


def photo_file(parts: list[PlacedImage]) -> tuple[str, bytes] | None:
    """Returns a photo's suffix and bytes, or None if it turns out to be a shadow, or hidden."""
    if len(parts) == 1 and (data := parts[0].jpeg()):
        return ".jpg", data
    picture = _assembled(parts)
    if picture.mode == "RGBA" and _is_shadow_or_hidden(np.asarray(picture)):
        return None
    suffix = ".jpg" if picture.mode == "RGB" and any(part.is_jpeg for part in parts) else ".png"
    return suffix, encoded(picture, suffix)


def encoded(picture: Image.Image, suffix: str) -> bytes:
    buffer = io.BytesIO()
    if suffix == ".jpg":
        picture.save(buffer, "JPEG", quality=95, subsampling=0)
    else:
        picture.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def _seen(point: tuple[float, float], page_turn: complex) -> complex:
    """Returns where a reader sees a point of the page, as x + y·j."""
    return complex(*point).conjugate() * page_turn


def _box_round(points: list[complex]) -> Box:
    xs, ys = [point.real for point in points], [point.imag for point in points]
    return Box(min(xs), min(ys), max(xs), max(ys))


def _continues(first: PlacedImage, second: PlacedImage, axis: int) -> bool:
    """Whether two images that touch are slices of one photo, and not two photos with no gutter."""
    length = first.size[1 - axis]
    if second.size[1 - axis] != length:
        return False
    aspects = [length / part.size[axis] for part in (first, second)]
    if max(aspects) > _STRIP_ASPECT or min(*first.size, *second.size) < 4:
        return True
    if first.digest == second.digest:  # A print's repeat.
        return False
    before, after = (np.asarray(part.picture.convert("L")).swapaxes(0, 1 - axis) for part in (first, second))
    lines = np.vstack([before[-2:], after[:2]]).astype(float)
    inside, seam, beyond = np.abs(np.diff(lines, axis=0)).mean(axis=1)
    if seam > 1.5 * (inside + beyond) + 4:
        return False
    # Two shots on one backdrop meet smoothly too, but no detail runs from one into the other.
    ending, starting = lines[1:3, 3:] - lines[1:3, :-3]
    shared, whole = (ending * starting).mean(), (ending**2 + starting**2).mean() / 2
    varied = shared > _LEAST_DETAIL or np.ptp(lines[1]) > _LEAST_RANGE
    return min(aspects) > _BAND_ASPECT or bool(varied and shared > 0.6 * whole)


def _is_shadow_or_hidden(pixels: np.ndarray) -> bool:
    """Whether nothing shows, or only a soft darkness. A sketch in black ink has sharp edges."""
    alpha = pixels[..., 3].astype(np.int16)
    soft = np.abs(np.diff(alpha[1:-1, 1:-1])).max() < _SHADOW_STEP
    return not alpha.any() or bool(soft and pixels[..., :3].max() < _SHADOW_LEVEL)


def _extent(parts: list[PlacedImage]) -> tuple[Box, np.ndarray]:
    """Returns the box round the slices, and their pixels to a point across and down."""
    boxes = np.array([part.box for part in parts])
    density = np.sum([part.size for part in parts], axis=0) / (boxes[:, 2:] - boxes[:, :2]).sum(axis=0)
    return Box(*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0)), density


def _is_photo(parts: list[PlacedImage], page: Box) -> bool:
    box, density = _extent(parts)
    shorter, longer = sorted((density * (box.width, box.height)).round())
    large = shorter >= _SHORTEST_SIDE and box.intersection(page).area >= _LEAST_SHARE_OF_PAGE * page.area
    return large and longer <= _LONGEST_ASPECT * shorter and shorter * longer <= MOST_PIXELS


def _assembled(parts: list[PlacedImage]) -> Image.Image:
    if len(parts) == 1:
        return parts[0].picture
    box, density = _extent(parts)
    width, height = (density * (box.width, box.height)).round().astype(int).tolist()
    whole = Image.new("RGBA", (width, height))
    for part in parts:
        corners = (np.reshape(part.box, (2, 2)) - box[:2]) * density
        x1, y1, x2, y2 = corners.round().astype(int).ravel().tolist()
        fitted = part.picture.resize((max(x2 - x1, 1), max(y2 - y1, 1)))
        whole.alpha_composite(fitted.convert("RGBA"), (x1, y1))
    return whole if any(part.picture.mode == "RGBA" for part in parts) else whole.convert("RGB")
