"""What the map's dots are coloured by."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.translation import _

# Mid tones, which show on light and on dark.
_INKS = (
    "#4e79d9",
    "#f28e2b",
    "#2fa37a",
    "#e15759",
    "#a879d1",
    "#d4b320",
    "#35b6cf",
    "#f08cb8",
    "#9c6b4a",
    "#8ab83c",
)
_YEAR = r"[\W_]{0,2}(?:(?:19|20)?(\d\d)(?!\d))?"
_SEASONS = [
    re.compile(rf"(?<![a-z])(?:(?:{words})(?![a-z])|(?:{codes})(?=[\W_]{{0,2}}\d\d)){_YEAR}", re.IGNORECASE)
    for words, codes in (
        (r"spring[\W_]*summer|spring|summer|resort|cruise|春夏", r"s[-_ ]?s"),
        (r"(?:autumn|fall)[\W_]*winter|autumn|fall|winter|秋冬", r"[af][-_ ]?w"),
    )
]
_FULL_YEAR = re.compile(r"(?<!\d)(?:19|20)(\d\d)(?!\d)")


class Colouring(NamedTuple):
    groups: np.ndarray  # Each point's place in the legend, or -1.
    legend: list[tuple[str, str]]  # Names and colours.


def commonest(names: Sequence[str | None]) -> Colouring:
    """A colour for each of the commonest names, as the eye tells only so many apart."""
    shown = [name for name, _count in Counter(filter(None, names)).most_common(len(_INKS))]
    places = {name: place for place, name in enumerate(shown)}
    return Colouring(
        np.array([places.get(name or "", -1) for name in names], int), list(zip(shown, _INKS, strict=False))
    )


def folder_names(folders: Sequence[Path]) -> list[str]:
    """At the deepest level that has few enough folders to colour, or else the first that has several."""
    distinct, depth = set(folders), 1
    counts = [len({folder.parts[:level] for folder in distinct}) for level in range(1, 64)]
    while depth < len(counts) and (counts[depth] <= len(_INKS) or counts[depth - 1] == 1):
        depth += 1
    cut = {folder: folder.parts[:depth] for folder in distinct}
    namesakes = Counter(parts[-1] for parts in set(cut.values()))
    return ["/".join(cut[folder][-2 if namesakes[cut[folder][-1]] > 1 else -1 :]) for folder in folders]


def season_named(folder: Path) -> str | None:
    """By the innermost folder with a name such as SS25, “FW 2024” or “2023 Autumn”."""
    for name in reversed(folder.parts[2:]):
        for cold, pattern in enumerate(_SEASONS):
            if found := pattern.search(name):
                years = [found[1]] if found[1] else _FULL_YEAR.findall(f"{folder.parent.name} {name}")
                return _season(bool(cold), years[-1] if years else "")
    return None


def season_on(day: date) -> str:
    """January and February end the winter that began the year before."""
    return _season(not 3 <= day.month <= 8, f"{(day.year - (day.month < 3)) % 100:02}")


def _season(cold: bool, year: str) -> str:
    return (_("Autumn/Winter {year}") if cold else _("Spring/Summer {year}")).format(year=year).strip()
