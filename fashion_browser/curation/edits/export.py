"""Writes a corrected dataset, and beside it the list of what changed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from fashion_browser.curation.edits.annotation import BOX, EXCLUDED, Change, PhotoLabels, split_key
from fashion_browser.curation.edits.corrections import corrected
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.numbers import format_number
from fashion_browser.datasets.tables import write_table
from fashion_browser.datasets.write import write_dataset
from fashion_browser.garments import Visibility
from fashion_browser.progress import Progress, no_progress


@dataclass(frozen=True)
class Exported:
    dataset: Path
    change_list: Path
    changes: int
    remarks: tuple[str, ...]  # What the format can't hold, and what is kept beside it, in sentences.


def export_review(
    source: Dataset, changes: Mapping[int, Change], format: str, out: Path, progress: Progress = no_progress
) -> Exported:
    written = write_dataset(corrected(source, changes), format, out, progress=progress)
    lines = list(_change_lines(source, changes))
    # Beside the dataset and never in it, where it would be taken for a sheet of labels.
    names = (f"{out.stem} changes{f' {number}' * (number > 1)}.csv" for number in count(1))
    change_list = next(path for path in map(out.with_name, names) if not path.exists())
    write_table(change_list, [("changed photo", "what", "before", "after"), *lines])
    return Exported(written.path, change_list, len(lines), (*written.losses, *written.notes))


def _change_lines(source: Dataset, changes: Mapping[int, Change]) -> Iterator[tuple[str, str, str, str]]:
    for row, change in sorted(changes.items()):
        path, before = str(source.paths[row]), PhotoLabels.of(source, row)
        if EXCLUDED in change:
            yield path, "photo", "included", "excluded"
            continue
        for key, value in change.items():
            kind, group, _ = split_key(key)
            yield path, group or kind, _in_words(key, before.value(key)), _in_words(key, value)


def _in_words(key: str, value: Any) -> str:
    kind, _, tag = split_key(key)
    if not value:
        return ""
    if kind == "landmark":
        return f"{format_number(value[0])}, {format_number(value[1])}, {Visibility(value[2]).name.lower()}"
    return ", ".join(map(format_number, value)) if kind == BOX else tag or value
