"""The picture of a board's item, or of any piece: cropped, or cut out along its outline."""

import math
import shutil
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageOps

from fashion_browser.desk.pieces import crop_box, load_region, piece_like
from fashion_browser.errors import FashionBrowserError, PhotoError
from fashion_browser.files import atomic_write
from fashion_browser.garments import WHOLE_BOX, Box, Point
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.masks import piece_at
from fashion_browser.imaging.preprocess import analysed_crop
from fashion_browser.imaging.silhouette import Silhouette, cut_out
from fashion_browser.inference import sam
from fashion_browser.inference.analysis import Piece
from fashion_browser.inference.model import Model
from fashion_browser.inference.tracing import TRACING_SIDE, Tracer, rough_figure, rough_outline
from fashion_browser.library.edits.boards import CanvasItem
from fashion_browser.library.library import Library
from fashion_browser.library.records import PhotoRecord, PieceRef, SkippedFile
from fashion_browser.locations import cache_dir
from fashion_browser.translation import N_, _
from fashion_browser.wording import comma_list, label_text

_NOTHING = N_("Nothing was found there to cut out; give a box round it.")
_MARGIN = 0.01  # Round a cut-out, for its soft edge.
_COMPRESSION = 2  # More saves little on a photo, and takes far longer.
_SCRATCH_SECONDS = 7 * 24 * 3600


class ItemImage(NamedTuple):
    image: Image.Image  # RGBA where it is cut out.
    from_thumbnail: bool  # The original was needed, but is out of reach.
    rough: bool  # It is cut along our own coarse mask, or not at all.

    @property
    def problem(self) -> str:
        """The warning that an export should give about this picture, if any."""
        if self.from_thumbnail:
            return _("Its thumbnail stands in for it; plug in its drive, or locate its folder.")
        return _("Its outline is rough, as Segment Anything hasn't been downloaded.") if self.rough else ""


def _backbone_dir(library: Library) -> Path | None:
    return library.model.backbone_dir if library.model else None


def can_trace(library: Library) -> bool:
    return sam.is_ready(_backbone_dir(library))


def clean_outline(library: Library, record: PhotoRecord, piece: PieceRef | None) -> Silhouette | None:
    """Returns the stored outline of a piece, or of the whole figure, and traces it if there is none.

    Returns None without Segment Anything or the photo's original.
    """
    silhouette = library.outlines.of(record, piece)
    if silhouette is None and not record.offline and can_trace(library):
        with suppress(PhotoError):
            photo, pieces = load_photo(record.path, TRACING_SIDE), pieces_of(library, record)
            return trace(library, Tracer(photo, pieces, _backbone_dir(library)), record, piece)
    return silhouette


def trace(library: Library, tracer: Tracer, record: PhotoRecord, piece: PieceRef | None) -> Silhouette:
    """Traces the outline of a piece, or of the whole figure, and stores it."""
    if piece is None:
        silhouette = tracer.figure()
    elif found := piece_like(tracer.pieces, tracer.size, piece):
        silhouette = tracer.piece(found)
    else:
        silhouette = tracer.boxed(piece.box.scaled(*tracer.size))
    library.outlines.keep_traced(record, piece, silhouette)
    return silhouette


def quick_outline(library: Library, record: PhotoRecord, piece: PieceRef | None) -> Silhouette:
    """Returns the rough outline from the piece head's masks. It is empty where there are none."""
    pieces, size = pieces_of(library, record), (record.width, record.height)
    if piece is None:
        return rough_figure(pieces, size)
    return rough_outline([found] if (found := piece_like(pieces, size, piece)) else [], size)


def pieces_of(library: Library, record: PhotoRecord) -> Sequence[Piece]:
    with suppress(FashionBrowserError):  # It is offline, and nothing is stored for this model.
        return library.analyze(record.id).pieces if record.analysed else ()
    return ()


def crop_of(item: CanvasItem, silhouette: Silhouette | None) -> Box:
    """Returns the part of its photo that an item shows, in shares."""
    if item.crop:
        return item.crop
    if item.cut_out and silhouette:
        return silhouette.box.padded(_MARGIN).clipped(1, 1)
    return crop_box(item.piece)


def load_item_image(library: Library, item: CanvasItem, side: int | None, *, wait: bool = True) -> ItemImage:
    """Loads an item's picture with a long side of up to `side`, or with None at the original's resolution.

    Without `wait`, an outline that is yet to be traced is a rough one.
    """
    record = library.photos.record(item.photo or 0)
    silhouette, rough = None, False
    if item.cut_out:
        piece = item.piece
        silhouette = clean_outline(library, record, piece) if wait else library.outlines.of(record, piece)
        if silhouette is None:
            silhouette, rough = quick_outline(library, record, piece), True
    frame = crop_of(item, silhouette)
    if side is None and record.analysed:
        width, height = record.width, record.height
        frame = _in_whole_pixels(frame, width, height).scaled(1 / width, 1 / height)
    image, from_thumbnail = load_region(library, record, frame, side)
    return ItemImage(cut_out(image, frame, silhouette) if silhouette else image, from_thumbnail, rough)


def name_of(library: Library, item: CanvasItem) -> str:
    """Returns a name for the file of an item's picture."""
    shown = label_text(item.piece.kind) if item.piece else _("cut-out")
    return f"{library.photos.record(item.photo or 0).path.stem[:60]} {shown}"


def save_item(library: Library, item: CanvasItem, out: Path, *, force: bool = False) -> list[SkippedFile]:
    """Saves an item's picture as a PNG at the original's resolution. Returns any warning about it."""
    picture = _load_for_export(library, item)
    with library.output_file(out, force=force) as draft:
        picture.image.save(draft, "PNG", compress_level=_COMPRESSION)
    photo = library.photos.record(item.photo or 0).path
    return [SkippedFile(photo, picture.problem)] if picture.problem else []


