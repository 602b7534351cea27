"""Label files as text, and the names and numbers in them."""

import codecs
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from fashion_browser.errors import DatasetError
from fashion_browser.garments import Box

_SPLIT_WORDS = {
    "train": ("train", "training", "trainset", "entraînement", "训练", "训练集"),
    "val": ("val", "valid", "validation", "validate", "dev", "验证", "验证集"),
    "test": ("test", "testing", "testset", "测试", "测试集"),
    "query": ("query",),
    "gallery": ("gallery",),
}
_SPLITS = {word: split for split, words in _SPLIT_WORDS.items() for word in words}
_LARGEST_DECODED = 20_000_000
_MOST_LISTED = 12
_WINDOWS_NAMES = {
    "big5": "cp950",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}  # Supersets, as Excel writes them.
_BLANKS = frozenset({"", "-", "–", "—", "?", "n/a", "#n/a", "na", "nan", "null", "unknown", "not sure"})
_PLACEHOLDERS = frozenset(
    {"not sure", "unsure", "other", "others", "skip", "skipped", "none", "todo", "tbd", "ignore", "misc"}
    | {"unlabelled", "unlabeled", "unsorted", "uncategorised", "uncategorized", "autre", "autres", "其他"}
)


class RowError(ValueError):
    """What is wrong with one row or value. Readers report it and go on."""


def decode(data: bytes, path: Path, encoding: str | None = None) -> tuple[str, str]:
    """The text, and the encoding that gave it."""
    encoding = encoding or _guess_encoding(data)
    try:
        return data.decode(encoding).removeprefix("\ufeff"), encoding
    except (UnicodeError, LookupError) as error:
        raise DatasetError(f"{path} is not written in {encoding}; choose another encoding.") from error


def _guess_encoding(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf_16"
    try:
        from chardetng_py import detect
    except ImportError:  # It isn't built for every system; there the user chooses.
        return "utf_8"
    name = codecs.lookup(detect(data, allow_utf8=True)).name
    return _WINDOWS_NAMES.get(name, name.replace("-", "_"))


def filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line that isn't empty, with its number; none for a missing file. A huge one is streamed."""
    if not path.is_file():
        return
    huge = path.stat().st_size > _LARGEST_DECODED
    encoding = "utf_8" if huge else decode(path.read_bytes(), path)[1]
    with path.open(encoding=encoding, errors="replace") as file:
        for number, line in enumerate(file, 1):
            if (line := line.removeprefix("\ufeff").rstrip("\n")).strip(" \t\xa0\x1a"):
                yield number, line


def tidy(text: str) -> str:
    """Without stray spaces, and with accents in one form."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").split())


def label_key(name: str) -> str:
    """Equal for spellings of one label: "V-neck", "v neck" and "V_Neck"."""
    return " ".join(re.split(r"(?<=\w)[ _-]+(?=\w)", tidy(name).replace("_", " ").casefold())).strip()


def is_placeholder(category: str) -> bool:
    return is_blank(category) or label_key(category) in _PLACEHOLDERS


def is_blank(text: str) -> bool:
    return text.strip().casefold() in _BLANKS


def split_named(word: str) -> str | None:
    return _SPLITS.get(unicodedata.normalize("NFKC", label_key(word)).strip(".").removesuffix(" set"))


def parse_split(text: str) -> str:
    """Empty where none is given."""
    if is_blank(text):
        return ""
    if split := split_named(text):
        return split
    raise RowError(f"“{text}” is not train, val, test, query or gallery")


def split_in_name(path: Path) -> str:
    """The split that a file's or its folder's name tells, as in keypoints_val2017.json."""
    words = re.findall(r"[^\W\d_]+", path.stem)
    return next(filter(None, map(split_named, [*words, path.parent.name])), "")


def parse_number(text: str) -> float:
    """Reads decimal commas too, unless the comma could as well separate thousands."""
    if len(text) < 9 and text.isdecimal():
        return float(text)
    digits = re.sub(r"\s|px$", "", unicodedata.normalize("NFKC", text).replace("−", "-").strip())
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", digits):
        raise RowError(
            f"“{text}” could be a decimal or thousands; write it with a point, or without the comma"
        )
    if "," in digits and "." in digits:
        digits = digits.replace(min(",", ".", key=digits.index), "")
    try:
        number = float(digits.replace(",", "."))
    except ValueError:
        number = math.nan
    if not abs(number) < 1e9:
        raise RowError(f"“{text}” is not a number of pixels")
    return number


def parse_box(fields: Sequence[str], *, sized: bool = False) -> Box | None:
    """From two corners or, if `sized`, from a corner and a size. Four zeros mean that there is none."""
    if len(fields) != 4:
        raise RowError(f"A box needs 4 numbers, and this has {len(fields)}")
    x1, y1, x2, y2 = numbers = [parse_number(field) for field in fields]
    if not any(numbers):
        return None
    box = Box(x1, y1, x1 + x2, y1 + y2) if sized else Box(x1, y1, x2, y2)
    if box.width <= 0 or box.height <= 0:
        raise RowError("The box's second corner is not below and to the right of its first")
    return box


def rounded(number: float) -> float:
    """To a hundredth, and an int where that is whole."""
    number = round(float(number), 2)
    return int(number) if number.is_integer() else number


def format_number(number: float) -> str:
    return str(rounded(number))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], conjunction: str = "and") -> str:
    """In quotes, for a sentence; a long list is cut short."""
    words = [f"“{name}”" for name in names]
    if len(words) > _MOST_LISTED:
        words[_MOST_LISTED - 1 :] = [f"{len(words) - _MOST_LISTED + 1:,} others"]
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)
