"""The tables of tags, landmarks and pieces."""

import csv
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import chain
from pathlib import Path

import numpy as np
from scipy import ndimage

from fashion_browser import vocabulary
from fashion_browser.curation.training import TrainingPlan
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.load import load_dataset
from fashion_browser.datasets.metrics import DetectionScores, NamedBox, flag_scores
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.evaluation.detection import class_detection
from fashion_browser.garments import CLOTHES, PIECE_KINDS, Box
from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.inference.model import Model
from fashion_browser.jobs.run import JobRunner, new_job
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.listing.gallery import MemoryGallery
from fashion_browser.library.listing.snapshot import Snapshot
from fashion_browser.library.query import Query
from fashion_browser.library.search.planning import plan_search
from fashion_browser.library.search.ranking import SearchScope, rank
from fashion_browser.library.storage.regions import BLANK_WHOLE
from fashion_browser.library.tagging import predicted_labels
from fashion_browser.research import data, vocabulary_data
from fashion_browser.research.results.scorer import Rows, Scorer, mean
from fashion_browser.research.vocabulary_data import SCHEMA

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
_LABELS = np.array([*SCHEMA.categories, *SCHEMA.attributes])
# Each category's row marks it and those above it.
_IS_A = np.array([np.isin(SCHEMA.categories, vocabulary.with_broader(name)) for name in SCHEMA.categories])


def _vocabulary(scorer: Scorer) -> Rows:
    """Scores every label that is ever shown and has ten photos, as a search's words and as a tag."""
    catalogue, prints, titles = (
        source().take("test").dataset
        for source in (vocabulary_data.catalogue, vocabulary_data.prints, vocabulary_data.deepfashion_titles)
    )
    is_category = np.arange(len(_LABELS)) < len(SCHEMA.categories)
    is_detail = np.array([not vocabulary.labels()[name].quiet for name in _LABELS]) & ~is_category
    # What is only known as a jacket may or may not be a parka.
    by_category = np.vstack([np.where(_IS_A, 1, UNKNOWN * _IS_A.T), np.full(len(_IS_A), UNKNOWN)])
    ways = (f"{name}, {way}" for name in scorer.models for way in ("by words", "as tags"))
    rows: Rows = [["", "photos", "labels", *ways]]
    for title, dataset, wanted in (
        ("`catalogue`, details", catalogue, is_detail),
        ("`catalogue`, types", catalogue, is_category),
        ("`prints`", prints, is_detail & (_LABELS != "patterned")),
        ("details in DeepFashion's titles", titles, is_detail),
    ):
        truth = np.hstack([by_category[dataset.categories], dataset.attributes])
        columns = np.flatnonzero(wanted & ((truth == 1).sum(axis=0) >= vocabulary_data.LEAST_PHOTOS))
        row: list[object] = [title, len(dataset), len(columns)]
        for model in scorer.models.values():
            vectors = scorer.features(dataset.paths, model).vectors
            predictions = model.predict(vectors)
            # Ankle boots count as boots.
            categories = _IS_A[predictions.categories.argmax(axis=1)] & predictions.categorised[:, None]
            f1 = flag_scores(truth, np.hstack([categories, predictions.present])).f1[columns]
            row += [mean(_word_precisions(model, vectors, truth, columns)), mean(f1)]
        rows.append(row)
    return rows


def _word_precisions(
    model: Model, vectors: np.ndarray, truth: np.ndarray, columns: np.ndarray
) -> Iterator[float]:
    """Yields the R-precision of a search by each label's name, with each vector as a pieceless photo."""
    labels = predicted_labels(model, list(vectors), [None] * len(vectors))
    photos = [[BLANK_WHOLE._replace(key=1, labels=of_photo)] for of_photo in labels]
    candidates = SearchScope(MemoryGallery(Snapshot.of(photos, model.schema), model, list(vectors)))
    for name, marks in zip(_LABELS[columns], truth.T[columns], strict=True):
        hits = rank(plan_search(Query(words=vocabulary.labels()[name].name), model), candidates, len(vectors))
        scores = np.full(len(vectors), -np.inf, np.float32)
        scores[hits.photos - 1] = hits.scores
        ranked = np.argsort(np.where(marks == UNKNOWN, np.inf, -scores), kind="stable")
        yield np.mean(marks[ranked[: np.sum(marks == 1)]] == 1)


def _colours(scorer: Scorer) -> Rows:
    products, families = vocabulary_data.catalogue().take("test").dataset, list(FAMILIES)
    plain = products.take(np.flatnonzero(products.columns["colour"]))
    truth = np.array([families.index(name) for name in plain.columns["colour"]])
    counts = np.bincount(truth, minlength=len(families)).tolist()
    rows: Rows = [["F1", "mean", *families], ["photos", len(plain), *counts]]
    for name, model in scorer.models.items():
        table = scorer.features(plain.paths, model)
        photos = model.refine_pieces([table.features(row) for row in range(len(plain))])
        named = np.array([families.index(photo.main.colours[0].family) for photo in photos])
        scores = flag_scores(*(np.eye(len(families), dtype=bool)[side] for side in (truth, named)))
        rows.append([name, scores.macro()["f1"], *scores.f1])
    return rows