def scratch_files(library: Library, items: Sequence[CanvasItem]) -> tuple[list[Path], ItemImage]:
    """Saves items' pictures in the cache for other programs. Returns the files and the last picture."""
    parent, files = cache_dir() / "cut-outs", []
    for old in parent.glob("*"):
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _SCRATCH_SECONDS:
                shutil.rmtree(old)
    for item in items:
        picture = _load_for_export(library, item)
        files.append(parent / uuid.uuid4().hex / f"{name_of(library, item)}.png")
        with atomic_write(files[-1]) as file:
            picture.image.save(file, "PNG", compress_level=_COMPRESSION)
    return files, picture


def _load_for_export(library: Library, item: CanvasItem) -> ItemImage:
    picture = load_item_image(library, item, None)
    return picture._replace(image=ImageOps.mirror(picture.image)) if item.flipped else picture


def _in_whole_pixels(box: Box, width: int, height: int) -> Box:
    """Returns the pixels of a photo that a box, in shares, reaches into."""
    x1, y1, x2, y2 = box.scaled(width, height)
    return Box(math.floor(x1), math.floor(y1), math.ceil(x2), math.ceil(y2)).clipped(width, height)


def cut_original(path: Path, silhouette: Silhouette) -> tuple[Image.Image, Box]:
    """Returns a cut-out at its photo's full resolution, and the box of pixels that it covers."""
    image = load_photo(path, None).image
    box = _in_whole_pixels(silhouette.box, *image.size)
    return cut_out(image.crop(box), box.scaled(1 / image.width, 1 / image.height), silhouette), box


class Cutting(NamedTuple):
    """The result of editing an item in the mending tool."""

    piece: PieceRef | None  # None is the whole figure.
    silhouette: Silhouette | None  # None where it is only cropped.
    crop: Box | None
    is_new: bool  # The piece is one that the photo didn't have.
    rough: bool = False  # The outline is our own mask, which mustn't stand in the way of a clean one.


def save_cutting(library: Library, item: CanvasItem, cutting: Cutting) -> CanvasItem:
    """Stores the outline and any new piece. Returns the item that shows them, no larger than it was."""
    record = library.photos.record(item.photo or 0)
    piece, silhouette, crop, is_new, rough = cutting
    if silhouette and not rough and silhouette != library.outlines.of(record, piece):
        library.outlines.mend(record.id, piece, silhouette)
    if piece and is_new:
        library.corrections.add(record.id, piece)
    new = replace(item, piece=piece, cut_out=bool(silhouette), crop=None if crop == WHOLE_BOX else crop)
    frame = crop_of(new, silhouette).scaled(record.width or 3, record.height or 4)
    factor = max(item.width, item.height) / max(frame.width, frame.height)
    return replace(new, width=frame.width * factor, height=frame.height * factor)


class Subject(NamedTuple):
    """What to cut out of a photo, in its pixels. With nothing given, it is the most prominent piece."""

    kind: str | None = None
    box: Box | None = None
    point: Point | None = None
    figure: bool = False

    def check(self, width: int, height: int) -> None:
        """Refuses a box or a point that misses the photo."""
        analysed_crop(width, height, self.box)
        if self.point and not (0 <= self.point[0] < width and 0 <= self.point[1] < height):
            reason = _("That point lies outside this {width}×{height} photo; give it in pixels.")
            raise PhotoError(reason.format(width=width, height=height))


def outline_in_file(
    path: Path, subject: Subject, model: Model, library: Library | None = None
) -> tuple[Silhouette, bool]:
    """Returns a subject's outline, and whether it is rough. `library` holds the photo, if given."""
    photo = load_photo(path, TRACING_SIDE)
    size = photo.width, photo.height
    clean = sam.is_ready(model.backbone_dir)
    if subject.box:
        box = subject.box.clipped(*size)
        if clean:
            return _not_empty(Tracer(photo, (), model.backbone_dir).boxed(box)), False
        boxed = model.extract_piece(photo, box=box)
        return _not_empty(rough_outline([replace(boxed, box=box)], size)), True
    record = library.photos.record(library.photos.find(path) or 0) if library else None
    pieces = (library.analyze(record.id) if library and record else model.analyze(load_photo(path))).pieces
    tracer = Tracer(photo, pieces, model.backbone_dir) if clean else None
    piece = None if subject.figure else _chosen_piece(subject, pieces)
    if subject.point and tracer:
        return _not_empty(tracer.pointed_at(*subject.point)), False
    if not (piece or subject.figure):
        kinds = comma_list([label_text(kind) for kind in dict.fromkeys(found.kind for found in pieces)])
        reason = _("That piece wasn't found in this photo, which shows: {kinds}; give a box or a point.")
        raise PhotoError(reason.format(kinds=kinds) if pieces else _(_NOTHING))
    ref = PieceRef(piece.kind, piece.box.scaled(1 / photo.width, 1 / photo.height)) if piece else None
    if library and record and (stored := library.outlines.of(record, ref)):
        return stored, False
    if tracer:
        return _not_empty(tracer.piece(piece) if piece else tracer.figure()), False
    return _not_empty(rough_outline([piece], size) if piece else rough_figure(pieces, size)), True


def _chosen_piece(subject: Subject, pieces: Sequence[Piece]) -> Piece | None:
    if subject.point:
        return None if (index := piece_at(pieces, *subject.point)) is None else pieces[index]
    return next((piece for piece in pieces if subject.kind in (None, piece.kind)), None)


def _not_empty(silhouette: Silhouette) -> Silhouette:
    if not silhouette:
        raise PhotoError(_(_NOTHING))
    return silhouette
