"""Label Studio's JSON, and its flat exports: JSON-MIN and CSV.

A task is a photo with its data, and each time that someone labelled it is a list of results. A flat export
has a record for each time, in which a field holds one control's results, without their ids. A single choice
or text is only its string there, so it looks like the task's data, and doesn't say which region it is about.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets import values
from fashion_browser.datasets.builder import DatasetBuilder, Row, owner_of, role_of_field
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats.sheet.columns import Column, guess_roles, named_role
from fashion_browser.datasets.formats.sheet.read import read_table, samples_of
from fashion_browser.datasets.frames import UNIT_SIZE
from fashion_browser.datasets.options import REGIONS, ColumnGuess, Guesses, roles_by_heading
from fashion_browser.datasets.outline import (
    MOST_MASK_PIXELS,
    Outline,
    OutlineError,
    parse_outline,
    turned_box,
)
from fashion_browser.datasets.photo_finder import PhotoFinder, is_address, is_photo_name
from fashion_browser.datasets.source import JsonRecord, Source, line_of, read_json, start_of
from fashion_browser.datasets.values import Fields, Outcome, RowError, fields_of, list_of, text_of
from fashion_browser.errors import DatasetError
from fashion_browser.garments import label_key
from fashion_browser.translation import _
from fashion_browser.wording import listed

_CATEGORY_NAMES = ("category", "label", "class", "garment", "type", "choice", "kind")
_ALWAYS_EXPORTED = {"annotator", "annotation_id", "lead_time"}
_BOOKKEEPING = {"id", "created_at", "updated_at", "agreement", "history", *_ALWAYS_EXPORTED}
_GEOMETRY = ("x", "y", "width", "height", "radiusX", "radiusY", "rotation", "points", "rle")
_TYPED = ("text", "number", "rating", "datetime")
_LABEL_ROLES = ("category", "attribute", "tags")
_REGION_ROLES = (REGIONS, *_LABEL_ROLES, "description", "other")
_FIELD_ROLES = (*_LABEL_ROLES, "description", "split", "item", "other")
_RESULT_IN_CELL = re.compile(r'\[?\{.*"(original_width|choices|taxonomy|\w+labels)"\s*:', re.DOTALL)


class _Result(NamedTuple):
    control: str  # Its name in the labelling interface.
    value: Fields  # With the photo's original_width and original_height.
    region: str = ""  # The id that the results about one region share.
    parent: str = ""

    @property
    def is_region(self) -> bool:
        return any(key in self.value for key in ("x", "points", "rle"))

    @property
    def is_point(self) -> bool:
        return "x" in self.value and "height" not in self.value and "radiusX" not in self.value

    @property
    def labels(self) -> list[str]:
        lists = (names for key, names in self.value.items() if key.endswith("labels"))
        return [text_of(name) for names in lists for name in list_of(names)]

    @property
    def choices(self) -> list[str]:
        """Of a path through a taxonomy, only its end."""
        paths = list_of(self.value.get("choices") or self.value.get("taxonomy") or [])
        return [text_of(name) for path in paths for name in list_of(path)[-1:]]

    @property
    def text(self) -> str:
        """What was typed, or the number that was picked."""
        typed = (self.value[key] for key in _TYPED if key in self.value)
        return "; ".join(text_of(part) for value in typed for part in list_of(value))


@dataclass
class _Task:
    file: Path
    line: int | None
    photo: str
    data: dict[str, str]
    results: list[_Result]
    by_model: bool = False
    relabelled: bool = False  # It has other labels too, which aren't read.

    def field(self, roles: dict[str, str], role: str) -> str:
        """Returns the first field of the data that has this role."""
        return next((text for name, text in self.data.items() if roles[name] == role), "")


def is_label_file(path: Path) -> bool:
    if path.suffix.lower() == ".json":
        start = start_of(path, 1_000_000)
        keys = set(re.findall(rb'"(\w+)"\s*:', start))
        if not re.match(rb"\W*?\[", start[:8]) and keys & {b"images", b"file_name", b"shapes"}:
            return False
        full = b"data" in keys and bool(keys & {b"annotations", b"completions", b"predictions"})
        return full or bool(keys & {b"from_name", b"annotation_id", b"original_width"})
    if path.suffix.lower() != ".xlsx" and not re.search(rb'(?i)lead.?time|\{\s*"', start_of(path)):
        return False
    try:
        columns = read_table(path, None, preview=True).columns
    except DatasetError:
        return False
    # A sheet that was converted from such an export keeps its columns, and has ours too.
    exported = set(map(_field_name, columns)) >= _ALWAYS_EXPORTED and not columns.keys() & {"path", "x1"}
    return exported or any(_RESULT_IN_CELL.match(cell) for cells in columns.values() for cell in cells[:100])


def read(source: Source, builder: DatasetBuilder) -> Dataset:
    tasks, roles = _read_tasks(builder, source)
    builder.options = replace(builder.options, roles=roles)
    if any(task.relabelled for task in tasks):
        note = _("Where a photo was labelled several times, its ground truth or latest labels are read.")
        builder.notes.append(note)
    about_photos, answers = _controls_about_photos(tasks), []
    for file in source.files:
        in_file = [task for task in tasks if task.file == file]
        splits = [values.split_named(task.field(roles, "split")) or source.split_of(file) for task in in_file]
        paths = builder.finder_for(source, file).locate([task.photo for task in in_file], splits)
        for task, path, split in zip(in_file, paths, splits, strict=True):
            if isinstance(path, RowError):
                builder.report_at(file, task.line, path, Outcome.NO_ROW)
                continue
            bare = Row(path, file=file, line=task.line, split=split, item=task.field(roles, "item"))
            bare.columns = {name: text for name, text in task.data.items() if roles[name] != "split"}
            for row, results in _read_annotations(builder, bare, task.results, about_photos):
                row.model_labelled = task.by_model
                builder.rows.append(row)
                answers.append(results)
    for row, results in zip(builder.rows, answers, strict=True):
        _put_answers(builder, row, [result for result in results if not result.is_point], roles)
    return builder.build()


def guess(source: Source, builder: DatasetBuilder) -> Guesses:
    tasks, roles = _read_tasks(builder, source)
    cells = defaultdict(list)
    for task in tasks[:200]:
        for name, text in task.data.items():
            cells[name].append(text)
        for result in task.results:
            cells[result.control] += [*result.labels, *result.choices, result.text]
    drawn = {result.control for task in tasks for result in task.results if result.is_region}
    columns = (
        ColumnGuess(name, role, samples_of(cells[name]), _REGION_ROLES if name in drawn else _FIELD_ROLES)
        for name, role in roles.items()
    )
    return Guesses(source.format, builder.options.encoding, tuple(columns))


# Tasks


def _read_tasks(builder: DatasetBuilder, source: Source) -> tuple[list[_Task], dict[str, str]]:
    """Returns the tasks, and the role of each field of their data and of each control."""
    tasks: list[_Task] = []
    for file in source.files:
        records = _read_records(builder, file)
        if any(isinstance(record.get("data") or record.get("task"), dict) for record in records):
            tasks += [_full_task(file, record) for record in records]
        else:
            tasks += _flat_tasks(builder, file, records)
    roles = _roles(tasks, builder.options.roles)
    for task in tasks:
        for name in [name for name in task.data if roles[name] in _LABEL_ROLES]:
            task.results += _flat_results(name, task.data.pop(name))
    return tasks, roles


def _read_records(builder: DatasetBuilder, file: Path) -> list[Fields]:
    """Returns the objects of a JSON file, or a sheet's rows as such. Each knows its line."""
    if file.suffix.lower() == ".json":
        return values.records_in(list_of(read_json(file)))
    table = read_table(file, builder.options.encoding)
    builder.notes += table.notes
    headings, records = list(map(_field_name, table.headings)), list[Fields]()
    for index, cells in table.body.items():
        record = JsonRecord(zip(headings, map(_cell_value, cells), strict=False))
        record.line = table.lines[index]
        records.append(record)
    return records


