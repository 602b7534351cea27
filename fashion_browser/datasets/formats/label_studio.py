"""Label Studio's JSON and JSON-MIN."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats.format import Format
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.outline import Outline
from fashion_browser.datasets.reading.builder import DatasetBuilder, Row
from fashion_browser.datasets.reading.files import line_of, list_of, read_json, records_in, start_of, text_of
from fashion_browser.datasets.reading.frames import SHARES
from fashion_browser.datasets.reading.photos import is_address, is_photo_name
from fashion_browser.datasets.reading.shapes import (
    MOST_MASK_PIXELS,
    owner_of,
    parse_outline,
    put_points,
    turned_corners,
)
from fashion_browser.datasets.reading.source import Source
from fashion_browser.datasets.values import (
    LANDMARKS_LEFT_OUT,
    SKIPPED,
    Problem,
    RowError,
    label_key,
    parse_box,
    parse_number,
    parse_size,
    split_named,
)
from fashion_browser.translation import N_, _


class Result(NamedTuple):
    name: str  # Of the control in the labelling interface.
    value: dict[str, Any]  # With the photo's original_width and original_height.
    id: str = ""  # Shared by the results about one region.
    parent: str = ""

    @classmethod
    def of(cls, fields: dict[str, Any]) -> "Result":
        value = fields["value"] if isinstance(fields.get("value"), dict) else {}
        value = value | {key: fields.get(key) for key in ("original_width", "original_height")}
        name = text_of(fields.get("from_name") or fields.get("type"))
        return cls(name, value, text_of(fields.get("id")), text_of(fields.get("parentID")))

    @classmethod
    def all_in(cls, name: str, value: object) -> list["Result"]:
        """From a field of JSON-MIN or a cell of CSV, which have only the values."""
        values = (each if isinstance(each, dict) else {"choices": [each]} for each in list_of(value) if each)
        return [cls(name, each) for each in values]

    @property
    def is_region(self) -> bool:
        return any(key in self.value for key in ("x", "points", "rle"))

    @property
    def is_point(self) -> bool:
        return "x" in self.value and "height" not in self.value and "radiusX" not in self.value

    @property
    def labels(self) -> list[str]:
        return [
            text_of(name)
            for key, names in self.value.items()
            if key.endswith("labels")
            for name in list_of(names)
        ]


def choices_in(results: Iterable[Result]) -> dict[str, list[str]]:
    """By control. Of a path through a taxonomy, its end."""
    choices: dict[str, list[str]] = defaultdict(list)
    for result in results:
        for each in list_of(result.value.get("choices") or result.value.get("taxonomy") or []):
            choices[result.name] += map(text_of, list_of(each)[-1:])
    return {name: values for name, values in choices.items() if values}


def read_regions(builder: DatasetBuilder, photo: Row, results: list[Result]) -> list[Row]:
    """A row for each region, made from the photo's own."""
    regions: dict[object, list[Result]] = defaultdict(list)
    for place, result in enumerate(results):
        if result.is_region:
            regions[result.id or place].append(result)
        elif not choices_in([result]):
            builder.unread[result.name] = None
    rows, points = {}, defaultdict(list)
    for key, own in regions.items():
        labels = [label for result in own for label in result.labels]
        row = replace(photo, id=own[0].id, category="".join(labels[:1]), answers={})
        if not own[0].is_point and builder.attempt(row, SKIPPED, _put_shape, row, own[0].value):
            attributes = {name: v if len(v) > 1 else v[0] for name, v in choices_in(own).items()}
            builder.put_attributes(row, attributes | ({"labels": labels[1:]} if labels[1:] else {}))
            rows[key] = row
    if not rows and any(own[0].is_point for own in regions.values()):
        rows[""] = replace(photo, answers={})
    for own in (own for own in regions.values() if own[0].is_point):
        try:
            x, y = (parse_number(own[0].value.get(axis)) / 100 for axis in "xy")
            key = own[0].parent if own[0].parent in rows else list(rows)[owner_of(x, y, list(rows.values()))]
            points[key].append(("".join([label for result in own for label in result.labels][:1]), x, y))
        except RowError as error:
            builder.report(replace(photo, id=own[0].id), error, LANDMARKS_LEFT_OUT)
    for key, named in points.items():
        put_points(
            rows[key], tuple(name for name, x, y in named), [n for name, x, y in named for n in (x, y, 2)]
        )
    if rows:
        builder.sizes[photo.path] = SHARES
    return list(rows.values())


def _put_shape(row: Row, value: dict[str, Any]) -> bool:
    size = parse_size(value.get("original_width"), value.get("original_height"))
    if "rle" in value:
        row.outline = _brush(value["rle"], size)
    elif "points" in value:
        outline = parse_outline([value["points"]])
        row.outline = outline and Outline.of_polygons(shape / 100 for shape in outline.shapes)
    else:
        x, y = parse_number(value.get("x")), parse_number(value.get("y"))
        if "radiusX" in value:
            across, down = parse_number(value["radiusX"]), parse_number(value.get("radiusY"))
            box = parse_box((x - across, y - down, x + across, y + down))
        else:
            box = parse_box((x, y, value.get("width"), value.get("height")), sized=True)
        if box:  # It turns about x and y, in pixels.
            across, down = size or (1, 1)
            corners = turned_corners(
                box.scaled(across, down), parse_number(value.get("rotation") or 0), (x * across, y * down)
            )
            row.box = Outline.of_polygons([corners / (100 * across, 100 * down)]).box
    return True


