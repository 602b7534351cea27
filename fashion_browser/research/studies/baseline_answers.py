"""The rows of the paper's Tables 3 and 4, and the answers that the trainer leaves for the app to score."""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.files import atomic_write
from fashion_browser.inference.card import read_card
from fashion_browser.jobs.job import WORK_FOLDER, TrainingJob

Method = Literal["fashionnet", "localized-triplet", "paper"]


class Baseline(NamedTuple):
    method: Method
    backbone: str
    on_base_model: bool = False  # Whether it uses the backbone and landmarks of the job's base model.

    def folder(self, job: TrainingJob) -> Path:
        return job.out / WORK_FOLDER / f"{self.method}-{'base' if self.on_base_model else self.backbone}"


def baselines_of(job: TrainingJob, dataset: Dataset) -> list[Baseline]:
    baselines = [Baseline("fashionnet", job.backbone)]
    if job.backbone == "vgg16":
        baselines.append(Baseline("fashionnet", "resnet50"))
    if len(searched_rows(dataset)):
        baselines.append(Baseline("localized-triplet", job.backbone))
        if job.base_model:
            backbone = read_card(job.base_model).backbone.name
            baselines.append(Baseline("localized-triplet", backbone, on_base_model=True))
    return [*baselines, Baseline("paper", job.backbone)]


def searched_rows(dataset: Dataset) -> np.ndarray:
    return dataset.rows_in("query", "gallery")


class BaselineAnswers(NamedTuple):
    """What one network says about the test and searched photos. An unreadable photo has NaN."""

    vectors: np.ndarray  # Unit search vectors of `searched_rows`.
    scores: np.ndarray  # Of the test rows: categories, then attributes. Empty if the network only searches.
    points: np.ndarray  # Their landmarks, in pixels.

    def save(self, folder: Path) -> None:
        with atomic_write(folder / "answers.npz") as file:
            np.savez(file, allow_pickle=False, **self._asdict())

    @classmethod
    def load(cls, folder: Path) -> "BaselineAnswers | None":
        if not (path := folder / "answers.npz").exists():
            return None
        with np.load(path, allow_pickle=False) as file:
            return cls(**file)
