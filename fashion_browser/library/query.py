"""What can be asked of the library, and the shape of its answers."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from fashion_browser.garments import Box
from fashion_browser.imaging.colours import Colour
from fashion_browser.imaging.decode import Photo
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.spaces import EVEN_COLOUR_WEIGHT
from fashion_browser.library.records import PieceRecord

# A photo's id in the library, a file, a file's bytes, or a decoded photo.
Source = int | Path | bytes | Photo
Sort = Literal[
    "folder", "name", "newest", "oldest", "added", "largest", "colour", "stars", "taken", "confidence"
]


class DateRange(NamedTuple):
    """Both days count. None leaves that end open."""

    first: date | None = None
    last: date | None = None


ANY_DATE = DateRange()


@dataclass(frozen=True)
class Filters:
    """What a photo must pass: every field that is set. Those about garments must hold in one piece."""

    categories: frozenset[str] = frozenset()  # Any of them, or a narrower one.
    attributes: frozenset[str] = frozenset()  # All of them, but any of those that are rivals.
    tags: frozenset[str] = frozenset()  # All of them: the user's tags, and keywords.
    colours: frozenset[str] = frozenset()  # Any of them, from imaging.colours.COLOUR_NAMES.
    folders: frozenset[Path] = frozenset()  # Any of them, with their subfolders.
    board: int | None = None
    kinds: frozenset[str] = frozenset()  # Any of them, from garments.PIECE_KINDS.
    without: frozenset[str] = frozenset()  # None of these kinds, categories, attributes, tags or colours.
    stars: int = 0  # At least.
    taken: DateRange = ANY_DATE
    added: DateRange = ANY_DATE
    photos: frozenset[int] | None = None  # Only these.

    @property
    def on_garments(self) -> bool:
        return bool(self.kinds or self.categories or self.attributes or self.colours)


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
    kinds: dict[str, int] = field(default_factory=dict)
    stars: dict[int, int] = field(default_factory=dict)  # With at least so many.


@dataclass(frozen=True, eq=False)
class Query:
    """A photo, words or a colour. Given together, each steers the others."""

    photo: Source | None = None
    box: Box | None = None  # Search by just this area of the photo.
    part: str | None = None  # One of garments.PARTS.
    words: str = ""
    colour: Colour | None = None
    colour_weight: float = EVEN_COLOUR_WEIGHT  # With a photo: 0 is cut alone, 1 colour alone.
    analysis: Analysis | None = None  # The active model's, of `photo` and `box`: spares a second pass.
    piece: int | str | None = None  # A position among its pieces, or a kind; else the most prominent.
    whole_look: bool = False  # Photo against photo, instead of piece against piece.
    by_print: bool = False  # Garments of any kind in its print, as for a swatch.
    examples: np.ndarray | None = None  # Instead of a photo: stored vectors, one a row, such as a board's.

    @property
    def by_photo(self) -> bool:
        return any(given is not None for given in (self.photo, self.analysis, self.examples))

    @property
    def is_blank(self) -> bool:
        """Whether it has no photo, words or colour to search by."""
        return not (self.by_photo or self.words or self.colour)

    @property
    def goes_by_print(self) -> bool:
        """Whether the print is what is searched for: by choice, or because the photo is only a swatch."""
        is_swatch = bool(self.analysis and self.analysis.swatch) and self.piece is None
        return self.by_photo and (self.by_print or is_swatch) and not (self.part or self.whole_look)


@dataclass(frozen=True, eq=False)
class Results:
    """A search's results, best first. A query that is in the library comes first."""

    ids: np.ndarray
    scores: np.ndarray
    searched: int  # "Searched N of M": the photos analysed so far,
    total: int  # of all that pass the filters.
    named: int = 0  # How many of the first results matched by a file's, folder's or tag's name.
    folded: dict[int, list[int]] = field(default_factory=dict)  # Copies hidden behind a result, by its id.
    pieces: tuple[PieceRecord | None, ...] = ()  # What matched in each photo; None where the whole did.
    label_counts: dict[str, int] = field(default_factory=dict)  # The pieces with each label asked for.


@dataclass(frozen=True)
class Comparison:
    """Why two photos match. Similarities are cosines."""

    overall: float
    cut: float
    colour: float
    parts: dict[str, float]  # Only the parts that both have.
    shared_tags: tuple[str, ...]
    by_print: float | None = None  # Only a model that finds pieces knows prints.
