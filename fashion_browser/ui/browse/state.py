"""What Browse is showing, and how it names and loads a photo or a piece. No Qt."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import TypeAdapter, ValidationError

from fashion_browser.desk.pieces import PhotoOrPiece
from fashion_browser.errors import PhotoError
from fashion_browser.garments import Box
from fashion_browser.imaging.colours import Colour
from fashion_browser.imaging.decode import Photo, load_photo
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.spaces import EVEN_COLOUR_WEIGHT
from fashion_browser.library.edits.searches import SavedSearch
from fashion_browser.library.library import Library
from fashion_browser.library.query import NO_FILTERS, Filters, Query, Sort
from fashion_browser.library.records import PhotoRecord, PieceRecord, PieceRef
from fashion_browser.translation import _

# A photo's id in the library, a file, or a pasted picture.
PhotoSource = int | Path | bytes
# A piece's kind and box, which outlast a correction or a new analysis; or its index; or only its kind.
PieceChoice = PieceRef | int | str
# Goes with a list of photos: the piece that is meant in each (None for the whole photo), or is empty.
MatchedPieces = Sequence[PieceRecord | None]
NO_IDS = np.zeros(0, np.int64)

# A field of `Filters` that holds a set of values.
Facet = Literal["kinds", "categories", "attributes", "tags", "colours", "folders"]

# The views that can fill the middle of the page.
GRID, CANVAS, MAP, COMPARE, TEACH = "grid", "canvas", "map", "compare", "teach"
PHOTO_VIEWS = (GRID, CANVAS, MAP)  # These show the same photos, under the search box and the heading.


@dataclass(frozen=True)
class BrowseState:
    """A search, its filters and the view that shows them. Back returns to an earlier state."""

    photo: PhotoSource | None = None  # The photo to search by.
    box: Box | None = None  # Search by only this area of it.
    piece: PieceChoice | None = None  # Which of its garments. None is the most prominent.
    whole_look: bool = False  # Search by the whole outfit, and not by one piece.
    part: str | None = None  # Search by the piece's collar, sleeve, waistline or hem.
    by_print: bool = False  # Search for garments of any kind in the piece's print.
    like_board: int | None = None  # Search by all that this board shows.
    words: str = ""
    colour: Colour | None = None
    colour_weight: float = EVEN_COLOUR_WEIGHT  # 0 is cut alone, and 1 colour alone.
    filters: Filters = NO_FILTERS
    duplicates: bool = False  # Show groups of copies.
    sort: Sort = "folder"
    fold: bool = False  # Show one photo for each group of copies.
    crop: bool = True  # Results show their matching piece alone.
    view: str = GRID  # The grid stands in wherever this view doesn't apply.
    topic: str = ""  # The tag that is being taught.

    @property
    def is_search(self) -> bool:
        return self.photo is not None or bool(self.words or self.like_board) or self.colour is not None

    @property
    def is_filtered(self) -> bool:
        """Whether there is a filter other than a folder or a board."""
        return replace(self.filters, folders=frozenset(), board=None) != NO_FILTERS

    @property
    def matches_pieces(self) -> bool:
        """Whether the results are pieces, rather than whole photos."""
        return not self.whole_look if self.is_search else self.filters.on_garments or self.least_sure_first

    @property
    def least_sure_first(self) -> bool:
        return self.sort == "confidence" and not (self.is_search or self.duplicates)

    @property
    def single_tag(self) -> str | None:
        """The tag that is filtered by, if there is exactly one."""
        return next(iter(self.filters.tags)) if len(self.filters.tags) == 1 else None

    @property
    def in_board_order(self) -> bool:
        return self.filters.board is not None and self.sort in ("folder", "added") and not self.is_search

    def with_changes(self, **changes: Any) -> "BrowseState":
        """Returns the state with these fields changed. A search ends the listing of duplicates."""
        state = replace(self, **changes)
        return replace(state, duplicates=False) if state.is_search else state

    def reset(self, **changes: Any) -> "BrowseState":
        """Returns a state with only the display options of this one, plus `changes`."""
        return replace(BrowseState(sort=self.sort, fold=self.fold, crop=self.crop), **changes)

    def without_search(self) -> "BrowseState":
        return self.reset(filters=self.filters, view=self.view, topic=self.topic)

    def without_photo(self) -> "BrowseState":
        return replace(self, photo=None, box=None, piece=None, whole_look=False, part=None, by_print=False)

    def with_filters(self, **changes: Any) -> "BrowseState":
        return replace(self, filters=replace(self.filters, **changes))

    def toggled(self, facet: Facet, value: str | Path) -> "BrowseState":
        """Returns the state with this filter switched on or off. An excluded value is cleared."""
        if value in self.filters.without:
            return self.with_filters(without=self.filters.without - {value})
        return self.with_filters(**{facet: getattr(self.filters, facet) ^ {value}})

    def requiring(self, facet: Facet, name: str) -> "BrowseState":
        required = getattr(self.filters, facet) | {name}
        return self.with_filters(without=self.filters.without - {name}, **{facet: required})

    def inverted(self, facet: Facet, name: str) -> "BrowseState":
        """Returns the state with this value excluded or, if it was excluded, required."""
        if name in self.filters.without:
            return self.requiring(facet, name)
        required = getattr(self.filters, facet) - {name}
        return self.with_filters(without=self.filters.without | {name}, **{facet: required})

    def query_piece_index(self, analysis: Analysis | None) -> int | None:
        """Returns the index of the piece to search for. The most prominent stands in for one that is gone."""
        if analysis is None or not analysis.pieces or self.box or self.whole_look:
            return None
        return piece_index(analysis, self.piece) or 0

    def query_kind(self, analysis: Analysis | None) -> str | None:
        """Returns the kind of the piece to search for. `analysis` is that of the box, where there is one."""
        if analysis is None or not analysis.pieces or self.whole_look:
            return None
        return analysis.pieces[self.query_piece_index(analysis) or 0].kind

    def query(self, analysis: Analysis | None = None) -> Query:
        """Returns the search as the library takes it. A `Query` has the same names for its fields."""
        shared = {f.name: getattr(self, f.name) for f in fields(Query) if hasattr(self, f.name)}
        # Only a piece that the user chose is named, since naming a small one costs a close-up's analysis.
        piece = self.query_piece_index(analysis) if self.piece or self.part or self.by_print else None
        return replace(Query(**shared), analysis=analysis, piece=piece)

    def with_saved_search(self, saved: SavedSearch) -> "BrowseState":
        shared = {f.name: getattr(saved.query, f.name) for f in fields(self) if hasattr(saved.query, f.name)}
        return self.reset(filters=saved.filters, **shared)


_STATE_ADAPTER = TypeAdapter(BrowseState)


def state_to_json(state: BrowseState) -> dict[str, Any]:
    """Returns the state as JSON values, without a pasted picture or a chosen set of photos."""
    state = state.with_filters(photos=None)
    if isinstance(state.photo, bytes):
        state = state.without_photo()
    # Pydantic's own JSON would refuse a path that isn't UTF-8.
    text = json.dumps(asdict(state), default=lambda v: [*v] if isinstance(v, frozenset) else str(v))
    return json.loads(text)


def state_from_json(stored: dict[str, Any]) -> BrowseState:
    if isinstance(stored.get("photo"), str):
        stored = stored | {"photo": Path(stored["photo"])}
    try:
        return _STATE_ADAPTER.validate_python(stored)
    except ValidationError:
        return BrowseState()


def photos_or_pieces(ids: np.ndarray, pieces: MatchedPieces) -> list[PhotoOrPiece]:
    return [piece or photo for photo, piece in zip_longest(ids.tolist(), pieces)]


def record_of(library: Library, source: PhotoSource) -> PhotoRecord | None:
    """Returns the photo's record, or None if it isn't in the library."""
    photo_id = library.photos.find(source) if isinstance(source, Path) else source
    return library.photos.record(photo_id) if isinstance(photo_id, int) else None


def files_of(library: Library, sources: list[PhotoSource]) -> list[Path]:
    """Returns the photos' paths. A pasted picture has none, and is left out."""
    records = library.photos.records([source for source in sources if isinstance(source, int)])
    return [record.path for record in records] + [source for source in sources if isinstance(source, Path)]


