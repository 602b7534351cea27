"""What the shipped classifiers learn from: the public photos' stored vectors, whole and as pieces."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.datasets.dataset import Dataset, load_snapshot, save_snapshot
from fashion_browser.datasets.descriptions import LEFT_OUT_WEIGHT
from fashion_browser.demo.archive import Style, write_demo_dataset
from fashion_browser.garments import ACCESSORIES, CLOTHES, FOUND_CLOTHES
from fashion_browser.inference.features import Features, PieceFeatures
from fashion_browser.inference.model import Model
from fashion_browser.inference.store import default_model_dir
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.research import data as public
from fashion_browser.research import vocabulary_data
from fashion_browser.research.release.prompts import category_vectors
from fashion_browser.research.vocabulary_data import COLUMN, SCHEMA, Source
from fashion_browser.training.fitting import Run
from fashion_browser.training.tags import VectorSet

_DRAWING_SEED = 1000  # It differs from the demo's, so that the demo shows garments that no model has seen.
_DRAWING_HEIGHT = 320
_TAG_DRAWINGS = 150  # Of each style.
_MISFIT_WEIGHT = 0.02  # Of an attribute on a kind that can't have it. Its score is then low, but never shown.
# For each label of the home photos: the categories that it may stand for, and an attribute that it implies.
_HOME_LABELS = {
    "T-Shirt": ("Tee", "short_sleeve"),
    "Polo": ("Polo", "short_sleeve"),
    "Undershirt": ("Tank", "sleeveless"),
    "Top": ("Top|Tank|Camisole|Crop top", ""),
    "Shirt": ("Button-Down|Flannel|Blouse", ""),
    "Longsleeve": ("Longsleeve|Sweater|Sweatshirt|Cardigan|Turtleneck|Henley|Hoodie", "long_sleeve"),
    "Outwear": ("Jacket|Coat|Parka|Puffer jacket|Denim jacket|Biker jacket|Anorak|Waistcoat", ""),
    "Body": ("Onesie", ""),
    "Pants": ("Trousers|Jeans|Chinos|Joggers|Leggings|Sweatpants|Suit trousers", ""),
    "Shoes": ("Sneakers|Boots|Sandals|Heels|Loafers|Oxfords|Ballet flats|Slippers|Flip-flops", ""),
    "Hat": ("Cap|Beanie|Bucket hat|Sun hat|Fedora|Beret", ""),
} | {name: (name, "") for name in ("Blouse", "Hoodie", "Blazer", "Dress", "Shorts", "Skirt")}


def drawn_garments(style: Style, count: int, run: Run) -> Dataset:
    """Returns drawings with exact labels. They are drawn once, and kept beside the runs' folders."""
    folder = run.job.out.parent / f"{style}-{count}"
    if not (snapshot := folder.with_suffix(".npz")).exists():
        progress = run.progress(f"Drawing {style}")
        drawn = write_demo_dataset(
            folder, count, _DRAWING_SEED, style=style, height=_DRAWING_HEIGHT, progress=progress
        )
        save_snapshot(
            replace(drawn, splits=[split.replace("test", "train") for split in drawn.splits]), snapshot
        )
    return load_snapshot(snapshot)


def home_garments(run: Run) -> Source:
    """Returns the photos of clothes at home.

    Where a label covers several categories, SigLIP's text encoder chooses. Only the backbone's pooled
    vector is read, so no trained head has a part in it.
    """
    home, model = public.home_photos(), Model(default_model_dir())
    home = home.take([row for row in range(len(home)) if home.category(row) in _HOME_LABELS])
    with FeatureStore(public.research_library_dir()) as store:
        table = store.collect(model, home.paths, progress=run.progress("Naming the home photos"))
    fits = table.vectors[:, model.card.layout.pooled] @ category_vectors(SCHEMA).T
    named = vocabulary_data.blank(home.name, home.paths, home.splits, home.columns["sender_id"])
    for row in np.flatnonzero(table.ready).tolist():
        categories, attribute = _HOME_LABELS[str(home.category(row))]
        choices = [SCHEMA.categories.index(name) for name in categories.split("|")]
        named.categories[row] = choices[fits[row, choices].argmax()]
        kind = vocabulary.labels()[str(named.category(row))].kind
        if kind in CLOTHES:  # As DeepFashion labels them, trousers have no dress, neckline or sleeves.
            is_lower = CLOTHES[kind] == "lower"
            named.attributes[row, [COLUMN["no_dress"], COLUMN["no_neckline"]]] = kind != "dress", is_lower
            attribute = "sleeveless" if is_lower else attribute
        if attribute:
            vocabulary_data.give(named, row, attribute)
    return vocabulary_data.labelled(named)


def _free_sources(run: Run, unlearned: Sequence[str]) -> list[Source]:
    """Returns the photos and drawings that may be used commercially, but for some of the drawings' groups."""
    drawings = [drawn_garments(style, _TAG_DRAWINGS, run) for style in ("scenes", "flats")]
    sources = [*map(vocabulary_data.in_vocabulary, drawings)]
    names = [name for group in SCHEMA.groups if group.name in unlearned for name in group.values]
    for source in sources:
        vocabulary_data.forget(source, slice(None), names)
    return [home_garments(run), *sources]


