"""Reads Label Studio's tasks."""

from dataclasses import replace
from typing import Any

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats.label_studio.results import Result, choices_in, read_regions
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.reading.builder import DatasetBuilder, Row
from fashion_browser.datasets.reading.files import line_of, list_of, read_json, records_in, text_of
from fashion_browser.datasets.reading.photos import is_address, is_photo_name
from fashion_browser.datasets.reading.source import Source
from fashion_browser.datasets.values import SKIPPED, Problem, RowError, label_key, split_named
from fashion_browser.translation import _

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
