"""From a dataset to a job that is ready for the trainer, using the features that the library has stored."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.splits import with_splits
from fashion_browser.errors import CancelledError, TrainingError
from fashion_browser.garments import Visibility
from fashion_browser.inference.model import Model
from fashion_browser.jobs.events import Estimate, Event, Note, Step
from fashion_browser.jobs.folder import new_job, write_inputs
from fashion_browser.jobs.job import TrainingJob
from fashion_browser.jobs.run import Run
from fashion_browser.library.feature_store import FeatureStore

# With fewer, a new landmark head would be worse than the one in use.
FEWEST_LANDMARK_PHOTOS = 200


def has_few_landmarks(dataset: Dataset) -> bool:
    return int((dataset.visibility > Visibility.ABSENT).any(axis=1).sum()) < FEWEST_LANDMARK_PHOTOS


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
        same_backbone = self.active is not None and self.active.card.backbone.name == self.job.backbone
        return same_backbone and not self.job.fine_tune and has_few_landmarks(self.dataset)

    @property
    def base(self) -> Model | None:
        """Where the landmarks come from, if not from the dataset. The new model inherits its terms."""
        return self.active if self.keeps_features or not self.dataset.has_landmarks else None

    @property
    def needs_siglip(self) -> bool:
        return self.job.backbone == "siglip" or bool(self.base and self.base.needs_download)

    def prepare(self, store: FeatureStore, run: Run, show: Callable[[Event], object]) -> TrainingJob:
        """Splits the photos, and writes the job's inputs into its folder."""

        def progress(stage: str, done: int, total: int) -> None:
            run.raise_if_stopping()
            show(Step(stage=stage, done=done, total=total))

        self._check()
        dataset, job, vectors = self.dataset, self._job_in(self.job.out), None
        job.dataset.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=job.dataset.parent, ignore_cleanup_errors=True) as scratch:
            if self.active and self.keeps_features:
                analysing, file = partial(progress, "Analysing photos"), Path(scratch, "vectors.npy")
                table = store.collect(self.active, dataset.paths, progress=analysing, out=file)
                for row, cause in table.errors.items():
                    show(Note(message=f"Skipped {dataset.paths[row]}: {cause}"))
                vectors = table.vectors
                vectors[~table.ready] = np.nan
            copies = []
            if "" in dataset.splits or "val" not in dataset.splits:
                groups = store.duplicates(dataset.paths, partial(progress, "Looking for copies"))
                copies = [group.ids.tolist() for group in groups]
            dataset = with_splits(dataset, job.seed, self.group_by, copies)
            sizes = (len(dataset.rows_in(split)) for split in ("train", "val", "test"))
            show(Note(message="Photos: {:,} to train on, {:,} to validate on, {:,} to test on.".format(*sizes)))
            if self.base:
                show(Note(message=f"Landmarks come from “{self.base.card.name}”, whose terms carry over."))
            return write_inputs(job, dataset, vectors)

    def estimate(self, store: FeatureStore, run: Run) -> Estimate:
        """From timing a few of the run's steps on this computer."""
        self._check()
        with tempfile.TemporaryDirectory() as scratch:
            job = self._job_in(Path(scratch)).model_copy(update={"task": "estimate"})
            estimate = run.follow(write_inputs(job, with_splits(self.dataset, job.seed)), lambda _: None)
        if not isinstance(estimate, Estimate):
            raise CancelledError
        if self.active and self.keeps_features and (new := store.missing(self.active, self.dataset.paths)):
            estimate.seconds += new * store.seconds_a_photo(self.active)
            estimate.disk_bytes += new * 2 * self.active.card.layout.size
        return estimate

    def _job_in(self, out: Path) -> TrainingJob:
        settings = self.job.model_dump(exclude={"dataset", "out", "base_model"})
        return new_job(out, **settings, base_model=self.base and self.base.folder)

    def _check(self) -> None:
        dataset = self.dataset
        classes = np.unique(dataset.categories[dataset.categories >= 0])
        if len(classes) < 2 and not (dataset.attributes == 1).any() and not dataset.has_landmarks:
            raise TrainingError(
                "There is nothing to learn from these labels; give the photos at least two categories, "
                "some attributes, or landmarks."
            )
        if self.base and self.base.folder.resolve() == self.job.out.resolve():
            raise TrainingError(f"{self.job.out} holds the model that this run builds on; name another folder.")
