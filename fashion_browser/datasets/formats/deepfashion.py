"""DeepFashion's two layouts, which share their lists of category and attribute names.

In the lists of the coarse, In-shop and landmark benchmarks, each row starts with its photo. Anno_fine has,
for each split, a list of photos and label files that align with it by row.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets import values
from fashion_browser.datasets.builder import DatasetBuilder
from fashion_browser.datasets.dataset import SPLITS, UNKNOWN, Dataset
from fashion_browser.datasets.frames import to_upright_pixels
from fashion_browser.datasets.labels import is_one_of_many, match_attributes
from fashion_browser.datasets.source import Source, filled_lines
from fashion_browser.datasets.values import Outcome, RowError
from fashion_browser.datasets.writing import Output, Revision, standard_split
from fashion_browser.errors import DatasetError
from fashion_browser.garments import (
    LANDMARKS,
    TYPE_LANDMARKS,
    AttributeGroup,
    GarmentType,
    LabelSchema,
    Visibility,
)
from fashion_browser.translation import _

TERMS = "DeepFashion (Liu et al. 2016): non-commercial research and education only."
_CATEGORY_LIST = "list_category_cloth.txt"
_ATTRIBUTE_LIST = "list_attr_cloth.txt"
_GARMENT_TYPES: dict[str, GarmentType] = {"1": "upper", "2": "lower", "3": "full"}
_TYPE_NUMBERS = {garment: number for number, garment in _GARMENT_TYPES.items()}
_HEADINGS = ("image_name", "item_id", "category_name", "attribute_name")


# What both layouts share


def _is_heading(fields: Sequence[str]) -> bool:
    """Returns whether a row is the count or the header, which some copies of the files have lost."""
    return not fields or (len(fields) == 1 and fields[0].isdigit()) or fields[0].lower() in _HEADINGS


def _read_schema(folder: Path, group_names: Sequence[str]) -> tuple[LabelSchema, np.ndarray]:
    """Returns the labels, and each attribute's column in the files: the coarse list mixes its groups."""
    categories = list(_read_names(folder / _CATEGORY_LIST))
    attributes = list(_read_names(folder / _ATTRIBUTE_LIST))
    types = sorted({number for name, number in attributes}, key=int)
    if types != [str(number + 1) for number in range(len(group_names))]:
        group_names = [f"group {number}" if len(types) > 1 else "attributes" for number in types]
    groups = tuple(
        AttributeGroup(group, tuple(name for name, number in attributes if number == wanted), exclusive=False)
        for group, wanted in zip(group_names, types, strict=True)
    )
    garment_types = {name: _GARMENT_TYPES[number] for name, number in categories if number in _GARMENT_TYPES}
    order = np.argsort([int(number) for name, number in attributes], kind="stable")
    return LabelSchema(tuple(name for name, number in categories), groups, garment_types), order


class _ListedPhoto(NamedTuple):
    name: str
    record: tuple[int, int, int]
    file: Path
    line: int


def _find_photos(
    builder: DatasetBuilder, root: Path, schema: LabelSchema, listed: list[_ListedPhoto]
) -> tuple[Dataset, list[_ListedPhoto]]:
    """Returns an unlabelled dataset of the photos that are there, and where each of them is listed.

    Labels then go straight into its arrays, and not by way of a `Row`: the full dataset has 289,222 photos.
    """
    located = builder.finder(builder.options.photos or root).locate([photo.name for photo in listed])
    paths, found = [], []
    for photo, path in zip(listed, located, strict=True):
        if isinstance(path, RowError):
            builder.report_at(photo.file, photo.line, path, Outcome.NO_ROW)
        else:
            paths.append(path)
            found.append(photo)
    records = np.array([photo.record for photo in found], np.int32).reshape(-1, 3)
    dataset = Dataset.unlabelled("", schema, paths)
    return replace(dataset, terms=TERMS, options=builder.options, records=records), found


def _finish(builder: DatasetBuilder, dataset: Dataset) -> Dataset:
    """Completes what was read. The files only number the groups, so the saved options may name them."""
    declared = tuple(builder.groups.values())
    if [group.values for group in dataset.schema.groups] == [group.values for group in declared]:
        dataset = replace(dataset, schema=replace(dataset.schema, groups=declared))
    return builder.finish(to_upright_pixels(dataset, {}))