def _field_name(heading: str) -> str:
    """Returns a heading as Label Studio spells it, in case someone has tidied it."""
    name = label_key(heading).replace(" ", "_")
    return name if name in _BOOKKEEPING | {"image", "split"} else heading


def _cell_value(cell: str) -> object:
    if cell.lstrip()[:1] in ("[", "{"):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell.strip()


def _photo_name(data: Fields) -> str:
    texts = [value for value in data.values() if isinstance(value, str)]
    names = (*filter(is_photo_name, texts), *filter(is_address, texts), "")
    return text_of(data.get("image")) or names[0]


def _plain_data(data: Fields) -> dict[str, str]:
    photo = _photo_name(data)
    plain = ((name, text_of(value)) for name, value in data.items() if isinstance(value, str | int | float))
    return {name: text for name, text in plain if text != photo}


def _recency(record: Fields) -> tuple[bool, str, int]:
    """Ranks the times that a task was labelled: the ground truth first, and then the latest."""
    number = text_of(record.get("annotation_id", record.get("id")))
    time = text_of(record.get("updated_at") or record.get("created_at"))
    time = time if re.match(r"\d{4}", time) else ""  # Dates that a spreadsheet has reworded don't sort.
    return record.get("ground_truth") is True, time, int(number[:18]) if number.isdecimal() else 0


