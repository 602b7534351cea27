"""The rows of the study of rivals, and the answers that the trainer leaves for each."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.files import atomic_write
from fashion_browser.inference.card import read_card
from fashion_browser.jobs.job import WORK_FOLDER, TrainingJob

Method = Literal["fashionnet", "localized-triplet", "paper"]


class Rival(NamedTuple):
    method: Method
    backbone: str
    lent: bool = False  # On the backbone and the landmarks of the job's base model.

    def folder(self, job: TrainingJob) -> Path:
        return job.out / WORK_FOLDER / f"{self.method}-{'lent' if self.lent else self.backbone}"


def rivals_of(job: TrainingJob, dataset: Dataset) -> list[Rival]:
    rivals = [Rival("fashionnet", job.backbone)]
    if job.backbone == "vgg16":
        rivals.append(Rival("fashionnet", "resnet50"))
    if len(searched_rows(dataset)):
        rivals.append(Rival("localized-triplet", job.backbone))
        if job.base_model:
            rivals.append(Rival("localized-triplet", read_card(job.base_model).backbone.name, lent=True))
    return [*rivals, Rival("paper", job.backbone)]


def searched_rows(dataset: Dataset) -> np.ndarray:
    return np.flatnonzero(np.isin(dataset.splits, ["query", "gallery"]))


@dataclass(frozen=True, eq=False)
class RivalAnswers:
    """NaN stands for a photo that couldn't be read."""

    vectors: np.ndarray  # Unit search vectors of `searched_rows`.
    scores: (
        np.ndarray
    )  # For the test rows, categories and then attributes. Empty for a rival that only searches.
    points: np.ndarray  # Their landmarks, in pixels.

    def save(self, folder: Path) -> None:
        with atomic_write(folder / "answers.npz") as file:
            np.savez(file, **vars(self))

    @classmethod
    def load(cls, folder: Path) -> "RivalAnswers | None":
        if not (path := folder / "answers.npz").exists():
            return None
        with np.load(path, allow_pickle=False) as file:
            return cls(*(file[field.name] for field in fields(cls)))
