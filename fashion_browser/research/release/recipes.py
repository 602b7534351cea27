"""What the two shipped models are trained on, and how."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from fashion_browser.datasets.dataset import UNKNOWN, Dataset, load_snapshot, save_snapshot
from fashion_browser.datasets.metrics import headline_scores
from fashion_browser.demo.archive import Style, write_demo_dataset
from fashion_browser.garments import CLOTHES, LabelSchema, Visibility
from fashion_browser.inference.card import SEARCH_FILE
from fashion_browser.inference.model import Model
from fashion_browser.inference.store import commercial_model_dir, default_model_dir
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.research.data import (
    choose_values,
    deepfashion,
    home_photos,
    research_library_dir,
    worn_photos,
)
from fashion_browser.research.release.prompts import COMMERCIAL_SCHEMA, described_labels, piece_kind
from fashion_browser.training.fitting import Run, fit
from fashion_browser.training.frozen import learn_features, training_examples
from fashion_browser.training.saving import (
    FeatureParts,
    calibrated_card,
    pack_arrays,
    search_arrays,
    write_model,
)
from fashion_browser.training.tags import (
    ClassifierShape,
    TagClassifier,
    VectorSet,
    label_counts,
    label_vectors,
    new_classifier,
    tag_stage,
)

FOLDS = 5
_DRAWING_SEED = 1000  # It differs from the demo's, so that the demo shows garments that no model has seen.
_DRAWING_HEIGHT = 320
_SCENES, _FLATS = 4200, 280
_DEFAULT_SCENES = 1050
_TAG_DRAWINGS = 200  # Of each style, for the default model's classifier.
_ONE_DRAWING_IN = 4
_FREE_CREDITS = ("drawn garments", "alexeygrigorev/clothing-dataset (CC0)")
_WORN_CREDIT = "Clothing Attributes (Chen, Gallagher and Girod 2012; research only)"
# For each label of the home photos: the categories that it may stand for, and the attributes that it implies.
_HOME_LABELS = {
    "T-Shirt": ("Tee", "short_sleeve no_dress"),
    "Polo": ("Polo", "short_sleeve no_dress"),
    "Undershirt": ("Tank", "sleeveless no_dress"),
    "Top": ("Top Tank", "no_dress"),
    "Blouse": ("Blouse", "no_dress"),
    "Shirt": ("Button-Down Flannel Blouse", "no_dress"),
    "Longsleeve": ("Sweater Top Cardigan Turtleneck Henley Hoodie", "long_sleeve no_dress"),
    "Hoodie": ("Hoodie", "long_sleeve no_dress"),
    "Blazer": ("Blazer", "long_sleeve no_dress"),
    "Outwear": ("Jacket Coat Parka", "no_dress"),
    "Dress": ("Dress", ""),
    "Body": ("Onesie", ""),
    "Pants": ("Jeans Chinos Joggers Leggings Sweatpants", "sleeveless no_neckline no_dress"),
    "Shorts": ("Shorts", "sleeveless no_neckline no_dress"),
    "Skirt": ("Skirt", "sleeveless no_neckline no_dress"),
}


# The training data


def _drawn_garments(style: Style, count: int, run: Run) -> Dataset:
    """Returns drawings with exact labels. They are drawn once, and kept beside the runs' folders."""
    folder = run.job.out.parent / f"{style}-{count}"
    if not (snapshot := folder.with_suffix(".npz")).exists():
        progress = run.progress(f"Drawing {style}")
        drawn = write_demo_dataset(
            folder, count, _DRAWING_SEED, style=style, height=_DRAWING_HEIGHT, progress=progress
        )
        save_snapshot(_renamed_split(drawn, "test", "train"), snapshot)
    return load_snapshot(snapshot)