def _cross_validation(scorer: Scorer) -> Rows:
    scores = scorer.default.card.scores  # The release cross-validates in order to calibrate.
    return [["photos", *_TAG_SCORES.values()], [int(scores["photos"]), *map(scores.get, _TAG_SCORES)]]


def _deepfashion(scorer: Scorer) -> Rows:
    dataset = data.deepfashion().take_splits("test")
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


def _attribute_groups(scorer: Scorer) -> Rows:
    dataset = data.deepfashion().take_splits("test")
    groups = dataset.schema.groups
    rows: Rows = [["top-1", *(group.name for group in groups)], ["values", *(len(g.values) for g in groups)]]
    for name, model in scorer.models.items():
        top1 = {group.name: group.top[1] for group in scorer.evaluate(dataset, model).report.groups}
        rows.append([name, *(top1[group.name] for group in groups)])
    return rows


def _worn(scorer: Scorer) -> Rows:
    dataset = data.worn_photos(data.deepfashion().schema).take_splits("test")
    present = []
    for analysis in scorer.analyses(dataset.paths):
        upper = (piece.analysis for piece in analysis.pieces if CLOTHES.get(piece.kind) in ("upper", "full"))
        present.append({found.name for found in next(upper, analysis).attributes if found.present})
    of_photos, of_pieces = defaultdict(list), defaultdict(list)
    for label in scorer.evaluate(dataset).report.rows.values():
        if label.group:
            rows = np.flatnonzero(dataset.attributes[:, dataset.schema.attributes.index(label.name)] == 1)
            of_photos[label.group].append(label.recall)
            of_pieces[label.group].append(mean(label.name in present[row] for row in rows))
    return [
        ["mean recall", *of_photos],
        ["the whole photo", *map(mean, of_photos.values())],
        ["its upper piece", *map(mean, of_pieces.values())],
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


def _home_photos(scorer: Scorer) -> Rows:
    dataset, rows = data.home_photos().take_splits("test"), Rows()
    for name, model in scorer.models.items():
        classes = {row.name: row for row in scorer.evaluate(dataset, model).report.rows.values()}
        photos = [classes[label].photos for label in _HOME_CLASSES]
        recalls = [classes[label].recall for label in _HOME_CLASSES]
        rows.append([name, float(np.average(recalls, weights=photos)), *recalls])
    return [["top-1", "all seven", *_HOME_CLASSES.values()], ["photos", sum(photos), *photos], *rows]


def _garment_or_not(scorer: Scorer) -> Rows:
    home = scorer.evaluate(data.home_photos().take_splits("test")).garments
    fashion = scorer.evaluate(data.deepfashion().take_splits("test")).garments
    sets = {
        "DeepFashion's test photos": fashion,
        "garments at home": [row for row in home if row.category not in ("Shoes", "Hat", None)],
        "shoes and hats at home": [row for row in home if row.category in ("Shoes", "Hat")],
    }
    rows: Rows = [["", "photos", "taken for a garment"]]
    for name, shares in sets.items():
        garments = round(sum(row.photos * row.share for row in shares))
        rows.append([name, sum(row.photos for row in shares), garments])
    return rows


def _pieces(scorer: Scorer) -> Rows:
    options = ReadOptions(roles={"kind": "category", "name": "other"})
    return _piece_f1s(scorer, load_dataset(data.data_path("outfits/pieces.csv"), options))


def _piece_f1s(scorer: Scorer, outfits: Dataset) -> Rows:
    dataset, rows = outfits.take_splits("test"), Rows()
    for name, model in scorer.models.items():
        scores = scorer.evaluate(dataset, model).pieces
        assert scores
        rows.append([name, scores.clothes_f1, scores.accessories_f1, *(kind.f1 for kind in scores.kinds)])
        header = ["F1", "clothes", "accessories", *(kind.kind for kind in scores.kinds)]
        counts = ["boxes", "", "", *(kind.labelled for kind in scores.kinds)]
    return [header, counts, *rows]


def _kinds(scorer: Scorer) -> Rows:
    """Scores whether the catalogue's products get their kind. Gloves have none."""
    kinds = vocabulary_data.kinds_of(vocabulary_data.catalogue().take("test").dataset)
    counts = Counter(kinds.values())
    listed = [kind for kind in (*PIECE_KINDS, "") if counts[kind]]
    rows: dict[str, list[object]] = {kind: [kind or "no kind", counts[kind]] for kind in listed}
    means: list[object] = ["mean over kinds", counts.total() - counts[""]]
    for model in scorer.models.values():
        analyses = scorer.analyses(list(kinds), model)
        given = (analysis.pieces[0].kind if analysis.pieces else "" for analysis in analyses)
        right = Counter(kind for kind, found in zip(kinds.values(), given, strict=True) if kind == found)
        means.append(mean(right[kind] / counts[kind] for kind in rows if kind))
        for kind, row in rows.items():
            row.append(right[kind] / counts[kind])
    return [["recall", "products", *scorer.models], means, *rows.values()]


def _one_piece(scorer: Scorer) -> Rows:
    home = data.home_photos().take_splits("test").paths
    products = [path for path in data.shop_products() if not data.is_for_tuning(path)]
    rows: Rows = [["", "photos", "with exactly one piece"]]
    for name, paths in (("garments at home", home), ("products", products)):
        share = mean(len(analysis.pieces) == 1 for analysis in scorer.analyses(paths))
        rows.append([name, len(paths), share])
    return rows


_Boxes = dict[Path, list[NamedBox]]
_GIVEN_PHOTOS = 260  # Training splits these again, and learns from 70% of them.
_OUTFIT_CLASSES = {
    **{name: name for name in ("hair", "skirt", "dress")},
    **dict.fromkeys(("shirt", "blouse"), "shirt"),
    **dict.fromkeys(("sweater", "jumper", "sweatshirt"), "sweater"),
}


def _your_classes(scorer: Scorer) -> Rows:
    """Trains Quick on a few boxed photos whose classes have meaningless names, and scores what it finds."""
    rows: Rows = [["photos", "trained from", "classes", "mean F1", "mean AP", "the new class", "its F1"]]
    for source, boxes, new in (("bloggers", _blogger_boxes, "outfit"), ("outfits", _outfit_boxes, "hair")):
        photos, scored = list(boxes("train").items()), boxes("test")
        chosen = np.random.default_rng(0).permutation(len(photos))[:_GIVEN_PHOTOS]
        given = dict(photos[index] for index in chosen)
        names = sorted({box.name for box in chain(*given.values(), *scored.values())})
        codes = {name: f"k{number}" for number, name in enumerate(names)}
        for title, model in scorer.models.items():
            scores = _trained_scores(model, given, scored, codes)
            (new_f1,) = (row.f1 for row in scores.classes if row.name == codes[new])
            rows.append([f"`{source}`", title, len(scores.classes), scores.f1, scores.ap50, new, new_f1])
    return rows


def _trained_scores(base: Model, given: _Boxes, scored: _Boxes, codes: dict[str, str]) -> DetectionScores:
    def as_dataset(sheet: Path, labels: _Boxes) -> Dataset:
        rows = [(photo, codes[label.name], *label.box) for photo, boxes in labels.items() for label in boxes]
        with sheet.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("image", "category", "x1", "y1", "x2", "y2"), *rows])
        return load_dataset(sheet)

    with tempfile.TemporaryDirectory() as scratch, FeatureStore(Path(scratch, "library")) as store:
        job, runner = new_job(Path(scratch, "model"), finds_classes=True), JobRunner()
        plan = TrainingPlan(job, as_dataset(Path(scratch, "given.csv"), given), base)
        finished = runner.train(plan.prepare(store, runner, lambda event: None), lambda event: None)
        scores = class_detection(as_dataset(Path(scratch, "scored.csv"), scored), Model(finished.out), store)
    assert scores
    return scores


