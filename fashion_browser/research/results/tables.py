"""The tables of docs/results.md, one function each.

To add one, write a function under `@table` that returns its rows, and put its markers in the page.
"""

import hashlib
import json
import shutil
import sys
import time
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from importlib.resources import files
from itertools import combinations
from pathlib import Path
from typing import Any, Self

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.load import load_dataset
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.evaluation.run import Evaluation, evaluate_model
from fashion_browser.files import write_atomically
from fashion_browser.garments import CLOTHES
from fashion_browser.imaging.colours import Colour, piece_colours
from fashion_browser.inference.model import Model
from fashion_browser.inference.store import commercial_model_dir, default_model_dir
from fashion_browser.library.features.store import FeatureTable
from fashion_browser.library.library import Library
from fashion_browser.library.query import Filters, Query
from fashion_browser.research import data
from fashion_browser.research.benchmarks.teaching import nameless_scores, teaching_scores
from fashion_browser.research.results.classes import class_rows
from fashion_browser.research.results.colourways import colourway_rows
from fashion_browser.research.results.matching import Search, kind_rows, matching_rows
from fashion_browser.research.results.vocabulary import colour_rows, tag_rows

Rows = list[Sequence[object]]  # The first is the header. A float is a share.

TABLES: dict[str, Callable[["Scorer"], Rows]] = {}
_QUERIES = tomllib.loads(files(__package__).joinpath("queries.toml").read_text("utf-8"))
_LANGUAGES = ("English", "Chinese", "French", "Spanish", "German", "Japanese")
_SECONDS_BETWEEN_REPORTS = 20


def table(make: Callable[["Scorer"], Rows]) -> Callable[["Scorer"], Rows]:
    """Lists a table under its function's name, with hyphens."""
    TABLES[make.__name__.replace("_", "-")] = make
    return make


class Scorer:
    """Runs the shipped models through `evaluate` and `Library.search`, on one library in the cache."""

    def __init__(self) -> None:
        self.default = Model(default_model_dir())
        self.models = {"default": self.default, "commercial": Model(commercial_model_dir())}
        self.library = Library(data.research_library_dir(), self.default)
        self._last_report = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.library.close()

    def evaluate(self, dataset: Dataset, model: Model | None = None, **options: Any) -> Evaluation:
        model = model or self.default
        return evaluate_model(dataset, model, self.library.features, progress=self._progress, **options)

    def features(self, paths: Sequence[Path], model: Model | None = None) -> FeatureTable:
        return self.library.features.collect(model or self.default, paths, progress=self._progress)

    def gallery(self, paths: Iterable[Path]) -> Search:
        """Returns the default model's search among these photos.

        The library gets numbered copies of them, so that no search can go by a file's name.
        """
        photos = sorted(set(paths))
        self.features(photos)
        hashes = np.array([self.library.features.content_hash(photo) for photo in photos])
        folder = self.library.folder.parent / "galleries" / hashlib.sha256(hashes.tobytes()).hexdigest()[:12]
        folder.mkdir(parents=True, exist_ok=True)
        for number, photo in enumerate(photos):
            if not (copy := folder / f"{number}{photo.suffix}").exists():
                Path(shutil.copyfile(photo, folder / ".draft")).replace(copy)
        self.library.index([folder])

        def search(query: Query, k: int) -> list[Path]:
            ids = self.library.search(query, Filters(folders=frozenset([folder])), k).ids
            return [photos[int(record.path.stem)] for record in self.library.photos.records(ids)]

        return search

    def _progress(self, done: int, total: int) -> None:
        if time.monotonic() - self._last_report > _SECONDS_BETWEEN_REPORTS and done < total:
            self._last_report = time.monotonic()
            print(f"Analysing photos: {done:,} of {total:,}", file=sys.stderr)


def _mean(values: Iterable[float]) -> float:
    return float(np.mean(list(values)))


def _test_split(dataset: Dataset) -> Dataset:
    return dataset.take(dataset.rows_in("test"))


def _r_precision(search: Search, words: str, relevant: set[Path]) -> float:
    """Returns the share of the first R results that are relevant, where R photos are."""
    return len(relevant.intersection(search(Query(words=words), len(relevant)))) / len(relevant)


# Tags, landmarks and pieces

_TAG_SCORES = {
    "category_top1": "category top-1",
    "category_top3": "category top-3",
    "category_macro_f1": "category macro-F1",
    "attribute_accuracy": "attribute accuracy",
    "attribute_macro_f1": "attribute macro-F1",
}
_ERRORS = {
    "landmark_ne_median": "NE, median",
    "landmark_ne_mean": "NE, mean",
    "category_calibration_error": "calibration error, categories",
    "attribute_calibration_error": "calibration error, attributes",
}


