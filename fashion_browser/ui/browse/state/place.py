"""What Browse is showing."""

import json
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from fashion_browser.garments import Box
from fashion_browser.imaging.colours import Colour
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.spaces import EVEN_COLOUR_WEIGHT
from fashion_browser.library.edits.searches import SavedSearch
from fashion_browser.library.query import NO_FILTERS, Filters, Query, Sort
from fashion_browser.ui.browse.state.pieces import PieceChoice, piece_index

# A photo's id in the library, a file, or a pasted picture.
PhotoSource = int | Path | bytes
Facet = Literal["kinds", "categories", "attributes", "tags", "colours", "folders"]
FACETS: tuple[Facet, ...] = ("kinds", "categories", "attributes", "tags", "colours")
GRID, CANVAS = "grid", "canvas"


@dataclass(frozen=True)
class Place:
    photo: PhotoSource | None = None
    box: Box | None = None
    piece: PieceChoice | None = None  # None is the most prominent.
    whole_look: bool = False
    part: str | None = None
    like_board: int | None = None  # Search by all that this board shows.
    words: str = ""
    colour: Colour | None = None
    colour_weight: float = EVEN_COLOUR_WEIGHT
    filters: Filters = NO_FILTERS
    duplicates: bool = False
    sort: Sort = "folder"
    fold: bool = False
    crop: bool = True  # Results show their matching piece alone.
    view: str = GRID  # The grid stands in wherever this view doesn't apply.
    topic: str = ""  # What a view of its own is about, such as the tag that is being taught.

    @property
    def is_search(self) -> bool:
        return self.photo is not None or bool(self.words or self.like_board) or self.colour is not None

    @property
    def is_narrowed(self) -> bool:
        """By more than a folder or a board."""
        return replace(self.filters, folders=frozenset(), board=None) != NO_FILTERS

    @property
    def matches_pieces(self) -> bool:
        filters = self.filters
        by_garment = filters.kinds or filters.categories or filters.attributes or filters.colours
        return not self.whole_look if self.is_search else bool(by_garment)

    @property
    def is_worth_saving(self) -> bool:
        return (self.is_search or self.is_narrowed) and not (self.duplicates or self.like_board)

    @property
    def in_board_order(self) -> bool:
        return self.filters.board is not None and self.sort in ("folder", "added") and not self.is_search

    def changed(self, **changes: Any) -> "Place":
        place = replace(self, **changes)
        return replace(place, duplicates=False) if place.is_search else place

    def without_search(self) -> "Place":
        return self.afresh(filters=self.filters, view=self.view, topic=self.topic)

    def without_photo(self) -> "Place":
        return replace(self, photo=None, box=None, piece=None, whole_look=False, part=None)

    def searching(self, photo: PhotoSource, **focus: Any) -> "Place":
        """`focus` is what of the photo: a `box`, a `piece` or the `whole_look`, and perhaps a `part`."""
        # More like one on a board means more than the board has.
        start = self.without_photo() if photo == self.photo else self.without_search().filtered(board=None)
        return start.changed(photo=photo, **focus)

    def filtered(self, **changes: Any) -> "Place":
        return replace(self, filters=replace(self.filters, **changes))

    def toggled(self, facet: Facet, value: str | Path) -> "Place":
        """A choice that was excluded goes back to neither."""
        if value in self.filters.without:
            return self.filtered(without=self.filters.without - {value})
        return self.filtered(**{facet: getattr(self.filters, facet) ^ {value}})

    def requiring(self, facet: Facet, name: str) -> "Place":
        return self.filtered(
            without=self.filters.without - {name}, **{facet: getattr(self.filters, facet) | {name}}
        )

    def turned(self, facet: Facet, name: str) -> "Place":
        """Excludes a choice, or asks for one that was excluded."""
        if name in self.filters.without:
            return self.requiring(facet, name)
        return self.filtered(
            without=self.filters.without | {name}, **{facet: getattr(self.filters, facet) - {name}}
        )

    def query_piece(self, analysis: Analysis | None) -> int | None:
        """Where the piece that was asked for is gone, the most prominent stands in."""
        if analysis is None or not analysis.pieces or self.box or self.whole_look:
            return None
        return piece_index(analysis, self.piece) or 0

    def query(self, analysis: Analysis | None = None) -> Query:
        asked = {x.name: getattr(self, x.name) for x in fields(Query) if hasattr(self, x.name)}
        piece = self.query_piece(analysis) if self.piece or self.part else None
        return replace(Query(**asked), analysis=analysis, piece=piece)

    def asking(self, saved: SavedSearch) -> "Place":
        asked = {x.name: getattr(saved.query, x.name) for x in fields(self) if hasattr(saved.query, x.name)}
        return self.afresh(filters=saved.filters, **asked)

    def in_folder(self, folder: Path) -> "Place":
        """A folder narrows the search in hand."""
        return replace(self, duplicates=False).filtered(folders=frozenset({folder}), board=None)

    def afresh(self, **changes: Any) -> "Place":
        """With no search and no filter."""
        return replace(Place(sort=self.sort, fold=self.fold, crop=self.crop), **changes)


_STORED = TypeAdapter(Place)


def place_to_json(place: Place) -> dict[str, Any]:
    """A pasted picture is not kept, nor a set of photos. Pydantic's JSON refuses a path that isn't UTF-8."""
    place = place.filtered(photos=None)
    kept = place.without_photo() if isinstance(place.photo, bytes) else place
    return json.loads(
        json.dumps(asdict(kept), default=lambda v: [*v] if isinstance(v, frozenset) else str(v))
    )


def place_from_json(stored: dict[str, Any]) -> Place:
    photo = stored.get("photo")
    try:
        return _STORED.validate_python(stored | {"photo": Path(photo) if isinstance(photo, str) else photo})
    except ValidationError:
        return Place()