def stored_thumbnail(library: Library, record: PhotoRecord) -> Photo:
    if (data := library.photos.thumbnail(record.id)) is None:
        raise PhotoError(_("{path} can't be read; check that its drive is plugged in.", path=record.path))
    small = load_photo(data)
    return Photo(small.image, record.width or small.width, record.height or small.height)


def load_best_photo(library: Library, source: PhotoSource, side: int) -> Photo:
    """Loads the original, or its thumbnail while the original is out of reach."""
    if not isinstance(source, int):
        return load_photo(source, side)
    record = library.photos.record(source)
    try:
        return load_photo(record.path, side)
    except PhotoError:
        return stored_thumbnail(library, record)


def relative_box(box: Box, analysis: Analysis) -> Box:
    """Returns a box given in pixels as fractions of the photo's size."""
    return box.scaled(1 / analysis.width, 1 / analysis.height)


def piece_refs(analysis: Analysis) -> list[PieceRef]:
    return [PieceRef(piece.kind, relative_box(piece.box, analysis)) for piece in analysis.pieces]


_MIN_OVERLAP = 0.5


def piece_index(analysis: Analysis, choice: PieceChoice | None) -> int | None:
    """Returns the index of the chosen piece, or None if it is gone.

    A piece that was renamed is still found by its box, and one that was redrawn by its kind.
    """
    refs = piece_refs(analysis)
    if isinstance(choice, PieceRef):
        scores = [ref.box.iou(choice.box) + _MIN_OVERLAP * (ref.kind == choice.kind) for ref in refs]
        return int(np.argmax(scores)) if max(scores, default=0) >= _MIN_OVERLAP else None
    return next((index for index, ref in enumerate(refs) if choice in (index, ref.kind)), None)


def stable_choice(analysis: Analysis, index: int) -> int | str:
    """Returns how a saved search should name a piece: by kind if that is enough, as indexes shift."""
    kind = analysis.pieces[index].kind
    return kind if piece_index(analysis, kind) == index else index


def piece_with_part(analysis: Analysis, part: str) -> int | None:
    """Returns the index of the piece on which the whole photo's landmarks for this part lie."""
    photo_box = analysis.part_box(part)
    boxes = {index: piece.analysis.part_box(part) for index, piece in enumerate(analysis.pieces)}
    overlaps = {index: box.iou(photo_box) for index, box in boxes.items() if box and photo_box}
    return max(overlaps, key=overlaps.__getitem__, default=None)
