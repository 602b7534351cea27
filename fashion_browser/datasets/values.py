"""Coordinates as label files write them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from fashion_browser.garments import Box
from fashion_browser.translation import N_, _

# What became of a row, after its cause.
SKIPPED = N_("{cause}; the row is skipped.")
FILE_SKIPPED = N_("{cause}; the file is skipped.")
LABEL_LEFT_OUT = N_("{cause}; this label is left out.")
SPLIT_LEFT_OUT = N_("{cause}; the split is left out.")
BOX_LEFT_OUT = N_("{cause}; the box is left out.")
OUTLINE_LEFT_OUT = N_("{cause}; the outline is left out.")
LANDMARKS_LEFT_OUT = N_("{cause}; the landmarks are left out.")
KEPT = N_("{cause}; check it.")


class RowError(ValueError):
    """What is wrong with one row or value, as a sentence without its full stop."""


@dataclass(frozen=True)
class Problem:
    """A row that was skipped, or read only in part."""

    file: Path
    line: int | None
    cause: str

    @classmethod
    def of(cls, file: Path, line: int | None, cause: object, outcome: str) -> "Problem":
        return cls(file, line, _(outcome).format(cause=cause))

    def __str__(self) -> str:
        phrase = _("{file}, line {line}: {cause}") if self.line else _("{file}: {cause}")
        return phrase.format(file=self.file.name, line=self.line, cause=self.cause)


_SPLIT_WORDS = {
    "train": ("train", "training", "trainset", "entraînement", "训练", "训练集"),
    "val": ("val", "valid", "validation", "validate", "dev", "验证", "验证集"),
    "test": ("test", "testing", "testset", "测试", "测试集"),
    "query": ("query",),
    "gallery": ("gallery",),
}
_SPLITS = {word: split for split, words in _SPLIT_WORDS.items() for word in words}
_BLANKS = frozenset(
    {"", "-", "–", "—", "?", "n/a", "#n/a", "na", "nan", "null", "unknown", "not sure", "__undefined__"}
    | {"#ref!", "#value!", "#name?", "#div/0!"}
)
_PLACEHOLDERS = frozenset(
    {"not sure", "unsure", "other", "others", "skip", "skipped", "none", "todo", "tbd", "ignore", "misc"}
    | {"unlabelled", "unlabeled", "unsorted", "uncategorised", "uncategorized", "autre", "autres", "其他"}
)
_TYPOGRAPHY = str.maketrans("_‘’“”‐‑–", " ''\"\"---")


def tidy(text: str) -> str:
    """Without stray spaces, and with accents in one form."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\0", "").split())


def label_key(name: str) -> str:
    """Equal for spellings of one label: "V-neck", "v neck" and "V_Neck"."""
    plain = tidy(unicodedata.normalize("NFKC", name).translate(_TYPOGRAPHY)).casefold()
    return re.sub(r"(?<=\w)(?:[ -]+(?=\w)|\.$)", " ", plain).strip()


def is_placeholder(category: str) -> bool:
    return is_blank(category) or label_key(category) in _PLACEHOLDERS


def is_blank(text: str) -> bool:
    return text.strip().casefold() in _BLANKS


@lru_cache(256)
def split_named(word: str) -> str | None:
    return _SPLITS.get(label_key(word).removesuffix(" set"))


def parse_split(text: str) -> str:
    """Empty where none is given."""
    if is_blank(text):
        return ""
    if split := split_named(text):
        return split
    raise RowError(_("“{text}” is not train, val, test, query or gallery").format(text=text))


def split_in_name(path: Path) -> str:
    """The split that a file's or its folder's name tells, as in keypoints_val2017.json."""
    words = re.findall(r"[^\W\d_]+", path.stem)
    return next(filter(None, map(split_named, [*words, path.parent.name])), "")


def split_in_path(relative: Path) -> str:
    """The split that a folder above a file is named for."""
    return next(filter(None, map(split_named, relative.parts[:-1])), "")


_LARGEST = 1e9


def parse_number(value: object) -> float:
    """Reads decimal commas too, unless the comma could as well separate thousands."""
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        number = _typed_number(str(value))
    if not abs(number) < _LARGEST:
        raise RowError(_("“{text}” is not a number of pixels").format(text=str(value)[:40]))
    return number


def _typed_number(text: str) -> float:
    digits = re.sub(r"\s|px$", "", unicodedata.normalize("NFKC", text).replace("−", "-").strip())
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", digits):
        cause = _("“{text}” could be a decimal or thousands; write it with a point, or without the comma")
        raise RowError(cause.format(text=text))
    if "," in digits and "." in digits:
        digits = digits.replace(min(",", ".", key=digits.index), "")
    try:
        return float(digits.replace(",", "."))
    except ValueError:
        return math.nan


def parse_box(fields: Sequence[object], *, sized: bool = False) -> Box | None:
    """From two corners or, if `sized`, from a corner and a size. Four zeros mean that there is none."""
    if len(fields) != 4:
        raise RowError(_("A box needs 4 numbers, and this has {count}").format(count=len(fields)))
    x1, y1, x2, y2 = map(parse_number, fields)
    if not (x1 or y1 or x2 or y2):
        return None
    if sized:
        x2, y2 = x1 + x2, y1 + y2
    if x2 <= x1 or y2 <= y1:
        raise RowError(_("The box's second corner is not below and to the right of its first"))
    return Box(x1, y1, x2, y2)


def parse_size(width: object, height: object) -> tuple[float, float] | None:
    """The size that a label file states for a photo. Tools write zero or null where they don't know."""
    try:
        size = parse_number(width), parse_number(height)
    except RowError:
        return None
    return size if min(size) > 1 else None


def rounded(number: float) -> float:
    """To a hundredth, and an int where that is whole."""
    number = round(float(number), 2)
    return int(number) if number.is_integer() else number


def format_number(number: float) -> str:
    return str(rounded(number))
