"""One folder a class, with splits at any level. It reads the photos that no other format claims."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from fashion_browser.datasets import values
from fashion_browser.datasets.builder import DatasetBuilder, Row
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.photo_finder import MASK_WORDS
from fashion_browser.datasets.source import PHOTO_FOLDERS, TABLE_SUFFIXES, Source, start_of
from fashion_browser.datasets.values import Problem, is_fashion_label
from fashion_browser.datasets.writing import Output, Revision
from fashion_browser.imaging.scan import ScannedPhoto, SkippedEntry, full_path, scan
from fashion_browser.translation import _
from fashion_browser.wording import listed, plural

_LABEL_SUFFIXES = (".xml", ".json", ".txt", ".yaml", ".yml")
_NOT_LABELS = re.compile(r"readme|licen[cs]e|credits|changes|\.reading\.json$", re.IGNORECASE)
_FILES_OPENED = 50
# What some system refuses in a folder's name, or hides the folder for.
_UNFIT = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$')


class _FolderLabels(NamedTuple):
    """What the folders above a photo say of it."""

    split: str
    category: str
    level: int | None  # The class folder's index in the path, where its whole name is the category.


def _read_folders(source: Source, builder: DatasetBuilder) -> dict[Path, _FolderLabels]:
    """Returns each photo's labels, by its relative path. The builder is told of the files passed over."""
    pictures, files = [], []
    for item in scan(source.path):
        path = full_path(Path(), item.relative)
        if isinstance(item, ScannedPhoto):
            pictures.append(path)
        elif not isinstance(item, SkippedEntry) or item.picture:
            builder.problems.append(Problem(source.path / path, None, item.reason))
        elif not _NOT_LABELS.search(path.name):
            files.append(path)
    if companions := _companions(pictures):
        note = plural(
            "{count} picture, {name}, is a mask or another version of a photo, and is passed over. "
            "To use masks as outlines, export them as COCO.",
            "{count} pictures such as {name} are masks or other versions of the photos, and are passed "
            "over. To use masks as outlines, export them as COCO.",
            len(companions),
            name=min(companions).as_posix(),
        )
        builder.notes.append(note)
    photos = [path for path in pictures if path not in companions]
    by_folder = _labels_by_folder({path.parent for path in photos})
    classes = sorted({labels.category for labels in by_folder.values()} - {""})
    if not _are_classes(builder, source, classes, {path.stem for path in photos}, files):
        by_folder = {folder: _FolderLabels(labels.split, "", None) for folder, labels in by_folder.items()}
    return {path: by_folder[path.parent] for path in photos}


def _are_classes(
    builder: DatasetBuilder, source: Source, classes: list[str], stems: set[str], files: list[Path]
) -> bool:
    """Returns whether the folders are classes, and notes the files that look like labels instead."""
    texts = [path for path in files if path.suffix.lower() in _LABEL_SUFFIXES]
    sidecars = [path for path in texts if path.stem in stems]
    others = [path for path in texts if path.stem not in stems][:_FILES_OPENED]
    lists = [path for path in others if _mentions(source.path / path, stems)]
    tables = [path for path in files if path.suffix.lower() in TABLE_SUFFIXES]
    unnoted = [path for path in tables if source.path / path not in source.passed_over]
    if unread := [*sidecars[:1], *lists, *unnoted]:
        note = _(
            "Files such as {name} look like labels, but are in no format that can be read, or lack a "
            "data.yaml. Export them as CSV or COCO."
        )
        builder.notes.append(note.format(name=unread[0].as_posix()))
    # A list in a .txt, or a sheet that names no photo, often lies beside true classes.
    if 2 * len(sidecars) > len(stems) or any(path.suffix.lower() != ".txt" for path in lists):
        are_classes = 2 * sum(map(is_fashion_label, classes)) >= len(classes)
    else:
        numbered = [name for name in classes if re.search(r"\d", name) and not is_fashion_label(name)]
        are_classes = not (lists or tables) or 2 * len(numbered) <= len(classes)
    if not are_classes:
        note = _(
            "The folders {names} are not taken as classes, since other files there look like the labels. "
            "If they are classes, move those files away."
        )
        builder.notes.append(note.format(names=listed(classes)))
    elif not classes:
        note = _(
            "No labels were found: these photos are neither in one folder a class, nor named by a label file."
        )
        builder.notes.insert(0, note)
    return are_classes