def _garment_type(dataset: Dataset, row: int) -> GarmentType | None:
    return dataset.schema.garment_types.get(dataset.category(row))


def _read_category(dataset: Dataset, row: int, fields: Sequence[str]) -> None:
    """Sets a row's category. They are numbered from 1, which leaves 0 for none."""
    count = len(dataset.schema.categories)
    if len(fields) != 1 or not fields[0].isdecimal() or int(fields[0]) > count:
        cause = _("“{text}” is not one of the {count} category numbers in {file}")
        raise RowError(cause.format(text=" ".join(fields), count=count, file=_CATEGORY_LIST))
    dataset.categories[row] = int(fields[0]) - 1


def _read_box(dataset: Dataset, row: int, fields: Sequence[str]) -> None:
    dataset.boxes[row] = values.parse_box(fields) or np.nan


def _read_names(path: Path) -> Iterator[tuple[str, str]]:
    """Yields each name with its type number. In-shop's attributes have no type."""
    typed = True
    for number, line in filled_lines(path):
        fields = line.strip().rsplit(None, 1)
        if _is_heading(fields):
            typed = fields != ["attribute_name"]
        elif not typed:
            yield line.strip(), "1"
        elif len(fields) == 2 and fields[1].isdecimal():
            yield fields[0], str(int(fields[1]))
        else:
            cause = _("Line {line} of {path} should be a name and a type number; correct it.")
            raise DatasetError(cause.format(line=number, path=path))


def _copy_labels(folder: Path, output: Output, to: Path) -> None:
    for file in folder.glob("*.txt"):
        output.copy_file(file, to / file.name)


def _smallest_type(visibility: np.ndarray) -> GarmentType:
    """Returns the garment type that has every landmark given in these rows, and the fewest others."""
    given = set(np.nonzero(visibility > Visibility.ABSENT)[-1].tolist())
    fitting = [garment for garment, slots in TYPE_LANDMARKS.items() if given and given <= set(slots)]
    return fitting[0] if fitting else "full"


def _category_types(dataset: Dataset) -> list[GarmentType]:
    return [
        dataset.schema.garment_types.get(name)
        or _smallest_type(dataset.visibility[dataset.categories == index])
        for index, name in enumerate(dataset.schema.categories)
    ]


def _attribute_order(revision: Revision, names_folder: Path | None) -> np.ndarray:
    """Returns the dataset's attribute for each column. A source's stay in place, and new ones follow."""
    schema = revision.dataset.schema
    if revision.source_schema is None or names_folder is None:
        return np.arange(len(schema.attributes))
    source_order = _read_schema(names_folder, ())[1]
    kept = match_attributes(revision.source_schema, schema)[np.argsort(source_order)]
    return np.append(kept, np.setdiff1d(np.arange(len(schema.attributes)), kept))


def _write_names(revision: Revision, output: Output, folder: Path, order: np.ndarray) -> None:
    """Writes the lists of categories and of attributes, where they differ from the source's."""
    schema, before = revision.dataset.schema, revision.source_schema
    if before is None or before.categories != schema.categories:
        pairs = zip(schema.categories, _category_types(revision.dataset), strict=True)
        lines = [f"{name:<20} {_TYPE_NUMBERS[garment]}" for name, garment in pairs]
        _write_list(output, folder / _CATEGORY_LIST, "category_name  category_type", len(lines), lines)
    if revision.adds_attributes:
        types = {group.name: number for number, group in enumerate(schema.groups, 1)}
        lines = [f"{schema.attributes[at]:<20} {types[schema.attribute_groups[at]]}" for at in order]
        _write_list(output, folder / _ATTRIBUTE_LIST, "attribute_name  attribute_type", len(lines), lines)


def _write_list(output: Output, name: Path, header: str, count: int, lines: Iterable[str]) -> None:
    output.write_lines(name, chain((str(count), header), lines))


def _numbers_text(numbers: np.ndarray) -> str:
    """Returns numbers as a row's text, with zeros for what is missing."""
    return " ".join(map(values.format_number, np.nan_to_num(numbers).ravel().tolist()))