def _full_task(file: Path, record: Fields) -> _Task:
    line = line_of(record)
    if isinstance(record.get("task"), dict):  # Cloud storage has the task inside its labels.
        record = record["task"] | {"annotations": [record]}
    data = fields_of(record.get("data"))
    attempts = values.records_in(record.get("annotations") or record.get("completions"))
    done = [attempt for attempt in attempts if not (attempt.get("was_cancelled") or attempt.get("skipped"))]
    chosen = sorted(done or values.records_in(record.get("predictions")) or [{}], key=_recency)[-1]
    results = [
        _Result(
            text_of(result.get("from_name") or result.get("type")),
            result["value"] | {key: result.get(key) for key in ("original_width", "original_height")},
            text_of(result.get("id")),
            text_of(result.get("parentID")),
        )
        for result in values.records_in(chosen.get("result"))
        if isinstance(result.get("value"), dict)
    ]
    by_model = bool(results and not done)
    return _Task(file, line, _photo_name(data), _plain_data(data), results, by_model, len(done) > 1)


def _is_in_order(record: Fields) -> bool:
    """Returns whether the fields are as JSON-MIN has them: data, "id", results, and then "annotator"."""
    photo = _photo_name(record)
    marks = [name for name in record if name in ("id", "annotator") or record[name] == photo]
    return marks[-2:] == ["id", "annotator"]


def _flat_tasks(builder: DatasetBuilder, file: Path, records: list[Fields]) -> list[_Task]:
    """Returns the latest record of each task."""
    by_task = defaultdict(list)
    for place, record in enumerate(records):
        by_task[text_of(record.get("id")) or place, _photo_name(record)].append(record)
    in_order = file.suffix.lower() == ".json" and all(map(_is_in_order, records))
    controls, guessed = _flat_controls(list(by_task.values()), in_order, builder.finder(file.parent))
    if guessed := [name for name in guessed if name not in builder.options.roles]:
        note = _("Read as labels: {names}. A column that is only the tasks' data needs another role.")
        builder.notes.append(note.format(names=listed(guessed)))
    tasks = []
    for attempts in by_task.values():
        record = sorted(attempts, key=_recency)[-1]
        line, relabelled = line_of(record), len(attempts) > 1
        for name in [name for name in record if name in controls and _is_damaged(record[name])]:
            cause = _("The cell of “{name}” is cut short or damaged", name=name)
            builder.report_at(file, line, cause, Outcome.NO_LABEL)
            del record[name]
        data = {name: value for name, value in record.items() if name not in controls | _BOOKKEEPING}
        fields = (name for name in record if name in controls)
        results = [result for name in fields for result in _flat_results(name, record[name])]
        tasks.append(_Task(file, line, _photo_name(data), _plain_data(data), results, False, relabelled))
    return tasks


def _flat_controls(
    tasks: list[list[Fields]], in_order: bool, finder: PhotoFinder
) -> tuple[set[str], list[str]]:
    """Returns the fields that hold results, and those of them that only their values suggest."""
    records = [record for attempts in tasks for record in attempts]
    data, controls = set(), set()
    for record in records:
        names, photo = list(record), _photo_name(record)
        data |= {name for name in names if record[name] == photo != "" or name.startswith("_data_")}
        if in_order:
            data |= {*names[: names.index("id")], *names[names.index("annotator") :]}
        if "annotation_id" in record and not record["annotation_id"]:  # Nobody has labelled it.
            data |= {name for name in names if record[name]}
        controls |= {name for name in names if any(map(_is_result, list_of(record[name])))}
    for first, *others in tasks:  # The data is the same each time.
        controls |= {name for other in others for name in other if other[name] != first.get(name, "")}
    unsure = dict.fromkeys(name for record in records for name in record)
    cells = {
        name: ["; ".join(map(text_of, list_of(record.get(name)))) for record in records]
        for name in unsure
        if name not in data | controls | _BOOKKEEPING | {"split"}
    }
    if in_order:
        for name, texts in cells.items():
            if named_role(name) != "item" and not Column(name, texts).is_prose:
                controls.add(name)
        return controls - _BOOKKEEPING, []
    roles = guess_roles(cells | {"": [""] * len(records)}, {"": "photo"}, finder)
    guessed = [name for name in cells if roles[name] in _LABEL_ROLES or label_key(name) in _CATEGORY_NAMES]
    return (controls - _BOOKKEEPING) | set(guessed), guessed


