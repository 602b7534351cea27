"""Parses the names, splits, numbers and JSON values in label files, and says what is wrong with a row."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from fashion_browser import vocabulary
from fashion_browser.garments import Box, label_key, tidy
from fashion_browser.translation import N_, _
from fashion_browser.vocabulary import COLOUR, DETAIL, KIND


class Outcome(StrEnum):
    """What became of a row, worded to follow the cause of its problem."""

    NO_ROW = N_("{cause}; the row is skipped.")
    NO_FILE = N_("{cause}; the file is skipped.")
    NO_LABEL = N_("{cause}; this label is left out.")
    NO_SPLIT = N_("{cause}; the split is left out.")
    NO_BOX = N_("{cause}; the box is left out.")
    NO_OUTLINE = N_("{cause}; the outline is left out.")
    NO_LANDMARKS = N_("{cause}; the landmarks are left out.")
    KEPT = N_("{cause}; check it.")


_SPLIT_WORDS = {
    "train": "train training trainset entraînement entrenamiento treino 训练 训练集 訓練 学習 학습",
    "val": "val valid validation validate valset dev validación validierung 验证 验证集 検証 검증",
    "test": "test testing testset prueba teste 测试 测试集 テスト 테스트",
    "query": "query",
    "gallery": "gallery",
}
_SPLITS = {word: split for split, words in _SPLIT_WORDS.items() for word in words.split()}
# Words that say nothing about what a folder's photos show.
_FILLER = re.compile(
    r"((jpeg)?images?|imgs?|photos?|pictures?|pics?|data|set|split|obj|labels?|annotations?)+"
)
_BLANKS = frozenset(
    {"", "-", "–", "—", "?", "n/a", "#n/a", "na", "nan", "null", "unknown", "not sure", "__undefined__"}
    | {"#ref!", "#value!", "#name?", "#div/0!"}
)
_PLACEHOLDERS = frozenset(
    {"not sure", "unsure", "other", "others", "skip", "skipped", "none", "(none)", "todo", "tbd", "ignore"}
    | {"misc", "unlabelled", "unlabeled", "unsorted", "uncategorised", "uncategorized"}
    | {"autre", "autres", "其他"}
)
_PLURAL_ENDINGS = ("", "s", "es", "x", "n", "en", "er", "e")
_LARGEST_COORDINATE = 1e9

Size = tuple[float, float]  # A width and a height.
Fields = dict[str, Any]  # A JSON object.


class RowError(ValueError):
    """What is wrong with one row or value, as a sentence without its full stop."""


class MissingPhotoError(RowError):
    """The labels are for a photo that isn't there."""


@dataclass(frozen=True)
class Problem:
    """A row that was skipped, or read only in part. Readers report it and go on."""

    file: Path
    line: int | None
    cause: str
    lacks_photo: bool = field(default=False, compare=False, repr=False)

    @classmethod
    def of(cls, file: Path, line: int | None, cause: object, outcome: Outcome) -> "Problem":
        return cls(file, line, _(outcome.value, cause=cause), isinstance(cause, MissingPhotoError))

    def __str__(self) -> str:
        phrase = _("{file}, line {line}: {cause}") if self.line else _("{file}: {cause}")
        return phrase.format(file=self.file.name, line=self.line, cause=self.cause)


def words_of(name: str) -> list[str]:
    """Returns the words and numbers of a name such as "trainImages_2017", in lower case."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tidy(name)).casefold())


def is_placeholder(category: str) -> bool:
    return is_blank(category) or label_key(category) in _PLACEHOLDERS


def is_blank(text: str) -> bool:
    return text.strip().casefold() in _BLANKS


def is_filler(word: str) -> bool:
    """Returns whether a word of a folder's name is as generic as "images" or "data"."""
    return bool(_FILLER.fullmatch(word))


def garment_likeness(text: str) -> float:
    """Returns 1 for a garment's name ("Dresses"), 0.5 for a text with one ("Summer dress"), or else 0."""
    key = label_key(text.rpartition(">")[2])
    if _is_in_vocabulary(key, KIND):
        return 1
    # German, Chinese and Japanese put the garment at the end of a compound, with no space.
    starts = range(3, len(key) - 3) if key[-1:].isascii() else range(1, len(key) - 1)
    endings = (key[start:] for start in starts if not key.endswith("ing"))  # "Tailoring" is no ring.
    return 0.5 * any(_is_in_vocabulary(part, KIND) for part in (*re.findall(r"\w+", key), *endings))