# Reading the lists


_FOLDERS = ("Anno_coarse", "Anno", "Eval")
_GROUPS = ("texture", "fabric", "shape", "part", "style")
_FILES = {
    "split": ("list_eval_partition.txt",),
    "category": ("list_category_img.txt",),
    "box": ("list_bbox.txt", "list_bbox_inshop.txt"),
    "landmarks": ("list_landmarks.txt", "list_landmarks_inshop.txt"),
    "item_attributes": ("list_attr_items.txt",),
    "attributes": ("list_attr_img.txt",),
}
_VISIBILITIES = {"0": Visibility.VISIBLE, "1": Visibility.HIDDEN, "2": Visibility.ABSENT}  # 2 is "cut off".
_FLAG_OF_BYTE = np.full(256, 9, np.int8)
_FLAG_OF_BYTE[list(b"1n0")] = 1, 0, UNKNOWN


def _label_folders(root: Path) -> tuple[Path, ...]:
    candidates = [*(root / name for name in _FOLDERS), root / "Anno" / "attributes", root]
    names = list(chain(*_FILES.values()))
    return tuple(folder for folder in candidates if any((folder / name).is_file() for name in names))


def _label_files(source: Source) -> dict[str, Path]:
    """Returns the list that holds each kind of label."""
    candidates = (
        (part, folder / name) for folder in reversed(source.files) for part in _FILES for name in _FILES[part]
    )
    found = {part: path for part, path in candidates if path.is_file()}
    return {part: found[part] for part in _FILES if part in found}


def _root_of(source: Source) -> Path:
    return source.path.parent if source.path.name in _FOLDERS else source.path


def _names_folder(source: Source) -> Path:
    """Returns the folder with the lists of category and attribute names."""
    files = _label_files(source)
    listed = (files[part].parent for part in ("item_attributes", "attributes", "category") if part in files)
    return next(listed, source.files[0])


def _keyed_lines(path: Path) -> Iterator[tuple[int, str, str]]:
    """Yields each row's line number, its photo or item, and the rest of it."""
    for number, line in filled_lines(path):
        fields = line.split(None, 1)
        if not _is_heading(fields):
            yield number, fields[0].replace("\\", "/"), "".join(fields[1:])


def _listed_photos(files: dict[str, Path]) -> list[_ListedPhoto]:
    """Returns where each photo is first listed. The huge attribute file is read only if it is alone."""
    small = [path for part, path in files.items() if not part.endswith("attributes")]
    photos: dict[str, _ListedPhoto] = {}
    for path in small or files.values():
        for number, name, _rest in _keyed_lines(path):
            if name not in photos:
                photos[name] = _ListedPhoto(name, (0, len(photos), 0), path, number)
    return list(photos.values())


def read_lists(source: Source, builder: DatasetBuilder) -> Dataset:
    files = _label_files(source)
    schema, order = _read_schema(_names_folder(source), _GROUPS)
    dataset, photos = _find_photos(builder, _root_of(source), schema, _listed_photos(files))
    rows = {photo.name: [row] for row, photo in enumerate(photos)}
    readers: dict[str, Callable[[Dataset, int, str], None]] = {
        "split": _read_split,
        "category": lambda dataset, row, text: _read_category(dataset, row, text.split()),
        "box": lambda dataset, row, text: _read_box(dataset, row, text.split()[-4:]),
        "landmarks": _read_landmarks,
        "attributes": partial(_read_attributes, order),
        "item_attributes": partial(_read_attributes, order),
    }
    for part, file in files.items():
        if part == "item_attributes":
            for row, item in enumerate(dataset.items):
                rows.setdefault(item, []).append(row)
        for number, name, text in _keyed_lines(file):
            with builder.reporting(file, number, Outcome.NO_LABEL):
                for row in rows.get(name, ()):
                    readers[part](dataset, row, text)
    return _finish(builder, dataset)


def _read_split(dataset: Dataset, row: int, text: str) -> None:
    *item, word = text.split() or [""]
    if len(item) > 1 or not (split := values.split_named(word)):
        raise RowError(_("The row should end in train, val, test, query or gallery"))
    dataset.splits[row], dataset.items[row] = split, "".join(item)


