"""What a reader would otherwise guess."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from fashion_browser.garments import LANDMARKS, LabelSchema, display_name

Frame = Literal["upright", "stored"]
FRAMES: dict[Frame, str] = {
    "upright": "The photo as viewers show it",
    "stored": "The pixels as stored, before the EXIF rotation",
}

# What a sheet's column can mean, and the words for it.
ROLES: dict[str, str] = {
    "photo": "Photo",
    "category": "Category",
    "tags": "Tags",
    "attribute": "Attribute",
    "split": "Split",
    "item": "Item",
    "other": "Not a label",
    "box": "Box (x1, y1, x2, y2)",
    "x1": "Box left",
    "y1": "Box top",
    "x2": "Box right",
    "y2": "Box bottom",
    "width": "Box width",
    "height": "Box height",
} | {
    f"{landmark}_{part}": f"{display_name(landmark).capitalize()} {part}"
    for landmark in LANDMARKS
    for part in ("x", "y", "visibility")
}

ENCODINGS: dict[str, str] = {
    "utf_8": "Unicode (UTF-8)",
    "utf_16": "Unicode (UTF-16)",
    "cp1252": "Western European (Windows)",
    "gb18030": "Simplified Chinese (GBK)",
    "cp950": "Traditional Chinese (Big5)",
    "cp932": "Japanese (Shift JIS)",
    "cp949": "Korean",
    "cp1251": "Cyrillic (Windows)",
    "cp1250": "Central European (Windows)",
    "cp1253": "Greek (Windows)",
    "cp1254": "Turkish (Windows)",
    "cp1255": "Hebrew (Windows)",
    "cp1256": "Arabic (Windows)",
    "cp874": "Thai (Windows)",
    "mac_roman": "Western European (old Mac)",
}


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is left out is guessed."""

    encoding: str | None = None  # Of a CSV or TSV: any Python codec, such as those of ENCODINGS.
    roles: dict[str, str] = field(default_factory=dict)  # One of ROLES, by a sheet's column heading.
    frame: Frame | None = None  # What coordinates refer to on a photo with an EXIF rotation.
    keep_placeholders: bool = False  # Makes classes of labels such as "Not sure".
    photos: Path | None = None  # The folder that photo paths start from.
    terms: str | None = None  # Limits on the data's use.
    labels: LabelSchema | None = None  # Names that are known beforehand, in their order and groups.


@dataclass(frozen=True)
class ColumnGuess:
    heading: str
    role: str  # One of ROLES.
    samples: tuple[str, ...]  # The first few distinct values.


@dataclass(frozen=True)
class Guesses:
    """How a source would be read, for the user to see and change."""

    format: str
    encoding: str | None = None  # None where there is none to choose.
    columns: tuple[ColumnGuess, ...] = ()  # Only a sheet has them.
