"""The options for reading a dataset, the guesses that stand in for them, and the file that saves them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from fashion_browser.errors import DatasetError
from fashion_browser.files import write_atomically
from fashion_browser.garments import LANDMARKS, LabelSchema, tidy
from fashion_browser.translation import N_, _
from fashion_browser.wording import label_title

Frame = Literal["upright", "stored"]
FRAMES: dict[Frame, str] = {
    "upright": N_("The photo as viewers show it"),
    "stored": N_("The pixels as stored, before the EXIF rotation"),
}

# What a sheet's column can mean, and the words for it.
_ROLE_TITLES = {
    "photo": N_("Photo"),
    "more_photos": N_("More photos"),
    "category": N_("Category"),
    "tags": N_("Tags"),
    "attribute": N_("Attribute"),
    "description": N_("Description"),
    "split": N_("Split"),
    "item": N_("Item"),
    "other": N_("Not a label"),
    "annotation_id": N_("Annotation id"),
    "model_labelled": N_("Model-labelled"),
    "photo_width": N_("Photo width"),
    "photo_height": N_("Photo height"),
    "box": N_("Box (x1, y1, x2, y2)"),
    "box_xywh": N_("Box (x, y, width, height)"),
    "x1": N_("Box left"),
    "y1": N_("Box top"),
    "x2": N_("Box right"),
    "y2": N_("Box bottom"),
    "width": N_("Box width"),
    "height": N_("Box height"),
}
_LANDMARK_ROLES = {
    "x": N_("{landmark} x"),
    "y": N_("{landmark} y"),
    "visibility": N_("{landmark} visibility"),
}
REGIONS = "regions"  # One more role, which only a control of Label Studio's can have.
ROLES = (*_ROLE_TITLES, *(f"{landmark}_{part}" for landmark in LANDMARKS for part in _LANDMARK_ROLES))

ENCODINGS: dict[str, str] = {
    "utf_8": N_("Unicode (UTF-8)"),
    "utf_16": N_("Unicode (UTF-16)"),
    "cp1252": N_("Western European (Windows)"),
    "gb18030": N_("Simplified Chinese (GBK)"),
    "cp950": N_("Traditional Chinese (Big5)"),
    "cp932": N_("Japanese (Shift JIS)"),
    "cp949": N_("Korean"),
    "cp1251": N_("Cyrillic (Windows)"),
    "cp1250": N_("Central European (Windows)"),
    "cp1253": N_("Greek (Windows)"),
    "cp1254": N_("Turkish (Windows)"),
    "cp1255": N_("Hebrew (Windows)"),
    "cp1256": N_("Arabic (Windows)"),
    "cp874": N_("Thai (Windows)"),
    "mac_roman": N_("Western European (old Mac)"),
}


def role_title(role: str) -> str:
    if role == REGIONS:
        return _("Label Studio's regions")
    if role in _ROLE_TITLES:
        return _(_ROLE_TITLES[role])
    landmark, part = role.rsplit("_", 1)
    return _(_LANDMARK_ROLES[part], landmark=label_title(landmark))


def roles_by_heading(chosen: Mapping[str, str], headings: Sequence[str]) -> dict[str, str]:
    """Returns a user's roles under the headings that their names mean, whatever the case and spaces."""
    alike = {tidy(heading).casefold(): heading for heading in reversed(headings)}
    meant = {name: name if name in headings else alike.get(tidy(name).casefold()) for name in chosen}
    return {heading: chosen[name] for name, heading in meant.items() if heading}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a dataset. Whatever is left out is guessed."""

    encoding: str | None = None  # Of a CSV or TSV: any Python codec, such as those of ENCODINGS.
    roles: dict[str, str] = field(default_factory=dict)  # One of ROLES, by a sheet's column heading.
    frame: Frame | None = None  # What coordinates refer to on a photo with an EXIF rotation.
    keep_placeholders: bool = False  # Makes classes of labels such as "Not sure".
    photos: Path | None = None  # The folder that photo paths start from.
    terms: str | None = None  # Limits on the data's use.
    labels: LabelSchema | None = None  # Names that are known beforehand, in their order and groups.
    supercategories: dict[str, str] = field(default_factory=dict)
    group_by: str | None = None  # The column whose photos a split keeps together, or "" for none.

    def overriding(self, saved: "ReadOptions") -> "ReadOptions":
        """Returns the saved options, overridden by whatever is set here."""
        given = {name: value for name, value in vars(self).items() if value != getattr(ReadOptions(), name)}
        taken = set(self.roles.values()) & {"photo", "category", "split", "item"}
        kept = {heading: role for heading, role in saved.roles.items() if role not in taken}
        return replace(replace(saved, **given), roles=kept | self.roles)


@dataclass(frozen=True)
class ColumnGuess:
    heading: str
    role: str
    samples: tuple[str, ...]  # The first few distinct values.
    choices: tuple[str, ...] = ROLES  # The roles that it can have.


@dataclass(frozen=True)
class Guesses:
    """How a source would be read, for the user to see and change."""

    format: str
    encoding: str | None = None  # None where there is none to choose.
    columns: tuple[ColumnGuess, ...] = ()  # Only a sheet has them.
    group_by: str | None = None  # The column that a split would keep photos together by.


SUFFIX = ".reading"  # Not ".json": other tools take every such file beside the labels for labels.
OLD_SUFFIX = ".reading.json"  # As versions up to 0.2 wrote it.
_FORMAT_VERSION = 1


def save_options(labels: Path, options: ReadOptions) -> Path:
    """Saves the options that differ from the defaults beside the labels, and returns the file's path."""
    fields = {name: value for name, value in asdict(options).items() if value != getattr(ReadOptions(), name)}
    text = json.dumps({"format_version": _FORMAT_VERSION, **fields}, indent=1, default=str)
    write_atomically(_options_file(labels), text.encode() + b"\n")
    _options_file(labels, OLD_SUFFIX).unlink(missing_ok=True)
    return _options_file(labels)


def with_saved_options(labels: Path, chosen: ReadOptions) -> ReadOptions:
    """Returns the options that are saved beside the labels, overridden by the `chosen` ones."""
    files = (_options_file(labels), _options_file(labels, OLD_SUFFIX))
    if not (file := next(filter(Path.is_file, files), None)):
        return chosen
    try:
        fields = json.loads(file.read_bytes())
        if fields["format_version"] > _FORMAT_VERSION:
            cause = _("{file} was written by a newer Fashion Browser; update the program.", file=file)
            raise DatasetError(cause)
        saved = _validator().validate_python(fields)
    except (ValueError, LookupError, TypeError) as error:
        cause = _("{file} is damaged; delete it, and the labels are read without it.", file=file)
        raise DatasetError(cause) from error
    if saved.photos and not saved.photos.is_dir():  # The labels have moved on, perhaps with their photos.
        saved = replace(saved, photos=None)
    return chosen.overriding(saved)


@cache
def _validator() -> TypeAdapter[ReadOptions]:
    return TypeAdapter(ReadOptions)  # Making one takes longer than reading a small dataset.


def _options_file(labels: Path, suffix: str = SUFFIX) -> Path:
    return labels / f"dataset{suffix}" if labels.is_dir() else labels.with_name(labels.name + suffix)