def _read_attributes(order: np.ndarray, dataset: Dataset, row: int, text: str) -> None:
    # One byte a flag, with no splitting: the full file has 289 million of them.
    flags = _FLAG_OF_BYTE[np.frombuffer(text.encode().replace(b"-1", b"n").translate(None, b" \t"), np.uint8)]
    if len(flags) != len(order) or flags.max(initial=0) > 1:
        raise RowError(_("The row should be {count} flags of 1, -1 or 0", count=len(order)))
    dataset.attributes[row] = flags[order]


def _read_landmarks(dataset: Dataset, row: int, text: str) -> None:
    fields = text.split()
    garment = _GARMENT_TYPES.get(fields[0]) if fields else None
    slots = TYPE_LANDMARKS[garment or "full"]
    # A variation column may follow the type, whatever the header says.
    if not garment or len(fields) - 3 * len(slots) not in (1, 2):
        raise RowError(_("The row should be a garment type and its 4, 6 or 8 triples of visibility, x and y"))
    triples = fields[-3 * len(slots) :]
    if not set(triples[::3]) <= set(_VISIBILITIES):
        raise RowError(_("A landmark's visibility should be 0, 1 or 2"))
    pairs = zip(triples[1::3], triples[2::3], strict=True)
    points = [(values.parse_number(x), values.parse_number(y)) for x, y in pairs]
    dataset.visibility[row] = Visibility.ABSENT
    for slot, code, point in zip(slots, triples[::3], points, strict=True):
        if _VISIBILITIES[code] != Visibility.ABSENT and any(point):
            dataset.landmarks[row, slot], dataset.visibility[row, slot] = point, _VISIBILITIES[code]


# Writing the lists


_FLAGS = np.array(["-1", "1", "0"])  # By absent, present and UNKNOWN.
_CODES = {visibility: code for code, visibility in _VISIBILITIES.items()}
_LANDMARK_HEADINGS = " ".join(
    f"landmark_visibility_{n} landmark_location_x_{n} landmark_location_y_{n}"
    for n in range(1, len(LANDMARKS) + 1)
)


class _ListFile(NamedTuple):
    """How to write one of the lists."""

    headings: str
    changed: np.ndarray
    text: Callable[[int, list[str]], str]  # From a row and its fields before. Empty leaves the row out.


def write_lists(revision: Revision, output: Output) -> None:
    """Writes the lists. Of a source, only the rows that changed are touched."""
    source = revision.source
    if source:
        root, files = _root_of(source), _label_files(source)
        for folder in source.files:
            _copy_labels(folder, output, folder.relative_to(root))
        places = {part: path.relative_to(root) for part, path in files.items()}
        labels, listed = _names_folder(source).relative_to(root), _listed_photos(files)
        names = [listed[record].name for record in revision.records[:, 1]]
        gone = {listed[record].name for _file, record in revision.dropped_photos}
        output.photo_root = revision.dataset.options.photos or root
    else:
        files, labels, places = {}, Path("Anno"), {"split": Path("Eval", _FILES["split"][0])}
        names, gone = [_name_without_spaces(output, path) for path in revision.dataset.paths], set()
    order = _attribute_order(revision, _names_folder(source) if source else None)
    _write_names(revision, output, labels, order)
    parts = _list_files(revision, order)
    for done, (key, part) in enumerate(parts.items(), 1):
        edited = {names[row]: row for row in np.flatnonzero(part.changed).tolist()}
        widened = key.endswith("attributes") and revision.adds_attributes
        if edited or (key in files and (gone or widened)):
            lines = partial(_revised_lines, files.get(key), part, edited, gone, len(order) * widened)
            header = _header(files.get(key)) or f"image_name  {part.headings}"
            place = places.get(key, labels / _FILES[key][0])
            _write_list(output, place, header, sum(1 for _ in lines()), lines())
        output.progress(done, len(parts))


