"""Turns a dataset into a job for the trainer: its classes, splits, fingerprint and stored features."""

import hashlib
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np

from fashion_browser.curation.annotation_features import AnnotationFeatures
from fashion_browser.curation.edits.changes import DatasetEdits
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.datasets.dataset import (
    SPLITS,
    Dataset,
    is_findable,
    is_one_of_several,
    main_rows,
    save_snapshot,
)
from fashion_browser.datasets.descriptions import DescriptionLabels
from fashion_browser.datasets.labels import class_counts, leave_out, merge_classes
from fashion_browser.datasets.splits import fill_splits, related_photos, uneven_split_note
from fashion_browser.errors import TrainingError
from fashion_browser.files import sha256_hex
from fashion_browser.garments import Visibility
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip import weights
from fashion_browser.jobs.job import PRETRAINED, Event, Note, Step, TrainingEstimate, TrainingJob
from fashion_browser.jobs.run import VECTORS_FILE, JobRunner, discard_work, new_job
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.library import Library
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _
from fashion_browser.wording import class_text, comma_list, model_title, plural


class TrainingData:
    """A dataset as it was read, with Review's corrections and its descriptions' labels to add at will.

    Without a library there are no corrections. Each step is worked out once, when it is first needed.
    """

    def __init__(self, dataset: Dataset, library: Library | None) -> None:
        self._dataset, self._library = dataset, library
        self.described = cache(self._described)

    @cached_property
    def edits(self) -> DatasetEdits | None:
        session = self._library and ReviewSession(self._dataset, self._library)
        return session.edits if session and session.changes else None

    def dataset(self, *, corrected: bool, described: bool) -> Dataset:
        if described and (read := self.described(corrected)):
            return read.dataset
        if corrected and self.edits:
            return replace(self.edits.corrected(), notes=())  # They count blanks that may be filled.
        return self._dataset

    def _described(self, corrected: bool) -> DescriptionLabels | None:
        if not self._dataset.description_columns:
            return None
        return DescriptionLabels.of(self.dataset(corrected=corrected, described=False))


@dataclass(frozen=True)
class ClassChoices:
    """The classes that a person has merged, renamed or left out before training."""

    renames: Mapping[str, str] = field(default_factory=dict)
    left_out: frozenset[str] = frozenset()

    def merging(self, chosen: Sequence[str], typed: str, names: Sequence[str]) -> "ClassChoices":
        """Merges `chosen` under a typed name, which may be how one of `names` is shown."""
        name = next((known for known in names if class_text(known) == typed), typed)
        renames = {old: name if new in chosen else new for old, new in self.renames.items()}
        # The name maps to itself, since it may once have been merged into another.
        return ClassChoices(renames | dict.fromkeys([*chosen, name], name), self.left_out - {name})

    def apply(self, dataset: Dataset) -> "Classes":
        merged = merge_classes(without_parts(dataset), self.renames)
        return Classes(merged, leave_out(merged, self.left_out))


@dataclass(frozen=True)
class Classes:
    """A dataset's classes after those choices. Without categories, its attributes stand in, and are fixed."""

    merged: Dataset
    kept: Dataset  # Without the classes that are left out.

    @property
    def editable(self) -> bool:
        return bool(self.merged.schema.categories)

    @property
    def names(self) -> tuple[str, ...]:
        return self.merged.schema.categories or self.merged.schema.attributes

    @property
    def counts(self) -> list[int]:
        return _counts(self.merged)

    @property
    def extremes(self) -> tuple[int, int]:
        """The sizes of the largest and the smallest class that is kept."""
        used = [count for count in _counts(self.kept) if count] or [1]
        return max(used), min(used)

    def rows_of(self, index: int) -> np.ndarray:
        if self.editable:
            return np.flatnonzero(self.merged.categories == index)
        return np.flatnonzero(self.merged.attributes[:, index] == 1)


def without_parts(dataset: Dataset) -> Dataset:
    """Leaves out garment parts, such as sleeves and pockets, which a model isn't trained or scored on."""
    parts = {dataset.schema.categories[index] for index in np.unique(dataset.categories[dataset.is_part])}
    return leave_out(dataset, parts) if parts else dataset


def _counts(dataset: Dataset) -> list[int]:
    return list(class_counts(dataset).values()) or (dataset.attributes == 1).sum(axis=0).tolist()


