"""A small file beside written labels, for what their format can't say, such as where the photos are."""

import json
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import TypeAdapter

from fashion_browser.datasets.options import ReadOptions
from fashion_browser.errors import DatasetError
from fashion_browser.files import write_atomically
from fashion_browser.translation import _

SUFFIX = ".reading.json"
_FORMAT_VERSION = 1


def save_options(labels: Path, options: ReadOptions) -> Path:
    fields = {name: value for name, value in asdict(options).items() if value != getattr(ReadOptions(), name)}
    text = json.dumps({"format_version": _FORMAT_VERSION, **fields}, indent=1, default=str)
    write_atomically(_options_file(labels), text.encode() + b"\n")
    return _options_file(labels)


def with_saved_options(labels: Path, chosen: ReadOptions) -> ReadOptions:
    """What the user chose comes before what was saved."""
    file = _options_file(labels)
    if not file.is_file():
        return chosen
    try:
        fields = json.loads(file.read_bytes())
        if fields["format_version"] > _FORMAT_VERSION:
            cause = _("{file} was written by a newer Fashion Browser; update the program.")
            raise DatasetError(cause.format(file=file))
        saved = TypeAdapter(ReadOptions).validate_python(fields)
    except (ValueError, LookupError, TypeError) as error:
        cause = _("{file} is damaged; delete it, and the labels are read without it.")
        raise DatasetError(cause.format(file=file)) from error
    if saved.photos and not saved.photos.is_dir():  # The labels have moved on, perhaps with their photos.
        saved = replace(saved, photos=None)
    given = {name: value for name, value in vars(chosen).items() if value != getattr(ReadOptions(), name)}
    return replace(replace(saved, **given), roles=saved.roles | chosen.roles)


def _options_file(labels: Path) -> Path:
    return labels / f"dataset{SUFFIX}" if labels.is_dir() else labels.with_name(labels.name + SUFFIX)