def _home_garments(schema: LabelSchema, run: Run) -> Dataset:
    """Returns the train and val senders' garments, labelled in `schema`.

    Where a label covers several categories, SigLIP's text encoder chooses. Only the backbone's pooled
    vector is read, so no trained head has a part in it.
    """
    home, model = home_photos(), Model(default_model_dir())
    home = home.take(
        [row for row in range(len(home)) if home.category(row) in _HOME_LABELS and home.splits[row] != "test"]
    )
    with FeatureStore(research_library_dir()) as store:
        table = store.collect(model, home.paths, progress=run.progress("Naming the home photos"))
    fits = table.vectors[:, model.card.layout.pooled] @ described_labels(schema).T
    named = replace(Dataset.unlabelled(home.name, schema, home.paths), splits=home.splits)
    for row in np.flatnonzero(table.ready).tolist():
        categories, attributes = map(str.split, _HOME_LABELS[str(home.category(row))])
        if choices := [schema.categories.index(name) for name in categories if name in schema.categories]:
            named.categories[row] = choices[fits[row, choices].argmax()]
        choose_values(named, row, attributes)
    return named


def _mixed(name: str, schema: LabelSchema, sources: Sequence[Dataset]) -> Dataset:
    """Returns the datasets as one, with the first one's terms. Labels that `schema` lacks become unknown."""
    mixed = Dataset.unlabelled(name, schema, [path for source in sources for path in source.paths])
    start, numbers = 0, {category: number for number, category in enumerate(schema.categories)}
    for source in sources:
        rows, start = slice(start, start + len(source)), start + len(source)
        renumbered = [numbers.get(category, UNKNOWN) for category in source.schema.categories]
        mixed.categories[rows] = np.array([*renumbered, UNKNOWN])[source.categories]
        for column, attribute in enumerate(source.schema.attributes):
            if attribute in schema.attributes:
                mixed.attributes[rows, schema.attributes.index(attribute)] = source.attributes[:, column]
        for field in ("boxes", "landmarks", "visibility", "splits"):
            getattr(mixed, field)[rows] = getattr(source, field)
    return replace(mixed, terms=sources[0].terms)


def _renamed_split(dataset: Dataset, old: str, new: str) -> Dataset:
    return replace(dataset, splits=[new if split == old else split for split in dataset.splits])


def _free_data(schema: LabelSchema, run: Run) -> list[Dataset]:
    scenes, flats = _drawn_garments("scenes", _SCENES, run), _drawn_garments("flats", _FLATS, run)
    return [scenes, flats, _home_garments(schema, run)]


def _commercial_data(run: Run) -> Dataset:
    return _mixed("free garments", COMMERCIAL_SCHEMA, _free_data(COMMERCIAL_SCHEMA, run))


def _default_data(run: Run) -> Dataset:
    """Returns DeepFashion's worn garments, and other sources of garments that lie flat or hang."""
    fashion = deepfashion()
    scenes, *others = _free_data(fashion.schema, run)
    # Only DeepFashion's photos validate, since they calibrate the scores.
    extras = [extra.take(extra.rows_in("train")) for extra in (scenes.take(range(_DEFAULT_SCENES)), *others)]
    return _mixed(fashion.name, fashion.schema, [fashion, *extras])


def _default_tag_data(fashion: Dataset, run: Run) -> Dataset:
    """Returns the default classifier's data: DeepFashion's rows, drawings, home photos and snapshots."""
    extras = [
        *(_drawn_garments(style, _TAG_DRAWINGS, run) for style in ("scenes", "flats")),
        _home_garments(fashion.schema, run),
        worn_photos(fashion.schema),
    ]
    return _mixed(
        fashion.name, fashion.schema, [fashion, *(_renamed_split(x, "val", "train") for x in extras)]
    )


def _mostly_photos(dataset: Dataset) -> Dataset:
    """Takes most drawings out of the splits. They are too easy to calibrate on, and drown the photos."""
    drawn = (dataset.visibility != Visibility.UNKNOWN).any(axis=1)
    kept = (np.array(dataset.splits) == "train") & (np.arange(len(dataset)) % _ONE_DRAWING_IN == 0)
    return replace(dataset, splits=np.where(drawn & ~kept, "", dataset.splits).tolist())


# The recipes