def data_fingerprint(dataset: Dataset, store: FeatureStore) -> str:
    """Returns a hash of the photos' content, labels and splits, whatever their names and order."""
    content_hashes, schema = [store.content_hash(path) for path in dataset.photos], dataset.schema
    names = np.array([f"{group}: {name}" for group, name in schema.attribute_pairs])
    order = np.argsort(names)
    positions = np.hstack([dataset.boxes, dataset.landmarks.reshape(len(dataset), -1), dataset.visibility])
    positions = np.nan_to_num(positions, nan=-1).round().astype("<i4")
    rows = sorted(
        hashlib.sha256(
            f"{content_hashes[photo]} {dataset.splits[row]} {dataset.category(row)}".encode()
            + dataset.attributes[row, order].tobytes()
            + positions[row].tobytes()
        ).digest()
        for row, photo in enumerate(dataset.photo_of)
    )
    return sha256_hex("\n".join(names[order]).encode() + b"".join(rows))[:12]


# With fewer, a new landmark head would be worse than the one in use.
FEWEST_LANDMARK_PHOTOS = 200


def has_few_landmarks(dataset: Dataset) -> bool:
    return int((dataset.visibility > Visibility.ABSENT).any(axis=1).sum()) < FEWEST_LANDMARK_PHOTOS


FEWEST_BOXES = 20  # Of a class, for it to be found.


def scarce_classes_note(dataset: Dataset) -> str:
    """Returns a sentence that names the classes with too few boxes to be found, if there are any."""
    learned = is_findable(dataset) & np.isin(dataset.splits, ["", "train"])
    names = dataset.schema.categories
    counts = np.bincount(dataset.categories[learned], minlength=len(names))
    scarce = [code for code in np.unique(dataset.categories) if code >= 0 and counts[code] < FEWEST_BOXES]
    if not (learned.any() and scarce):
        return ""
    return plural(
        "{names} has too few boxes to be found reliably; give it {fewest} or more to train on, or merge it.",
        "{count} classes have too few boxes to be found reliably: {names}. "
        "Give each {fewest} or more to train on, or merge them.",
        len(scarce),
        names=comma_list([f"“{class_text(names[code])}” ({counts[code]})" for code in scarce]),
        fewest=FEWEST_BOXES,
    )


def require_learnable(dataset: Dataset, *, finding: bool = True) -> None:
    """Refuses labels that teach nothing. One class is enough for `finding`, if it has boxes."""
    classes = np.unique(dataset.categories[dataset.categories >= 0])
    has_enough = len(classes) > 1 or (finding and is_findable(dataset).any())
    if not (has_enough or (dataset.attributes == 1).any() or dataset.has_landmarks):
        raise TrainingError(
            _(
                "There is nothing to learn from these labels; give the photos at least two "
                "categories, some attributes, or landmarks."
            )
        )


def needs_splitting(dataset: Dataset) -> bool:
    return "" in dataset.splits or "val" not in dataset.splits


def with_training_splits(
    dataset: Dataset, store: FeatureStore, seed: int, group_by: str | None, progress: Progress = no_progress
) -> Dataset:
    """Splits the dataset, keeping near copies together. Whatever scores a model must split the same way."""
    copies = _copies(dataset, store, progress) if needs_splitting(dataset) else []
    return fill_splits(dataset, seed, group_by, copies)


def _copies(dataset: Dataset, store: FeatureStore, progress: Progress) -> list[list[int]]:
    return [group.ids.tolist() for group in store.duplicates(dataset.paths, progress)]


def _examples(dataset: Dataset, job: TrainingJob) -> Dataset:
    """Returns a row for each annotation, and then one for each whole photo of `main_rows`.

    A study gets no extra rows, and sees a photo with one garment whole.
    """
    if job.task != "train":
        return replace(dataset, boxes=np.where(is_one_of_several(dataset)[:, None], dataset.boxes, np.nan))
    examples = dataset.take([*range(len(dataset)), *main_rows(dataset)])
    examples.boxes[len(dataset) :] = np.nan
    return examples


