"""Writes YOLO as Ultralytics reads it, or a copy of a source in its layout."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fashion_browser.datasets.dataset import SPLITS, UNKNOWN, Dataset, SourceFrame
from fashion_browser.datasets.formats.yolo import read
from fashion_browser.datasets.formats.yolo.read import MODEL_LINES_FILE, NOTES_FILE, YoloDescription
from fashion_browser.datasets.reading.files import read_json, read_text, records_in, text_of
from fashion_browser.datasets.reading.frames import SHARES, transform_coordinates
from fashion_browser.datasets.reading.photos import PhotoFinder
from fashion_browser.datasets.splits import with_splits
from fashion_browser.datasets.values import label_key, split_named
from fashion_browser.datasets.writing import Output, Revision, point_names, points_of, size_of
from fashion_browser.garments import LANDMARKS, MIRRORED_LANDMARKS
from fashion_browser.translation import _

_WRITTEN_SPLITS = {"": "train", "query": "test", "gallery": "test"}
_SLACK = 0.01  # Ultralytics drops a photo that has a coordinate further than this outside it.


def write(revision: Revision, output: Output) -> None:
    """Writes the labels, with copies of the photos, since YOLO pairs them by where they lie.

    Of a source, only the lines that changed are touched, and photos only move if a split has changed.
    """
    source = revision.source
    description = YoloDescription(source, revision.dataset.options.photos) if source else None
    dataset = revision.dataset if description else _as_shares(_with_val(revision.dataset))
    source_files = read.pair_label_files([*dataset.photos, *revision.dropped.values()]) if description else {}
    source_lines = {file: description.lines(file) for file in source_files.values()} if description else {}
    if description:
        read.detect_line_layout(description, source_lines.values())
    writer = _LineWriter(replace(revision, dataset=dataset), description)
    in_place = description if description and _can_stay(revision, description, source_files) else None
    folders, model_lines = _photo_folders(dataset, description), dict[str, list[str]]()
    for done, rows in enumerate(revision.photos.values(), 1):
        photo, split = dataset.paths[rows[0]], dataset.splits[rows[0]]
        if in_place:
            output.copy_photo(photo, photo.relative_to(in_place.root))
            file = source_files[photo].relative_to(in_place.root)
        else:
            copy = output.copy_for_training(photo, folders[_WRITTEN_SPLITS.get(split, split)])
            steps = ("labels" if step == "images" else step for step in copy.parent.parts)
            file = Path(*steps, f"{copy.stem}.txt")
        before = [line for _number, line in source_lines[source_files[photo]]] if description else []
        after, by_model = writer.lines_of_photo(rows, before)
        if not description or after != before or source_files[photo].parent in description.renumbering:
            output.write_lines(file, after)
        elif source_files[photo].is_file():
            output.copy_file(source_files[photo], file)
        model_lines |= {file.as_posix(): by_model} if by_model else {}
        output.progress(done, len(revision.photos))
    if model_lines:
        output.write_lines(Path(MODEL_LINES_FILE), [json.dumps(model_lines, indent=1)])
    if in_place:
        _copy_the_rest(revision, in_place, set(source_lines), output)
    if in_place and not in_place.yaml:
        _write_class_lists(writer.names, in_place, output)
    else:
        _write_yaml(writer, description, None if in_place else folders, output)


class _LineWriter:
    """Turns annotations, whose coordinates are shares already, into the lines of label files."""

    def __init__(self, revision: Revision, description: YoloDescription | None) -> None:
        self._revision, dataset = revision, revision.dataset
        self.names = dict(description.names) if description else {}
        self._numbers = {label_key(name): number for number, name in reversed(self.names.items())}
        for name in dataset.schema.categories:
            if label_key(name) not in self._numbers:
                self._numbers[label_key(name)] = number = max(self.names, default=-1) + 1
                self.names[number] = name
        self.point_names: dict[int, tuple[str, ...]] = {}
        self.point_count, self.point_size = 0, 3
        if description and description.point_count:
            self.point_names = {number: description.names_of_points(number) for number in self.names}
            self.point_count, self.point_size = description.point_count, description.point_size
        elif not description and (dataset.has_landmarks or any(dataset.keypoints)):
            for number in self.names:
                rows = np.flatnonzero(dataset.categories == number).tolist()
                self.point_names[number] = LANDMARKS * dataset.has_landmarks + point_names(dataset, rows)
            self.point_count = max(map(len, self.point_names.values()), default=0)
        self._outlined = not self.point_count and any(dataset.outlines)

    def lines_of_photo(self, rows: list[int], before: list[str]) -> tuple[list[str], list[str]]:
        """Returns a photo's lines, and those of them that a model labelled."""
        revision, by_model = self._revision, []
        dropped = revision.dropped_places(rows[0], len(before))
        lines = ["" if place in dropped else line for place, line in enumerate(before)]
        for row in rows:
            if (place := revision.records[row, 2]) == UNKNOWN:
                lines.append("")
            if revision.changed.labels[row]:
                lines[place] = self._line(row, lines[place].split())
            if revision.dataset.model_labelled[row] and lines[place]:
                by_model.append(lines[place])
        return list(filter(None, lines)), by_model

    def _line(self, row: int, before: list[str]) -> str:
        """Returns a row's line, or nothing if it lacks a category or a box."""
        dataset, changed = self._revision.dataset, self._revision.changed
        number = self._numbers.get(label_key(dataset.category(row)))
        same_class = before and not changed.categories[row]
        if number is None and not same_class:
            return ""
        start = before[0] if same_class else str(number)
        reshaped = changed.boxes[row] or changed.outlines[row] or changed.model_labelled[row]
        reposed = self.point_count and (changed.landmarks[row] or changed.categories[row])
        if before and not (reshaped or reposed):
            return " ".join([start, *before[1:]])
        if dataset.box(row) is None:
            return ""
        if self._outlined and (dataset.outlines[row] or not before):
            corners = _polygon(dataset, row, fit=bool(before and changed.boxes[row]))
            return f"{start} {_numbers_text(_within_photo(corners).ravel().tolist())}"
        near, far = _within_photo(dataset.boxes[row].astype(float)).reshape(2, 2)
        values = [*(near + far) / 2, *(far - near)]
        names = self.point_names.get(number or 0, ())
        for point in points_of(dataset, row, names) + [(0, 0, 0)] * (self.point_count - len(names)):
            values += (point if _is_within_photo(point[:2]) else (0, 0, 0))[: self.point_size]
        return f"{start} {_numbers_text(values)}"


