"""What the library says about its photos, folders and work."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from fashion_browser.garments import Box

MOST_STARS = 5

# A "tag" is a word of the user's, or a keyword found in the photo.
TagKind = Literal["category", "attribute", "tag"]
TagSource = Literal["model", "user", "file"]


@dataclass(frozen=True)
class PhotoRecord:
    id: int  # It follows the photo through moves and changes.
    path: Path
    size: int
    modified: float  # Seconds since the epoch.
    content_hash: int  # Equal for identical files, and 0 until the file has been analysed.
    width: int  # 0 until analysed.
    height: int
    analysed: bool
    offline: bool
    category: str | None  # The user's, or else the predicted one.
    edited: bool  # The user has added or removed a tag.
    stars: int = 0
    note: str = ""
    caption: str = ""  # The titles and captions in its file, or its note in Eagle.


class PieceRef(NamedTuple):
    """How a person's work names a piece, so that it can be found again in any analysis of the photo."""

    kind: str
    box: Box  # In shares of the photo's width and height.


@dataclass(frozen=True)
class PieceRecord:
    photo: int
    kind: str
    box: Box  # In shares of the photo's width and height.
    category: str | None = None

    @property
    def ref(self) -> PieceRef:
        return PieceRef(self.kind, self.box)


class Correction(NamedTuple):
    old: PieceRef | None  # None where the piece was added.
    new: PieceRef | None  # None where it was removed.


@dataclass(frozen=True)
class PhotoTag:
    name: str
    kind: TagKind
    source: TagSource
    photos: int = 1  # How many of the photos or pieces asked about have it.
    score: float | None = field(default=None, compare=False)  # The model's mean confidence, from 0 to 1.


@dataclass(frozen=True)
class FolderRecord:
    path: Path
    root: Path  # The added folder that it lies in, which is `path` for that folder itself.
    photos: int  # With those of its subfolders.
    offline: bool


@dataclass(frozen=True)
class Board:
    id: int
    name: str
    photos: int


class LikelyFile(NamedTuple):
    """A photo that may be the new file of a picture whose work is waiting."""

    photo: int
    path: Path
    sure: bool


@dataclass(frozen=True)
class KeptAside:
    """The work on a photo whose file has gone, or now shows something else."""

    former: int  # The photo's id. Its thumbnail is the old picture.
    former_path: Path
    tags: tuple[str, ...]
    boards: tuple[str, ...]
    likely: tuple[LikelyFile, ...]  # The likeliest comes first.

    @property
    def path(self) -> Path:
        """Returns the likeliest new file, or else the old one."""
        return self.likely[0].path if self.likely else self.former_path

    @property
    def sure(self) -> bool:
        return bool(self.likely) and self.likely[0].sure


@dataclass(frozen=True)
class SkippedFile:
    path: Path
    reason: str

    def to_json(self) -> dict[str, str]:
        return {"path": str(self.path), "error": self.reason}


@dataclass(frozen=True, eq=False)
class DuplicateGroup:
    ids: np.ndarray  # Photos' ids, or rows of the paths asked about. The largest picture comes first.
    exact: bool  # All are the same bytes.


@dataclass
class IndexReport:
    """`added` and `changed` count the photos analysed in this run."""

    added: int = 0
    changed: int = 0
    moved: int = 0
    missing: int = 0
    unchanged: int = 0
    updated: int = 0  # Of the unchanged, those brought up to date for another model.
    failed: list[SkippedFile] = field(default_factory=list)
    skipped: list[SkippedFile] = field(default_factory=list)  # Pictures never opened, such as camera RAW.
    not_photos: list[SkippedFile] = field(default_factory=list)
    offline: list[Path] = field(default_factory=list)

    def drop_repeats(self) -> None:
        self.skipped = list(dict.fromkeys(self.skipped))
        self.not_photos = list(dict.fromkeys(self.not_photos))
        self.offline = list(dict.fromkeys(self.offline))

    def to_json(self) -> dict[str, Any]:
        """Here `failed` has every picture that was left out, and `skipped` the other files."""
        return {
            **{name: count for name, count in vars(self).items() if isinstance(count, int)},
            "failed": [file.to_json() for file in (*self.failed, *self.skipped)],
            "skipped": [file.to_json() for file in self.not_photos],
            "offline": [str(path) for path in self.offline],
        }


@dataclass(frozen=True)
class IndexStatus:
    """While scanning, `done` counts the files seen and `total` is 0."""

    stage: Literal["idle", "scanning", "retagging", "analysing", "optimising"] = "idle"
    done: int = 0
    total: int = 0
    seconds_left: float | None = None
    paused: bool = False
    error: str | None = None  # Why the work stopped early.


@dataclass(frozen=True)
class Estimate:
    """What indexing a folder, or switching to another model, will cost."""

    to_analyse: int
    seconds: float
    disk_bytes: int
    free_bytes: int
    to_retag: int = 0  # From stored vectors, without opening a photo.
    lost_tags: tuple[str, ...] = ()  # Predicted tags in use that the other model doesn't have.
    lost_searches: tuple[str, ...] = ()  # Such as "words".


@dataclass(frozen=True)
class Unused:
    """What the library holds that no photo or model needs."""

    photos: int  # Those that would be analysed again, if they or their model came back.
    bytes: int