@table
def vocabulary(scorer: Scorer) -> Rows:
    return tag_rows(scorer.models, scorer.features)


@table
def colours(scorer: Scorer) -> Rows:
    return colour_rows(scorer.models, scorer.features)


@table
def cross_validation(scorer: Scorer) -> Rows:
    scores = scorer.default.card.scores  # The release cross-validates in order to calibrate.
    return [["photos", *_TAG_SCORES.values()], [int(scores["photos"]), *map(scores.get, _TAG_SCORES)]]


@table
def deepfashion(scorer: Scorer) -> Rows:
    dataset = _test_split(data.deepfashion())
    runs = [
        scorer.evaluate(dataset, model, boxes=box)
        for model in scorer.models.values()
        for box in (False, True)
    ]
    return [
        ["test split", *(title for name in scorer.models for title in (name, "with the box given"))],
        ["photos", *(run.photos for run in runs)],
        *([title, *(run.scores[name] for run in runs)] for name, title in _TAG_SCORES.items()),
        *([title, *(f"{run.scores[name]:.3f}" for run in runs)] for name, title in _ERRORS.items()),
    ]


@table
def attribute_groups(scorer: Scorer) -> Rows:
    dataset = _test_split(data.deepfashion())
    groups = dataset.schema.groups
    rows: Rows = [["top-1", *(group.name for group in groups)], ["values", *(len(g.values) for g in groups)]]
    for name, model in scorer.models.items():
        top1 = {group.name: group.top[1] for group in scorer.evaluate(dataset, model).groups}
        rows.append([name, *(top1[group.name] for group in groups)])
    return rows


@table
def worn(scorer: Scorer) -> Rows:
    dataset = _test_split(data.worn_photos(data.deepfashion().schema))
    labels = [row for row in scorer.evaluate(dataset).classes if row.group]
    features, groups = scorer.features(dataset.paths), list(dict.fromkeys(row.group for row in labels))
    present = []
    for analysis in features.analyses(range(len(dataset))):
        upper = (piece.analysis for piece in analysis.pieces if CLOTHES.get(piece.kind) in ("upper", "full"))
        present.append({found.name for found in next(upper, analysis).attributes if found.present})

    def piece_recall(name: str) -> float:
        rows = np.flatnonzero(dataset.attributes[:, dataset.schema.attributes.index(name)] == 1)
        return _mean(name in present[row] for row in rows)

    return [
        ["mean recall", *groups],
        ["the whole photo", *(_mean(row.recall for row in labels if row.group == group) for group in groups)],
        [
            "its upper piece",
            *(_mean(piece_recall(x.name) for x in labels if x.group == group) for group in groups),
        ],
    ]


_HOME_CLASSES = {
    "Pants": "trousers",
    "T-Shirt": "tees",
    "Shorts": "shorts",
    "Blazer": "blazers",
    "Dress": "dresses",
    "Hoodie": "hoodies",
    "Skirt": "skirts",
}


@table
def home_photos(scorer: Scorer) -> Rows:
    dataset, rows = _test_split(data.home_photos()), Rows()
    for name, model in scorer.models.items():
        classes = {row.name: row for row in scorer.evaluate(dataset, model).classes}
        photos, recalls = zip(*((classes[x].photos, classes[x].recall) for x in _HOME_CLASSES), strict=True)
        rows.append([name, float(np.average(recalls, weights=photos)), *recalls])
    return [["top-1", "all seven", *_HOME_CLASSES.values()], ["photos", sum(photos), *photos], *rows]


@table
def garment_or_not(scorer: Scorer) -> Rows:
    home = scorer.evaluate(_test_split(data.home_photos())).garments
    fashion = scorer.evaluate(_test_split(data.deepfashion())).garments
    sets = {
        "DeepFashion's test photos": fashion,
        "garments at home": [row for row in home if row.category not in ("Shoes", "Hat", None)],
        "shoes and hats at home": [row for row in home if row.category in ("Shoes", "Hat")],
    }
    rows: Rows = [["", "photos", "taken for a garment"]]
    for name, shares in sets.items():
        rows.append([name, sum(x.photos for x in shares), round(sum(x.photos * x.share for x in shares))])
    return rows


@table
def pieces(scorer: Scorer) -> Rows:
    options = ReadOptions(roles={"kind": "category", "name": "other"})
    return _found(scorer, load_dataset(data.data_path("outfits/pieces.csv"), options))


@table
def bloggers(scorer: Scorer) -> Rows:
    return _found(scorer, data.bloggers())