def _is_within_photo(shares: Sequence[float] | np.ndarray) -> bool:
    return bool(np.min(shares) >= -_SLACK and np.max(shares) <= 1 + _SLACK)


def _within_photo(shares: np.ndarray) -> np.ndarray:
    return shares if _is_within_photo(shares) else shares.clip(0, 1)


def _polygon(dataset: Dataset, row: int, fit: bool) -> np.ndarray:
    """Returns a row's outline as one polygon. With `fit`, it is stretched to a box that was redrawn."""
    from scipy.spatial import KDTree

    near, far = dataset.boxes[row].reshape(2, 2)
    if not (outline := dataset.outlines[row]):
        return np.array([near, (far[0], near[1]), far, (near[0], far[1])])
    corners, *others = outline.polygons
    for polygon in others:  # Each hangs on the nearest corner by a line with no width.
        distances, nearest = KDTree(corners).query(polygon)
        start = int(distances.argmin())
        loop = np.r_[polygon[start:], polygon[: start + 1]]
        corners = np.r_[corners[: nearest[start] + 1], loop, corners[nearest[start] :]]
    if fit:
        return near + (corners - corners.min(axis=0)) / np.ptp(corners, axis=0).clip(1e-9) * (far - near)
    return corners


def _numbers_text(numbers: Iterable[float]) -> str:
    return " ".join(f"{round(float(number), 7) + 0:.7f}".rstrip("0").rstrip(".") for number in numbers)


def _with_val(dataset: Dataset) -> Dataset:
    """Returns the dataset with a val split, which Ultralytics insists on, taken from train if need be."""
    if "val" in dataset.splits:
        return dataset
    splits = [_WRITTEN_SPLITS.get(split, split) for split in dataset.splits]
    filled = with_splits(replace(dataset, splits=splits)).splits
    splits = [new if new == "val" else old for old, new in zip(splits, filled, strict=True)]
    return replace(dataset, splits=splits)


def _as_shares(dataset: Dataset) -> Dataset:
    sizes = {path: size_of(path) for path in dataset.photos}
    frames = {
        path: SourceFrame((size["width"], size["height"]), SHARES, 1) for path, size in sizes.items() if size
    }
    shares = transform_coordinates(dataset, frames, back=True)
    unmeasured = np.array([path not in frames for path in dataset.paths])
    return replace(shares, boxes=np.where(unmeasured[:, None], np.nan, shares.boxes))


def _can_stay(revision: Revision, description: YoloDescription, label_files: dict[Path, Path]) -> bool:
    """Returns whether the copy can have the source's layout."""
    files = [*(place.path for place in description.places if place.path), *label_files, *label_files.values()]
    files += description.class_lists
    return not revision.changed.splits.any() and all(file.is_relative_to(description.root) for file in files)


