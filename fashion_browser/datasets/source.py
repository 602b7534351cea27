"""Where a dataset's files are."""

from dataclasses import dataclass
from pathlib import Path

from fashion_browser.datasets.names import split_in_name
from fashion_browser.datasets.options import ReadOptions

LABEL_FOLDERS = frozenset({"annotations", "annotation", "anno", "labels", "metadata", "meta"})
PHOTO_FOLDERS = frozenset({"images", "image", "img", "imgs", "photos", "pictures"})
_GENERIC_NAMES = LABEL_FOLDERS | PHOTO_FOLDERS | {"items", "data", "dataset"}


@dataclass(frozen=True)
class Source:
    format: str
    path: Path  # The label file where there is only one, and otherwise the dataset's folder.
    files: tuple[Path, ...] = ()  # The label files of a sheet or COCO dataset; DeepFashion's label folders.

    @property
    def folder(self) -> Path:
        return self.path.parent if self.is_file else self.path

    @property
    def is_file(self) -> bool:
        return self.files == (self.path,) and self.path.is_file()

    @property
    def name(self) -> str:
        names = [self.path.stem if self.is_file else self.path.name, *(up.name for up in self.path.parents)]
        return next((name for name in names if name and name.lower() not in _GENERIC_NAMES), names[0])

    def photo_root(self, file: Path, options: ReadOptions) -> Path:
        return (options.photos or self.folder) / file.parent.relative_to(self.folder)

    def split_of(self, file: Path) -> str:
        """A file's name tells a split only beside others: a lone train.csv is a whole dataset."""
        return split_in_name(file) if len(self.files) > 1 else ""