def _is_damaged(field: object) -> bool:
    """Returns whether a field is JSON that couldn't be read. Excel cuts a long cell short."""
    return isinstance(field, str) and bool(re.search(r'\{\s*"\w+"\s*:', field))


def _is_result(value: object) -> bool:
    return bool(fields_of(value).keys() & {"original_width", "x", "points", "choices", "taxonomy", *_TYPED})


def _flat_results(control: str, field: object) -> list[_Result]:
    return [_Result(control, fields_of(value) or {"choices": [value]}) for value in list_of(field) if value]


def _roles(tasks: list[_Task], chosen: Mapping[str, str]) -> dict[str, str]:
    """Returns each field's and control's role. A question that always has one answer may be the category."""
    fields = dict.fromkeys(name for task in tasks for name in task.data)
    roles = {name: "split" if name == "split" else role_of_field(name) for name in fields}
    results = [result for task in tasks for result in task.results]
    answers = defaultdict(list)
    for result in results:
        if result.choices:
            answers[result.control].append(result.choices)
        elif result.is_region or result.text:
            roles.setdefault(result.control, "other" if result.text else REGIONS)
    for task in tasks:  # A field of data may have a control's name.
        task.data = {name: text for name, text in task.data.items() if name not in answers}
    single = {name: [*chain(*lists)] for name, lists in answers.items() if max(map(len, lists)) == 1}
    roles |= {name: "attribute" if name in single else "tags" for name in answers}
    chosen = roles_by_heading(chosen, list(roles))
    if "category" not in chosen.values():
        likely = [name for key in _CATEGORY_NAMES for name in single if label_key(name) == key]
        if not any(result.labels for result in results if not result.is_point):
            likely += list(single) if len(answers) == 1 else []
            likely += [name for name, texts in single.items() if Column(name, texts).garment_share > 0.5]
        roles |= dict.fromkeys([name for name in likely if name not in chosen][:1], "category")
    return roles | chosen


# Annotations


def _by_region(results: Iterable[_Result]) -> dict[object, list[_Result]]:
    """Returns the results about each region. Without ids, those of different controls meet by their shape."""
    regions: dict[object, list[_Result]] = defaultdict(list)
    uses = Counter[tuple[str, str]]()
    for result in (result for result in results if result.is_region):
        shape = "" if result.region else repr([result.value.get(key) or 0 for key in _GEOMETRY])
        uses[result.control, shape] += 1
        regions[result.region or (shape, uses[result.control, shape])].append(result)
    return regions


def _controls_about_photos(tasks: list[_Task]) -> set[str]:
    """Returns the controls that were answered once for a photo of several garments, and never per region."""
    per_photo, per_region = set(), set()
    for task in tasks:
        garments = sum(not results[0].is_point for results in _by_region(task.results).values())
        loose = Counter(result.control for result in task.results if not result.is_region)
        per_photo |= {control for control, count in loose.items() if count == 1 < garments}
        per_region |= {control for control, count in loose.items() if count > 1}
        per_region |= {result.control for result in task.results if result.is_region}
    return per_photo - per_region


def _read_annotations(
    builder: DatasetBuilder, bare: Row, results: list[_Result], about_photos: set[str]
) -> list[tuple[Row, list[_Result]]]:
    """Returns a row for each region, or else one for the photo, with the results that are about it."""
    regions, loose = _by_region(results), defaultdict(list)
    for result in (result for result in results if not result.is_region):
        if result.choices or result.text:
            loose[result.control].append(result)
        else:
            builder.unread[result.control] = None
    bare.size = UNIT_SIZE if regions else None
    shapes = {key: about for key, about in regions.items() if not about[0].is_point}
    points = [about for about in regions.values() if about[0].is_point]
    for control, answers in loose.items():
        unanswered = [about for about in shapes.values() if all(r.control != control for r in about)]
        text = "; ".join(answers[0].choices) or answers[0].text
        if shapes and control in about_photos:  # That is no attribute of each garment in the photo.
            bare.columns[control] = text
        elif len(answers) == len(unanswered):  # They were saved in the order of their regions.
            for about, answer in zip(unanswered, answers, strict=True):
                about.append(answer)
        elif shapes:
            cause = _("This export doesn't say which region “{answer}” is about; export the full JSON")
            builder.report(bare, cause.format(answer=text), Outcome.NO_LABEL)
    rows: dict[object, tuple[Row, list[_Result]]] = {}
    for key, about in shapes.items():
        row = bare.annotation(bare.line)
        row.id = about[0].region
        try:
            _put_shape(row, about[0].value)
        except RowError as error:
            builder.report(row, error, Outcome.NO_ROW)
            continue
        rows[key] = row, about
    if not rows:
        rows[""] = bare, [] if shapes else [answer for answers in loose.values() for answer in answers]
    _put_points(builder, {key: row for key, (row, _about) in rows.items()}, points)
    return list(rows.values())


