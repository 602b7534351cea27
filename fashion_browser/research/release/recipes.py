"""From a shipped model's features to its folder."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.load import load_dataset
from fashion_browser.garments import CLOTHES, LabelSchema, Visibility
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference import card as names
from fashion_browser.inference.model import Model
from fashion_browser.research.release.prompts import COMMERCIAL_SCHEMA, described_labels, piece_kind
from fashion_browser.research.release.training_data import (
    HOME_SHEET,
    WORN_CREDIT,
    by_sender,
    drawn_garments,
    in_vocabulary,
    mix,
    worn_photos,
)
from fashion_browser.training.fitting import Run, fit
from fashion_browser.training.frozen import training_examples
from fashion_browser.training.saving import (
    FeatureParts,
    calibrated_card,
    pack_arrays,
    search_arrays,
    write_model,
)
from fashion_browser.training.tags import (
    Classifier,
    ClassifierShape,
    VectorSet,
    label_counts,
    label_vectors,
    new_classifier,
    tag_stage,
)
from fashion_browser.training.token_cache import VectorFile
from fashion_browser.workers import cores

_SCENES, _FLATS = 4200, 280
_DEFAULT_SCENES = 1050
_ONE_DRAWING_IN = 4
_FREE_CREDITS = ("drawn garments", "alexeygrigorev/clothing-dataset (CC0)")


@dataclass(frozen=True)
class Recipe:
    name: str
    description: str
    folder: str  # Within models/.
    credits: tuple[str, ...]
    dataset: Callable[[Path, Path, Run], Dataset]  # From the data's folder and one to work in.
    landmark_epochs: int
    more_views: bool  # Each photo is also seen as a mirrored crop, and cut to its box.
    tag_epochs: int
    tag_rate: float
    shape: ClassifierShape
    described_attributes: bool  # Otherwise an attribute's prior is its bare name.
    rebalancing: float
    home_photos_a_class: int = 0  # Smaller classes of them are repeated, halfway up to this many.
    for_tags: Callable[[Dataset], Dataset] = lambda dataset: dataset


def _default_data(data: Path, work: Path, run: Run) -> Dataset:
    """DeepFashion shows garments worn. The others add those that lie flat or hang."""
    fashion = load_dataset(data / "deepfashion-fine")
    scenes, flats, home = _free_data(data, work, fashion.schema, run)
    # Validation stays DeepFashion's, since it calibrates the scores.
    extras = [one.take(one.rows_in("train")) for one in (scenes.take(range(_DEFAULT_SCENES)), flats, home)]
    return replace(mix(fashion.name, fashion.schema, [fashion, *extras]), terms=fashion.terms)


def tag_data(data: Path, work: Path, run: Run) -> Dataset:
    """For the default model's classifier: fewer drawings, and snapshots of people too."""
    fashion = load_dataset(data / "deepfashion-fine")
    extras = [
        drawn_garments(work, "scenes", 200, run),
        drawn_garments(work, "flats", 200, run),
        in_vocabulary(by_sender(data / HOME_SHEET), fashion.schema, run),
        worn_photos(data / "worn", fashion.schema),
    ]
    extras = [replace(one, splits=[split.replace("val", "train") for split in one.splits]) for one in extras]
    return replace(mix(fashion.name, fashion.schema, [fashion, *extras]), terms=fashion.terms)


def _commercial_data(data: Path, work: Path, run: Run) -> Dataset:
    return mix("free garments", COMMERCIAL_SCHEMA, _free_data(data, work, COMMERCIAL_SCHEMA, run))


def _free_data(data: Path, work: Path, schema: LabelSchema, run: Run) -> tuple[Dataset, Dataset, Dataset]:
    return (
        drawn_garments(work, "scenes", _SCENES, run),
        drawn_garments(work, "flats", _FLATS, run),
        in_vocabulary(by_sender(data / HOME_SHEET), schema, run),
    )


def _mostly_photos(dataset: Dataset) -> Dataset:
    """Drawings are too easy to calibrate on, and all of them would drown the photos."""
    drawn = (dataset.visibility != Visibility.UNKNOWN).any(axis=1)
    kept = (np.array(dataset.splits) == "train") & (np.arange(len(dataset)) % _ONE_DRAWING_IN == 0)
    return replace(dataset, splits=np.where(drawn & ~kept, "", dataset.splits).tolist())


RECIPES = (
    Recipe(
        name="Default",
        description="Trained on DeepFashion: the most accurate, above all on garments that are worn.",
        folder=".",
        credits=("deepfashion-fine", WORN_CREDIT, *_FREE_CREDITS),
        dataset=_default_data,
        landmark_epochs=12,
        more_views=True,
        tag_epochs=10,
        tag_rate=2e-4,
        shape=ClassifierShape(garment_gain=0.6, part_gain=0.6, dropout=0.5),
        described_attributes=False,
        rebalancing=0.2,
        home_photos_a_class=144,
    ),
    Recipe(
        name="Commercial",
        description="Made from text prompts, CC0 photos and drawn garments, with nothing from DeepFashion.",
        folder="commercial",
        credits=_FREE_CREDITS,
        dataset=_commercial_data,
        landmark_epochs=8,
        more_views=False,
        # It sees no worn garment but drawn ones, so it stays close to its text prior.
        tag_epochs=5,
        tag_rate=4e-4,
        shape=ClassifierShape(hidden=32),
        described_attributes=True,
        rebalancing=0.2,
        for_tags=_mostly_photos,
    ),
)


