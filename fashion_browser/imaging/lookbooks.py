"""Saves the pictures of a lookbook, which is a PDF or an Illustrator file, as ordinary files.

Each photo comes out upright and whole, at its own resolution.
"""

import hashlib
import io
import re
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pypdfium2 as pdfium
from PIL import Image, ImageOps

from fashion_browser.errors import PhotoError
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.metadata import embed_source
from fashion_browser.outputs import output_file, path_for
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import N_, _

_MOST_BYTES, _MOST_PAGES = 2 * 10**9, 1000
_MOST_PIXELS = 120 * 10**6  # On one page.
_DRAWN_SIDE = 3000
_SKETCH_PATHS = 30  # A page with so many has a drawing on it, and not just rules and frames.
_END_SEARCHED = 4096
_LONGEST_STEM = 60

_LOCKED = N_("{name} is locked; open it with its password, and save a copy without one.")
_DAMAGED = N_("{name} is cut off or damaged; copy or download it again.")
_NO_PDF = N_("{name} is not a PDF; export the lookbook as one.")
_NO_PDF_CONTENT = N_(
    "{name} was saved without PDF content; save it again in Illustrator with Create PDF Compatible File."
)
_TOO_LONG = N_("{name} is over the limit of {pages:,} pages or {gigabytes} GB; split it.")
_TOO_LARGE = N_("{name} has a page with over {megapixels} megapixels of pictures; export a smaller copy.")
_EMPTY = N_("{name} has only blank pages; choose another file.")

_pdfium_lock = threading.Lock()  # PDFium serves one thread at a time.


class SavedPicture(NamedTuple):
    path: Path
    page: int  # From 1.


def save_pictures(lookbook: Path, folder: Path, progress: Progress = no_progress) -> list[SavedPicture]:
    """Saves each photo once, and each page that has none as it is drawn. It saves all of them or none.

    Nothing is overwritten, and a picture that is in the folder already isn't saved again.
    """
    saved, created, on_page = [], [], Counter[int]()
    try:
        with _open_pdf(lookbook) as document:
            for page, suffix, data in _pictures(lookbook, document, progress):
                on_page[page] += 1
                number = f"p{page:0{len(str(len(document)))}}-{on_page[page]}"
                data = embed_source(data, f"{lookbook.name}, page {page}")
                path = path_for(data, folder / f"{short_name(lookbook)} {number}{suffix}")
                if not path.exists():
                    with output_file(path, force=False) as draft:
                        draft.write_bytes(data)
                    created.append(path)
                saved.append(SavedPicture(path, page))
    except BaseException:
        for path in created:
            path.unlink(missing_ok=True)
        raise
    if not saved:
        raise _refusal(_EMPTY, lookbook)
    return saved


def short_name(lookbook: Path) -> str:
    """Returns a name for what is made from a lookbook, which any drive accepts and no scan passes over."""
    return " ".join(re.findall(r"[\w-]+", lookbook.stem))[:_LONGEST_STEM].strip() or "Lookbook"


@contextmanager
def _open_pdf(lookbook: Path) -> Iterator[pdfium.PdfDocument]:
    """Yields the document, and turns any reason why it can't be read into a PhotoError."""
    if not lookbook.is_file():
        raise PhotoError(_("There is no file at {path}; check its name.", path=lookbook))
    if (size := lookbook.stat().st_size) > _MOST_BYTES:
        raise _refusal(_TOO_LONG, lookbook)
    with _pdfium_lock, lookbook.open("rb") as file:
        if b"%PDF" not in (start := file.read(1024)):
            reason = _NO_PDF_CONTENT if _is_illustrator_file(lookbook) else _NO_PDF
            raise _refusal(reason if start else _DAMAGED, lookbook)
        file.seek(max(size - _END_SEARCHED, 0))
        has_end = b"%%EOF" in file.read()
        try:
            with closing(pdfium.PdfDocument(file)) as document:
                # PDFium would open what is left of a broken download, with pictures missing.
                if not (has_end or pdfium.raw.FPDF_DocumentHasValidCrossReferenceTable(document)):
                    raise _refusal(_DAMAGED, lookbook)
                if len(document) > _MOST_PAGES:
                    raise _refusal(_TOO_LONG, lookbook)
                yield document
        except pdfium.PdfiumError as error:
            locked = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
            raise _refusal(_LOCKED if locked else _DAMAGED, lookbook) from error