def _put_points(builder: DatasetBuilder, rows: dict[object, Row], points: list[list[_Result]]) -> None:
    """Gives each point to its parent or, without one, to the row that it lies in."""
    named, keys = defaultdict(list), list(rows)
    for about in points:
        try:
            x, y = (values.parse_number(about[0].value.get(axis)) / 100 for axis in "xy")
            key = about[0].parent if about[0].parent in rows else keys[owner_of(x, y, list(rows.values()))]
            named[key].append((next((label for result in about for label in result.labels), ""), x, y))
        except RowError as error:
            builder.report(replace(rows[keys[0]], id=about[0].region), error, Outcome.NO_LANDMARKS)
    for key, triples in named.items():
        names = tuple(name for name, _x, _y in triples)
        rows[key].put_points(names, [number for _name, x, y in triples for number in (x, y, 2)])


def _put_answers(builder: DatasetBuilder, row: Row, results: list[_Result], roles: dict[str, str]) -> None:
    """Gives a row its category, attributes and texts. A region's first label is its category."""
    labels = [name for result in results if roles.get(result.control) == REGIONS for name in result.labels]
    row.category = "".join(labels[:1])
    attributes: Fields = {"labels": labels[1:]} if labels[1:] else {}
    for result in results:
        role = roles.get(result.control, REGIONS)
        names = result.choices or (result.labels if role != REGIONS else [])
        if role == "category" and len(names) == 1 and (not row.category or result.labels):
            row.category = names[0]
        elif role in ("category", "attribute") and len(names) == 1:
            attributes[result.control] = names[0]
        elif names and role in _LABEL_ROLES:
            attributes[result.control] = [name for name in names if not values.is_blank(name)]
        elif names or result.text:
            row.columns = row.columns | {result.control: "; ".join(names) or result.text}
    builder.put_attributes(row, attributes)


def _put_shape(row: Row, value: Fields) -> None:
    """Gives a row its box or outline, as shares of the photo's size. A result has hundredths of it."""
    size = values.parse_size(value.get("original_width"), value.get("original_height"))
    if "rle" in value:
        row.outline = _brush(value["rle"], size)
    elif "points" in value:
        outline = parse_outline([value["points"]])
        row.outline = outline and Outline.of_polygons(shape / 100 for shape in outline.shapes)
    else:
        x, y = values.parse_number(value.get("x")), values.parse_number(value.get("y"))
        if "radiusX" in value:
            across, down = values.parse_number(value["radiusX"]), values.parse_number(value.get("radiusY"))
            box = values.parse_box((x - across, y - down, x + across, y + down))
        else:
            box = values.parse_box((x, y, value.get("width"), value.get("height")), sized=True)
        if box:  # It turns about x and y, in pixels.
            across, down = size or (1, 1)
            degrees = values.parse_number(value.get("rotation") or 0)
            turned = turned_box(box.scaled(across, down), degrees, (x * across, y * down))
            row.box = turned.scaled(0.01 / across, 0.01 / down)


def _brush(packed: object, size: values.Size | None) -> Outline:
    """Returns a brush's mask. Its bits are the length, the widths of a value and of runs, and RGBA runs."""
    try:
        bits, position = "".join(f"{byte:08b}" for byte in bytes(list_of(packed))), 0

        def take(count: int) -> int:
            nonlocal position
            position += count
            return int(bits[position - count : position], 2)

        width, height = map(int, size or ())
        length, word, sizes = take(32), take(5) + 1, [take(4) + 1 for _size in range(4)]
        if length != 4 * width * height or length > MOST_MASK_PIXELS:
            raise ValueError
        rgba, start = np.zeros(length, np.uint8), 0
        while start < length:
            repeated, count = take(1), take(sizes[take(2)]) + 1
            rgba[start : start + count] = take(word) if repeated else [take(word) for _at in range(count)]
            start += count
    except (TypeError, ValueError, OverflowError) as error:
        raise OutlineError from error
    return Outline.of_mask(rgba[3::4].reshape(height, width) > 127, 0, 0, (width, height))