def _mentions(file: Path, stems: set[str]) -> bool:
    """Returns whether a file names several photos. A short name counts only with an extension."""
    words = re.findall(r"([\w-]+)(\.[A-Za-z]{3})?", start_of(file).decode(errors="replace"))
    named = {stem for stem, suffix in words if stem in stems and (suffix or len(stem) > 4)}
    return len(named) > min(2, len(stems) - 1)


def _companions(pictures: list[Path]) -> set[Path]:
    """Returns the masks, depth maps and thumbnails: pictures that are named after a photo elsewhere."""
    words = {path: values.words_of(str(path.with_suffix(""))) for path in pictures}
    keys = {
        path: tuple(word for word in names if word not in MASK_WORDS and not values.is_filler(word))
        for path, names in words.items()
    }
    marks = {path: sum(word in MASK_WORDS for word in names) for path, names in words.items()}
    fewest = {keys[path]: marks[path] for path in sorted(pictures, key=marks.__getitem__, reverse=True)}
    companions = {path for path in pictures if marks[path] > fewest[keys[path]]}
    # Beside a folder called "images", any other that repeats its names does too.
    originals = {
        (path.parts[:level], path.stem)
        for path in pictures
        for level, name in enumerate(path.parts[:-1])
        if name.lower() in PHOTO_FOLDERS
    }
    return companions | {
        path
        for path in (pictures if originals else ())
        for level, name in enumerate(path.parts[:-1])
        if (path.parts[:level], path.stem) in originals
        and name.lower() not in PHOTO_FOLDERS
        and not (is_fashion_label(name) or values.split_and_rest(name)[0])
    }


def _labels_by_folder(folders: set[Path]) -> dict[Path, _FolderLabels]:
    """Returns each folder's split and class. The class is the first name that tells folders apart."""
    splits_by_rest: dict[str, set[str]] = defaultdict(set)
    for split, rest in map(values.split_and_rest, {name for folder in folders for name in folder.parts}):
        splits_by_rest[rest] |= {split} - {""}
    names_classes = sum(len(found) > 1 for rest, found in splits_by_rest.items() if rest) > 1
    splits, names = {}, {}
    for folder in folders:
        splits[folder], names[folder] = "", list[tuple[str, int | None]]()
        for level, name in enumerate(folder.parts):
            split, rest = values.split_and_rest(name)
            # "dress_train" is a split beside "dress_test", but "training shoes" alone is a class.
            if split and (not rest or len(splits_by_rest[rest]) > 1):
                splits[folder] = splits[folder] or split
                names[folder] += [(rest, None)] if rest and names_classes else []
            elif name.lower() not in PHOTO_FOLDERS:
                names[folder].append((name, level))
    while _first_name_only_wraps(names):
        names = {folder: steps[1:] for folder, steps in names.items()}
    return {folder: _FolderLabels(splits[folder], *(names[folder] or [("", None)])[0]) for folder in folders}


def _first_name_only_wraps(names: dict[Path, list[tuple[str, int | None]]]) -> bool:
    """Returns whether all folders start with one name that is no class, since more folders lie below it."""
    named = {folder: steps for folder, steps in names.items() if steps}
    firsts = {steps[0][0] for steps in named.values()}
    if len(firsts) != 1:
        return False
    is_last = (steps[0][1] == len(folder.parts) - 1 for folder, steps in named.items())
    return all(len(steps) > 1 for steps in named.values()) or not (any(is_last) or is_fashion_label(*firsts))


def read(source: Source, builder: DatasetBuilder) -> Dataset:
    for record, (path, (split, category, _level)) in enumerate(_read_folders(source, builder).items()):
        builder.rows.append(Row(source.path / path, (0, record, 0), split=split, category=category))
    return builder.build()


def write(revision: Revision, output: Output) -> None:
    """Copies the photos into one folder a class. Of a source, only the photos whose labels changed move."""
    dataset, source, changed = revision.dataset, revision.source, revision.changed
    labels = _read_folders(source, DatasetBuilder(dataset.options)) if source else {}
    for row, photo in enumerate(dataset.paths):
        split, category = dataset.splits[row], _UNFIT.sub("_", dataset.category(row))
        target = Path(split, category, photo.name)
        if source and not changed.splits[row]:
            before = photo.relative_to(source.path)
            level = labels[before].level
            if level is not None and (category or not changed.categories[row]):
                above, folder, below = before.parts[:level], before.parts[level], before.parts[level + 1 :]
                default = "" if values.split_in_path(Path(*below)) else split
                top = next(filter(values.split_of_folder, above), default)
                target = Path(top, category if changed.categories[row] else folder, *below)
        output.copy_photo(photo, target)
        output.progress(row + 1, len(dataset))