@dataclass(frozen=True)
class Recipe:
    name: str
    description: str
    folder: Callable[[], Path]
    credits: tuple[str, ...]
    dataset: Callable[[Run], Dataset]
    landmark_epochs: int
    more_views: bool  # Whether each photo is also seen as a mirrored crop, and cut to its box.
    tag_epochs: int
    tag_rate: float
    shape: ClassifierShape
    described_attributes: bool  # If false, an attribute's text prior is its bare name.
    rebalancing: float  # The share of each category's log base rate that is taken out of its score.
    home_photos_a_class: int = 0  # Smaller classes of home photos are repeated, halfway up to this many.
    for_tags: Callable[[Dataset], Dataset] = lambda dataset: dataset


DEFAULT = Recipe(
    name="Default",
    description="Trained on DeepFashion: the most accurate, above all on garments that are worn.",
    folder=default_model_dir,
    credits=("deepfashion-fine", _WORN_CREDIT, *_FREE_CREDITS),
    dataset=_default_data,
    landmark_epochs=12,
    more_views=True,
    tag_epochs=10,
    tag_rate=2e-4,
    shape=ClassifierShape(garment_gain=0.6, part_gain=0.6, dropout=0.5),
    described_attributes=False,
    rebalancing=0.2,
    home_photos_a_class=144,
)
COMMERCIAL = Recipe(
    name="Commercial",
    description="Made from text prompts, CC0 photos and drawn garments, with nothing from DeepFashion.",
    folder=commercial_model_dir,
    credits=_FREE_CREDITS,
    dataset=_commercial_data,
    landmark_epochs=8,
    more_views=False,
    # The only worn garments that it sees are drawn, so it stays close to its text prior.
    tag_epochs=5,
    tag_rate=4e-4,
    shape=ClassifierShape(hidden=32),
    described_attributes=True,
    rebalancing=0.2,
    for_tags=_mostly_photos,
)


def build_model(recipe: Recipe, run: Run) -> None:
    """Trains the landmark head, the search projections and the classifier, and writes the model's folder."""
    views = {"second_view": recipe.more_views, "boxed_view": recipe.more_views}
    run = run.within(run.job.out, epochs=recipe.landmark_epochs, **views)
    parts, data = learn_features(recipe.dataset(run), run)
    subjects = np.vstack([parts.gate.weights, described_labels(data.dataset.schema)]) if parts.gate else None
    parts.files[SEARCH_FILE] = pack_arrays(search_arrays(data, subjects))
    # Boxed views help landmarks, but a third look at each photo draws rare classes from their text prior.
    unboxed = [not example.boxed for example in training_examples(data.dataset, run)]
    _write_classifier(
        recipe, parts, replace(data, vectors=data.vectors[unboxed], rows=data.rows[unboxed]), run
    )


def build_default_tags(run: Run) -> None:
    """Trains the default classifier again, on pieces too. Finding those takes a finished model."""
    model = Model(DEFAULT.folder())
    data = whole_and_piece_vectors(_default_tag_data(deepfashion(), run), model, run)
    scores = {name: model.card.scores[name] for name in ["landmark_ne_median"]}
    _write_classifier(DEFAULT, replace(FeatureParts.of(model), scores=scores), data, run)


def cross_validate(run: Run) -> dict[str, float]:
    """Scores the default classifier's recipe on DeepFashion's train and val photos, each when held out."""
    fashion = deepfashion()
    fashion = _renamed_split(
        fashion.take([*fashion.rows_in("train"), *fashion.rows_in("val")]), "val", "train"
    )
    data = whole_and_piece_vectors(_default_tag_data(fashion, run), Model(DEFAULT.folder()), run)
    # The first vectors are DeepFashion's whole photos. Identical files have equal vectors, and share a fold.
    pictures = np.unique(data.vectors[: len(fashion)], axis=0, return_inverse=True)[1]
    folds = np.random.default_rng(0).permutation(pictures.max() + 1)[pictures] % FOLDS
    scores = np.zeros((len(fashion), len(fashion.schema.categories) + len(fashion.schema.attributes)))
    for fold in range(FOLDS):
        held_out, splits = np.flatnonzero(folds == fold), np.array(data.dataset.splits)
        splits[held_out] = "test"
        rest = replace(data, dataset=replace(data.dataset, splits=splits.tolist()))
        classifier = _trained(DEFAULT, _with_repeats(rest, DEFAULT.home_photos_a_class), run)
        with torch.no_grad():
            scores[held_out] = classifier.probabilities(data.logits(classifier, held_out)).numpy()
    categories, attributes = np.hsplit(scores, [len(fashion.schema.categories)])
    return headline_scores(fashion, categories, attributes) | {"photos": len(fashion)}


