"""YOLO's detection, segmentation and pose labels: a data.yaml, and a text file for each photo."""

import re
from pathlib import Path

from fashion_browser.datasets.formats.format import Format
from fashion_browser.datasets.formats.yolo import config, read, write
from fashion_browser.datasets.reading.files import start_of
from fashion_browser.datasets.reading.source import Source, entries
from fashion_browser.translation import N_


def _holds_labels(path: Path) -> bool:
    if path.suffix.lower() not in config.SUFFIXES or not path.is_file():
        return False
    keys = set(re.findall(rb"\b(names|nc|train|val|test)[\"']?\s*:", start_of(path)))
    return bool(keys & {b"names", b"nc"} and keys - {b"names", b"nc"})


def _find(folder: Path) -> Source | None:
    """Of several descriptions, the usual one. Without any, a list of classes as labelling tools save it."""
    files = [each for each in entries(folder) if _holds_labels(each)]
    files = [file for file in files if file.stem in ("data", "dataset")][:1] or files
    if not files and folder.name != "labels" and config.has_label_files(folder):
        files = [file for name in config.CLASS_LISTS if (file := folder / name).is_file()][:1]
    return Source("yolo", files[0], (files[0],)) if len(files) == 1 else None


FORMAT = Format(
    "yolo",
    N_("YOLO"),
    read.read,
    write.write,
    (*config.SUFFIXES, ".txt", ".names"),
    _holds_labels,
    _find,
    holds=frozenset({"categories"}),
)
