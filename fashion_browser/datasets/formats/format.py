"""The description that every label format gives of itself."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.options import Guesses, ReadOptions
from fashion_browser.datasets.reading.source import Source
from fashion_browser.datasets.writing import Output, Revision, Unit
from fashion_browser.translation import _


@dataclass(frozen=True)
class Format:
    """How a label format is recognised, read and written."""

    name: str  # As `convert --to` takes it.
    english_title: str
    read: Callable[[Source, ReadOptions], Dataset]
    write: Callable[[Revision, Output], None] | None = None
    suffixes: tuple[str, ...] = ()  # Of its label files.
    # It is recognised by one label file, by its folder, or either way.
    holds_labels: Callable[[Path], bool] | None = None
    find: Callable[[Path], Source | None] | None = None
    guess: Callable[[Source, ReadOptions], Guesses] | None = None
    unit: Unit = "annotation"
    # What it holds without a .reading file: "attributes", "group names", "categories", "garment types",
    # "terms" and "supercategories".
    holds: frozenset[str] = frozenset()
    # The folder that photo names start from, where that isn't the source's folder.
    root_of: Callable[[Source], Path] = lambda source: source.folder

    @property
    def title(self) -> str:
        return _(self.english_title)

    @property
    def suffix(self) -> str:
        """The suffix of the file that is written, or nothing if the format is a folder."""
        return "" if self.find or not self.suffixes else self.suffixes[0]