def _list_files(revision: Revision, order: np.ndarray) -> dict[str, _ListFile]:
    dataset, changed = revision.dataset, revision.changed
    never, numbers = np.zeros(len(dataset), bool), dataset.categories + 1
    return {
        "split": _ListFile(
            f"{'item_id  ' * any(dataset.items)}evaluation_status",
            changed.splits | changed.items | (revision.source is None),
            lambda row, _: f"{'_'.join(dataset.items[row].split())} {dataset.splits[row] or 'train'}".strip(),
        ),
        "category": _ListFile("category_label", changed.categories, lambda row, _: str(numbers[row])),
        "box": _ListFile(
            "x_1  y_1  x_2  y_2",
            changed.boxes,
            lambda row, before: " ".join([*before[:-4], _numbers_text(dataset.boxes[row])]),
        ),
        "landmarks": _ListFile(
            f"clothes_type  {_LANDMARK_HEADINGS}", changed.landmarks, partial(_landmarks_text, dataset)
        ),
        "item_attributes": _ListFile("", never, lambda *_: ""),  # A photo's row overrides its item's.
        "attributes": _ListFile(
            "attribute_labels",
            changed.attributes | (revision.adds_attributes and len(order) > 0),
            lambda row, _: " ".join(_FLAGS[dataset.attributes[row, order]].tolist()),
        ),
    }


def _revised_lines(
    source: Path | None, part: _ListFile, edited: dict[str, int], gone: set[str], width: int
) -> Iterator[str]:
    """Yields a list's rows. With `width`, an unedited row is filled up to so many with unknown flags."""
    waiting = dict(edited)
    for _number, line in filled_lines(source) if source else ():
        written, *rest = line.split(None, 1)
        name = written.replace("\\", "/")
        if _is_heading([written, *rest]) or name in gone:
            continue
        if name not in edited:
            yield line + " 0" * (width and width + 1 - len(line.split()))
        elif text := part.text(edited[name], "".join(rest).split()):
            yield f"{written}  {text}"
        waiting.pop(name, None)
    yield from (f"{name}  {text}" for name, row in waiting.items() if (text := part.text(row, [])))


def _header(source: Path | None) -> str:
    for _number, line in filled_lines(source) if source else ():
        if not line.strip().isdigit():
            return line if _is_heading(line.split()) else ""
    return ""


def _landmarks_text(dataset: Dataset, row: int, before: list[str]) -> str:
    points, visibility = dataset.landmarks[row], dataset.visibility[row]
    if (visibility == Visibility.UNKNOWN).all():
        return ""
    garment = _garment_type(dataset, row)
    if not garment or (np.delete(visibility, TYPE_LANDMARKS[garment]) > Visibility.ABSENT).any():
        garment = _smallest_type(visibility)
    triples = (
        f"{_CODES[max(visibility[slot], Visibility.ABSENT)]} {_numbers_text(points[slot])}"
        for slot in TYPE_LANDMARKS[garment]
    )
    variation = before[1:2] if len(before) % 3 == 2 else []
    return "  ".join([_TYPE_NUMBERS[garment], *variation, *triples])


def _name_without_spaces(output: Output, photo: Path) -> str:
    """Returns a photo's name. A space would end the name, so such a photo is copied."""
    if re.search(r"\s", output.photo_name(photo)):
        output.copy_photo(photo, Path("img", re.sub(r"\s", "_", photo.name)))
    return output.photo_name(photo)


def find_lists(folder: Path) -> Source | None:
    root = folder.parent if folder.name in _FOLDERS else folder
    if not (folders := _label_folders(root)):
        return None
    # The full download has two sets of labels, so the coarse one goes by its folder.
    return Source("deepfashion", folders[0] if (root / _FINE_FOLDER).is_dir() else root, folders)


# Anno_fine


_FINE_FOLDER = "Anno_fine"
_FINE_GROUPS = ("pattern", "sleeve", "length", "neckline", "fabric", "fit")


def find_fine(folder: Path) -> Source | None:
    if _has_fine_labels(folder):
        root = folder.parent if folder.name.lower().startswith("anno") else folder
        return Source("anno_fine", root, (folder,))
    below = folder / _FINE_FOLDER
    return Source("anno_fine", folder, (below,)) if _has_fine_labels(below) else None


