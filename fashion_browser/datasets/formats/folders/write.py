"""Copies the photos into one folder a class. Of a source, only the photos that changed move."""

import re
from pathlib import Path

from fashion_browser.datasets.formats.folders.read import class_root, place_of
from fashion_browser.datasets.writing.output import Output
from fashion_browser.datasets.writing.revision import Revision
from fashion_browser.imaging.scan import find_photos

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
