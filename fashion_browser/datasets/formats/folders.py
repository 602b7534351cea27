"""One folder a class, with or without train, val and test above them."""

import os
from pathlib import Path

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.names import split_named
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.problems import Problem
from fashion_browser.datasets.rows import DatasetBuilder, Row
from fashion_browser.datasets.source import PHOTO_FOLDERS, Source
from fashion_browser.imaging.scan import Found, Skipped, full_path, scan

_NO_LABELS = (
    "No labels were found: these photos are neither in one folder a class, nor named by a label file."
)


def read(source: Source, options: ReadOptions) -> Dataset:
    builder = DatasetBuilder(source.name, options)
    photos = []
    for item in scan(source.path):
        path = full_path(source.path, item.relative)
        if isinstance(item, Found):
            photos.append(path)
        elif not isinstance(item, Skipped) or item.picture:
            builder.problems.append(Problem(path, None, item.reason))
    root = class_root(source.path, photos)
    for record, path in enumerate(photos):
        split, category, _ = place_of(path, root)
        builder.rows.append(Row(path, (0, record), category, split=split))
    if not any(row.category for row in builder.rows):
        builder.notes.append(_NO_LABELS)
    return builder.build()


def class_root(folder: Path, photos: list[Path]) -> Path:
    """Passes down through folders that merely wrap the dataset."""
    if not photos:
        return folder
    shared = Path(os.path.commonpath([path.parent for path in photos]))
    if any(path.parent == shared for path in photos) and shared != folder:
        shared = shared.parent  # A single class.
    return shared.parent if shared != folder and split_named(shared.name) else shared


def place_of(path: Path, root: Path) -> tuple[str, str, Path]:
    """A photo's split, its class, and the rest of its path."""
    *folders, name = path.parts[len(root.parts) :]
    split = (split_named(folders[0]) if folders else None) or ""
    folders = folders[bool(split) :]
    if folders and folders[0].lower() in PHOTO_FOLDERS:
        folders = folders[1:]
    return split, "".join(folders[:1]), Path(*folders[1:], name)