def default_data(model: Model, run: Run, splits: Sequence[str] = ("train", "val")) -> VectorSet:
    """Returns every source's photos of these splits, whole and as pieces. DeepFashion's rows come first."""
    sources = [
        vocabulary_data.deepfashion(),
        vocabulary_data.catalogue(),
        vocabulary_data.prints(),
        vocabulary_data.worn(),
        vocabulary_data.outfits(),
        *_free_sources(run, unlearned=["fit"]),  # A drawing is far less often of a regular fit.
    ]
    dataset, weights = _joined([source.take(*splits) for source in sources])
    rows, vectors = zip(*_views(dataset, model, run), strict=True)
    return VectorSet(dataset, model.card.layout, np.array(vectors), np.array(rows), weights)


def commercial_data(run: Run) -> VectorSet:
    """Returns the free sources' pooled vectors. Those are the backbone's own, whichever model stored them."""
    model = Model(default_model_dir())
    sources = _free_sources(
        run, unlearned=["fit", "pattern"]
    )  # Text knows real prints better than drawings do.
    dataset, weights = _joined([source.take("train", "val") for source in sources])
    with FeatureStore(public.research_library_dir()) as store:
        table = store.collect(model, dataset.paths, progress=run.progress("Analysing drawings"))
    rows, layout = np.flatnonzero(table.ready), model.card.layout
    table.vectors[:, layout.pooled_size :] = 0
    return VectorSet(dataset, layout, table.vectors[rows], rows, weights)


def _joined(sources: Sequence[Source]) -> Source:
    dataset = public.mixed("vocabulary", SCHEMA, [source.dataset for source in sources])
    weights = np.vstack(list(_by_habit(sources)))
    misfits = ~applying(dataset) & (dataset.attributes != 1)
    dataset.attributes[misfits], weights[misfits] = 0, _MISFIT_WEIGHT
    return Source(dataset, weights)


def applying(dataset: Dataset) -> np.ndarray:
    """Returns a mask of the attributes that each row's kind can have: all, where its category is unknown."""
    labels = vocabulary.labels()
    by_category = [
        [labels[x].kind in labels[name].kinds for name in SCHEMA.attributes] for x in SCHEMA.categories
    ]
    return np.vstack([by_category, np.ones(len(SCHEMA.attributes), bool)])[dataset.categories]


def _by_habit(sources: Sequence[Source]) -> Iterator[np.ndarray]:
    """Yields each source's weights. One that seldom uses a word says little by leaving it out."""
    rates = []
    for dataset, weights in sources:
        counted = applying(dataset) & (weights > 0)
        rates.append(((dataset.attributes == 1) & counted).sum(0) / (counted.sum(0) + 20) + 1e-3)
    described = np.array([(source.weights == LEFT_OUT_WEIGHT).any() for source in sources])
    highest = np.array(rates)[described].max(axis=0, initial=1e-3)
    for rate, source in zip(rates, sources, strict=True):
        habit = (rate / highest).clip(0.1, 1).astype(np.float16)
        yield np.where(source.weights == LEFT_OUT_WEIGHT, source.weights * habit, source.weights)


def _views(dataset: Dataset, model: Model, run: Run) -> Iterator[tuple[int, np.ndarray]]:
    """Yields rows and vectors: a photo's where it has one row, and that of the piece which a row is about.

    Some come again with the pooled block alone, which is all that there is of a user's model's vectors.
    """
    layout = model.card.layout
    with FeatureStore(public.research_library_dir()) as store:
        table = store.collect(model, dataset.paths, progress=run.progress("Finding pieces"))
        for row in np.flatnonzero(table.ready).tolist():
            features = table.features(row)
            views = [features.vector] if len(dataset.photo_rows[dataset.photo_of[row]]) == 1 else []
            if piece := _piece_meant(dataset, row, features, table.sizes[row]):
                views.append(piece.features.vector)
            if views and row % 3 == 0:
                views.append(np.zeros_like(features.vector))
                views[-1][layout.pooled] = views[row // 3 % (len(views) - 1)][layout.pooled]
            yield from ((row, vector) for vector in views)


def _piece_meant(dataset: Dataset, row: int, features: Features, size: np.ndarray) -> PieceFeatures | None:
    category, box = dataset.category(row), dataset.box(row)
    if len(features.pieces) == 1 and not box:
        return features.pieces[0]
    kinds = vocabulary.labels()[category].kinds if category else FOUND_CLOTHES[:3]
    if not box:
        return next((piece for piece in features.pieces if piece.kind in kinds), None)

    def fit(piece: PieceFeatures) -> float:
        return piece.box.iou(box.scaled(*1 / size)) + 0.3 * (piece.kind in kinds)

    is_accessory = kinds[0] in ACCESSORIES
    best = max((x for x in features.pieces if (x.kind in ACCESSORIES) == is_accessory), key=fit, default=None)
    return best if best and fit(best) > 0.55 else None
