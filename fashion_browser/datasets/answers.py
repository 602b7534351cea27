"""An annotation's attributes by name, and as the text of a cell."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.values import is_blank, tidy

FLAG_GROUP = "attributes"  # The group of yes-or-no attributes that are given no group.
NOTHING = "(none)"  # In a cell of tags, where an empty one would mean "not labelled".
SEPARATORS = ";,|，；、\n"
YES = ("true", "yes", "1", "y", "x", "✓", "✔", "1.0", "vrai", "oui", "wahr", "ja", "sí", "да", "是")
NO = ("false", "no", "0", "n", "-1", "0.0", "faux", "non", "falsch", "nein", "нет", "否")
_NAME = re.compile(
    rf"""\s*(?:"((?:[^"]|"")*)"(\??)|'([^']*)'|((?:\\,|[^{SEPARATORS}])*))\s*(?:[{SEPARATORS}]|$)"""
)


class Answer(NamedTuple):
    """An annotation's labels in one attribute group. The group's other values are absent."""

    present: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()


def answer_of(dataset: Dataset, row: int, index: int) -> Answer | None:
    """Returns a row's labels in the group at `index`, or None if all are unknown."""
    group, states = dataset.schema.groups[index], dataset.attributes[row, dataset.schema.group_columns[index]]
    if states.max() == UNKNOWN:
        return None
    present = [group.values[column] for column in (states == 1).nonzero()[0]]
    present += [name for group_name, name in dataset.rare_tags[row] if group_name == group.name]
    unknown = (group.values[column] for column in (states == UNKNOWN).nonzero()[0])
    return Answer(tuple(dict.fromkeys(present)), tuple(unknown))


def is_one_of_many(states: np.ndarray) -> bool:
    """Returns whether a group's columns have one value a row. A stray row with two or none is allowed."""
    answers = states.sum(axis=1, dtype=np.int32)[states.min(axis=1, initial=0) != UNKNOWN]
    return bool((answers != 1).sum() <= 0.01 * len(answers))


def code_words(values: Iterable[str]) -> tuple[str, ...]:
    """Returns the words that usually mean "not labelled" but are values here, as NA beside EU and APAC."""
    others = {value.strip() for value in values if not is_blank(value)}
    codes = [value for value in others if re.fullmatch(r"[A-Z]{2,5}", value)]
    return ("NA",) if 2 * len(codes) > len(others) and not others & {"YES", "NO", "TRUE", "FALSE"} else ()


def list_text(answer: Answer | None, separator: str = "; ", words: Collection[str] = ()) -> str:
    """Returns an answer as a cell's text. A name that `read_list` would misread is put in quotes."""
    if answer is None:
        return ""

    def quoted(name: str) -> str:
        odd = re.search(rf"""[{SEPARATORS}]|^["'\[{{]|[?\\]$""", name) or name == NOTHING
        return '"' + name.replace('"', '""') + '"' if odd or (is_blank(name) and name not in words) else name

    names = [*map(quoted, answer.present), *(f"{quoted(name)}?" for name in answer.unknown)]
    return separator.join(names) or NOTHING


def names_text(names: Iterable[str]) -> str:
    """Returns names as a cell's text, which is empty if there are none."""
    present = tuple(names)
    return list_text(Answer(present) if present else None)


def read_list(text: str, words: Collection[str] = ()) -> Answer | None:
    """Returns the answer in a cell, or None for a blank one. `words` are the column's `code_words`."""
    text = text.strip()
    if is_blank(text) and text not in words:
        return None
    present, unknown = list[str](), list[str]()
    for quoted, doubt, single, plain in _NAME.findall(text[1:-1] if re.fullmatch(r"\[.*\]", text) else text):
        name = tidy(quoted.replace('""', '"') or single or plain.replace("\\,", ","))
        if plain and (name == NOTHING or (is_blank(name) and name not in words)):
            continue
        if plain and name.endswith("?"):
            name, doubt = name[:-1], "?"
        if name:
            (unknown if doubt else present).append(name)
    return Answer(tuple(present), tuple(unknown))


def is_flag_column(values: Iterable[str]) -> bool:
    words = {value.strip().casefold() for value in set(values) if not is_blank(value)}
    return bool(words) and words <= {*YES, *NO}