def _pictures(
    lookbook: Path, document: pdfium.PdfDocument, progress: Progress
) -> Iterator[tuple[int, str, bytes]]:
    """Yields each picture's page, and its file's suffix and bytes."""
    count, page_counts, seen = len(document), Counter[bytes](), set[object]()
    for index in range(count):  # This decodes nothing, so that a refusal comes at once.
        progress(0, count)
        with closing(document[index]) as page:
            content = _read_page(page)
            _check_page(lookbook, page, content)
            page_counts.update({image.digest for image in content.images})
    for index in range(count):
        progress(index, count)
        with closing(document[index]) as page:
            content, has_photo = _read_page(page), False
            # A picture that recurs behind sketches is their paper.
            sketched = content.paths >= _SKETCH_PATHS
            for slices in _find_photos(content):
                if (key := tuple(part.digest for part in slices)) not in seen:
                    if not (file := _photo_file(slices)):
                        continue
                    seen.add(key)
                    yield index + 1, *file
                has_photo |= not (sketched and page_counts[key[0]] > 1)
        if not has_photo and (drawn := _render_page(document, index)) and hash(drawn) not in seen:
            seen.add(hash(drawn))
            yield index + 1, ".png", drawn


def _render_page(document: pdfium.PdfDocument, index: int) -> bytes | None:
    """Returns a page as a PNG, or None if it is blank."""
    # It is loaded afresh, since reading its photos has moved them.
    with closing(document[index]) as page:
        picture = page.render(_DRAWN_SIDE / max(page.get_size())).to_pil().convert("RGB")
    return None if picture.getcolors(1) else _encode(picture, ".png")


def _is_illustrator_file(lookbook: Path) -> bool:
    return lookbook.suffix.lower() == ".ai"