def whole_and_piece_vectors(dataset: Dataset, model: Model, run: Run) -> VectorSet:
    """Returns the train and val photos' stored vectors, then those of the piece that each one's labels mean.

    A photo that can't be read, or a piece that isn't found, has NaN.
    """
    rows, layout = np.flatnonzero(np.isin(dataset.splits, ("train", "val"))), model.card.layout
    vectors = np.full((2, len(rows), layout.size), np.nan, np.float16)
    with FeatureStore(research_library_dir()) as store:
        table = store.collect(model, dataset.take(rows).paths, progress=run.progress("Finding pieces"))
        for place in np.flatnonzero(table.ready).tolist():
            category, box = dataset.categories[rows[place]], dataset.box(rows[place])
            types = (
                ["upper", "full"] if category == UNKNOWN else [CLOTHES[piece_kind(dataset.schema, category)]]
            )
            pieces = [piece for piece in table.features(place).pieces if CLOTHES.get(piece.kind) in types]
            if box:
                shares = box.scaled(*1 / table.sizes[place])
                pieces.sort(key=lambda piece: -piece.box.iou(shares))
            vectors[:, place] = (
                table.vectors[place],
                pieces[0].features.vector if pieces else vectors[1, place],
            )
    return VectorSet(dataset, layout, np.vstack([*vectors]), np.tile(rows, 2))


def _write_classifier(recipe: Recipe, parts: FeatureParts, data: VectorSet, run: Run) -> None:
    """Calibrates and scores a classifier on the validation photos, then trains one with those too."""
    data = _with_repeats(replace(data, dataset=recipe.for_tags(data.dataset)), recipe.home_photos_a_class)
    first = _trained(recipe, data, run)
    card = calibrated_card(parts, first, data, run.job.loss, run)
    card.name, card.description, card.training.data = recipe.name, recipe.description, list(recipe.credits)
    final = _trained(recipe, replace(data, dataset=_renamed_split(data.dataset, "val", "train")), run)
    final.scale, final.shift = first.scale, first.shift
    write_model(recipe.folder(), card, parts, final, data)


def _with_repeats(data: VectorSet, photos_a_class: int) -> VectorSet:
    """Repeats small classes of home photos, whose few blazers and hoodies would be lost among the jackets."""
    dataset = data.dataset
    at_home = np.isnan(dataset.boxes[:, 0]) & (dataset.categories != UNKNOWN)  # They have no boxes.
    categories, repeats = dataset.categories[at_home], np.ones(len(dataset), int)
    repeats[at_home] = np.rint(np.sqrt(photos_a_class / np.bincount(categories)[categories])).clip(min=1)
    places = np.repeat(np.arange(len(data.rows)), repeats[data.rows])
    return replace(data, vectors=data.vectors[places], rows=data.rows[places])


def _trained(recipe: Recipe, data: VectorSet, run: Run) -> TagClassifier:
    schema = data.dataset.schema
    count, text = len(schema.categories), described_labels(schema)
    if not recipe.described_attributes:
        text[count:] = label_vectors(LabelSchema((), schema.groups))
    classifier = new_classifier(data, recipe.shape, text, run.job.seed)
    stage = tag_stage(classifier, data, run.job.loss, recipe.tag_epochs)
    fit(replace(stage, learning_rate=recipe.tag_rate, validate=lambda: None, checkpointed=False), run)
    # In a softmax, w1 spans too little to rebalance, so part of each category's base rate is taken out.
    positives, known = label_counts(data.dataset, np.unique(data.rows[data.usable("train")]))
    classifier.text_bias[:count] -= recipe.rebalancing * ((positives + 1) / (known + 1)).log()[:count]
    return classifier
