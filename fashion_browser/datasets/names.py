"""The one way of matching the names of labels, items and splits."""

import re
import unicodedata
from functools import lru_cache
from pathlib import Path

from fashion_browser.datasets.problems import RowError
from fashion_browser.translation import _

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
