"""Writes YOLO, with copies of the photos, since it finds their labels by where they lie.

Of a source, only the lines that changed are touched, and a photo only moves if its split has changed.
"""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fashion_browser.datasets.dataset import SPLITS, UNKNOWN, Dataset, SourceFrame
from fashion_browser.datasets.formats.yolo.config import MARKS_FILE, Config, label_file, yaml_text
from fashion_browser.datasets.formats.yolo.lines import box_text, outline_text, points_text
from fashion_browser.datasets.formats.yolo.read import label_files, orphans
from fashion_browser.datasets.reading.files import filled_lines
from fashion_browser.datasets.reading.frames import SHARES, transformed
from fashion_browser.datasets.values import label_key, split_named
from fashion_browser.datasets.writing.labels import point_names
from fashion_browser.datasets.writing.output import Output, size_of
from fashion_browser.datasets.writing.revision import Revision
from fashion_browser.garments import LANDMARKS, MIRRORED_LANDMARKS

_SPLITS = {"": "train", "query": "test", "gallery": "test"}


def write(revision: Revision, output: Output) -> None:
    config = Config(revision.source.path, revision.dataset.options.photos) if revision.source else None
    dataset = revision.dataset if config else _as_shares(revision.dataset)
    lines = _Lines(replace(revision, dataset=dataset), config)
    sources = label_files(dataset.photos) if config else {}
    in_place = bool(config and _can_stay(revision, config))
    folders, marks = _folders(dataset, config), dict[str, list[str]]()
    for done, rows in enumerate(revision.photos.values(), 1):
        photo, split = dataset.paths[rows[0]], dataset.splits[rows[0]]
        if config and in_place:
            output.copy_photo(photo, photo.relative_to(config.root))
            file = sources[photo].relative_to(config.root)
        else:
            wanted = folders[_SPLITS.get(split, split)] / photo.name
            file = label_file(os.sep / output.copy_photo(photo, wanted, own_stem=True)).relative_to(os.sep)
        before = [line for _, line in filled_lines(sources[photo])] if config else []
        after, by_model = lines.of_photo(rows, before)
        if after != before or not config:
            output.write_lines(file, after)
        elif sources[photo].is_file():
            output.copy_file(sources[photo], file)
        marks |= {file.as_posix(): by_model} if by_model else {}
        output.progress(done, len(revision.photos))
    if marks:
        output.write_lines(Path(MARKS_FILE), [json.dumps(marks, indent=1)])
    if config and in_place:
        _copy_the_rest(revision, config, output)
    _write_config(lines, config, None if in_place else folders, output)


class _Lines:
    def __init__(self, revision: Revision, config: Config | None) -> None:
        self._revision, dataset = revision, revision.dataset
        self.names = dict(config.names) if config else {}
        self._numbers = {label_key(name): number for number, name in reversed(self.names.items())}
        for name in dataset.schema.categories:
            if label_key(name) not in self._numbers:
                self._numbers[label_key(name)] = number = max(self.names, default=-1) + 1
                self.names[number] = name
        self.points, self.count, self._size = {}, 0, 3
        if config and config.points:
            self.points = {number: config.names_of_points(number) for number in self.names}
            self.count, self._size = config.points, config.point_size
        elif not config and (dataset.has_landmarks or any(dataset.keypoints)):
            own = LANDMARKS * dataset.has_landmarks
            rows = (np.flatnonzero(dataset.categories == number).tolist() for number in self.names)
            self.points = {number: own + point_names(dataset, each) for number, each in enumerate(rows)}
            self.count = max(map(len, self.points.values()), default=0)
        self._outlined = not self.count and any(dataset.outlines)

    def of_photo(self, rows: list[int], before: list[str]) -> tuple[list[str], list[str]]:
        """Its lines, and those of them that a model labelled."""
        revision, by_model = self._revision, []
        file, photo, _ = revision.records[rows[0]].tolist()
        lines = [line if (file, photo, at) not in revision.dropped else "" for at, line in enumerate(before)]
        for row in rows:
            if (place := revision.records[row, 2]) == UNKNOWN:
                lines.append("")
            if revision.changed.labels[row]:
                lines[place] = self._line(row, lines[place].split())
            by_model += [lines[place]] * bool(revision.dataset.model_labelled[row] and lines[place])
        return list(filter(None, lines)), by_model

    def _line(self, row: int, before: list[str]) -> str:
        dataset, changed = self._revision.dataset, self._revision.changed
        number = self._numbers.get(label_key(dataset.category(row)))
        if before and not changed.categories[row]:
            start = before[0]
        elif number is None:
            return ""
        else:
            start = str(number)
        names = self.points.get(number or 0, ())
        reshaped = changed.boxes[row] or changed.outlines[row] or changed.model_labelled[row]
        if (
            before
            and not reshaped
            and not (self.count and (changed.landmarks[row] or changed.categories[row]))
        ):
            return " ".join([start, *before[1:]])
        if dataset.box(row) is None:
            return ""
        if self._outlined and (dataset.outlines[row] or not before):
            return f"{start} {outline_text(dataset, row, fit=bool(before and changed.boxes[row]))}"
        points = points_text(dataset, row, names, self.count, self._size)
        return f"{start} {box_text(dataset, row)} {points}".strip()