def whole_and_piece(dataset: Dataset, model: Model, path: Path, run: Run) -> VectorSet:
    """Vectors of the whole photos, then of their pieces, with NaN where that piece isn't found."""
    rows, layout = np.flatnonzero(np.isin(dataset.splits, ("train", "val"))), model.card.layout
    file = VectorFile(path, len(rows), 2 * layout.learned.stop, resume=True)

    def vectors(row: int) -> np.ndarray:
        photo, category = load_photo(dataset.paths[row]), dataset.categories[row]
        features = model.extract(photo, background=True)
        wanted = (
            ("upper", "full") if category == UNKNOWN else (CLOTHES[piece_kind(dataset.schema, category)],)
        )
        pieces = [piece for piece in features.pieces if CLOTHES.get(piece.kind) in wanted]
        if box := dataset.box(row):
            shares = box.scaled(1 / photo.width, 1 / photo.height)
            pieces.sort(key=lambda piece: -piece.box.iou(shares))
        piece = pieces[0].features.vector if pieces else np.full(layout.size, np.nan)
        return np.concatenate([features.vector[layout.learned], piece[layout.learned]])

    with ThreadPoolExecutor(cores()) as pool:
        for places in file.missing(run.progress("Finding pieces")):
            file.vectors[list(places)] = list(pool.map(vectors, rows[list(places)].tolist()))
    return VectorSet(dataset, layout, np.vstack(np.hsplit(file.vectors, 2)), np.tile(rows, 2))


def finish(folder: Path, recipe: Recipe, parts: FeatureParts, data: VectorSet, run: Run) -> None:
    described = described_labels(data.dataset.schema)
    subjects = np.vstack([parts.gate.weights, described]) if parts.gate else None
    parts.files[names.SEARCH_FILE] = pack_arrays(search_arrays(data, subjects))
    write_tags(folder, recipe, parts, _without_boxed_views(data, run), run)


def write_tags(folder: Path, recipe: Recipe, parts: FeatureParts, data: VectorSet, run: Run) -> None:
    """Calibrates and scores on the validation photos, then trains again with them too."""
    schema, text = data.dataset.schema, described_labels(data.dataset.schema)
    if not recipe.described_attributes:
        count = len(schema.categories)
        text = np.vstack([text[:count], label_vectors(schema)[count:]])

    data = _with_repeats(replace(data, dataset=recipe.for_tags(data.dataset)), recipe.home_photos_a_class)
    trial = _trained(recipe, data, text, run)
    card = calibrated_card(parts, trial, data, run.job.loss, run)
    card.description, card.training.data = recipe.description, list(recipe.credits)

    splits = [split.replace("val", "train") for split in data.dataset.splits]
    final = _trained(recipe, replace(data, dataset=replace(data.dataset, splits=splits)), text, run)
    final.scale, final.shift = trial.scale, trial.shift
    write_model(folder, card, parts, final, data)


def _without_boxed_views(data: VectorSet, run: Run) -> VectorSet:
    """They help landmarks, but a third look at each photo draws rare classes away from their text prior."""
    kept = [not example.boxed for example in training_examples(data.dataset, run)]
    return replace(data, vectors=data.vectors[kept], rows=data.rows[kept])


def _with_repeats(data: VectorSet, photos_a_class: int) -> VectorSet:
    """Or the few blazers and hoodies at home would be lost among the jackets and sweaters there."""
    dataset = data.dataset
    at_home = np.isnan(dataset.boxes[:, 0]) & (dataset.categories != UNKNOWN)  # Only they have no box.
    categories, repeats = dataset.categories[at_home], np.ones(len(dataset), int)
    repeats[at_home] = np.rint(np.sqrt(photos_a_class / np.bincount(categories)[categories])).clip(min=1)
    places = np.repeat(np.arange(len(data.rows)), repeats[data.rows])
    return replace(data, vectors=data.vectors[places], rows=data.rows[places])


def _trained(recipe: Recipe, data: VectorSet, text: np.ndarray, run: Run) -> Classifier:
    classifier = new_classifier(data, recipe.shape, text, run.job.seed)
    stage = tag_stage(classifier, data, run.job.loss, recipe.tag_epochs)
    fit(replace(stage, learning_rate=recipe.tag_rate, validate=lambda: None, checkpointed=False), run)
    # In a softmax, w1 spans too little to rebalance, so part of each category's base rate is taken out.
    count = len(data.dataset.schema.categories)
    positives, known = label_counts(data.dataset, np.unique(data.rows[data.usable("train")]))
    classifier.text_bias[:count] -= recipe.rebalancing * ((positives + 1) / (known + 1)).log()[:count]
    return classifier
