"""One folder a class, with or without train, val and test above them: what no other format claims."""

import os
import re
from pathlib import Path

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats.format import Format
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.reading.builder import DatasetBuilder, Row
from fashion_browser.datasets.reading.source import PHOTO_FOLDERS, Source
from fashion_browser.datasets.values import Problem, split_named
from fashion_browser.datasets.writing import Output, Revision
from fashion_browser.imaging.scan import Found, Skipped, find_photos, full_path, scan
from fashion_browser.translation import N_, _

_LABEL_SUFFIXES = (".xml", ".json", ".txt")
_UNKNOWN_LABELS = N_(
    "Files such as {name} look like labels, but are in no format that can be read, or lack a data.yaml."
)
_NO_LABELS = N_(
    "No labels were found: these photos are neither in one folder a class, nor named by a label file."
)


def read(source: Source, options: ReadOptions) -> Dataset:
    builder = DatasetBuilder(source.name, options)
    photos, others = [], []
    for item in scan(source.path):
        path = full_path(source.path, item.relative)
        if isinstance(item, Found):
            photos.append(path)
        elif not isinstance(item, Skipped) or item.picture:
            builder.problems.append(Problem(path, None, item.reason))
        elif path.suffix.lower() in _LABEL_SUFFIXES:
            others.append(path)
    root = class_root(source.path, photos)
    for record, path in enumerate(photos):
        split, category, _rest = place_of(path, root)
        builder.rows.append(Row(path, (0, record, 0), split=split, category=category))
    if not any(row.category for row in builder.rows):
        builder.notes.append(_(_NO_LABELS))
    stems = {path.stem for path in photos}
    if labels := [path for path in others if path.stem in stems]:
        builder.notes.append(_(_UNKNOWN_LABELS).format(name=labels[0].name))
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


# What some system refuses in a folder's name, or hides the folder for.
_UNFIT = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$')


def write(revision: Revision, output: Output) -> None:
    source = revision.source
    root = class_root(source.path, find_photos(source.path)) if source else None
    for row in range(len(revision.dataset)):
        output.copy_photo(revision.dataset.paths[row], _place(revision, row, root))
        output.progress(row + 1, len(revision.dataset))


def _place(revision: Revision, row: int, root: Path | None) -> Path:
    path, split = revision.dataset.paths[row], revision.dataset.splits[row]
    category = _UNFIT.sub("_", revision.dataset.category(row))
    if root is None or revision.changed.splits[row]:
        return Path(split, category, path.name)
    before = path.relative_to(root)
    if not revision.changed.categories[row]:
        return before
    return Path(split and before.parts[0], category, place_of(path, root)[2] if category else path.name)


FORMAT = Format("folders", N_("One folder a class"), read, write, unit="photo")
