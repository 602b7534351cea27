"""Runs on datasets with no landmarks, which take them from an existing model."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import PhotoError
from fashion_browser.garments import Visibility
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.model import Model
from fashion_browser.jobs.boxes import in_company, main_rows
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.frozen.vector_file import VectorFile
from fashion_browser.training.saving.model_folder import FeatureParts
from fashion_browser.training.tags.stage import VectorSet
from fashion_browser.translation import _
from fashion_browser.workers import cores

_MOST_TAUGHT_PHOTOS = 3000
_CHUNK = 64


def keep_features(model: Model, dataset: Dataset, run: Run) -> tuple[FeatureParts, VectorSet]:
    """The model's own vectors, for training new classifiers on."""
    layout, rows = model.card.layout, np.arange(len(dataset))
    if run.job.vectors:
        vectors = np.load(run.job.vectors, mmap_mode="r")
        rows = np.append(rows, main_rows(dataset))[: len(vectors)]
        return FeatureParts.of(model), VectorSet(dataset, layout, vectors, rows)
    rows = np.concatenate([dataset.rows_in("train"), dataset.rows_in("val")])
    file = VectorFile(
        run.work / f"vectors-{model.features_key}.npy", len(rows), layout.size, resume=run.job.resume
    )
    for places in file.missing(run.progress(_("Analysing photos"))):
        for place, analysis in zip(places, _analyse(model, dataset, rows[places], run), strict=True):
            if analysis:
                file.vectors[place] = analysis.features.vector
    return FeatureParts.of(model), VectorSet(dataset, layout, file.vectors, rows)


def with_predicted_landmarks(model: Model, dataset: Dataset, run: Run) -> Dataset:
    """A landmark head can't move to another backbone, but it can label photos for a new one."""
    landmarks, visibility = dataset.landmarks.copy(), dataset.visibility.copy()
    unlabelled = (visibility <= Visibility.ABSENT).all(axis=1) & np.isin(dataset.splits, ["train", "val"])
    rows = np.random.default_rng(0).permutation(np.flatnonzero(unlabelled))[:_MOST_TAUGHT_PHOTOS]
    progress = run.progress(_("Finding landmarks with the current model"))
    for done, (row, analysis) in enumerate(zip(rows, _analyse(model, dataset, rows, run), strict=True), 1):
        if analysis and analysis.garment:
            landmarks[row] = [
                (mark.x, mark.y) if mark.visible else (np.nan, np.nan) for mark in analysis.landmarks
            ]
            visibility[row] = [
                Visibility.VISIBLE if mark.visible else Visibility.ABSENT for mark in analysis.landmarks
            ]
        progress(done, len(rows))
    return replace(dataset, landmarks=landmarks, visibility=visibility)


def _analyse(
    model: Model, dataset: Dataset, rows: Sequence[int] | np.ndarray, run: Run
) -> Iterator[Analysis | None]:
    boxed = in_company(dataset)

    def analyse(row: int) -> Analysis | None:
        try:
            photo, box = load_photo(dataset.paths[row]), dataset.box(row) if boxed[row] else None
            features = model.extract(photo, box, background=True)
        except PhotoError as error:
            run.note(_("Skipped {path}: {cause}").format(path=dataset.paths[row], cause=error))
            return None
        return model.describe(features, photo.width, photo.height, box)

    with ThreadPoolExecutor(cores()) as pool:
        for start in range(0, len(rows), _CHUNK):
            yield from pool.map(analyse, rows[start : start + _CHUNK])
