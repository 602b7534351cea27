"""Where a dataset's files are."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Source:
    format: str
    path: Path  # The label file where there is only one, and otherwise the dataset's folder.
    files: tuple[Path, ...] = ()  # The label files of a sheet or COCO dataset; DeepFashion's label folders.

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    @property
    def name(self) -> str:
        generic = ("images", "items", "labels", "annotations", "data", "dataset", "metadata", "photos")
        return self.folder.name if self.path.is_dir() or self.path.stem.lower() in generic else self.path.stem
