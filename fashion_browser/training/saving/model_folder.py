"""Assembles a trained model's files and card."""

import hashlib
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

import numpy as np

from fashion_browser.files import write_atomically
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference import card as names
from fashion_browser.inference.card import BackboneInfo, Calibration, ModelCard, TrainingRecord, VectorLayout
from fashion_browser.inference.learned import LearnedPhotos
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import GarmentGate
from fashion_browser.jobs.job import LossName
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.saving.export import export_classifier, round_to_half
from fashion_browser.training.tags.calibration import calibrate
from fashion_browser.training.tags.classifier import Classifier
from fashion_browser.training.tags.stage import VectorSet

_SETTINGS = {"backbone", "fine_tune", "epochs", "seed", "second_view"}


@dataclass
class FeatureParts:
    """Everything in a model but its classifier."""

    backbone: BackboneInfo
    preprocessing: Preprocessing
    layout: VectorLayout
    files: dict[str, bytes]
    terms: list[str] = field(default_factory=list)
    data: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    fine_tuned: bool = False

    @property
    def gate(self) -> GarmentGate | None:
        packed = self.files.get(names.GATE_FILE)
        return GarmentGate(**np.load(BytesIO(packed), allow_pickle=False)) if packed else None

    @classmethod
    def of(cls, model: Model) -> "FeatureParts":
        card = model.card
        kept = [name for name in names.MODEL_FILES if name in card.files and name != names.CLASSIFIER_FILE]
        files = {name: (model.folder / name).read_bytes() for name in kept}
        return cls(
            card.backbone,
            card.preprocessing,
            card.layout,
            files,
            terms=card.terms,
            data=card.training.data,
            fine_tuned=card.training.fine_tuned,
        )


def pack_arrays(arrays: dict[str, np.ndarray]) -> bytes:
    buffer = BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def save_model(
    folder: Path, parts: FeatureParts, classifier: Classifier, data: VectorSet, loss: LossName, run: Run
) -> ModelCard:
    card = calibrated_card(parts, classifier, data, loss, run)
    return write_model(folder, card, parts, classifier, data)


def calibrated_card(
    parts: FeatureParts, classifier: Classifier, data: VectorSet, loss: LossName, run: Run
) -> ModelCard:
    """Calibrates and scores the classifier on the validation photos."""
    dataset, val = data.dataset, data.sample("val")
    round_to_half(classifier)
    calibration, scores = Calibration(), dict(parts.scores)
    if len(val):
        calibration = calibrate(classifier, data.logits(classifier, val), data.flags(val))
        scores |= data.scores(classifier, val, np.array(calibration.thresholds))
    calibration.other_categories = _other_categories(parts, data)
    return ModelCard(
        name=run.job.name,
        backbone=parts.backbone,
        preprocessing=parts.preprocessing,
        labels=dataset.schema,
        layout=parts.layout,
        calibration=calibration,
        training=TrainingRecord(
            data=list(dict.fromkeys([*parts.data, dataset.name])),
            photos=len(np.unique(dataset.photo_of[dataset.rows_in("train")])),
            loss=loss,
            seed=run.job.seed,
            fine_tuned=parts.fine_tuned,
            fingerprint=run.job.fingerprint,
            settings=run.job.model_dump(include=_SETTINGS) | {"loss": loss},
        ),
        terms=[terms for terms in dict.fromkeys([*parts.terms, dataset.terms]) if terms],
        scores={name: round(value, 4) for name, value in scores.items()},
    )


def write_model(
    folder: Path, card: ModelCard, parts: FeatureParts, classifier: Classifier, data: VectorSet
) -> ModelCard:
    """The card goes last: until then the folder is not a model."""
    graph = export_classifier(classifier, data.inputs(data.readable("train")[:64]))
    learned = LearnedPhotos.of(data.dataset)
    files = parts.files | {names.CLASSIFIER_FILE: graph, names.LEARNED_FILE: learned.pack()}
    card = card.model_copy(
        update={"files": {name: hashlib.sha256(file).hexdigest() for name, file in files.items()}}
    )
    for name, file in files.items():
        write_atomically(folder / name, file)
    names.write_card(folder, card)
    for name in set(names.MODEL_FILES) - set(files):
        (folder / name).unlink(missing_ok=True)
    return card


def _other_categories(parts: FeatureParts, data: VectorSet) -> list[str]:
    """Categories whose training photos or pieces are mostly not garments."""
    if not (gate := parts.gate) or not len(places := data.sample("train")):
        return []
    vectors = data.inputs(places).numpy()
    # An accessory's piece has no garment block, though the gate takes shoes on a person for a garment.
    passed = gate.passes(vectors[:, parts.layout.pooled]) & vectors[:, parts.layout.garment].any(axis=1)
    labels = data.dataset.categories[data.rows[places]]
    return [
        name
        for index, name in enumerate(data.dataset.schema.categories)
        if 2 * passed[labels == index].sum() < (labels == index).sum()
    ]
