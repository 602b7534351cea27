"""Reads YOLO."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.formats.yolo.config import CLASS_LISTS, MARKS_FILE, Config, label_file
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.reading.builder import DatasetBuilder, Row
from fashion_browser.datasets.reading.files import filled_lines, read_json
from fashion_browser.datasets.reading.frames import SHARES
from fashion_browser.datasets.reading.shapes import parse_outline, put_points
from fashion_browser.datasets.reading.source import Source, files_in
from fashion_browser.datasets.values import (
    LABEL_LEFT_OUT,
    SKIPPED,
    Problem,
    RowError,
    parse_box,
    parse_number,
)
from fashion_browser.garments import LANDMARKS
from fashion_browser.translation import _


def read(source: Source, options: ReadOptions) -> Dataset:
    builder, config = DatasetBuilder(source.name, options), Config(source.path, options.photos)
    builder.categories = {
        name: builder.categories.get(name) for name in config.names.values()
    } | builder.categories
    if config.points == len(LANDMARKS) and not config.point_names:
        note = _(
            "The 8 keypoints have no “kpt_names”, so they are taken for the landmarks, in their usual order."
        )
        builder.notes.append(note)
    photos = config.photos(builder)
    files, marks = label_files(photos), _marks(config)
    uses = Counter(files.values())
    for record, (path, split) in enumerate(photos.items()):
        file, before = files[path], len(builder.rows)
        builder.sizes[path], lines = SHARES, list(filled_lines(file))
        if lines and uses[file] > 1:
            cause = _("These labels could belong to {photo} or to another photo of that name").format(
                photo=path.name
            )
            builder.problems.append(Problem.of(file, lines[0][0], cause, LABEL_LEFT_OUT))
            lines = []
        for place, (number, line) in enumerate(lines):
            row = Row(
                path, (0, record, place), file, number, split, model_labelled=line in marks.get(file, ())
            )
            try:
                _read_line(builder, config, row, line.partition("#")[0].split())
            except RowError as error:
                builder.report(row, error, SKIPPED)
        if len(builder.rows) == before:
            builder.rows.append(Row(path, (0, record, UNKNOWN), file, split=split))
    for file in orphans(config, files.values()):
        for number, _line in filled_lines(file):
            builder.problems.append(Problem.of(file, number, _("There is no photo of this name"), SKIPPED))
    return builder.build()


def label_files(photos: Iterable[Path]) -> dict[Path, Path]:
    """Darknet and labelImg keep a photo's labels beside it, in "images" too."""
    files = {photo: label_file(photo) for photo in photos}
    absent = {folder for folder in {file.parent for file in files.values()} if not folder.is_dir()}
    return {
        photo: photo.with_suffix(".txt") if file.parent in absent else file for photo, file in files.items()
    }


def orphans(config: Config, files: Iterable[Path]) -> list[Path]:
    """The label files that have no photo. A list of photos may leave some out on purpose."""
    used, places = set(files), [place for split, written, place in config.places()]
    if any(place and place.is_file() for place in places):
        return []
    found = (file for folder in sorted({file.parent for file in used}) for file in files_in(folder, ".txt"))
    return [
        f
        for f in found
        if f not in used and f.name not in CLASS_LISTS and not f.name.lower().startswith("readme")
    ]


def _marks(config: Config) -> dict[Path, list[str]]:
    file = config.root / MARKS_FILE
    marks = read_json(file) if file.is_file() else {}
    pairs = marks.items() if isinstance(marks, dict) else ()
    return {config.root / name: lines for name, lines in pairs if isinstance(lines, list)}


def _read_line(builder: DatasetBuilder, config: Config, row: Row, fields: list[str]) -> None:
    if not fields:
        return
    try:
        number, *values = map(float, fields)
    except ValueError:
        number, *values = (parse_number(field.replace(",", ".")) for field in fields)
    pose = config.points and len(values) - config.points * config.point_size in (4, 5)
    if pose or len(values) in (4, 5):  # A fifth number is a model's confidence.
        x, y, width, height = values[:4]
        row.box = parse_box((x - width / 2, y - height / 2, width, height), sized=True)
        row.model_labelled |= len(values) == 5 + pose * config.points * config.point_size
        if min(values[:4]) > 2:
            raise RowError(_("The numbers should be shares of the photo's size, from 0 to 1"))
    elif len(values) > 5 and not config.points:
        row.outline = parse_outline([values[: len(values) // 2 * 2]])
        if len(values) % 2:
            raise RowError(_("An outline needs an x and a y for each corner"))
    if not (row.box or row.outline):
        raise RowError(_("A line should be a class and a box, an outline, or a box and all of “kpt_shape”"))
    if pose:
        names = config.names_of_points(int(number) if number.is_integer() else UNKNOWN)
        points = [values[at : at + config.point_size] for at in range(4, len(values), config.point_size)]
        put_points(
            row, names, [n for point in points[: len(names)] for n in (*point[:2], _visibility(point))]
        )
    row.category = config.names.get(int(number), "") if number.is_integer() else ""
    if not row.category:
        cause = _("Class {number} has no name in {file}").format(number=fields[0], file=config.file.name)
        builder.report(row, cause, LABEL_LEFT_OUT)
    builder.rows.append(row)


def _visibility(point: list[float]) -> float:
    """Without a third number, a point at the corner is not labelled. A model writes its confidence."""
    if len(point) == 2:
        return 2 * (min(point) >= 0 and any(point))
    return 2 * (point[2] >= 0.5) if 0 < point[2] < 1 else point[2]
