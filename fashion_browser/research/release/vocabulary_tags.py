"""Trains the shipped models' classifiers, which score the whole vocabulary, and their colour names.

The network, its loss and the reading of descriptions are those of any training run. Beyond that, each label
is blended with its text vector and calibrated by cross-validation, as many have few photos or none.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fashion_browser import vocabulary
from fashion_browser.datasets.dataset import UNKNOWN, Dataset, load_snapshot, save_snapshot
from fashion_browser.datasets.descriptions import LEFT_OUT_WEIGHT
from fashion_browser.datasets.metrics import flag_scores, mean
from fashion_browser.datasets.report import Scores, report_by_vocabulary
from fashion_browser.demo.folders import Style, write_demo_dataset
from fashion_browser.garments import ACCESSORIES, CLOTHES, FOUND_CLOTHES
from fashion_browser.imaging.colours import FAMILIES, HISTOGRAM_SIZE
from fashion_browser.inference.card import COLOURS_FILE, Calibration, ModelCard, VectorLayout
from fashion_browser.inference.features import Features, PieceFeatures
from fashion_browser.inference.model import Model
from fashion_browser.inference.store import commercial_model_dir, default_model_dir
from fashion_browser.inference.tags import LIKELY, colour_inputs, decide_vocabulary_labels
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.research import data as public
from fashion_browser.research import vocabulary_data
from fashion_browser.research.release.text_vectors import attribute_vectors, category_vectors, colour_vectors
from fashion_browser.research.vocabulary_data import COLUMN, LEAST_PHOTOS, SCHEMA, Source
from fashion_browser.training.fitting import Run
from fashion_browser.training.saving import ModelDraft, pack_arrays, write_model
from fashion_browser.training.tags import (
    ClassifierShape,
    TagClassifier,
    VectorSet,
    best_thresholds,
    label_counts,
    minimise,
    softmax_scale,
    trained_classifier,
)

# What they learn from: the public photos' stored vectors, whole and as pieces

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
        splits = [split.replace("test", "train") for split in drawn.splits]
        save_snapshot(replace(drawn, splits=splits), snapshot)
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
    fits = table.vectors[:, model.card.layout.pooled] @ category_vectors().T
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


def _default_data(model: Model, run: Run, splits: Sequence[str] = ("train", "val")) -> VectorSet:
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


def _commercial_data(run: Run) -> VectorSet:
    """Returns the free sources' pooled vectors. Those are the backbone's own, whichever model stored them."""
    model = Model(default_model_dir())
    # Text knows real prints better than drawings do.
    sources = _free_sources(run, unlearned=["fit", "pattern"])
    dataset, weights = _joined([source.take("train", "val") for source in sources])
    with FeatureStore(public.research_library_dir()) as store:
        table = store.collect(model, dataset.paths, progress=run.progress("Analysing drawings"))
    rows, layout = np.flatnonzero(table.ready), model.card.layout
    table.vectors[:, layout.pooled_size :] = 0
    return VectorSet(dataset, layout, table.vectors[rows], rows, weights)


def _joined(sources: Sequence[Source]) -> Source:
    dataset = public.joined("vocabulary", SCHEMA, [source.dataset for source in sources])
    weights = np.vstack(list(_weights_by_usage(sources)))
    misfits = ~_applicable(dataset) & (dataset.attributes != 1)
    dataset.attributes[misfits], weights[misfits] = 0, _MISFIT_WEIGHT
    return Source(dataset, weights)


def _applicable(dataset: Dataset) -> np.ndarray:
    """Returns a mask of the attributes that each row's kind can have: all, where its category is unknown."""
    labels = vocabulary.labels()
    kinds = [labels[category].kind for category in SCHEMA.categories]
    by_category = [[kind in labels[name].kinds for name in SCHEMA.attributes] for kind in kinds]
    return np.vstack([by_category, np.ones(len(SCHEMA.attributes), bool)])[dataset.categories]


