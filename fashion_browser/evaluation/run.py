"""Every score that a dataset's labels allow."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fashion_browser.curation.training import without_parts
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.evaluation.answers import collect_answers
from fashion_browser.evaluation.classes import ClassRow, report_on
from fashion_browser.evaluation.held_out import choose_photos
from fashion_browser.evaluation.labels import (
    GarmentShare,
    GroupScores,
    garment_shares,
    group_scores,
    headline,
)
from fashion_browser.evaluation.matching import Accepted, match_categories
from fashion_browser.evaluation.parts import PartScores, part_scores
from fashion_browser.evaluation.pieces import PieceScores, piece_scores
from fashion_browser.evaluation.retrieval import Retrieval, retrieval_scores
from fashion_browser.evaluation.words import WordScores, word_scores
from fashion_browser.inference.model import Model
from fashion_browser.jobs.boxes import in_company
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.progress import Progress, no_progress
from fashion_browser.wording import photo_count


@dataclass(frozen=True)
class Evaluation:
    """Shares run from 0 to 1."""

    dataset: str
    model: str
    split: str
    photos: int
    annotations: int  # What is scored: more than the photos where they have several boxes.
    left_out: int  # Other photos of the split, which the model learned from.
    boxes: bool
    scores: dict[str, float]
    groups: list[GroupScores]
    classes: tuple[ClassRow, ...]
    garments: list[GarmentShare]
    pieces: PieceScores | None
    retrieval: Retrieval | None
    parts: list[PartScores]
    words: WordScores | None
    notes: list[str]
    failed: tuple[tuple[Path, str], ...]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {
            "classes": [row._asdict() for row in self.classes],
            "failed": [{"path": str(path), "error": error} for path, error in self.failed],
        }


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
    match = match_categories(dataset.schema, model.schema, accepted or {})
    chosen, split, left_out, notes = choose_photos(without_parts(dataset), model, store, split, group_by)
    answers = collect_answers(chosen, model, store, progress, boxes)
    scored, classes = answers.dataset, report_on(answers, match)
    unboxed = [row for row in range(len(scored)) if scored.box(row) is None]
    if boxes and unboxed:
        notes.append(f"With no box, the whole photo is analysed, as for {photo_count(len(unboxed))} here.")
    if scored.take(unboxed).has_landmarks:
        notes.append(
            "Landmark error is measured against the labelled box, so photos without one are left out."
        )
    return Evaluation(
        dataset=dataset.name,
        model=model.card.name,
        split=split,
        photos=len(scored.photos),
        annotations=len(scored),
        left_out=left_out,
        boxes=boxes or bool(in_company(scored).any()),
        scores=headline(answers, match) | {"garment_share": float(answers.predictions.garment.mean())},
        groups=group_scores(answers, match),
        classes=classes.rows,
        garments=garment_shares(answers),
        pieces=piece_scores(scored, model, store, progress),
        retrieval=retrieval_scores(answers, None if boxes else store),
        parts=part_scores(answers),
        words=word_scores(answers) if words else None,
        notes=[*notes, *classes.notes],
        failed=answers.failed,
    )