def _has_fine_labels(folder: Path) -> bool:
    splits = [split for split in SPLITS if (folder / f"{split}.txt").is_file()]
    labelled = any((folder / f"{split}_{part}.txt").is_file() for split in splits for part in _FINE_READERS)
    return labelled or (bool(splits) and folder.name == _FINE_FOLDER)


def read_fine(source: Source, builder: DatasetBuilder) -> Dataset:
    folder = source.files[0]
    schema, order = _read_schema(folder, _FINE_GROUPS)
    listed = [
        _ListedPhoto(line, (index, record, 0), file, number)
        for index, file in enumerate(folder / f"{split}.txt" for split in SPLITS)
        for record, (number, line) in enumerate(filled_lines(file))
    ]
    sizes = Counter(photo.record[0] for photo in listed)
    dataset, photos = _find_photos(builder, source.path, schema, listed)
    dataset.splits[:] = [SPLITS[photo.record[0]] for photo in photos]
    for part, read_row in _FINE_READERS.items():
        files = [folder / f"{split}_{part}.txt" for split in SPLITS]
        labels = [_aligned_lines(file, sizes[index]) for index, file in enumerate(files)]
        for row, (index, record, _place) in enumerate(photo.record for photo in photos):
            if labels[index]:
                number, line = labels[index][record]
                with builder.reporting(files[index], number, Outcome.NO_LABEL):
                    read_row(dataset, row, line.split())
    flags = dataset.attributes[:, order]
    groups = tuple(
        replace(group, exclusive=is_one_of_many(flags[:, columns]))
        for group, columns in zip(schema.groups, schema.group_columns, strict=True)
    )
    if (source.path / "Anno_coarse").is_dir():
        note = _("These are the fine labels. For the coarse ones, choose the folder Anno_coarse.")
        builder.notes.append(note)
    return _finish(builder, replace(dataset, schema=replace(schema, groups=groups), attributes=flags))


def _aligned_lines(path: Path, photos: int) -> list[tuple[int, str]]:
    """Returns a label file's lines, which must be as many as its photos."""
    lines = list(filled_lines(path))
    if lines and len(lines) != photos:
        cause = _(
            "{path} has {rows} rows for {photos} photos, so its labels can't be matched to them; "
            "restore the file, or remove it to do without those labels."
        )
        raise DatasetError(cause.format(path=path, rows=f"{len(lines):,}", photos=f"{photos:,}"))
    return lines


def _read_fine_attributes(dataset: Dataset, row: int, fields: Sequence[str]) -> None:
    count = dataset.attributes.shape[1]
    if len(fields) != count or not set(fields) <= {"0", "1", "-1"}:
        raise RowError(_("The row should be {count} flags of 0 or 1", count=count))
    dataset.attributes[row] = [int(field) for field in fields]


def _read_fine_landmarks(dataset: Dataset, row: int, fields: Sequence[str]) -> None:
    """Sets a row's landmarks, which are packed by its category's garment type."""
    slots = TYPE_LANDMARKS[_garment_type(dataset, row) or "full"]
    if len(fields) not in (2 * len(slots), 2 * len(LANDMARKS)):
        raise RowError(_("The row should be 8 pairs of x and y"))
    points = np.array([values.parse_number(field) for field in fields]).reshape(-1, 2)
    given = np.count_nonzero(points, axis=1) > 0
    if not given.any():
        return
    if given[len(slots) :].any():
        raise RowError(_("The row has more landmarks than a garment of its category"))
    if dataset.categories[row] == UNKNOWN and dataset.schema.garment_types and not given[-2:].any():
        raise RowError(_("Without a category there is no telling which landmarks these are"))
    dataset.visibility[row] = Visibility.ABSENT
    filled = np.array(slots)[given[: len(slots)]]
    dataset.landmarks[row, filled] = points[given]
    dataset.visibility[row, filled] = Visibility.VISIBLE


# Categories come first: they say how landmarks are packed.
_FINE_READERS: dict[str, Callable[[Dataset, int, Sequence[str]], None]] = {
    "cate": _read_category,
    "attr": _read_fine_attributes,
    "bbox": _read_box,
    "landmarks": _read_fine_landmarks,
}


