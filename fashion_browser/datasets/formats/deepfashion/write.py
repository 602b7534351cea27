"""Writes DeepFashion's lists. Of a source, only the rows that changed are touched."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats.deepfashion import read as lists
from fashion_browser.datasets.formats.deepfashion import shared_writing
from fashion_browser.datasets.formats.deepfashion.shared import garment_type, is_heading
from fashion_browser.datasets.reading.files import filled_lines
from fashion_browser.datasets.writing.output import Output
from fashion_browser.datasets.writing.revision import Revision
from fashion_browser.garments import LANDMARKS, TYPE_LANDMARKS, Visibility

_FLAGS = np.array(["-1", "1", "0"])  # By absent, present and UNKNOWN.
_CODES = {visibility: code for code, visibility in lists.VISIBILITIES.items()}
_LANDMARK_HEADINGS = " ".join(
    f"landmark_visibility_{n} landmark_location_x_{n} landmark_location_y_{n}"
    for n in range(1, len(LANDMARKS) + 1)
)


class _Part(NamedTuple):
    headings: str
    changed: np.ndarray
    text: Callable[[int, list[str]], str]  # From a row and its fields before. Empty leaves the row out.


def write(revision: Revision, output: Output) -> None:
    source = revision.source
    if source:
        root, files = lists.root_of(source), lists.label_files(source)
        for folder in source.files:
            shared_writing.copy_labels(folder, output, folder.relative_to(root))
        places = {part: path.relative_to(root) for part, path in files.items()}
        labels, every = lists.names_folder(source).relative_to(root), list(lists.photo_names(files))
        names = [every[record] for record in revision.records[:, 1]]
        gone = {every[record] for _, record in revision.dropped_photos}
    else:
        files, labels, places = {}, Path("Anno"), {"split": Path("Eval", lists.FILES["split"][0])}
        names, gone = [_name_without_spaces(output, path) for path in revision.dataset.paths], set()
    order = shared_writing.attribute_order(revision, lists.read_schema(source)[1] if source else None)
    shared_writing.write_names(revision, output, labels, order)
    parts = _parts(revision, order)
    for done, (key, part) in enumerate(parts.items(), 1):
        edited = {names[row]: row for row in np.flatnonzero(part.changed).tolist()}
        widened = key.endswith("attributes") and revision.adds_attributes
        if edited or (key in files and (gone or widened)):
            lines = partial(_lines, files.get(key), part, edited, gone, len(order) * widened)
            header = _header(files.get(key)) or f"image_name  {part.headings}"
            place = places.get(key, labels / lists.FILES[key][0])
            output.write_lines(place, shared_writing.headed(header, sum(1 for _ in lines()), lines()))
        output.progress(done, len(parts))


def _parts(revision: Revision, order: np.ndarray) -> dict[str, _Part]:
    dataset, changed = revision.dataset, revision.changed
    never = np.zeros(len(dataset), bool)
    return {
        "split": _Part(
            f"{'item_id  ' * any(dataset.items)}evaluation_status",
            changed.splits | changed.items | (revision.source is None),
            lambda row, _: f"{'_'.join(dataset.items[row].split())} {dataset.splits[row] or 'train'}".strip(),
        ),
        "category": _Part(
            "category_label", changed.categories, lambda row, _: shared_writing.category_text(dataset, row)
        ),
        "box": _Part(
            "x_1  y_1  x_2  y_2",
            changed.boxes,
            lambda row, before: " ".join([*before[:-4], shared_writing.numbers_text(dataset.boxes[row])]),
        ),
        "landmarks": _Part(
            f"clothes_type  {_LANDMARK_HEADINGS}", changed.landmarks, partial(_landmarks, dataset)
        ),
        "item_attributes": _Part("", never, lambda *_: ""),  # A photo's own row overrides its item's.
        "attributes": _Part(
            "attribute_labels",
            changed.attributes | (revision.adds_attributes and len(order) > 0),
            lambda row, _: " ".join(_FLAGS[dataset.attributes[row, order]].tolist()),
        ),
    }


def _lines(
    source: Path | None, part: _Part, edited: dict[str, int], gone: set[str], flags: int
) -> Iterator[str]:
    """With `flags`, a row that isn't edited is filled up to so many with unknown ones."""
    waiting = dict(edited)
    for _, line in filled_lines(source) if source else ():
        written, *rest = line.split(None, 1)
        name = written.replace("\\", "/")
        if is_heading([written, *rest]) or name in gone:
            continue
        if name not in edited:
            yield line + " 0" * (flags and flags + 1 - len(line.split()))
        elif text := part.text(edited[name], "".join(rest).split()):
            yield f"{written}  {text}"
        waiting.pop(name, None)
    yield from (f"{name}  {text}" for name, row in waiting.items() if (text := part.text(row, [])))


def _header(source: Path | None) -> str:
    for _, line in filled_lines(source) if source else ():
        if not line.strip().isdigit():
            return line if is_heading(line.split()) else ""
    return ""


def _landmarks(dataset: Dataset, row: int, before: list[str]) -> str:
    points, visibility = dataset.landmarks[row], dataset.visibility[row]
    if (visibility == Visibility.UNKNOWN).all():
        return ""
    garment = garment_type(dataset, row)
    if not garment or (np.delete(visibility, TYPE_LANDMARKS[garment]) > Visibility.ABSENT).any():
        garment = shared_writing.smallest_type(visibility)
    triples = (
        f"{_CODES[max(visibility[slot], Visibility.ABSENT)]} {shared_writing.numbers_text(points[slot])}"
        for slot in TYPE_LANDMARKS[garment]
    )
    variation = before[1:2] if len(before) % 3 == 2 else []
    return "  ".join([shared_writing.TYPE_NUMBERS[garment], *variation, *triples])


def _name_without_spaces(output: Output, photo: Path) -> str:
    """A space would end the name, so such a photo is copied."""
    if re.search(r"\s", output.photo_name(photo)):
        output.copy_photo(photo, Path("img", re.sub(r"\s", "_", photo.name)))
    return output.photo_name(photo)
