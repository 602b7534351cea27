"""The library's photos as a grid's rows."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from fashion_browser.errors import FashionBrowserError
from fashion_browser.imaging.thumbnails import THUMBNAIL_SIDE
from fashion_browser.library.library import Library
from fashion_browser.library.records import PhotoRecord
from fashion_browser.progress import describe_size
from fashion_browser.translation import _
from fashion_browser.ui.browse.state.found import Found
from fashion_browser.ui.browse.state.sources import best_photo, stored_thumbnail
from fashion_browser.ui.grid.source import Badge, Caption, GridSource, Thumbnail, fitted
from fashion_browser.wording import label_text, percent, plural

# A tile much larger than the stored thumbnail is worth decoding the original for.
_LARGEST_FROM_THUMBNAIL = 1.3 * THUMBNAIL_SIDE
_PART_ZOOM = 3
_MOST_TRIMMED = 0.08


class Tile(NamedTuple):
    record: PhotoRecord
    stars: int
    note: str


class LibraryTiles(GridSource):
    def __init__(self, library: Library, found: Found) -> None:
        self._library = library
        self.found = found

    def __len__(self) -> int:
        return len(self.found.ids)

    def key(self, row: int) -> Hashable:
        return int(self.found.ids[row]), self.found.place.part

    def load(self, row: int, width: int, height: int) -> Thumbnail:
        tile = self._tile(row)
        try:
            image = self._image(tile.record, max(width, height))
        except FashionBrowserError as error:
            return Thumbnail(problem=str(error), data=tile)
        return Thumbnail(fitted(_trimmed(image, width / height), width, height), data=tile)

    def refresh(self, row: int, loaded: Thumbnail) -> Thumbnail | None:
        tile = self._tile(row)
        record, before = tile.record, loaded.data.record
        same = loaded.image and (record.size, record.modified, record.offline) == (
            before.size,
            before.modified,
            before.offline,
        )
        return replace(loaded, data=tile) if same else None

    def find(self, previous: GridSource, rows: np.ndarray) -> np.ndarray:
        assert isinstance(previous, LibraryTiles)
        ids, before = self.found.ids, previous.found.ids
        wanted = np.zeros(
            max(ids.max(initial=0), before.max()) + 1, bool
        )  # Quicker than `isin` at a million.
        wanted[before[rows]] = True
        return np.flatnonzero(wanted[ids])

    def group(self, row: int) -> int | None:
        return None if self.found.groups is None else int(self.found.groups[row])

    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        if not (thumbnail and thumbnail.data):
            return Caption(badges=self._badges(row))
        record, stars, note = thumbnail.data
        title, detail = record.path.name, ""
        if self.found.groups is not None:
            detail = f"{record.width}×{record.height}, {describe_size(record.size)}"
        elif record.category:
            title, detail = label_text(record.category), title
        badges = (*self._badges(row), *([Badge(_("Offline"))] if record.offline else []))
        marks = ("star-fill",) * stars + ("note-fill",) * bool(note)
        return Caption(title, detail, badges, f"{record.path}\n{note}".strip(), marks=marks)

    def _tile(self, row: int) -> Tile:
        library, ids = self._library, [int(self.found.ids[row])]
        return Tile(library.photos.record(ids[0]), library.stars.of(ids)[0], library.notes.of(ids)[0])

    def _badges(self, row: int) -> tuple[Badge, ...]:
        found, photo_id, badges = self.found, int(self.found.ids[row]), []
        if photo_id in found.named:
            badges.append(Badge(_("By name")))
        elif found.scores is not None and not found.place.words:  # A cosine to words reads as a failure.
            badges.append(Badge(percent(found.scores[row])))
        if copies := found.folded.get(photo_id):
            badges.append(Badge(plural("+{count} copy", "+{count} copies", len(copies))))
        if (group := self.group(row)) is not None:
            likeness = _("Identical") if found.exact[group] else _("Near copies")
            badges.append(Badge(f"{group + 1:,} · {likeness}"))
        return tuple(badges)

    def _image(self, record: PhotoRecord, side: int) -> Image.Image:
        if self.found.place.part:
            return self._part(record, self.found.place.part, side)
        if side > _LARGEST_FROM_THUMBNAIL:
            return best_photo(self._library, record.id, side).image
        return stored_thumbnail(self._library, record).image

    def _part(self, record: PhotoRecord, part: str, side: int) -> Image.Image:
        """The part enlarged, with the whole photo small in a corner."""
        photo = best_photo(self._library, record.id, _PART_ZOOM * side)
        analysis = self._library.analyze(record.id)
        # The search found the part here, even where the predicted category is one that has none.
        landmarks = tuple(replace(mark, visible=mark.score >= 0.5) for mark in analysis.landmarks)
        box = replace(analysis, garment=True, landmarks=landmarks).part_box(part)
        if box is None or min(box.width, box.height) < 1:
            return photo.image
        scale = photo.image.width / photo.width
        crop = photo.image.crop((box.x1 * scale, box.y1 * scale, box.x2 * scale + 1, box.y2 * scale + 1))
        enlarged = ImageOps.fit(crop, (side, side), Image.Resampling.LANCZOS)
        gap = max(side // 36, 1)
        whole = ImageOps.expand(ImageOps.contain(photo.image, (side // 3, side // 3)), gap // 3, "white")
        enlarged.paste(whole, (side - whole.width - gap, side - whole.height - gap))
        return enlarged


def _trimmed(image: Image.Image, aspect: float) -> Image.Image:
    """A photo of nearly the tile's shape loses a sliver and fills it."""
    width, height = (
        min(image.width, round(image.height * aspect)),
        min(image.height, round(image.width / aspect)),
    )
    if width * height < (1 - _MOST_TRIMMED) * image.width * image.height:
        return image
    left, top = (image.width - width) // 2, (image.height - height) // 2
    return image.crop((left, top, left + width, top + height))
