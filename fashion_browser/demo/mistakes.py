"""A drawn dataset with mistakes planted in its labels, for trying and testing a review."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.demo.archive import with_labels_sheet, write_demo_dataset
from fashion_browser.demo.designs import SCHEMA, pick
from fashion_browser.errors import DatasetError
from fashion_browser.garments import MIRRORED_LANDMARKS, Visibility
from fashion_browser.progress import Progress, no_progress

_FEWEST_PHOTOS = 8
MistakeKind = Literal["category", "attribute", "swapped", "displaced", "conflict", "leak"]


@dataclass(frozen=True)
class Mistake:
    """A "conflict" is a copy with another category; a "leak" is a training photo's copy in the test split."""

    kind: MistakeKind
    row: int
    original: int  # The row in the true dataset, which differs only for copies.


def write_flawed_dataset(
    folder: Path,
    count: int,
    seed: int = 0,
    *,
    share: float = 0.12,
    height: int = 640,
    progress: Progress = no_progress,
) -> tuple[Dataset, list[Mistake]]:
    """`write_demo_dataset` plus two copies, with a mistake in about `share` of rows; every kind occurs."""
    if count < _FEWEST_PHOTOS:
        raise DatasetError(
            f"Planting every kind of mistake takes at least {_FEWEST_PHOTOS} photos; ask for more."
        )
    true = write_demo_dataset(folder, count, seed, height=height, progress=progress)
    rng, folder, training = np.random.default_rng(seed), folder.absolute(), true.rows_in("train")
    kinds: list[MistakeKind] = [*get_args(MistakeKind)]
    more = min(round(share * len(true)), len(training)) - len(kinds)
    common: tuple[MistakeKind, ...] = (
        "category",
        "attribute",
        "category",
        "displaced",
        "category",
        "swapped",
    )
    kinds += [common[index % len(common)] for index in range(more)]
    rows, mistakes = list(range(len(true))), []
    for kind, original in zip(kinds, rng.permutation(training).tolist(), strict=False):
        copied = kind in ("conflict", "leak")
        mistakes.append(Mistake(kind, len(rows) if copied else original, original))
        if copied:
            rows.append(original)
    flawed = replace(true.take(rows), name="Drawn garments, with planted mistakes")
    for mistake in mistakes:
        _plant(flawed, mistake, rng, folder)
    return with_labels_sheet(flawed, folder), mistakes


def _plant(dataset: Dataset, mistake: Mistake, rng: np.random.Generator, folder: Path) -> None:
    row = mistake.row
    if row != mistake.original:
        original = dataset.paths[row]
        dataset.paths[row] = folder / "Inbox" / f"{original.stem}-copy{original.suffix}"
        dataset.paths[row].parent.mkdir(exist_ok=True)
        shutil.copyfile(original, dataset.paths[row])
    match mistake.kind:
        case "category" | "conflict":
            others = dataset.categories[dataset.categories != dataset.categories[row]].tolist()
            dataset.categories[row] = pick(
                rng, others or [(dataset.categories[row] + 1) % len(SCHEMA.categories)]
            )
        case "attribute":
            patterns = dataset.attributes[row, SCHEMA.group_columns[0]]
            patterns[:] = np.roll(patterns, rng.integers(1, len(patterns)))
        case "swapped":
            dataset.landmarks[row] = dataset.landmarks[row, list(MIRRORED_LANDMARKS)]
            dataset.visibility[row] = dataset.visibility[row, list(MIRRORED_LANDMARKS)]
        case "displaced":
            landmark = rng.choice(np.flatnonzero(dataset.visibility[row] == Visibility.VISIBLE))
            corners = dataset.boxes[row].reshape(2, 2)
            inwards = np.sign(corners.mean(axis=0) - dataset.landmarks[row, landmark])
            dataset.landmarks[row, landmark] += (0.4 * inwards * (corners[1] - corners[0])).round()
        case "leak":
            dataset.splits[row] = "test"
