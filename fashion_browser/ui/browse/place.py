"""What Browse is showing."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from fashion_browser.garments import Box
from fashion_browser.imaging.colours import Colour
from fashion_browser.inference.spaces import EVEN_COLOUR_WEIGHT
from fashion_browser.library.query import NO_FILTERS, Filters, Sort

# A photo's id in the library, a file, or a pasted picture.
PhotoSource = int | Path | bytes
Facet = Literal["categories", "attributes", "tags", "colours", "folders"]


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