def _blogger_boxes(split: str) -> _Boxes:
    """Returns the dataset's ten classes, and as a new one the box round each whole outfit."""
    dataset, labels = data.bloggers(), _Boxes()
    for row in dataset.rows_in(split):
        if box := dataset.box(row):
            labels.setdefault(dataset.paths[row], []).append(NamedBox(dataset.category(row), box))
    return {
        photo: [*boxes, NamedBox("outfit", reduce(Box.union, (label.box for label in boxes)))]
        for photo, boxes in labels.items()
    }


def _outfit_boxes(split: str) -> _Boxes:
    """Returns boxes of hair, which no kind covers, of each shoe, and of clothes that share a kind."""
    outfits = data.Outfits()
    pairs = zip(outfits.names, outfits.kinds, strict=True)
    names = np.array(["shoe" if kind == "shoes" else _OUTFIT_CLASSES.get(name, "") for name, kind in pairs])

    def boxes(mask: np.ndarray) -> Iterator[NamedBox]:
        for name in sorted(set(names[np.unique(mask)].tolist()) - {""}):
            patches = pixels = (names == name)[mask]
            if name == "shoe":
                patches = ndimage.label(ndimage.maximum_filter(pixels, 7))[0] * pixels
            sizes = np.bincount(patches.ravel())[1:]
            for size, (down, across) in zip(sizes, ndimage.find_objects(patches.astype(int)), strict=True):
                if size > 0.2 * sizes.max():
                    yield NamedBox(name, Box(across.start, down.start, across.stop, down.stop))

    return {photo: list(boxes(outfits.mask(photo))) for photo in outfits.photos(split)}


TABLES: dict[str, Callable[[Scorer], Rows]] = {
    "vocabulary": _vocabulary,
    "colours": _colours,
    "cross-validation": _cross_validation,
    "deepfashion": _deepfashion,
    "attribute-groups": _attribute_groups,
    "worn": _worn,
    "home-photos": _home_photos,
    "garment-or-not": _garment_or_not,
    "pieces": _pieces,
    "bloggers": lambda scorer: _piece_f1s(scorer, data.bloggers()),
    "kinds": _kinds,
    "one-piece": _one_piece,
    "your-classes": _your_classes,
}
