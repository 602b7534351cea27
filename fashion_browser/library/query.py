"""What can be asked of the library, and the shape of its answers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from fashion_browser.garments import Box
from fashion_browser.imaging.colours import Colour
from fashion_browser.imaging.decode import Photo
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.spaces import EVEN_COLOUR_WEIGHT

# A photo's id in the library, a file, a file's bytes, or a decoded photo.
Source = int | Path | bytes | Photo
Sort = Literal["folder", "name", "newest", "oldest", "added", "largest", "colour"]


@dataclass(frozen=True)
class Filters:
    """A photo must pass every field that is set."""

    categories: frozenset[str] = frozenset()  # Any of them.
    attributes: frozenset[str] = frozenset()  # All of them, but any within a one-of-N group.
    tags: frozenset[str] = frozenset()  # All of them: the user's own, and keywords.
    colours: frozenset[str] = frozenset()  # Any of them, from imaging.colours.FAMILIES.
    folders: frozenset[Path] = frozenset()  # Any of them, with their subfolders.
    board: int | None = None


NO_FILTERS = Filters()


@dataclass(frozen=True)
class Counts:
    """How many photos each choice would show. A choice that no photo in the library has is left out."""

    total: int
    categories: dict[str, int]
    attributes: dict[str, int]
    tags: dict[str, int]
    colours: dict[str, int]
    folders: dict[Path, int]


@dataclass(frozen=True, eq=False)
class Query:
    """A photo, words or a colour. Given together, each steers the others."""

    photo: Source | None = None
    box: Box | None = None  # Search just this region of the photo.
    part: str | None = None  # One of garments.PARTS.
    words: str = ""
    colour: Colour | None = None
    colour_weight: float = EVEN_COLOUR_WEIGHT  # With a photo: 0 is cut alone, 1 colour alone.
    analysis: Analysis | None = None  # The active model's, of `photo` and `box`: spares a second pass.

    @property
    def by_photo(self) -> bool:
        return self.photo is not None or self.analysis is not None


@dataclass(frozen=True, eq=False)
class Results:
    """Best first. A query that is in the library is its own first result."""

    ids: np.ndarray
    scores: np.ndarray
    searched: int  # "Searched N of M": the photos analysed so far,
    total: int  # of all that pass the filters.
    named: int = 0  # The first so many matched by file name, folder name or the user's tag.
    folded: dict[int, list[int]] = field(default_factory=dict)  # Copies hidden behind a result, by its id.


@dataclass(frozen=True)
class Comparison:
    """Why two photos match. Similarities are cosines."""

    overall: float
    cut: float
    colour: float
    parts: dict[str, float]  # Only the parts that both have.
    shared_tags: tuple[str, ...]