def _photo_folders(dataset: Dataset, description: YoloDescription | None) -> dict[str, Path]:
    """Returns each split's folder. A source keeps its word for a split, and its order of folders."""
    places = [place.path for place in description.places if place.path] if description else []
    split_first = any(place.name == "images" and split_named(place.parent.name) for place in places)
    words = {split_named(step): step for place in places if place.is_dir() for step in place.parts[-2:]}
    used = {_WRITTEN_SPLITS.get(split, split) for split in dataset.splits}
    steps = {split: ("images", words.get(split, split)) for split in SPLITS if split in used}
    return {split: Path(*(pair[::-1] if split_first else pair)) for split, pair in steps.items()}


def _copy_the_rest(revision: Revision, description: YoloDescription, used: set[Path], output: Output) -> None:
    """Copies the lists of photos, less the excluded ones, and the label files of no photo."""
    root, excluded = description.root, set(revision.dropped.values()) - set(revision.dataset.photos)
    for file in read.orphan_files(description, used):
        output.copy_file(file, file.relative_to(root))
    for place in (place.path for place in description.places if place.path):
        if place.is_dir():
            (output.draft / place.relative_to(root)).mkdir(parents=True, exist_ok=True)
            continue
        lines = []
        for _number, line, photo in read.read_photo_list(place, PhotoFinder(place.parent)):
            if isinstance(photo, Path) and re.match(r"\s*([/\\]|[A-Za-z]:|\.\.)", line):
                line = f"./{Path(os.path.relpath(photo, place.parent)).as_posix()}"
            if photo not in excluded:
                lines.append(line)
        output.write_lines(place.relative_to(root), lines)


def _write_class_lists(names: dict[int, str], description: YoloDescription, output: Output) -> None:
    """Writes the source's lists of classes, and Darknet's or Label Studio's file that goes with them."""
    root = description.root
    for file in description.class_lists:
        output.write_lines(file.relative_to(root), names.values())
    if settings := description.darknet_file:
        text = re.sub(r"(?m)^(\s*classes\s*=\s*)\d+", rf"\g<1>{len(names)}", read_text(settings))
        output.write_lines(Path(settings.name), text.splitlines())
    if description.point_names:
        notes = read_json(root / NOTES_FILE)
        noted = {text_of(category.get("id")): category for category in records_in(notes["categories"])}
        notes["categories"] = [
            noted.get(str(number), {}) | {"id": number, "name": name} for number, name in names.items()
        ]
        output.write_lines(Path(NOTES_FILE), [json.dumps(notes, indent=2)])


def _write_yaml(
    writer: _LineWriter, description: YoloDescription | None, folders: dict[str, Path] | None, output: Output
) -> None:
    """Writes data.yaml. Without `folders`, the photos lie as they do in the source."""
    import yaml

    source = description.yaml if description else None
    before: dict[str, Any] = yaml.safe_load(read.yaml_text(source)) if source else {}
    fields = {key: value for key, value in before.items() if key != "path" or value in (".", "./")}
    if description and folders is None:
        keys, places = {split_named(str(key)): key for key in fields}, defaultdict(list)
        for split, written, place in description.places:
            places[keys[split]].append(place.relative_to(description.root).as_posix() if place else written)
        fields |= {key: names if len(names) > 1 else names[0] for key, names in places.items()}
    elif folders is not None:
        fields = {key: value for key, value in fields.items() if not split_named(str(key))}
        fields |= {"train": None, "val": None} | {split: path.as_posix() for split, path in folders.items()}
        for split in ("train", "val"):
            if split not in folders:
                note = _("No photo is in {split}, which Ultralytics needs for training; add some.")
                output.notes.append(note.format(split=split))
    if not description or not source or writer.names != description.names:
        as_list = isinstance(before.get("names"), list)
        fields["names"] = list(writer.names.values()) if as_list else writer.names
        fields |= {"nc": len(writer.names)} if "nc" in fields else {}
    if writer.point_count and "kpt_shape" not in fields:
        fields["kpt_shape"] = [writer.point_count, writer.point_size]
        fields["kpt_names"] = {number: list(names) for number, names in writer.point_names.items()}
        if set(writer.point_names.values()) == {LANDMARKS}:
            fields["flip_idx"] = list(MIRRORED_LANDMARKS)
    if source and fields == before:
        output.copy_file(source, Path(source.name))
    else:
        text = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, default_flow_style=False)
        output.write_lines(Path(source.name if source else "data.yaml"), [text.rstrip()])
