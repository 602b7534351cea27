"""Copies the photos into one folder a class."""

import re
from pathlib import Path

from fashion_browser.datasets.formats.folders import class_root, place_of
from fashion_browser.datasets.rows import category_of
from fashion_browser.datasets.writers.output import Output
from fashion_browser.datasets.writers.revision import Revision
from fashion_browser.imaging.scan import find_photos

# What some system refuses in a folder's name, or hides the folder for.
_UNFIT = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$')


def write(revision: Revision, output: Output) -> None:
    dataset, source = revision.dataset, revision.source
    root = source and class_root(source.path, find_photos(source.path))
    for row, path in enumerate(dataset.paths):
        category = _UNFIT.sub("_", category_of(dataset, row))
        rest = place_of(path, root)[2] if root and category else path.name
        output.copy_photo(row, Path(dataset.splits[row], category, rest))
        output.progress(row + 1, len(dataset))
