"""Scores whether products get their kind, and whether a search by photo finds like for like."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.garments import PIECE_KINDS
from fashion_browser.imaging.decode import Photo, load_photo
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureTable
from fashion_browser.library.query import Query
from fashion_browser.research import data, vocabulary_data
from fashion_browser.research.data import line_drawing

Search = Callable[[Query, int], list[Path]]  # Returns the best k photos.
Gallery = Callable[[Iterable[Path]], Search]

_FIRST = 10
_DRAWN = 150
_SWATCH_PRINTS = {
    "checkered": "checks",
    "dotted": "dots",
    "floral": "floral",
    "solid": "plain",
    "striped": "stripes",
    "zig zag": "chevron",
}


def _products(split: str) -> tuple[Dataset, dict[Path, str]]:
    """Returns the catalogue's products, and the kinds of those whose category is known. Gloves have none."""
    products = vocabulary_data.catalogue().take(split).dataset
    categories = {path: products.category(row) for row, path in enumerate(products.paths)}
    return products, {path: vocabulary.labels()[name].kind for path, name in categories.items() if name}


def kind_rows(
    models: Mapping[str, Model],
    features: Callable[[Sequence[Path], Model], FeatureTable],
    split: str = "test",
) -> list[Sequence[object]]:
    kinds = _products(split)[1]
    counts = Counter(kinds.values())
    listed = [kind for kind in (*PIECE_KINDS, "") if counts[kind]]
    columns = []
    for model in models.values():
        analyses = features(list(kinds), model).analyses(range(len(kinds)))
        given = (analysis.pieces[0].kind if analysis.pieces else "" for analysis in analyses)
        right = Counter(kind for kind, found in zip(kinds.values(), given, strict=True) if kind == found)
        recalls = [right[kind] / counts[kind] for kind in listed]
        columns.append([float(np.mean(recalls[: len(listed) - ("" in listed)])), *recalls])
    titles = [
        ("mean over kinds", counts.total() - counts[""]),
        *((x or "no kind", counts[x]) for x in listed),
    ]
    return [
        ["recall", "products", *models],
        *([*x, *shares] for x, *shares in zip(titles, *columns, strict=True)),
    ]


def matching_rows(gallery: Gallery, split: str = "test") -> list[Sequence[object]]:
    products, kinds = _products(split)
    design = dict(zip(products.paths, products.items, strict=True))
    in_shop, colourways = gallery(design), Counter(design.values())

    street, swatches = defaultdict(list), defaultdict(list)
    for row in data.data_rows("outfits/pieces.csv"):
        if row["split"] == split:
            found = in_shop(Query(data.data_path("outfits") / row["photo"], piece=row["kind"]), _FIRST)
            street[row["kind"]].append(np.mean([kinds.get(path) == row["kind"] for path in found]))

    rows = [row for row in data.data_rows("prints/labels.csv") if row["split"] == split]
    prints = {data.data_path("prints") / row["photo"]: row["pattern"] for row in rows}
    among_dresses = gallery(prints)
    for folder, name in _SWATCH_PRINTS.items():
        for number, swatch in enumerate(sorted(data.data_path(f"swatches/{folder}").iterdir())):
            if split == ("test" if number % 4 else "val"):
                found = among_dresses(Query(swatch), _FIRST)
                swatches[name].append(np.mean([prints[path] == name for path in found]))

    by_cut = [
        design[next(x for x in in_shop(Query(path, colour_weight=0), 2) if x != path)] == design[path]
        for path in design
        if colourways[design[path]] > 1
    ]
    drawn = []
    for path in products.paths[:: max(len(products) // _DRAWN, 1)]:
        drawing = line_drawing(load_photo(path).image)
        drawn.append(design[path] in map(design.get, in_shop(Query(Photo(drawing, *drawing.size)), _FIRST)))
    scores: dict[str, list[list]] = {
        "a street piece's first ten in `catalogue` that are of its kind": list(street.values()),
        "a swatch's first ten in `prints` that have its print": list(swatches.values()),
        "by cut alone, another colourway is the first result": [by_cut],
        "a product's line drawing finds its design among the first ten": [drawn],
    }
    return [
        ["", "queries", "share"],
        *([x, sum(map(len, of)), float(np.mean(list(map(np.mean, of))))] for x, of in scores.items()),
    ]