@dataclass(frozen=True)
class TrainingPlan:
    """A job and its dataset. `active` is the model that may lend its landmarks, and `group_by` a column."""

    job: TrainingJob
    dataset: Dataset
    active: Model | None
    group_by: str | None = None

    @property
    def keeps_features(self) -> bool:
        """True where the classifiers are trained on the vectors that Browse and Review use too."""
        if self.job.task != "train":
            return self.job.task == "ablate" and self.active is not None
        if self.active is None or self.active.card.backbone.name != self.job.backbone or self.job.fine_tune:
            return False
        # A model is asked about pieces, so it learns from them, whatever landmarks the boxes have.
        of_pieces = self.active.finds_pieces and self.dataset.has_several_boxes
        return of_pieces or has_few_landmarks(self.dataset)

    @property
    def can_find(self) -> bool:
        """True where the new model can also learn to find what the boxes mark."""
        has_head = self.keeps_features and self.active and self.active.finds_pieces
        return bool(self.job.task == "train" and has_head and is_findable(self.dataset).any())

    @property
    def base(self) -> Model | None:
        """The model that the landmarks come from, if not the dataset. The new model inherits its terms."""
        lends = self.keeps_features or self.job.task == "rivals" or not self.dataset.has_landmarks
        return self.active if lends else None

    @property
    def needs_siglip(self) -> bool:
        runs_backbone = self.job.backbone == "siglip" and not self.keeps_features
        return runs_backbone or bool(self.base and self.base.needs_download)

    def prepare(self, store: FeatureStore, run: JobRunner, show: Callable[[Event], object]) -> TrainingJob:
        """Clears away an earlier run's checkpoints, splits the photos, and writes the job's inputs."""

        def progress(stage: str, done: int, total: int) -> None:
            run.raise_if_stopping()
            show(Step(stage=stage, done=done, total=total))

        self._check()
        job, dataset = self._job_in(self.job.out), without_parts(self.dataset)
        if job.finds_classes and (scarce := scarce_classes_note(dataset)):
            show(Note(message=scarce))
        discard_work(job.out)
        table, examples = None, _examples(dataset, job)
        if self.active and self.keeps_features:
            features = AnnotationFeatures(examples, self.active, store, job.vectors)
            table = features.collect(partial(progress, _("Analysing photos")))
            table.vectors[~table.ready] = np.nan
            for path, cause in {examples.paths[row]: cause for row, cause in table.errors.items()}.items():
                show(Note(message=_("Skipped {path}: {cause}", path=path, cause=cause)))
        comparing = partial(progress, _("Looking for copies"))
        dataset = with_training_splits(dataset, store, job.seed, self.group_by, comparing)
        if table is not None and len(examples) > len(dataset):  # Only boxes are validated on.
            table.vectors[len(dataset) :][np.array(dataset.splits)[main_rows(dataset)] != "train"] = np.nan
        job.fingerprint = data_fingerprint(dataset, store)
        sizes = {split: len(np.unique(dataset.photo_of[dataset.rows_in(split)])) for split in SPLITS}
        counts = _("Photos: {train:,} to train on, {val:,} to validate on, {test:,} to test on.")
        show(Note(message=counts.format(**sizes)))
        if not any(self.dataset.splits) and (uneven := uneven_split_note(dataset, self.group_by)):
            show(Note(message=uneven))
        if self.base and job.task != "rivals":
            if self.base.card.terms:
                origin = _("Landmarks come from “{name}”, whose terms carry over.")
            else:
                origin = _("Landmarks come from “{name}”.")
            show(Note(message=origin.format(name=model_title(self.base.card.name))))
        if job.task == "train":  # Its folds and its counts of items go by what is kept together.
            copies = _copies(dataset, store, comparing) if job.vectors else []
            dataset = replace(dataset, items=list(map(str, related_photos(dataset, copies, self.group_by))))
        save_snapshot(dataset, job.dataset)
        return job

    def estimate(self, store: FeatureStore, run: JobRunner) -> TrainingEstimate:
        """Estimates the time and disk needed, by timing a few of the run's steps on this computer."""
        self._check()
        with tempfile.TemporaryDirectory() as scratch:
            job = self._job_in(Path(scratch))
            save_snapshot(fill_splits(self.dataset, job.seed), job.dataset)
            estimate = run.estimate(job)
        if self.active and self.keeps_features:
            waiting = AnnotationFeatures(self.dataset, self.active, store).waiting
            # Without pieces, each box takes a pass of its own.
            boxes = 0 if self.active.finds_pieces else np.isfinite(self.dataset.boxes[:, 0]).sum()
            passes = 1 + boxes / len(self.dataset.photos)
            new = round(len(waiting) * passes)
            estimate.seconds += new * store.seconds_per_photo(self.active)
            estimate.disk_bytes += new * 2 * self.active.card.layout.size
        if (published := PRETRAINED.get(job.backbone)) and not self.keeps_features:
            estimate.download_bytes = 0 if published.is_ready(job.backbone_dir) else published.size
        return estimate

    def _job_in(self, out: Path) -> TrainingJob:
        settings = self.job.model_dump(exclude={"dataset", "out", "base_model", "vectors"})
        job = new_job(out, **settings, base_model=self.base and self.base.folder)
        job.vectors = job.dataset.with_name(VECTORS_FILE) if self.keeps_features else None
        job.finds_classes &= self.can_find
        return job

    def _check(self) -> None:
        require_learnable(self.dataset, finding=self.job.finds_classes and self.can_find)
        if self.needs_siglip:
            weights.checked_file(weights.CHECKPOINT, self.job.backbone_dir)
        if self.base and self.base.folder.resolve() == self.job.out.resolve():
            reason = _("{out} holds the model that this run builds on; name another folder.")
            raise TrainingError(reason.format(out=self.job.out))
