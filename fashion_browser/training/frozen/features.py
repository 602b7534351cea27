"""The first half of a run on a frozen backbone: from photos to a landmark head and stored vectors."""

import hashlib
from collections.abc import Callable, Sequence

import numpy as np
import torch

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import CancelledError
from fashion_browser.inference import card as names
from fashion_browser.training.backbones.specs import SPECS
from fashion_browser.training.fitting.loop import Stage, fit
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.frozen.examples import Example
from fashion_browser.training.frozen.maps import Maps, pool_examples
from fashion_browser.training.landmarks.locator import Locator
from fashion_browser.training.landmarks.stage import (
    fit_projections,
    landmark_stage,
)
from fashion_browser.training.saving.export import export_locator, round_to_half
from fashion_browser.training.saving.model_folder import FeatureParts, pack_arrays
from fashion_browser.training.search_recipe import search_arrays
from fashion_browser.training.tags.stage import VectorSet

_SCALE_SAMPLE, _PROJECTION_SAMPLE = 128, 4000


def learn_features(
    dataset: Dataset, run: Run, others: Sequence[Example] = ()
) -> tuple[FeatureParts, VectorSet]:
    """`others` get vectors too, but nothing is learned from them."""
    maps = Maps.of(dataset, run, others)
    torch.manual_seed(run.job.seed)
    parts, locator = maps.parts, SPECS[run.job.backbone].new_locator()
    parts.scores = learn_locator(locator, maps, run)
    graph = export_locator(locator, [(batch.tokens, batch.pooled) for batch in maps.sample(3, size=1)])

    vectors = pool_examples(
        maps.reader,
        maps.examples,
        lambda batch: locator(batch.tokens, batch.pooled).vector,
        parts.layout.learned.stop,
        run.work / f"vectors-{hashlib.sha256(graph).hexdigest()[:16]}.npy",
        run,
    )
    maps.reader.cache.release_memory()
    data = VectorSet(dataset, parts.layout, vectors, np.array([example.row for example in maps.examples]))
    search = search_arrays(data, parts.gate.weights if parts.gate else None)
    parts.files |= {names.LOCATOR_FILE: graph, names.SEARCH_FILE: pack_arrays(search)}
    return parts, data


def learn_locator(
    locator: Locator, maps: Maps, run: Run, new_stage: Callable[..., Stage] = landmark_stage
) -> dict[str, float]:
    """Trains its landmarks, then fits its projections. Gives its scores on the validation photos."""
    scores = {}
    locator.head.fit_token_scale(batch.tokens for batch in maps.sample(_SCALE_SAMPLE))
    if maps.reader.dataset.take(sorted({example.row for example in maps.train})).has_landmarks:
        epochs = run.job.epochs or SPECS[run.job.backbone].landmark_epochs
        stage = new_stage(locator, maps.reader, maps.train, maps.val, epochs)
        if not fit(stage, run):
            raise CancelledError
        with torch.no_grad():
            if (error := stage.validate()) is not None:
                scores["landmark_ne_median"] = error
    else:
        locator.head.show_nothing()
    round_to_half(locator)
    fit_projections(locator, ((batch.tokens, batch.pooled) for batch in maps.sample(_PROJECTION_SAMPLE)))
    return scores
