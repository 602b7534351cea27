"""Batches of augmented photos, for fine-tuning."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import PhotoError
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.jobs.boxes import in_company
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.landmarks.loss import LandmarkTargets
from fashion_browser.training.tags.labels import label_flags
from fashion_browser.training.views import View, landmark_labels
from fashion_browser.translation import _
from fashion_browser.workers import cores

BATCH = 16  # In each process.


@dataclass(frozen=True, eq=False)
class PhotoBatch:
    rows: np.ndarray
    pixels: Tensor
    landmarks: LandmarkTargets
    flags: Tensor


class PhotoLoader:
    def __init__(self, dataset: Dataset, preprocessing: Preprocessing, device: torch.device) -> None:
        self._dataset, self._preprocessing, self._device = dataset, preprocessing, device
        self._boxed = in_company(dataset)

    def readable(self, rows: np.ndarray, run: Run) -> np.ndarray:
        """Found up front, since every process must take the same number of steps."""
        progress, good = run.progress(_("Checking photos")), []
        for done, row in enumerate(rows, 1):
            try:
                load_photo(self._dataset.paths[row], side=32)
                good.append(row)
            except PhotoError as error:
                run.note(_("Skipped {path}: {cause}").format(path=self._dataset.paths[row], cause=error))
            progress(done, len(rows))
        return np.array(good, int)

    def plain(self, rows: np.ndarray) -> Iterator[PhotoBatch]:
        return (self.load(rows[start : start + BATCH]) for start in range(0, len(rows), BATCH))

    def load(self, rows: np.ndarray, seed: int | None = None) -> PhotoBatch:
        """Whole photos, or boxes where there are several; with a seed, cropped, mirrored and relit."""
        with ThreadPoolExecutor(cores()) as pool:
            pixels, views = zip(*pool.map(lambda row: self._one(row, seed), rows), strict=True)
        labels = [landmark_labels(self._dataset, row, view) for row, view in zip(rows, views, strict=True)]
        return PhotoBatch(
            rows,
            torch.from_numpy(np.stack(pixels)).to(self._device),
            LandmarkTargets.of(labels, self._device),
            label_flags(self._dataset, rows).to(self._device),
        )

    def _one(self, row: int, seed: int | None) -> tuple[np.ndarray, View]:
        photo = load_photo(self._dataset.paths[row])
        box, contrast, brightness = self._dataset.box(row), 1.0, 0.0
        view = View.boxed(photo.width, photo.height, box if self._boxed[row] else None, one_of_several=True)
        if seed is not None:
            rng = np.random.default_rng([seed, row])
            mirrored, closer = (rng.random(2) < 0.5).tolist()
            view = (
                View.closer(photo.width, photo.height, box, rng, mirrored)
                if closer and not self._boxed[row]
                else View(view.region, mirrored)
            )
            contrast, brightness = rng.uniform(0.85, 1.15), rng.uniform(-0.15, 0.15)
        return self._preprocessing.pixels(
            view.render(photo, self._preprocessing)
        ) * contrast + brightness, view