def _as_shares(dataset: Dataset) -> Dataset:
    sizes = {path: size_of(path) for path in dataset.photos}
    frames = {path: SourceFrame((s["width"], s["height"]), SHARES, 1) for path, s in sizes.items() if s}
    shares = transformed(dataset, frames, back=True)
    unmeasured = np.array([path not in frames for path in dataset.paths])
    return replace(shares, boxes=np.where(unmeasured[:, None], np.nan, shares.boxes))


def _can_stay(revision: Revision, config: Config) -> bool:
    places = [place for split, written, place in config.places() if place]
    files = [*places, *revision.dataset.photos, *label_files(revision.dataset.photos).values()]
    return not revision.changed.splits.any() and all(file.is_relative_to(config.root) for file in files)


def _folders(dataset: Dataset, config: Config | None) -> dict[str, Path]:
    """For each split. A source keeps its order of split and "images", and its word for a split."""
    own = (
        {split: place for split, written, place in config.places() if place and place.is_dir()}
        if config
        else {}
    )
    split_first = any(place.name == "images" and split_named(place.parent.name) for place in own.values())
    words = {split_named(step): step for place in own.values() for step in place.parts[-2:]}
    splits = dict.fromkeys(_SPLITS.get(split, split) for split in dataset.splits)
    steps = {split: ("images", words.get(split, split)) for split in SPLITS if split in splits}
    return {split: Path(*(pair[::-1] if split_first else pair)) for split, pair in steps.items()}


def _copy_the_rest(revision: Revision, config: Config, output: Output) -> None:
    """Lists of photos, and the label files of no photo."""
    read = [*revision.dataset.photos, *revision.dropped.values()]
    for file in orphans(config, label_files(read).values()):
        output.copy_file(file, file.relative_to(config.root))
    for split, _written, place in config.places():
        if place and place.is_file():
            own = (
                path
                for path, rows in zip(revision.dataset.photos, revision.dataset.photo_rows, strict=True)
                if revision.dataset.splits[rows[0]] == split
            )
            names = (f"./{Path(os.path.relpath(path, place.parent)).as_posix()}" for path in own)
            output.write_lines(place.relative_to(config.root), names)
        elif place:
            (output.draft / place.relative_to(config.root)).mkdir(parents=True, exist_ok=True)


def _write_config(
    lines: _Lines, config: Config | None, folders: dict[str, Path] | None, output: Output
) -> None:
    import yaml

    if config and folders is None and not config.is_yaml:
        output.write_lines(config.file.relative_to(config.root), lines.names.values())
        return
    own = config.file if config and config.is_yaml else None
    before: dict[str, Any] = yaml.safe_load(yaml_text(own)) if own else {}
    fields = {key: value for key, value in before.items() if not (key == "path" and value not in (".", "./"))}
    places = {split: [folder.as_posix()] for split, folder in (folders or {}).items()}
    if config and folders is None:
        for split, written, place in config.places():
            places.setdefault(split, []).append(
                place.relative_to(config.root).as_posix() if place else written
            )
    else:  # Ultralytics insists on both.
        fields = {key: value for key, value in fields.items() if not split_named(str(key))}
        places = dict.fromkeys(("train", "val"), next(iter(places.values()))) | places
    keys = {split_named(str(key)): key for key in fields}
    fields |= {keys.get(split, split): each if len(each) > 1 else each[0] for split, each in places.items()}
    if not config or not own or lines.names != config.names:
        fields["names"] = list(lines.names.values()) if isinstance(before.get("names"), list) else lines.names
        fields |= {"nc": len(lines.names)} if "nc" in fields else {}
    if lines.count and not config:
        fields |= {
            "kpt_shape": [lines.count, 3],
            "kpt_names": {n: list(names) for n, names in lines.points.items()},
        }
        fields |= {"flip_idx": list(MIRRORED_LANDMARKS)} if set(lines.points.values()) == {LANDMARKS} else {}
    if own and fields == before:
        output.copy_file(own, Path(own.name))
    else:
        text = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, default_flow_style=False)
        output.write_lines(Path(own.name if own else "data.yaml"), [text.rstrip()])
