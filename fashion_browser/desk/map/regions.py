"""Areas of the map, named after the tags that set them apart."""

import warnings
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2, vq

_COUNTS = (12, 48)  # From afar, and closer.
_NOUNS = ("category", "kind")
_FEWEST_POINTS = 8
_SAMPLE = 5000
_LEAST_SHARE, _LEAST_LIFT = 0.55, 1.4


class Region(NamedTuple):
    x: float
    y: float
    labels: tuple[str, ...]  # What it holds, then what those are like.
    level: int  # 0 shows from afar.


def name_regions(places: np.ndarray, labels: Mapping[tuple[str, str], np.ndarray]) -> list[Region]:
    """The largest first at each level. `labels` has a flag a point for each (facet, name)."""
    regions: list[Region] = []
    if not labels:
        return regions
    keys, flags = list(labels), np.array(list(labels.values()))
    for level, most in enumerate(_COUNTS):
        sample = np.unique(places[:: len(places) // _SAMPLE + 1].astype(float), axis=0)
        if not (count := min(most, len(sample) // _FEWEST_POINTS)):
            break
        with warnings.catch_warnings(action="ignore"):  # Of an area left empty, which is passed over.
            areas = vq(places, kmeans2(sample, count, minit="++", iter=20, seed=0)[0])[0]
        sizes, named = np.bincount(areas), set()
        for area in np.argsort(-sizes)[: np.count_nonzero(sizes >= _FEWEST_POINTS / 2)]:
            name = _name(keys, flags, areas == area)
            if name and name not in named:
                named.add(name)
                x, y = np.median(places[areas == area], axis=0).tolist()
                regions.append(Region(x, y, name, level))
    return regions


def _name(keys: list[tuple[str, str]], flags: np.ndarray, inside: np.ndarray) -> tuple[str, ...]:
    """What most of the area is, and what most of those have that others of their sort lack."""
    shares = flags[:, inside].mean(axis=1)
    by_share = np.argsort(-shares, kind="stable").tolist()
    categories, kinds = ([index for index in by_share if keys[index][0] == facet] for facet in _NOUNS)
    noun = next((index for index in (*categories, *kinds) if shares[index] >= _LEAST_SHARE), None)
    if noun is None:
        return tuple(
            keys[index][1]
            for index in by_share
            if keys[index][0] == "colour" and shares[index] >= _LEAST_SHARE
        )[:1]
    here, everywhere = (flags[:, among].mean(axis=1) for among in (inside & flags[noun], flags[noun]))
    traits = [
        index
        for index in np.argsort(everywhere - here, kind="stable").tolist()
        if keys[index][0] not in _NOUNS and here[index] >= max(_LEAST_SHARE, _LEAST_LIFT * everywhere[index])
    ]
    return tuple(keys[index][1] for index in (noun, *traits[:1]))
