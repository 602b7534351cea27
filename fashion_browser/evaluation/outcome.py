"""What a training run leaves, and how well its model does on photos that it didn't learn from."""

import shutil
from dataclasses import dataclass, field, replace

import numpy as np

from fashion_browser.datasets.dataset import Dataset, load_snapshot
from fashion_browser.datasets.metrics import DetectionScores
from fashion_browser.datasets.report import ClassReport, Label, describe_unscored
from fashion_browser.datasets.splits import scored_split
from fashion_browser.evaluation.answers import collect_answers, learned_photos, shares_labels
from fashion_browser.evaluation.detection import class_detection
from fashion_browser.inference import store
from fashion_browser.inference.learned import LearnedPhotos
from fashion_browser.inference.model import Model
from fashion_browser.jobs.job import (
    BASELINE_FOLDER,
    CROSS_VALIDATION_FILE,
    FOLDS,
    WORK_FOLDER,
    Finished,
    TrainingJob,
)
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.progress import Progress
from fashion_browser.translation import _
from fashion_browser.wording import photo_count, plural

PLAIN_BCE, CURRENT = "plain_bce", "current"


@dataclass(frozen=True)
class RunScores:
    """A run's scores on one set of photos, beside those of other models."""

    trained: ClassReport
    others: dict[str, ClassReport]  # PLAIN_BCE and CURRENT, where they compare fairly.
    unscored: list[Label]
    split: str = ""  # Empty where every photo was scored, by cross-validation.
    finding: DetectionScores | None = None  # Always on the held-out photos.
    finding_notes: list[str] = field(default_factory=list)

    @property
    def headlines(self) -> list[str]:
        """A sentence each on finding, the categories and the attributes, as far as there are any."""
        scores, dataset = self.trained.headline, self.trained.dataset
        sentences = []
        if self.finding:
            text = _(
                "With no box given, it finds your classes with a mean recall of {recall:.0%} and F1 {f1:.0%}"
            )
            sentences.append(text.format(recall=self.finding.recall, f1=self.finding.f1))
        only_finds = self.finding and len(dataset.schema.categories) == 1
        if "category_top1" in scores and not only_finds:
            text = _("The top category is right for {share:.0%} of {scored}, with a mean F1 of {f1:.0%}")
            scored = self._count_photos(int((dataset.categories >= 0).sum()))
            figures = {"share": scores["category_top1"], "f1": scores["category_macro_f1"]}
            sentences.append(text.format(scored=scored, **figures))
        if count := sum(bool(group) for _name, group in self.trained.rows):
            sentences.append(
                plural(
                    "{count} attribute has an F1 of {f1:.0%}, on {scored}",
                    "{count} attributes have a mean F1 of {f1:.0%}, on {scored}",
                    count,
                    f1=scores["attribute_macro_f1"],
                    scored=self._count_photos(len(dataset)),
                )
            )
        return sentences or [_("Scores on {scored}", scored=self._count_photos(len(dataset)))]

    @property
    def notes(self) -> list[str]:
        """Sentences on how the scores were measured, and on what has none."""
        how = _(
            "Too few photos were held out to judge the rare labels, so all are scored, in {folds} folds: "
            "each by a classifier that saw neither it nor a related photo."
        )
        notes = [_("None of them was trained on.") if self.split else how.format(folds=FOLDS)]
        notes += describe_unscored(self.unscored) + describe_low_precision(self.trained.dataset)
        return notes + self.finding_notes

    def _count_photos(self, count: int) -> str:
        if self.trained.dataset.has_several_boxes:
            return plural("{count} held-out box", "{count} held-out boxes", count)
        if self.split == "test":
            return plural("{count} test photo", "{count} test photos", count)
        if self.split:
            return plural("{count} validation photo", "{count} validation photos", count)
        return photo_count(count)