class _AlignedFile(NamedTuple):
    """How to write one of each split's files."""

    ending: str  # Of its name, after the split.
    changed: np.ndarray
    text: Callable[[int], str]
    blank: list[str]  # The fields of a row with no such label.


def write_fine(revision: Revision, output: Output) -> None:
    """Writes Anno_fine. Of a source, only the rows that changed are touched."""
    folder = revision.source.files[0] if revision.source else None
    if folder:
        _copy_labels(folder, output, Path(_FINE_FOLDER))
    order = _attribute_order(revision, folder)
    _write_names(revision, output, Path(_FINE_FOLDER), order)

    def source_lines(ending: str) -> list[list[str]]:
        files = (filled_lines(folder / f"{split}{ending}") if folder else () for split in SPLITS)
        return [[line for _number, line in lines] for lines in files]

    photos = source_lines(".txt")

    def photo_name(row: int) -> str:
        file, line, _place = revision.records[row]
        return photos[file][line] if folder else output.photo_name(revision.dataset.paths[row])

    photo_list = _AlignedFile(".txt", revision.records[:, 2] == UNKNOWN, photo_name, [])
    origins = _line_origins(revision, photos)
    for part in (photo_list, *_label_parts(revision, order)):
        old = source_lines(part.ending)
        for split, in_split, before in zip(SPLITS, origins, old, strict=True):
            lines = []
            for file, line, row in in_split:
                if row is not None and part.changed[row]:
                    lines.append(part.text(row))
                else:
                    lines.append(old[file][line] if old[file] and line != UNKNOWN else "")
            if any(lines) or not folder:
                lines = [_padded(line, part.blank) for line in lines]
            if not folder or (lines != before and (any(lines) or before)):
                output.write_lines(Path(_FINE_FOLDER, f"{split}{part.ending}"), lines)
    output.progress(1, 1)


def _line_origins(revision: Revision, photos: list[list[str]]) -> list[list[tuple[int, int, int | None]]]:
    """Returns, for each line of each split, the source's file and line, and the dataset's row if any."""
    records = revision.records.tolist()
    rows = {(file, line): row for row, (file, line, place) in enumerate(records) if place != UNKNOWN}
    lines = [
        (file, line, rows.get((file, line)))
        for file, names in enumerate(photos)
        for line in range(len(names))
        if (file, line, 0) not in revision.dropped
    ]
    lines += [(file, UNKNOWN, row) for row, (file, _line, place) in enumerate(records) if place == UNKNOWN]
    origins: list[list[tuple[int, int, int | None]]] = [[] for _split in SPLITS]
    for file, line, row in lines:
        split = file if row is None else SPLITS.index(standard_split(revision.dataset.splits[row]))
        origins[split].append((file, line, row))
    return origins


def _label_parts(revision: Revision, order: np.ndarray) -> Iterator[_AlignedFile]:
    dataset, changed = revision.dataset, revision.changed
    types = _category_types(dataset)

    def flags(row: int) -> str:
        return " ".join(map(str, dataset.attributes[row, order].tolist()))

    def landmarks(row: int) -> str:
        category = dataset.categories[row]
        slots = TYPE_LANDMARKS["full" if category == UNKNOWN else types[category]]
        packed = np.pad(dataset.landmarks[row, slots], ((0, len(LANDMARKS) - len(slots)), (0, 0)))
        return _numbers_text(packed)

    yield _AlignedFile("_cate.txt", changed.categories, lambda row: str(dataset.categories[row] + 1), ["0"])
    if revision.source or len(order):
        widened = revision.adds_attributes and len(order) > 0
        yield _AlignedFile("_attr.txt", changed.attributes | widened, flags, [str(UNKNOWN)] * len(order))
    yield _AlignedFile("_bbox.txt", changed.boxes, lambda row: _numbers_text(dataset.boxes[row]), ["0"] * 4)
    repacked = changed.categories & np.isfinite(dataset.landmarks).any(axis=(1, 2))
    yield _AlignedFile("_landmarks.txt", changed.landmarks | repacked, landmarks, ["0"] * 2 * len(LANDMARKS))


def _padded(line: str, blank: list[str]) -> str:
    missing = blank[len(line.split()) :]
    return " ".join([*line.split(), *missing]) if missing else line