def _refusal(reason: str, lookbook: Path) -> PhotoError:
    limits = {"pages": _MOST_PAGES, "gigabytes": _MOST_BYTES // 10**9, "megapixels": _MOST_PIXELS // 10**6}
    return PhotoError(_(reason, name=lookbook.name, **limits))


_DEEPEST_GROUP = 32
_MOST_IMAGES = 5000  # A page with more is a drawing made of specks.
# What is smaller or longer is a logo, an icon or a rule.
_SHORTEST_SIDE, _LEAST_SHARE_OF_PAGE, _LONGEST_ASPECT = 100, 0.008, 6
_GAP, _OVERLAP = 0.4, 2.0  # Between the slices of one photo, in points.
_STRIP_ASPECT, _BAND_ASPECT = 4, 1.9
# A backdrop's shading has less of both: the mean square of its steps, and its range, in grey levels.
_LEAST_DETAIL, _LEAST_RANGE = 2, 30
_SHADOW_LEVEL, _SHADOW_STEP = 8, 64  # A drop shadow is no lighter, and its opacity changes no faster.
_COMPARED_SIZE, _SAME_PICTURE = (48, 48), 3


class _PlacedImage:
    """An image on a page. Its box and size are as a reader sees the page, with y downwards."""

    def __init__(self, image: pdfium.PdfImage, page_turn: complex) -> None:
        self._image, matrix, group = image, image.get_matrix(), image.container
        while group:
            matrix, group = matrix.multiply(group.get_matrix()), group.container
        unit_square = ((0, 1), (1, 1), (0, 0), (1, 0))
        corners = [_as_displayed(matrix.on_point(*corner), page_turn) for corner in unit_square]
        self.box = _bounds(corners)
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
            pair = (alone.image, self.picture)
            first, second = (np.asarray(image.resize(_COMPARED_SIZE), float) for image in pair)
            same = (alone.width, alone.height) == self.size and np.abs(first - second).mean() < _SAME_PICTURE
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


class _PageContent(NamedTuple):
    box: Box
    images: list[_PlacedImage]
    paths: int


def _read_page(page: pdfium.PdfPage) -> _PageContent:
    """Lists what is on a page, and decodes nothing."""
    turn = 1j ** (page.get_rotation() // 90)
    left, bottom, right, top = page.get_bbox()
    kinds = (pdfium.raw.FPDF_PAGEOBJ_IMAGE, pdfium.raw.FPDF_PAGEOBJ_PATH)
    images, paths = [], 0
    for page_object in page.get_objects(kinds, _DEEPEST_GROUP):
        if isinstance(page_object, pdfium.PdfImage):
            images.append(page_object)
        else:
            paths += 1
    box = _bounds([_as_displayed((left, bottom), turn), _as_displayed((right, top), turn)])
    placed = [_PlacedImage(image, turn) for image in images] if len(images) <= _MOST_IMAGES else []
    shown = [image for image in placed if image.pixels and image.box.intersection(box).area]
    return _PageContent(box, shown, paths)


def _check_page(lookbook: Path, page: pdfium.PdfPage, content: _PageContent) -> None:
    """Refuses a page with too many pixels, or Illustrator's notice that it saved no PDF content."""
    if sum({image.digest: image.pixels for image in content.images}.values()) > _MOST_PIXELS:
        raise _refusal(_TOO_LARGE, lookbook)
    if _is_illustrator_file(lookbook) and not content.images and content.paths < _SKETCH_PATHS:
        # Illustrator then writes a page that only says so, in the user's language.
        with closing(page.get_textpage()) as text:
            if all(word in text.get_text_bounded() for word in ("Adobe", "Illustrator", "PDF")):
                raise _refusal(_NO_PDF_CONTENT, lookbook)


def _find_photos(content: _PageContent) -> list[list[_PlacedImage]]:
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
    photos = [slices for slices in groups if _is_photo(slices, content.box)]
    return sorted(photos, key=lambda slices: (round(slices[0].box.y1 / 20), slices[0].box.x1))


def _photo_file(slices: list[_PlacedImage]) -> tuple[str, bytes] | None:
    """Returns a photo's suffix and bytes, or None if it turns out to be a shadow, or hidden."""
    if len(slices) == 1 and (data := slices[0].jpeg()):
        return ".jpg", data
    picture = _join_slices(slices)
    if picture.mode == "RGBA" and _is_shadow_or_hidden(np.asarray(picture)):
        return None
    suffix = ".jpg" if picture.mode == "RGB" and any(part.is_jpeg for part in slices) else ".png"
    return suffix, _encode(picture, suffix)


def _encode(picture: Image.Image, suffix: str) -> bytes:
    buffer = io.BytesIO()
    if suffix == ".jpg":
        picture.save(buffer, "JPEG", quality=95, subsampling=0)
    else:
        picture.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def _as_displayed(point: tuple[float, float], page_turn: complex) -> complex:
    """Returns where a reader sees a point of the page, as x + y·j."""
    return complex(*point).conjugate() * page_turn


def _bounds(points: list[complex]) -> Box:
    xs, ys = [point.real for point in points], [point.imag for point in points]
    return Box(min(xs), min(ys), max(xs), max(ys))


def _continues(first: _PlacedImage, second: _PlacedImage, axis: int) -> bool:
    """Tells whether two images that touch are slices of one photo, and not two photos with no gutter."""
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
    """Tells whether nothing shows, or only a soft darkness. A sketch in black ink has sharp edges."""
    alpha = pixels[..., 3].astype(np.int16)
    soft = np.abs(np.diff(alpha[1:-1, 1:-1])).max() < _SHADOW_STEP
    return not alpha.any() or bool(soft and pixels[..., :3].max() < _SHADOW_LEVEL)


def _extent(slices: list[_PlacedImage]) -> tuple[Box, np.ndarray]:
    """Returns the box round the slices, and their pixels to a point across and down."""
    boxes = np.array([part.box for part in slices])
    density = np.sum([part.size for part in slices], axis=0) / (boxes[:, 2:] - boxes[:, :2]).sum(axis=0)
    return Box(*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0)), density


def _is_photo(slices: list[_PlacedImage], page: Box) -> bool:
    box, density = _extent(slices)
    shorter, longer = sorted((density * (box.width, box.height)).round())
    large = shorter >= _SHORTEST_SIDE and box.intersection(page).area >= _LEAST_SHARE_OF_PAGE * page.area
    return large and longer <= _LONGEST_ASPECT * shorter and shorter * longer <= _MOST_PIXELS


def _join_slices(slices: list[_PlacedImage]) -> Image.Image:
    if len(slices) == 1:
        return slices[0].picture
    box, density = _extent(slices)
    width, height = (density * (box.width, box.height)).round().astype(int).tolist()
    whole = Image.new("RGBA", (width, height))
    for part in slices:
        corners = (np.reshape(part.box, (2, 2)) - box[:2]) * density
        x1, y1, x2, y2 = corners.round().astype(int).ravel().tolist()
        fitted = part.picture.resize((max(x2 - x1, 1), max(y2 - y1, 1)))
        whole.alpha_composite(fitted.convert("RGBA"), (x1, y1))
    return whole if any(part.picture.mode == "RGBA" for part in slices) else whole.convert("RGB")
