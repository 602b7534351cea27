"""Writes a corrected dataset, and beside it the list of what changed."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from fashion_browser.curation.edits.annotation import (
    BOX,
    CATEGORY,
    DELETED,
    EXCLUDED,
    MODEL_LABELLED,
    PHOTO_KEYS,
    Annotation,
    split_key,
)
from fashion_browser.curation.edits.corrections import Corrections
from fashion_browser.datasets.numbers import format_number
from fashion_browser.datasets.tables import write_table
from fashion_browser.datasets.write import write_dataset
from fashion_browser.garments import Visibility
from fashion_browser.progress import Progress, no_progress

_HEADINGS = ("changed photo", "what", "before", "after", "annotation")


@dataclass(frozen=True)
class Exported:
    dataset: Path
    change_list: Path
    changes: int
    remarks: tuple[str, ...]  # What the format can't hold, and what is kept beside it, in sentences.


def export_review(
    corrections: Corrections, format: str, out: Path, progress: Progress = no_progress
) -> Exported:
    written = write_dataset(corrections.corrected(), format, out, progress=progress)
    lines = list(_change_lines(corrections))
    # Beside the dataset and never in it, where it would be taken for a sheet of labels.
    names = (f"{out.stem} changes{f' {number}' * (number > 1)}.csv" for number in count(1))
    change_list = next(path for path in map(out.with_name, names) if not path.exists())
    write_table(change_list, [_HEADINGS, *lines])
    return Exported(written.path, change_list, len(lines), (*written.losses, *written.notes))


def _change_lines(corrections: Corrections) -> Iterator[tuple[str, ...]]:
    edited = corrections.dataset
    for row, change in sorted(
        corrections.changes.items(), key=lambda pair: (edited.photo_of[pair[0]], pair[0])
    ):
        path, before = str(edited.paths[row]), Annotation.of(corrections.source, row)
        if corrections.excluded[row]:
            yield from [(path, "photo", "included", "excluded", "")] * (EXCLUDED in change)
            continue
        if DELETED in change:
            yield path, "annotation", _summary(before), _summary(Annotation.of(edited, row)), edited.ids[row]
        for key, value in change.items():
            told = (
                key == DELETED or corrections.deleted[row] or (DELETED in change and key in (CATEGORY, BOX))
            )
            if key in PHOTO_KEYS or not told:
                what, group, _ = split_key(key)
                id = "" if key in PHOTO_KEYS else edited.ids[row]
                yield path, group or what, _in_words(key, before.value(key)), _in_words(key, value), id


def _summary(annotation: Annotation) -> str:
    return ": ".join(filter(None, (annotation.category, _in_words(BOX, annotation.box))))


def _in_words(key: str, value: Any) -> str:
    what, _, tag = split_key(key)
    if what == MODEL_LABELLED:
        return "yes" if value else "no"
    if not value:
        return ""
    if what == "landmark":
        return f"{format_number(value[0])}, {format_number(value[1])}, {Visibility(value[2]).name.lower()}"
    return ", ".join(map(format_number, value)) if what == BOX else tag or value