def describe_low_precision(dataset: Dataset) -> list[str]:
    """Returns a sentence on scoring against descriptions, if some labels were read from them."""
    sentence = _("A tag counts as wrong where its description leaves the word out, so precision reads low.")
    return [sentence] if dataset.described_attributes else []


def describe_bare(dataset: Dataset, finding: DetectionScores | None) -> list[str]:
    """Returns a sentence on the photos that have no box, if finding was scored on any."""
    count = len(np.setdiff1d(dataset.photo_of, dataset.photo_of[~dataset.is_bare]))
    sentence = plural(
        "{count} photo has no box, so whatever is found in it counts as wrong.",
        "{count} photos have no box, so whatever is found in them counts as wrong.",
        count,
    )
    return [sentence] if finding and count else []


def cross_validated_scores(job: TrainingJob) -> RunScores | None:
    """Returns what the trainer's cross-validation found, or None if it made none."""
    if not (path := job.out / WORK_FOLDER / CROSS_VALIDATION_FILE).exists():
        return None
    whole = load_snapshot(job.dataset)
    with np.load(path, allow_pickle=False) as file:
        dataset, names = whole.take(file["rows"]), whole.schema.categories

        def report(loss: str) -> ClassReport:
            categories, attributes = np.hsplit(file[f"{loss} scores"], [len(names)])
            return ClassReport(dataset, names, categories, attributes, file[f"{loss} present"])

        trained, others = report(job.loss), {} if job.loss == "bce" else {PLAIN_BCE: report("bce")}
    return RunScores(trained, others, trained.unscored(whole))


@dataclass(frozen=True)
class TrainingOutcome:
    """What a run in the window leaves: its model, and the photos to score it on."""

    stored: store.StoredModel
    model: Model
    plain_bce: Model | None
    dataset: Dataset
    held_out: Dataset  # The photos of the scored split, which the model wasn't trained on.
    cross_validated: RunScores | None
    stopped: bool


def collect_outcome(job: TrainingJob, finished: Finished) -> TrainingOutcome:
    """Adds the model to the user's list, without activating it. A finished run's checkpoints are freed."""
    stored, dataset = store.import_model(job.out), load_snapshot(job.dataset)
    split, cross_validated = scored_split(dataset), cross_validated_scores(job)
    compared = job.compare_bce and not finished.stopped
    plain_bce = Model(job.out / BASELINE_FOLDER, job.backbone_dir) if compared else None
    model = Model(stored.folder, job.backbone_dir)
    if not finished.stopped:
        shutil.rmtree(job.out, ignore_errors=True)
    held_out = dataset.take_splits(split)
    seen = LearnedPhotos.of(dataset).splits(held_out.paths)  # A given split may leak copies.
    held_out = held_out.take(np.flatnonzero(np.isin(seen, ["", split])))
    return TrainingOutcome(stored, model, plain_bce, dataset, held_out, cross_validated, finished.stopped)


def score_outcome(
    outcome: TrainingOutcome, current: Model, features: FeatureStore, progress: Progress
) -> RunScores:
    """Scores the new model, beside plain BCE and the model in use where those compare fairly."""

    def report(model: Model) -> ClassReport:
        return collect_answers(photos, model, features, progress).report()

    scores = outcome.cross_validated
    photos = scores.trained.dataset if scores else outcome.held_out
    if scores is None:
        trained = report(outcome.model)
        others = {PLAIN_BCE: report(outcome.plain_bce)} if outcome.plain_bce else {}
        scores = RunScores(trained, others, trained.unscored(outcome.dataset), scored_split(outcome.dataset))
    comparable = shares_labels(photos, current) and not current.needs_download
    if comparable and not any(learned_photos(photos, current, features).splits(photos.paths)):
        scores.others[CURRENT] = report(current)
    if outcome.model.card.finding and len(outcome.held_out):
        finding = class_detection(outcome.held_out, outcome.model, features, progress)
        scores = replace(scores, finding=finding, finding_notes=describe_bare(outcome.held_out, finding))
    return scores