@table
def kinds(scorer: Scorer) -> Rows:
    return kind_rows(scorer.models, scorer.features)


def _found(scorer: Scorer, outfits: Dataset) -> Rows:
    dataset, rows = _test_split(outfits), Rows()
    for name, model in scorer.models.items():
        scores = scorer.evaluate(dataset, model).pieces
        assert scores
        rows.append([name, scores.clothes_f1, scores.accessories_f1, *(kind.f1 for kind in scores.kinds)])
        header = ["F1", "clothes", "accessories", *(kind.kind for kind in scores.kinds)]
        counts = ["boxes", "", "", *(kind.labelled for kind in scores.kinds)]
    return [header, counts, *rows]


@table
def one_piece(scorer: Scorer) -> Rows:
    products = [path for path in _products() if not _tuned_on(path)]
    rows: Rows = [["", "photos", "with exactly one piece"]]
    for name, paths in (("garments at home", _test_split(data.home_photos()).paths), ("products", products)):
        analyses = scorer.features(paths).analyses(range(len(paths)))
        rows.append([name, len(paths), _mean(len(analysis.pieces) == 1 for analysis in analyses)])
    return rows


@table
def your_classes(scorer: Scorer) -> Rows:
    return class_rows(scorer.models)


# Search by photo


def _products() -> list[Path]:
    return sorted(data.data_path("street-to-shop/products").iterdir())


def _tuned_on(product: Path) -> bool:
    return product.name[0] in "01234567"


@table
def street_to_shop(scorer: Scorer) -> Rows:
    folder = data.data_path("street-to-shop")
    pairs = [
        (folder / "scenes" / row["scene"], folder / "products" / row["product"], row["kind"])
        for row in data.data_rows("street-to-shop/pairs.csv")
    ]
    products = _products()
    scenes = sorted({scene for scene, _, _ in pairs}) + data.Outfits().photos("train", "val", "test")
    in_shop, in_street = scorer.gallery(products), scorer.gallery(scenes)
    content_hash = scorer.library.features.content_hash  # One product is there twice.

    def rank(search: Search, photo: Path, kind: str, wanted: Iterable[Path]) -> float:
        right, results = set(map(content_hash, wanted)), search(Query(photo=photo, piece=kind), 10)
        return next((place for place, path in enumerate(results, 1) if content_hash(path) in right), np.inf)

    ranks = {
        ("a street photo finds its product", len(products)): [
            rank(in_shop, scene, kind, [product]) for scene, product, kind in pairs
        ],
        ("a product finds a street photo", len(scenes)): [
            rank(in_street, product, kind, [scene for scene, shown, _ in pairs if shown == product])
            for _, product, kind in pairs
        ],
    }
    fresh = [not _tuned_on(product) for _, product, _ in pairs]
    rows: Rows = [[f"{len(pairs)} pairs", "among", "R@1", "R@10", "R@10, products 8 to f"]]
    for titles, places in ranks.items():
        first, ten = np.less_equal(places, 1), np.less_equal(places, 10)
        rows.append([*titles, _mean(first), _mean(ten), _mean(ten[fresh])])
    return rows


@table
def like_with_like(scorer: Scorer) -> Rows:
    return matching_rows(scorer.gallery)


def _same_item(scorer: Scorer, source: str) -> Rows:
    dataset = load_dataset(data.data_path(source))
    runs = {name: scorer.evaluate(dataset, model).retrieval for name, model in scorer.models.items()}
    rows: Rows = []
    for title, model, method in (
        ("the whole look", "default", "exact"),
        ("no piece chosen", "default", "piece"),
        ("the whole look, nearest K-means cell only", "default", "kmeans_one_cell"),
        ("the backbone's raw pooled vector", "default", "raw_pooled"),
        ("the commercial model, the whole look", "commercial", "exact"),
    ):
        run = runs[model]
        assert run
        by_items = {result.items: result for result in run.results if result.method == method}
        rows.append([title, *by_items["all"].recall.values(), by_items["odd"].recall[1]])
        header = [f"{by_items['all'].queries} queries", *(f"R@{k}" for k in by_items["all"].recall)]
    return [[*header, "R@1, odd items"], *rows]


@table
def inshop(scorer: Scorer) -> Rows:
    return _same_item(scorer, "inshop")


@table
def studio(scorer: Scorer) -> Rows:
    return _same_item(scorer, "studio/items.csv")


