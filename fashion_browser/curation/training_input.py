"""From a dataset to a job that is ready for the trainer, using the features that the library has stored."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.snapshot import save_snapshot
from fashion_browser.datasets.splits import with_splits
from fashion_browser.errors import TrainingError
from fashion_browser.garments import Visibility
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip import weights
from fashion_browser.jobs.events import Estimate, Event, Note, Step
from fashion_browser.jobs.folder import VECTORS_FILE, discard_work, new_job
from fashion_browser.jobs.job import TrainingJob
from fashion_browser.jobs.run import Run
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _

# With fewer, a new landmark head would be worse than the one in use.
FEWEST_LANDMARK_PHOTOS = 200


def has_few_landmarks(dataset: Dataset) -> bool:
    return int((dataset.visibility > Visibility.ABSENT).any(axis=1).sum()) < FEWEST_LANDMARK_PHOTOS


def require_learnable(dataset: Dataset) -> None:
    classes = np.unique(dataset.categories[dataset.categories >= 0])
    if len(classes) < 2 and not (dataset.attributes == 1).any() and not dataset.has_landmarks:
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
    """`with_splits`, keeping near copies on one side too. Whatever scores a model must split as it did."""
    copies = store.duplicates(dataset.paths, progress) if needs_splitting(dataset) else []
    return with_splits(dataset, seed, group_by, [group.ids.tolist() for group in copies])


@dataclass(frozen=True)
class TrainingPlan:
    """`active` is the model that may lend its landmarks. `group_by` is a column of the dataset."""

    job: TrainingJob
    dataset: Dataset
    active: Model | None
    group_by: str | None = None

    @property
    def keeps_features(self) -> bool:
        """Only classifiers are trained, on the vectors that Browse and Review use too."""
        if self.job.task != "train":
            return self.job.task == "ablate" and self.active is not None
        same_backbone = self.active is not None and self.active.card.backbone.name == self.job.backbone
        return same_backbone and not self.job.fine_tune and has_few_landmarks(self.dataset)

    @property
    def base(self) -> Model | None:
        """Where the landmarks come from, if not from the dataset. The new model inherits its terms."""
        lends = self.keeps_features or self.job.task == "rivals" or not self.dataset.has_landmarks
        return self.active if lends else None

    @property
    def needs_siglip(self) -> bool:
        runs_its_own = self.job.backbone == "siglip" and not self.keeps_features
        return runs_its_own or bool(self.base and self.base.needs_download)

    def prepare(self, store: FeatureStore, run: Run, show: Callable[[Event], object]) -> TrainingJob:
        """Clears away an earlier run's checkpoints, splits the photos, and writes the job's inputs."""

        def progress(stage: str, done: int, total: int) -> None:
            run.raise_if_stopping()
            show(Step(stage=stage, done=done, total=total))

        self._check()
        job = self._job_in(self.job.out)
        discard_work(job.out)
        if self.active and self.keeps_features:
            job.vectors = job.dataset.with_name(VECTORS_FILE)
            analysing = partial(progress, "Analysing photos")
            table = store.collect(self.active, self.dataset.paths, progress=analysing, out=job.vectors)
            table.vectors[~table.ready] = np.nan
            for row, cause in table.errors.items():
                show(
                    Note(
                        message=_("Skipped {path}: {cause}").format(path=self.dataset.paths[row], cause=cause)
                    )
                )
        comparing = partial(progress, "Looking for copies")
        dataset = with_training_splits(self.dataset, store, job.seed, self.group_by, comparing)
        sizes = (len(dataset.rows_in(split)) for split in ("train", "val", "test"))
        show(Note(message="Photos: {:,} to train on, {:,} to validate on, {:,} to test on.".format(*sizes)))
        if self.base and job.task != "rivals":
            terms = ", whose terms carry over" if self.base.card.terms else ""
            show(
                Note(
                    message=_("Landmarks come from “{name}”{terms}.").format(
                        name=self.base.card.name, terms=terms
                    )
                )
            )
        save_snapshot(dataset, job.dataset)
        return job

    def estimate(self, store: FeatureStore, run: Run) -> Estimate:
        """From timing a few of the run's steps on this computer."""
        self._check()
        with tempfile.TemporaryDirectory() as scratch:
            job = self._job_in(Path(scratch))
            save_snapshot(with_splits(self.dataset, job.seed), job.dataset)
            estimate = run.estimate(job)
        if self.active and self.keeps_features and (new := store.missing(self.active, self.dataset.paths)):
            estimate.seconds += new * store.seconds_a_photo(self.active)
            estimate.disk_bytes += new * 2 * self.active.card.layout.size
        return estimate

    def _job_in(self, out: Path) -> TrainingJob:
        settings = self.job.model_dump(exclude={"dataset", "out", "base_model"})
        return new_job(out, **settings, base_model=self.base and self.base.folder)

    def _check(self) -> None:
        require_learnable(self.dataset)
        if self.needs_siglip:
            weights.checked_file(weights.CHECKPOINT, self.job.backbone_dir)
        if self.base and self.base.folder.resolve() == self.job.out.resolve():
            raise TrainingError(
                _("{out} holds the model that this run builds on; name another folder.").format(
                    out=self.job.out
                )
            )
