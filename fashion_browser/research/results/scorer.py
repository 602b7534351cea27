"""What every table of results is made with."""

import shutil
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.evaluation.evaluate import Evaluation, evaluate_model
from fashion_browser.files import sha256_hex
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.model import Model
from fashion_browser.inference.store import commercial_model_dir
from fashion_browser.library.features.store import FeatureTable
from fashion_browser.library.library import Library
from fashion_browser.library.query import Filters, Query

Rows = list[Sequence[object]]  # The first is the header. A float is a share.
Search = Callable[[Query, int], list[Path]]  # Returns the best k photos.

_SECONDS_BETWEEN_REPORTS = 20


class Scorer:
    """Runs the shipped models through `evaluate` and `Library.search`, on the default one's library."""

    def __init__(self, library: Library) -> None:
        self.library, self.default = library, library.required_model()
        self.models = {"default": self.default, "commercial": Model(commercial_model_dir())}
        self._last_report = time.monotonic()

    def evaluate(self, dataset: Dataset, model: Model | None = None, boxes: bool = False) -> Evaluation:
        model = model or self.default
        return evaluate_model(dataset, model, self.library.features, boxes=boxes, progress=self._progress)

    def features(self, paths: Sequence[Path], model: Model | None = None) -> FeatureTable:
        return self.library.features.collect(model or self.default, paths, progress=self._progress)

    def analyses(self, paths: Sequence[Path], model: Model | None = None) -> Iterable[Analysis]:
        return self.features(paths, model).analyses(range(len(paths)))

    def gallery(self, paths: Iterable[Path]) -> Search:
        """Returns the default model's search among these photos.

        The library gets numbered copies of them, so that no search can go by a file's name.
        """
        photos = sorted(set(paths))
        self.features(photos)
        hashes = np.array([self.library.features.content_hash(photo) for photo in photos])
        folder = self.library.folder.parent / "galleries" / sha256_hex(hashes.tobytes())[:12]
        folder.mkdir(parents=True, exist_ok=True)
        for number, photo in enumerate(photos):
            if not (copy := folder / f"{number}{photo.suffix}").exists():
                Path(shutil.copyfile(photo, folder / ".draft")).replace(copy)
        self.library.index([folder])

        def search(query: Query, k: int) -> list[Path]:
            ids = self.library.search(query, Filters(folders=frozenset([folder])), k).ids
            return [photos[int(record.path.stem)] for record in self.library.photos.records(ids)]

        return search

    def _progress(self, done: int, total: int) -> None:
        if time.monotonic() - self._last_report > _SECONDS_BETWEEN_REPORTS and done < total:
            self._last_report = time.monotonic()
            print(f"Analysing photos: {done:,} of {total:,}", file=sys.stderr)


def mean(values: Iterable[float]) -> float:
    return float(np.mean(list(values)))