def _brush(packed: object, size: tuple[float, float] | None) -> Outline:
    """Bits: the length, the bits of a value and of four sizes of run, then runs of RGBA values."""
    try:
        bits, at = "".join(f"{byte:08b}" for byte in bytes(list_of(packed))), 0

        def take(count: int) -> int:
            nonlocal at
            at += count
            return int(bits[at - count : at], 2)

        width, height = map(int, size or ())
        length, word, sizes = take(32), take(5) + 1, [take(4) + 1 for _size in range(4)]
        if length != 4 * width * height or length > MOST_MASK_PIXELS:
            raise ValueError
        values, start = np.zeros(length, np.uint8), 0
        while start < length:
            repeated, count = take(1), take(sizes[take(2)]) + 1
            values[start : start + count] = (
                take(word) if repeated else [take(word) for _value in range(count)]
            )
            start += count
    except (TypeError, ValueError, OverflowError) as error:
        raise RowError(_("The outline is neither polygons of x and y, nor a mask of its size")) from error
    return Outline.of_mask(values[3::4].reshape(height, width) > 127, 0, 0, (width, height))


_Task = dict[str, Any]
_CATEGORY_NAMES = ("category", "label", "class", "garment", "type", "choice")
_BOOKKEEPING = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")


def read(source: Source, options: ReadOptions) -> Dataset:
    builder, choices = DatasetBuilder(source.name, options), []
    for file in source.files:
        tasks = records_in(list_of(read_json(file)))
        # JSON-MIN repeats a task for each person who labelled it.
        tasks = list({text_of(task.get("id")) + _photo(task) or id(task): task for task in tasks}.values())
        splits = [split_named(text_of(_data(task).get("split"))) or source.split_of(file) for task in tasks]
        paths = builder.finder(source.photo_root(file, options)).locate(list(map(_photo, tasks)), splits)
        for task, path, split in zip(tasks, paths, splits, strict=True):
            if isinstance(path, RowError):
                builder.problems.append(Problem.of(file, line_of(task), path, SKIPPED))
                continue
            results, by_model = _results(builder, task)
            photo = Row(path, file=file, line=line_of(task), split=split, model_labelled=by_model)
            if "data" in task:
                plain = {
                    k: v for k, v in _data(task).items() if isinstance(v, str | int | float) and k != "split"
                }
                photo.columns = {key: text_of(value) for key, value in plain.items() if value != _photo(task)}
            regions = read_regions(builder, photo, results)
            whole = choices_in(result for result in results if not result.is_region)
            for row in regions:  # What is said of the photo is no attribute of each garment in it.
                row.columns = row.columns | {name: "; ".join(values) for name, values in whole.items()}
            choices += [] if regions else [(photo, whole)]
            builder.rows += regions or [photo]
    _put_choices(builder, choices)
    return replace(builder.build(), records=None)


def _data(task: _Task) -> _Task:
    return task["data"] if isinstance(task.get("data"), dict) else task


def _photo(task: _Task) -> str:
    texts = [value for value in _data(task).values() if isinstance(value, str)]
    named = text_of(_data(task).get("image"))
    return named or next(filter(is_photo_name, texts), "") or next(filter(is_address, texts), "")


def _results(builder: DatasetBuilder, task: _Task) -> tuple[list[Result], bool]:
    """Of the ground truth, the latest annotation, or else the latest prediction. Also whether it is that."""
    if "data" not in task:
        fields = {
            name: value for name, value in task.items() if name not in _BOOKKEEPING and value != _photo(task)
        }
        return [result for name, value in fields.items() for result in Result.all_in(name, value)], False
    done = [
        each
        for each in records_in(task.get("annotations") or task.get("completions"))
        if not each.get("was_cancelled")
    ]
    if len(done) > 1:
        builder.notes.append(
            _("Where a photo was labelled several times, its ground truth or latest labels are read.")
        )
    ranked = sorted(done, key=lambda each: (bool(each.get("ground_truth")), text_of(each.get("updated_at"))))
    chosen = (ranked or records_in(task.get("predictions")) or [{}])[-1]
    results = [Result.of(fields) for fields in records_in(chosen.get("result"))]
    return results, bool(results and not done)


def _put_choices(builder: DatasetBuilder, choices: list[tuple[Row, dict[str, list[str]]]]) -> None:
    """A question that always has one answer is the category, if its name says so or it is the only one."""
    several = {name for row, answers in choices for name, values in answers.items() if len(values) > 1}
    asked = dict.fromkeys(name for row, answers in choices for name in answers)
    single = {label_key(name): name for name in asked if name not in several}
    category = next((single[key] for key in _CATEGORY_NAMES if key in single), None)
    category = category or (next(iter(single.values()), None) if len(asked) == 1 else None)
    for row, answers in choices:
        row.category = "".join(answers.pop(category or "", ()))
        builder.put_attributes(
            row, {n: values if n in several else values[0] for n, values in answers.items()}
        )


def _holds_labels(path: Path) -> bool:
    keys = set(re.findall(rb'"(\w+)"\s*:', start_of(path, 1_000_000)))
    full = b"data" in keys and bool(keys & {b"annotations", b"completions", b"predictions"})
    return full or (
        bool(keys & {b"from_name", b"annotation_id", b"original_width"}) and b"images" not in keys
    )


FORMAT = Format("label_studio", N_("Label Studio"), read, suffixes=(".json",), holds_labels=_holds_labels)