def is_fashion_label(text: str) -> bool:
    """Returns whether the text names a garment, a colour, a pattern or a detail."""
    return bool(garment_likeness(text)) or _is_in_vocabulary(label_key(text), COLOUR, DETAIL)


def _is_in_vocabulary(key: str, *roles: str) -> bool:
    keys = _vocabulary_keys(roles)
    return any(key.removesuffix(ending) in keys for ending in _PLURAL_ENDINGS)


@cache
def _vocabulary_keys(roles: tuple[str, ...]) -> frozenset[str]:
    """Returns the key of each spelling, in any language, of the words with these roles."""
    lists = (names for word in vocabulary.words() if word.role in roles for names in word.spellings.values())
    return frozenset(label_key(name) for names in lists for name in names)


@lru_cache(256)
def split_named(word: str) -> str | None:
    return _SPLITS.get(label_key(word).removesuffix(" set"))


def parse_split(text: str) -> str:
    """Returns the split that a cell names, or "" for a blank one."""
    if is_blank(text):
        return ""
    if split := split_named(text):
        return split
    raise RowError(_("“{text}” is not train, val, test, query or gallery", text=text))


@lru_cache(4096)
def split_and_rest(name: str) -> tuple[str, str]:
    """Returns the split within a name and the name's other words: ("train", "dress") for "dress_train".

    Filler and numbers are dropped, so "train2017" and "images_val" have no other words.
    """
    words = [word for word in words_of(name) if not (word.isdecimal() or is_filler(word))]
    splits = {
        word: split for word in words if (split := _SPLITS.get(word) or _SPLITS.get(_FILLER.sub("", word)))
    }
    return next(iter(splits.values()), ""), " ".join(word for word in words if word not in splits)


def split_of_folder(name: str) -> str:
    """Returns the split of a folder such as "train2017" or "images_val", but "" for "training shoes"."""
    split, rest = split_and_rest(name)
    return "" if rest else split


def split_in_name(path: Path) -> str:
    """Returns the split in a file's name, as in keypoints_val2017.json, or else that of its folder."""
    return split_and_rest(path.stem)[0] or split_of_folder(path.parent.name)


def split_in_path(relative: Path) -> str:
    """Returns the split of the first folder above a file that is named for one."""
    return next(filter(None, map(split_of_folder, relative.parts[:-1])), "")


def parse_number(value: object) -> float:
    """Returns a coordinate. A decimal comma is read too, unless it could as well separate thousands."""
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        number = _parse_typed_number(str(value))
    if not abs(number) < _LARGEST_COORDINATE:
        raise RowError(_("“{text}” is not a number of pixels", text=str(value)[:40]))
    return number


def _parse_typed_number(text: str) -> float:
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
    """Returns the box of two corners or, if `sized`, of a corner and a size. Four zeros give None."""
    if len(fields) != 4:
        raise RowError(_("A box needs 4 numbers, and this has {count}", count=len(fields)))
    x1, y1, x2, y2 = map(parse_number, fields)
    if not (x1 or y1 or x2 or y2):
        return None
    if sized:
        x2, y2 = x1 + x2, y1 + y2
    if x2 <= x1 or y2 <= y1:
        raise RowError(_("The box's second corner is not below and to the right of its first"))
    return Box(x1, y1, x2, y2)


def parse_size(width: object, height: object) -> Size | None:
    """Returns the size that a label file states for a photo, or None where its tool wrote zero or null."""
    try:
        size = parse_number(width), parse_number(height)
    except RowError:
        return None
    return size if min(size) > 1 else None


def rounded(number: float) -> float:
    """Returns the number to a hundredth, as an int where that is whole."""
    number = round(float(number), 2)
    return int(number) if number.is_integer() else number


def format_number(number: float) -> str:
    return str(rounded(number))


def records_in(value: object) -> list[Fields]:
    """Returns the objects in what should be a list of them."""
    return [record for record in value if isinstance(record, dict)] if isinstance(value, list) else []


def fields_of(value: object) -> Fields:
    """Returns what should be an object, or an empty one."""
    return value if isinstance(value, dict) else {}


def text_of(value: object) -> str:
    """Returns a JSON value as text: "7" for 7, 7.0 and "7", and "" for null."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).strip()


def list_of(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def box_fields(cell: str) -> list[str]:
    """Returns the numbers of a box in one cell, where a comma may be a separator or a decimal mark."""
    fields = re.findall(r"[^\s,;\[\]()]+", cell)
    return fields if len(fields) == 4 else re.findall(r"[^\s;\[\]()]+", cell)