@table
def parts(scorer: Scorer) -> Rows:
    scores = scorer.evaluate(_test_split(data.deepfashion())).parts
    return [
        ["", "queries", "by that part", "by the whole photo"],
        *(
            [f"{x.group}, from the {x.part}", x.macro.queries, x.macro.by_part, x.macro.by_whole_photo]
            for x in scores
        ),
    ]


# Search by words, and teaching


def _true_colours(scorer: Scorer) -> dict[Path, list[str]]:
    """Returns each test outfit's pieces, as in "white trousers", by the main colour within the true mask."""
    outfits, cached = data.Outfits(), scorer.library.folder.parent / "outfit-colours.json"
    colours = json.loads(cached.read_bytes()) if cached.exists() else {}
    photos = {photo: str(scorer.library.features.content_hash(photo)) for photo in outfits.photos("test")}
    for photo, key in photos.items():
        if key not in colours:
            pixels, mask = outfits.pixels_and_mask(photo)
            kinds = np.array(outfits.kinds)[mask]
            colours[key] = {
                kind: piece_colours(pixels, (kinds == kind).astype(np.float32))[0][0].lab
                for kind in sorted({outfits.kinds[value] for value in np.unique(mask)} - {""})
            }
    write_atomically(cached, json.dumps(colours).encode())
    return {
        photo: [f"{Colour(tuple(lab)).family} {kind}" for kind, lab in colours[key].items()]
        for photo, key in photos.items()
    }


@table
def words(scorer: Scorer) -> Rows:
    outfits = _true_colours(scorer)
    search = scorer.gallery(outfits)
    rows: Rows = [["", "queries", "R-precision", "by chance"]]
    for title, size, count in (("“white trousers”", 1, 20), ("“black outerwear with black shoes”", 2, 13)):
        commonest = Counter(group for worn in outfits.values() for group in combinations(worn, size))
        relevant = {
            " with ".join(group): {photo for photo, worn in outfits.items() if set(group) <= set(worn)}
            for group, _ in commonest.most_common(count)
        }
        precision = _mean(_r_precision(search, text, photos) for text, photos in relevant.items())
        rows.append([title, len(relevant), precision, _mean(map(len, relevant.values())) / len(outfits)])
    return rows


@table
def exclusions(scorer: Scorer) -> Rows:
    folder = data.data_path("worn/photos")
    labels = {
        folder / row["photo"]: row for row in data.data_rows("worn/labels.csv") if row["split"] == "test"
    }
    search, broken, by_chance = scorer.gallery(labels), {}, []
    for text, (column, value) in _QUERIES["exclusions"].items():
        breaks = {photo: value in row[column].split("|") for photo, row in labels.items()}
        broken[text] = _mean(breaks[photo] for photo in search(Query(words=text), 20))
        by_chance.append(_mean(breaks.values()))
    worst = max(broken, key=broken.__getitem__)
    return [
        ["queries", "mean", "by chance", "worst", "worst query"],
        [len(broken), _mean(broken.values()), _mean(by_chance), broken[worst], f"“{worst}”"],
    ]


@table
def languages(scorer: Scorer) -> Rows:
    home = _test_split(data.home_photos())
    labels = {home.paths[row]: home.category(row) for row in range(len(home)) if home.category(row)}
    search = scorer.gallery(labels)
    precisions = [
        [_r_precision(search, name, {photo for photo in labels if labels[photo] == label}) for name in names]
        for label, names in _QUERIES["names"].items()
    ]
    return [
        ["", "mean", *_LANGUAGES],
        ["R-precision", float(np.mean(precisions)), *np.mean(precisions, axis=0)],
    ]


@table
def taught_tags(scorer: Scorer) -> Rows:
    dataset = load_dataset(data.data_path("worn/labels.csv"))
    dataset = dataset.take([*dataset.rows_in("train"), *dataset.rows_in("test")])
    features = scorer.features(dataset.paths)
    rows: Rows = [["average precision", "tags", "taught", "the name alone", "the examples' mean vector"]]
    for group in ("pattern", "neckline"):
        scores = teaching_scores(dataset, group, scorer.default, features)
        rows.append([group, len(scores), *np.mean(list(scores.values()), axis=0)])
    return rows


@table
def nameless_tags(scorer: Scorer) -> Rows:
    home = _test_split(data.home_photos())
    rows: Rows = [["R-precision", "tags", "in a lesson", "with `tags suggest`", "the examples' mean vector"]]
    for name, model in scorer.models.items():
        scores = nameless_scores(home, model, scorer.features(home.paths, model))
        rows.append([name, len(scores), *np.mean(list(scores.values()), axis=0)])
    return rows


# Work that follows a picture


@table
def colourways(scorer: Scorer) -> Rows:
    return colourway_rows()
