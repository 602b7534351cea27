"""Recognising a dataset from its folder, the folder above it, or a file in it."""

import os
from itertools import islice
from pathlib import Path

from fashion_browser.datasets.formats import anno_fine, coco, deepfashion_lists, sheet
from fashion_browser.datasets.formats.sheet_file import SHEET_FORMATS
from fashion_browser.datasets.names import split_in_name, split_named
from fashion_browser.datasets.saved_options import SUFFIX
from fashion_browser.datasets.source import LABEL_FOLDERS, PHOTO_FOLDERS, Source
from fashion_browser.errors import DatasetError
from fashion_browser.imaging.formats import PHOTO_SUFFIXES

_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")


def recognise(dropped: Path) -> Source:
    path = Path(os.path.normpath(dropped.expanduser().absolute()))
    if not path.exists():
        raise DatasetError(f"{path} doesn't exist; check its name, or plug in its drive.")
    if not path.is_dir():
        return _from_file(path)
    found = _search(path, depth=2)
    if not found and path.name.lower() in PHOTO_FOLDERS:
        found = _labels_in(path.parent)
    return _only(found, path) if found else Source("folders", path)


def _from_file(path: Path) -> Source:
    suffix = path.suffix.lower()
    if suffix == ".txt" and (found := _deepfashion(path.parent)):
        return found
    if suffix == ".json":
        return Source("coco", path, (path,))
    if suffix in SHEET_FORMATS:
        return Source(SHEET_FORMATS[suffix], path, (path,))
    if suffix in _OTHER_SPREADSHEETS:
        raise DatasetError(f"A {suffix} spreadsheet can't be read; save {path.name} as xlsx or CSV.")
    for level, folder in enumerate(islice(path.parents, 5)):
        if found := _deepfashion(folder):
            return found
        if level < 2 and (labels := _labels_in(folder)):
            return _only(labels, folder)
    what = "is one photo" if suffix in PHOTO_SUFFIXES else "is not a label file"
    raise DatasetError(f"{path.name} {what}; choose the dataset's folder, or a CSV, xlsx or COCO file.")


def _search(folder: Path, depth: int) -> list[Source]:
    if (found := _labels_in(folder)) or not depth:
        return found
    children = [child for child in _entries(folder) if child.is_dir()]
    parts = [c for c in children if c.name.lower() in LABEL_FOLDERS or split_named(c.name)]
    found = _label_files(folder, [entry for part in parts for entry in _entries(part)])
    return found or list(dict.fromkeys(source for child in children for source in _search(child, depth - 1)))


def _labels_in(folder: Path) -> list[Source]:
    found = _deepfashion(folder)
    return [found] if found else _label_files(folder, _entries(folder))


def _deepfashion(folder: Path) -> Source | None:
    if anno_fine.holds_labels(folder):
        nested = folder.name.lower().startswith("anno")
        return Source("anno_fine", folder.parent if nested else folder, (folder,))
    if anno_fine.holds_labels(folder / anno_fine.FOLDER):
        return Source("anno_fine", folder, (folder / anno_fine.FOLDER,))
    root = folder.parent if folder.name in deepfashion_lists.FOLDERS else folder
    if folders := deepfashion_lists.label_folders(root):
        # The full download has two sets of labels, so the coarse one goes by its own folder.
        shared = (root / anno_fine.FOLDER).is_dir()
        return Source("deepfashion", folders[0] if shared else root, folders)
    return None


def _label_files(folder: Path, entries: list[Path]) -> list[Source]:
    """One source for a set such as train.csv and test.csv; otherwise one for each file."""
    formats = {path: format for path in entries if (format := _format_of(path))}
    splits = [split_in_name(path) for path in formats]
    if (
        len(splits) > 1
        and all(splits)
        and len(set(splits)) == len(splits)
        and len(set(formats.values())) == 1
    ):
        return [Source(formats[next(iter(formats))], folder, tuple(formats))]
    return [Source(format, path, (path,)) for path, format in formats.items()]


def _format_of(path: Path) -> str | None:
    suffix = path.suffix.lower()
    if suffix == ".json" and not path.name.endswith(SUFFIX) and path.is_file():
        return "coco" if coco.holds_labels(path) else None
    if suffix in SHEET_FORMATS and suffix != ".txt" and path.is_file() and sheet.holds_labels(path):
        return SHEET_FORMATS[suffix]
    return None


def _entries(folder: Path) -> list[Path]:
    """Less photos, hidden files and Excel's lock files."""
    try:
        names = sorted(entry.name for entry in folder.iterdir() if entry.suffix.lower() not in PHOTO_SUFFIXES)
    except OSError:
        return []
    return [folder / name for name in names if not name.startswith((".", "~$", "__MACOSX"))]


def _only(found: list[Source], folder: Path) -> Source:
    if len(found) > 1:
        names = ", ".join(os.path.relpath(source.path, folder) for source in found[:5])
        more = ", …" * (len(found) > 5)
        raise DatasetError(f"{folder} holds {len(found)} datasets ({names}{more}); choose one of them.")
    return found[0]
