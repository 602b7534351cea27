"""Gives every score that a dataset's labels allow, including how many of its pieces the model finds."""

from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fashion_browser.curation.training import without_parts
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.metrics import DetectionScores, headline_scores, mean
from fashion_browser.datasets.report import (
    Accepted,
    ClassReport,
    Label,
    accepted_places,
    describe_unscored,
)
from fashion_browser.evaluation.answers import Answers, choose_photos, collect_answers
from fashion_browser.evaluation.detection import PieceScores, class_detection, piece_scores
from fashion_browser.evaluation.outcome import describe_bare, describe_low_precision
from fashion_browser.evaluation.retrieval import (
    PartScores,
    Retrieval,
    WordScores,
    part_scores,
    retrieval_scores,
    word_scores,
)
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.progress import Progress, no_progress
from fashion_browser.wording import photo_count


@dataclass(frozen=True)
class GarmentShare:
    category: str | None  # None for the photos that have none.
    photos: int
    share: float


def garment_shares(answers: Answers) -> list[GarmentShare]:
    """Returns the share of each category's photos that are taken for garments, commonest first."""
    names = (*answers.dataset.schema.categories, None)
    shares = []
    for category in np.unique(answers.dataset.categories):
        judged = answers.predictions.garment[answers.dataset.categories == category]
        shares.append(GarmentShare(names[category], len(judged), mean(judged)))
    return sorted(shares, key=lambda share: -share.photos)


@dataclass(frozen=True)
class Evaluation:
    """All that `evaluate` reports. Shares run from 0 to 1."""

    dataset: str
    model: str
    split: str
    photos: int
    annotations: int  # What is scored: more than the photos where they have several boxes.
    left_out: int  # Other photos of the split, which the model learned from.
    boxes: bool
    scores: dict[str, float]
    report: ClassReport
    unscored: list[Label]  # The dataset has these labels, but none of the scored photos does.
    garments: list[GarmentShare]
    pieces: PieceScores | None
    finding: DetectionScores | None
    retrieval: Retrieval | None
    parts: list[PartScores]
    words: WordScores | None
    notes: list[str]
    failed: tuple[tuple[Path, str], ...]

    def to_json(self) -> dict[str, Any]:
        fields = {name: _to_dicts(value) for name, value in vars(self).items() if name != "report"}
        return {
            **self.report.to_json(),
            **fields,
            "groups": _to_dicts(self.report.groups),
            "unscored": [{"name": name, "group": group} for name, group in self.unscored],
            "failed": [{"path": str(path), "error": error} for path, error in self.failed],
        }


def _to_dicts(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_to_dicts, value))
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value


def evaluate_model(
    dataset: Dataset,
    model: Model,
    store: FeatureStore,
    split: str | None = None,
    *,
    group_by: str | None = None,
    boxes: bool = False,
    words: bool = False,
    accepted: Accepted | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    accepted_places(dataset.schema, model.card.labels, accepted)  # A wrong name fails at once.
    dataset = without_parts(dataset)
    chosen, split, left_out, notes = choose_photos(dataset, model, store, split, group_by)
    answers = collect_answers(chosen, model, store, progress, boxes)
    scored, report = answers.dataset, answers.report(accepted)
    scores = report.headline | headline_scores(scored, points=answers.points)
    unscored = report.unscored(dataset)
    unboxed = np.flatnonzero(~scored.has_box).tolist()
    if boxes and unboxed:
        notes.append(f"With no box, the whole photo is analysed, as for {photo_count(len(unboxed))} here.")
    if scored.take(unboxed).has_landmarks:
        notes.append(
            "Landmark error is measured against the labelled box, so photos without one are left out."
        )
    finding = class_detection(scored, model, store, progress, accepted)
    notes += report.notes + describe_unscored(unscored)
    notes += describe_low_precision(scored) + describe_bare(scored, finding)
    return Evaluation(
        dataset=dataset.name,
        model=model.card.name,
        split=split,
        photos=len(scored.photos),
        annotations=len(scored),
        left_out=left_out,
        boxes=boxes or scored.has_several_boxes,
        scores=scores | {"garment_share": float(answers.predictions.garment.mean())},
        report=report,
        unscored=unscored,
        garments=garment_shares(answers),
        pieces=piece_scores(scored, model, store, progress),
        finding=finding,
        retrieval=retrieval_scores(answers, None if boxes else store),
        parts=part_scores(answers),
        words=word_scores(answers) if words else None,
        notes=notes,
        failed=answers.failed,
    )