def _weights_by_usage(sources: Sequence[Source]) -> Iterator[np.ndarray]:
    """Yields each source's weights. One that seldom uses a word says little by leaving it out."""
    rates = []
    for dataset, weights in sources:
        counted = _applicable(dataset) & (weights > 0)
        rates.append(((dataset.attributes == 1) & counted).sum(0) / (counted.sum(0) + 20) + 1e-3)
    described = np.array([(source.weights == LEFT_OUT_WEIGHT).any() for source in sources])
    highest = np.array(rates)[described].max(axis=0, initial=1e-3)
    for rate, source in zip(rates, sources, strict=True):
        usage = (rate / highest).clip(0.1, 1).astype(np.float16)
        yield np.where(source.weights == LEFT_OUT_WEIGHT, source.weights * usage, source.weights)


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
            if piece := _labelled_piece(dataset, row, features, table.sizes[row]):
                views.append(piece.features.vector)
            if views and row % 3 == 0:
                views.append(np.zeros_like(features.vector))
                views[-1][layout.pooled] = views[row // 3 % (len(views) - 1)][layout.pooled]
            yield from ((row, vector) for vector in views)


def _labelled_piece(dataset: Dataset, row: int, features: Features, size: np.ndarray) -> PieceFeatures | None:
    """Returns the found piece that the row is about, if any."""
    category, box = dataset.category(row), dataset.box(row)
    if len(features.pieces) == 1 and not box:
        return features.pieces[0]
    kinds = vocabulary.labels()[category].kinds if category else FOUND_CLOTHES[:3]
    if not box:
        return next((piece for piece in features.pieces if piece.kind in kinds), None)

    def fit(piece: PieceFeatures) -> float:
        return piece.box.iou(box.scaled(*1 / size)) + 0.3 * (piece.kind in kinds)

    is_accessory = kinds[0] in ACCESSORIES
    alike = (piece for piece in features.pieces if (piece.kind in ACCESSORIES) == is_accessory)
    best = max(alike, key=fit, default=None)
    return best if best and fit(best) > 0.55 else None


# The classifiers

_FOLDS = 3
_CATEGORIES = len(SCHEMA.categories)
_REBALANCING = 0.25  # The share of a category's log base rate that is taken out, as w1 spans too little.
# A label's logit from its text alone is this scale times the cosine, less the cosine from which it holds.
_CATEGORY_SCALE, _ATTRIBUTE_SCALE, _HOLDS_FROM = 110, 45, 0.07
_OVERLOOKED = 0.45  # Labellers and descriptions miss details, so a learned one's logit is this much too low.
# An attribute with few photos also holds where its text fits better than it fits this share of those without.
_FEW_PHOTOS, _UNUSUAL = 200, 0.992
_COLOUR_TEXT_SCALE = 7  # Against a distance that runs from 0 to 1.
# By its text alone, a plain dress is as likely a sundress or a kurta. These start ahead of the rest.
_EVERYDAY = (
    "Tee Button-Down Blouse Tank Sweater Sweatshirt Hoodie Cardigan Jacket Blazer Coat Dress Jumpsuit "
    "Romper Skirt Trousers Jeans Leggings Shorts"
)
_EVERYDAY_LEAD = 2.5
# DeepFashion calls any dress above the calf mini, any high neck a crew neck, lace embroidered, and any thin
# cloth chiffon. A classifier that learned from it shows these only where it is surer.
_LOOSELY_USED = {"mini_length": 0.88, "crew_neckline": 0.8, "embroidered": 0.9, "chiffon": 0.72}

# Of the default model, beside the free sources.
_CREDITS = [
    "deepfashion-fine",
    "H&M's catalogue (no terms stated; non-commercial)",
    "CrowdFlower's dress patterns (research only)",
    "Clothing Attributes (Chen, Gallagher and Girod 2012; research only)",
    "Clothing Co-Parsing (Yang, Luo and Lin 2014)",
]


class TagRecipe(NamedTuple):
    shape: ClassifierShape
    epochs: int
    learning_rate: float
    half_trusted_at: int  # With this many designs, what was learned counts as much as a label's text.


DEFAULT = TagRecipe(
    ClassifierShape(garment_gain=0.6, part_gain=0.6, hidden=384, dropout=0.45), 10, 5e-4, half_trusted_at=3
)
COMMERCIAL = TagRecipe(ClassifierShape(garment_gain=0, part_gain=0, hidden=32), 5, 4e-4, half_trusted_at=120)


class VocabularyClassifier(nn.Module):
    """Blends what was learned of each label, if anything, with what its text vector says."""

    learned: TagClassifier
    text: Tensor
    text_bias: Tensor
    blend: Tensor
    trust: Tensor
    scale: Tensor
    text_alone_from: Tensor

    def __init__(self, layout: VectorLayout) -> None:
        super().__init__()
        self.layout, count = layout, len(SCHEMA.attributes)
        attributes, holds_from = attribute_vectors(), np.full(count, _HOLDS_FROM, np.float32)
        # Whatever has a bodice has one of these, so the best of them needs no lead over other garments.
        sleeves = [COLUMN[name] for name in ("long_sleeve", "short_sleeve", "sleeveless")]
        attributes[sleeves] -= attributes[sleeves].mean(axis=0)
        holds_from[sleeves] = 0.01
        # These names describe nothing, and hold where nothing else of their group does.
        usual = [COLUMN[name] for name in ("no_dress", "conventional")]
        attributes[usual], holds_from[usual] = 0, -0.02
        text = np.vstack([_CATEGORY_SCALE * category_vectors(), _ATTRIBUTE_SCALE * attributes])
        self.register_buffer("text", torch.from_numpy(text).T.contiguous())
        lead = _EVERYDAY_LEAD * np.isin(SCHEMA.categories, _EVERYDAY.split())
        self.register_buffer("text_bias", torch.tensor([*lead, *-_ATTRIBUTE_SCALE * holds_from]).float())
        # An attribute's logit is a sum of the learned one, the text's and 1, with these weights.
        self.register_buffer("blend", torch.tensor([[0.0], [1.0], [0.0]]).repeat(1, count))
        self.register_buffer("trust", torch.zeros(_CATEGORIES))  # In what was learned of each category.
        self.register_buffer("scale", torch.ones(1))  # Of the categories' learned logits.
        # From this text logit, an attribute holds whatever was learned. At first it is out of reach.
        self.register_buffer("text_alone_from", torch.full((count,), 99.0))

    def text_logits(self, vectors: Tensor) -> Tensor:
        return functional.normalize(vectors[:, self.layout.pooled], dim=1) @ self.text + self.text_bias

    def forward(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        return self.blended(self.learned.logits(vectors), self.text_logits(vectors))

    def blended(self, learned: Tensor, text: Tensor) -> tuple[Tensor, Tensor]:
        """Returns probabilities. A category with few photos keeps the share that its text gives it."""
        from_text = text[:, :_CATEGORIES].softmax(1) * (1 - self.trust)
        rest = (1 - from_text.sum(1, keepdim=True)).clamp(min=0)
        logits = (
            learned[:, _CATEGORIES:] * self.blend[0] + text[:, _CATEGORIES:] * self.blend[1] + self.blend[2]
        )
        logits = torch.maximum(logits, 2 * (text[:, _CATEGORIES:] - self.text_alone_from))
        return from_text + rest * (self.scale * learned[:, :_CATEGORIES]).softmax(1), logits.sigmoid()


def _trained(data: VectorSet, training: np.ndarray, recipe: TagRecipe, run: Run) -> TagClassifier:
    """Returns a classifier that has learned from the rows of the mask `training`."""
    text, run = np.vstack([category_vectors(), attribute_vectors()]), run.changed(epochs=recipe.epochs)
    classifier = trained_classifier(data.training_on(training), recipe.shape, text, run, recipe.learning_rate)
    positives, known = label_counts(data.dataset, np.flatnonzero(training))
    classifier.text_bias[:_CATEGORIES] -= _REBALANCING * ((positives + 5) / (known + 5)).log()[:_CATEGORIES]
    return classifier


def _cross_validated(data: VectorSet, recipe: TagRecipe, run: Run) -> tuple[VocabularyClassifier, Tensor]:
    """Returns the finished classifier, and each vector's logits from one that didn't learn its design."""
    folds = np.array([zlib.crc32(item.encode()) % _FOLDS for item in data.dataset.items])
    logits = torch.zeros(len(data.rows), _CATEGORIES + len(SCHEMA.attributes))
    for fold in range(_FOLDS):
        held_out = np.flatnonzero(folds[data.rows] == fold)
        logits[held_out] = data.logits(_trained(data, folds != fold, recipe, run), held_out)
    classifier = VocabularyClassifier(data.layout)
    _calibrate(classifier, data, logits, recipe)
    classifier.learned = _trained(data, np.ones(len(data.dataset), bool), recipe, run)
    return classifier.eval(), logits


def _calibrate(classifier: VocabularyClassifier, data: VectorSet, learned: Tensor, recipe: TagRecipe) -> None:
    """Fits the classifier's blends to the held-out logits."""
    dataset, everything = data.dataset, np.arange(len(data.rows))
    text = classifier.text_logits(torch.from_numpy(data.vectors[:, data.layout.pooled]).float())
    designs = label_counts(dataset, np.unique(dataset.items, return_index=True)[1])[0]
    in_photos = label_counts(dataset, np.arange(len(dataset)))[0]
    designs = torch.maximum(designs, in_photos / 5)  # An outfit, or a sender's photos, count as one item.
    trust = designs / (designs + recipe.half_trusted_at)
    classifier.trust.copy_(1 - (1 - trust[:_CATEGORIES]) ** 2)

    targets, weights = data.targets(everything), data.weights(everything)
    assert weights is not None
    classifier.scale.fill_(softmax_scale(learned[:, :_CATEGORIES], targets[:, :_CATEGORIES]))
    weights[:, _CATEGORIES:] *= torch.from_numpy(_applicable(dataset)[data.rows])
    for index, name in enumerate(SCHEMA.attributes):
        column, label = _CATEGORIES + index, vocabulary.labels()[name]
        known = weights[:, column] > 0
        inputs = torch.stack([learned[known, column], text[known, column], torch.ones(int(known.sum()))], 1)
        truth = targets[known, column].float()
        classifier.blend[:, index] = _blend(inputs, truth, weights[known, column], float(trust[column]))
        lacking = known & (targets[:, column] == 0)
        # A few plain tweeds teach nothing of a bouclé. Rare prints are left out, as they displace right ones.
        if in_photos[column] < _FEW_PHOTOS and lacking.any() and not label.quiet and label.group != "pattern":
            classifier.text_alone_from[index] = text[lacking, column].quantile(_UNUSUAL).clamp(min=0.3)
    classifier.blend[2] += _OVERLOOKED * trust[_CATEGORIES:]


def _blend(inputs: Tensor, truth: Tensor, weights: Tensor, trust: float) -> Tensor:
    """Returns a logistic regression's weights. With few photos, they stay near those that `trust` gives."""
    start, freedom = torch.tensor([trust, 1 - trust, 0]), torch.tensor([0.2, 0.2, 1]) * max(trust, 0.2)
    loss = nn.BCEWithLogitsLoss(weights / 2, reduction="sum")
    change = minimise(lambda change: loss(inputs @ (start + freedom * change), truth), 3)
    return start + freedom * torch.from_numpy(change).float()


def _text_colour_weights(layout: VectorLayout) -> np.ndarray:
    """Returns the weights on `colour_inputs` that text alone gives: its vote, less each family's distance."""
    count = len(FAMILIES)
    blocks = [_COLOUR_TEXT_SCALE * colour_vectors().T, np.zeros((HISTOGRAM_SIZE, count)), -np.eye(count)]
    return np.vstack([*blocks, np.zeros((1, count))]).astype(np.float32)


def _learned_colour_weights(model: Model) -> np.ndarray:
    """Fits those weights to the names of the catalogue's plain products, with rare families weighted up."""
    dataset, layout = vocabulary_data.catalogue().take("train", "val").dataset, model.card.layout
    dataset = dataset.take(np.flatnonzero(dataset.columns["colour"]))
    with FeatureStore(public.research_library_dir()) as store:
        table = store.collect(model, dataset.paths)
        pieces = [table.features(row).main for row in range(len(dataset))]
    histograms = np.array([piece.vector[layout.colour] for piece in pieces])
    main_colours = [piece.colours[0] for piece in pieces]
    inputs = colour_inputs(table.vectors[:, layout.pooled], histograms, main_colours)
    labels = torch.tensor([list(FAMILIES).index(name) for name in dataset.columns["colour"]])
    balance = (torch.bincount(labels, minlength=len(FAMILIES)) + 1.0) ** -0.3
    start, values = 4 * torch.from_numpy(_text_colour_weights(layout)), torch.from_numpy(inputs).float()
    freedom = torch.full((len(start), 1), 10.0)
    freedom[layout.pooled_size :] = 6

    def loss(change: Tensor) -> Tensor:
        logits = values @ (start + freedom * change.view(start.shape))
        return functional.cross_entropy(logits, labels, balance / balance[labels].mean(), reduction="sum")

    change = torch.from_numpy(minimise(loss, start.numel())).float()
    return (start + freedom * change.view(start.shape)).numpy()


def _deepfashion_scores(
    classifier: VocabularyClassifier, data: VectorSet, held_out: Tensor
) -> dict[str, float]:
    """Scores DeepFashion's train and val photos, whole and under its own labels, from held-out logits."""
    fashion = public.deepfashion().take_splits("train", "val")
    rows, views = np.unique(data.rows[data.rows < len(fashion)], return_index=True)
    categories, attributes = classifier.blended(held_out[views], classifier.text_logits(data.inputs(views)))
    every = np.ones(len(rows), bool)
    tags = decide_vocabulary_labels(
        categories.numpy(), attributes.numpy(), [None] * len(rows), every, every, SCHEMA
    )
    scores = Scores(SCHEMA, tags.categories, tags.attributes, tags.present)
    report = report_by_vocabulary(fashion.take(rows), scores)
    return {name: round(score, 4) for name, score in report.headline.items()} | {"photos": len(rows)}


def write_default_tags(run: Run) -> None:
    model = Model(default_model_dir())
    data = _default_data(model, run)
    classifier, held_out = _cross_validated(data, DEFAULT, run)
    card = _new_card(model, data, _deepfashion_scores(classifier, data, held_out), _CREDITS)
    card.calibration.thresholds = [_LOOSELY_USED.get(name, LIKELY) for name in SCHEMA.attributes]
    write_model(model.folder, card, _draft(model, _learned_colour_weights(model)), classifier, data)


def write_commercial_tags(run: Run) -> None:
    model, data = Model(commercial_model_dir()), _commercial_data(run)
    classifier = _cross_validated(data, COMMERCIAL, run)[0]
    draft = _draft(model, _text_colour_weights(data.layout))
    write_model(model.folder, _new_card(model, data, {}, []), draft, classifier, data)


def _draft(model: Model, colour_weights: np.ndarray) -> ModelDraft:
    draft = ModelDraft.of(model)
    draft.files[COLOURS_FILE] = pack_arrays({"weights": colour_weights.astype(np.float16)})
    return draft


def _new_card(model: Model, data: VectorSet, scores: dict[str, float], credits: list[str]) -> ModelCard:
    card = model.card.model_copy(deep=True)
    card.labels, card.vocabulary, card.calibration = SCHEMA, True, Calibration()
    card.scores = scores | {name: score for name, score in card.scores.items() if name.startswith("landmark")}
    card.training.data, card.training.photos = [*credits, *public.FREE_CREDITS], len(data.dataset.photos)
    return card


def loss_rows(run: Run) -> list[Sequence[object]]:
    """Returns docs/paper.md's table of the paper's loss against others, on the vocabulary's long tail.

    Each loss trains on the train splits, and is scored on the attributes of the test splits' photos.
    """
    data = _default_data(Model(default_model_dir()), run, ("train", "val", "test"))
    dataset = data.dataset
    splits, first_views = np.array(dataset.splits), np.unique(data.rows, return_index=True)[1]
    val, test = (first_views[splits[data.rows[first_views]] == split] for split in ("val", "test"))
    dataset_truth = np.where(_applicable(dataset), dataset.attributes, UNKNOWN)
    truth, photos = dataset_truth[data.rows[test]], (dataset_truth[splits == "train"] == 1).sum(axis=0)
    scored = np.flatnonzero((truth == 1).sum(axis=0) >= LEAST_PHOTOS)
    thirds = np.array_split(scored[np.argsort(-photos[scored], kind="stable")], 3)
    rows: list[Sequence[object]] = [
        ["loss", "precision", "recall", "F1", "head", "middle", "tail", "tuned"],
        ["attributes", "", "", len(scored), *map(len, thirds), ""],
        ["training photos, median", "", "", "", *(int(np.median(photos[third])) for third in thirds), ""],
    ]
    for loss, title in {"bce": "`bce`", "focal": "`focal`", "cost-sensitive": "w1 + w2"}.items():
        classifier = _trained(data, splits == "train", DEFAULT, run.changed(loss=loss))
        on_val, on_test = (data.logits(classifier, views)[:, _CATEGORIES:].sigmoid() for views in (val, test))
        thresholds = best_thresholds(on_val, on_val.new_tensor(dataset_truth[data.rows[val]]))
        plain, tuned = (flag_scores(truth, (on_test >= least).numpy()) for least in (0.5, thresholds))
        overall = (mean(values[scored]) for values in (plain.precision, plain.recall, plain.f1))
        rows.append([title, *overall, *(mean(plain.f1[third]) for third in thirds), mean(tuned.f1[scored])])
    return rows
