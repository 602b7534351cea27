"""What Browse is showing, and the way back."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError
from PySide6.QtCore import QObject, Signal

from fashion_browser.garments import Box
from fashion_browser.imaging.colours import Colour
from fashion_browser.inference.spaces import EVEN_COLOUR_WEIGHT
from fashion_browser.library.query import NO_FILTERS, Filters, Sort

# A photo's id in the library, a file, or a pasted picture.
PhotoSource = int | Path | bytes
Facet = Literal["categories", "attributes", "tags", "colours", "folders"]
_MOST_REMEMBERED = 50


@dataclass(frozen=True)
class Place:
    photo: PhotoSource | None = None
    box: Box | None = None
    part: str | None = None
    words: str = ""
    colour: Colour | None = None
    colour_weight: float = EVEN_COLOUR_WEIGHT
    filters: Filters = NO_FILTERS
    duplicates: bool = False
    sort: Sort = "folder"
    fold: bool = False

    @property
    def is_search(self) -> bool:
        return self.photo is not None or bool(self.words) or self.colour is not None

    def without_search(self) -> "Place":
        return Place(filters=self.filters, sort=self.sort, fold=self.fold)

    def without_photo(self) -> "Place":
        return replace(self, photo=None, box=None, part=None)


_STORED = TypeAdapter(Place)


def place_to_json(place: Place) -> dict[str, Any]:
    """A pasted picture is not kept."""
    kept = place.without_photo() if isinstance(place.photo, bytes) else place
    stored = {field.name: getattr(kept, field.name) for field in fields(kept)}
    filters = vars(kept.filters).items()
    return stored | {
        "photo": str(kept.photo) if isinstance(kept.photo, Path) else kept.photo,
        "colour": kept.colour and vars(kept.colour),
        "filters": {name: sorted(map(str, v)) if isinstance(v, frozenset) else v for name, v in filters},
    }


def place_from_json(stored: dict[str, Any]) -> Place:
    photo = stored.get("photo")
    try:
        return _STORED.validate_python(stored | {"photo": Path(photo) if isinstance(photo, str) else photo})
    except ValidationError:
        return Place()


class Navigator(QObject):
    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.place = Place()
        self.top_row = 0  # The grid keeps it up to date, so that Back returns to the same photos.
        self._behind: list[tuple[Place, int]] = []
        self._ahead: list[tuple[Place, int]] = []

    @property
    def can_go_back(self) -> bool:
        return bool(self._behind)

    @property
    def can_go_forward(self) -> bool:
        return bool(self._ahead)

    def visit(self, place: Place) -> None:
        if place != self.place:
            self._behind = [*self._behind[-_MOST_REMEMBERED:], (self.place, self.top_row)]
            self._ahead = []
            self.arrive(place)

    def go(self, **changes: Any) -> None:
        place = replace(self.place, **changes)
        self.visit(replace(place, duplicates=False) if place.is_search else place)

    def amend(self, **changes: Any) -> None:
        """A change too small to be a step for Back."""
        if (place := replace(self.place, **changes)) != self.place:
            self.arrive(place)

    def arrive(self, place: Place, top_row: int = 0) -> None:
        self.place, self.top_row = place, top_row
        self.changed.emit()

    def back(self) -> None:
        self._step(self._behind, self._ahead)

    def forward(self) -> None:
        self._step(self._ahead, self._behind)

    def give_up_photo(self) -> None:
        """The query can't be analysed: return to where the user was, and leave no step to it."""
        self.arrive(*(self._behind.pop() if self._behind else (self.place.without_photo(), 0)))

    def search_photo(self, photo: PhotoSource, box: Box | None = None, part: str | None = None) -> None:
        if photo == self.place.photo:
            self.go(box=box, part=part)
        else:
            # More like one on a board means more than the board has.
            filters = replace(self.place.filters, board=None)
            self.visit(replace(self.place.without_search(), photo=photo, box=box, part=part, filters=filters))

    def end_search(self) -> None:
        if self.place.is_search:
            self.visit(self.place.without_search())

    def filter(self, **changes: Any) -> None:
        self.go(filters=replace(self.place.filters, **changes))

    def toggle(self, facet: Facet, value: str | Path) -> None:
        self.filter(**{facet: getattr(self.place.filters, facet) ^ {value}})

    def _step(self, source: list[tuple[Place, int]], other: list[tuple[Place, int]]) -> None:
        if source:
            other.append((self.place, self.top_row))
            self.arrive(*source.pop())
