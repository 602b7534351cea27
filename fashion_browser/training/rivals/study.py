"""Trains each rival that hasn't answered yet, on the same photos and with the same tuning."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import CancelledError, TrainingError
from fashion_browser.garments import LANDMARKS
from fashion_browser.inference.card import LOCATOR_FILE
from fashion_browser.inference.model import Model
from fashion_browser.inference.runtime import Graph
from fashion_browser.inference.spaces import LOOK, SearchSpaces
from fashion_browser.jobs.boxes import in_company
from fashion_browser.jobs.events import Finished
from fashion_browser.jobs.rivals import Rival, RivalAnswers, rivals_of, searched_rows
from fashion_browser.training.backbones.specs import SPECS
from fashion_browser.training.fitting.loop import Stage, fit
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.frozen.examples import Example, ExampleReader, TokenBatch
from fashion_browser.training.frozen.features import learn_locator
from fashion_browser.training.frozen.maps import Maps, pool_examples
from fashion_browser.training.landmarks.locator import Locator
from fashion_browser.training.rivals.fashionnet import Fusion, PoseLocator, fusion_stage, pose_stage
from fashion_browser.training.rivals.localized_triplet import (
    PointEmbedding,
    patches_size,
    point_patches,
    triplet_stage,
)
from fashion_browser.training.rivals.pairs import paired_places, second_views
from fashion_browser.training.search_recipe import search_arrays
from fashion_browser.training.tags.classifier import Classifier
from fashion_browser.training.tags.stage import (
    STUDY_EPOCHS,
    STUDY_RATES,
    VectorSet,
    new_classifier,
    prime,
    tag_stage,
)

_POINTS = 2 * len(LANDMARKS)
_NOTHING = np.zeros(0)


def train_rivals(dataset: Dataset, run: Run) -> Finished:
    if not (dataset.has_landmarks and all(len(dataset.rows_in(split)) for split in ("train", "val", "test"))):
        raise TrainingError("Comparing networks takes train, val and test photos, with landmarks.")
    if in_company(dataset).any():
        raise TrainingError(
            "The paper's networks see one garment a photo; choose a dataset such as DeepFashion."
        )
    study = _Study(dataset, run)
    methods = {
        "fashionnet": study.fashionnet,
        "localized-triplet": study.localized_triplet,
        "paper": study.paper,
    }
    for rival in rivals_of(run.job, dataset):
        if RivalAnswers.load(rival.folder(run.job)) is None:
            run.note(f"Training {rival.method} on {rival.backbone}.")
            methods[rival.method](rival).save(rival.folder(run.job))
    return Finished(out=run.job.out, has_model=False)


class _Study:
    def __init__(self, dataset: Dataset, run: Run) -> None:
        self._dataset, self._run = dataset, run
        self._test, self._searched = (
            [Example(row) for row in rows.tolist()]
            for rows in (dataset.rows_in("test"), searched_rows(dataset))
        )
        self._views = second_views(dataset)
        self._maps, self._heatmap_locator = cache(self._new_maps), cache(self._new_heatmap_locator)

    def paper(self, rival: Rival) -> RivalAnswers:
        run = self._own_run(rival)
        data, points, _ = self._pooled(self._heatmap_locator(), run)
        shape = SPECS[run.job.backbone].classifier
        classifier = _tuned(
            lambda: tag_stage(new_classifier(data, shape, None, run.job.seed), data, "cost-sensitive"), run
        )
        spaces = SearchSpaces(data.layout, search_arrays(data), has_text=False)

        def search(vectors: Tensor) -> Tensor:  # By the network's features alone, with no colour histogram.
            stored = functional.pad(vectors, (0, data.layout.size - vectors.shape[1])).numpy()
            return torch.tensor(np.array([spaces.query(LOOK, one, colour_weight=0) for one in stored]))

        return self._answers(data, points, classifier, search)

    def fashionnet(self, rival: Rival) -> RivalAnswers:
        run = self._own_run(rival)
        locator = PoseLocator(SPECS[run.job.backbone])
        learn_locator(locator, self._maps(rival.backbone), run, pose_stage)
        data, points, pairs = self._pooled(locator, run)

        def new_stage() -> Stage:
            torch.manual_seed(run.job.seed)
            return fusion_stage(prime(Fusion(data), data, None), data, pairs)

        fusion = _tuned(new_stage, run)
        return self._answers(
            data, points, fusion, lambda vectors: functional.normalize(fusion.embed(vectors))
        )

    def localized_triplet(self, rival: Rival) -> RivalAnswers:
        run, dataset = self._own_run(rival), self._dataset
        examples = [*self._searched, *self._views, *(Example(view.row) for view in self._views)]
        reader, locate = self._lent_landmarks(run) if rival.lent else self._own_landmarks(run)
        spec = SPECS[run.job.backbone]

        def pool(batch: TokenBatch) -> Tensor:
            return point_patches(batch.tokens[..., -spec.part_channels :], *locate(batch))

        rows = pool_examples(
            reader, examples, pool, patches_size(spec.part_channels), run.work / "patches.npy", run
        )
        train, val = (paired_places(dataset, examples, rows, split) for split in ("train", "val"))
        model = _tuned(lambda: triplet_stage(PointEmbedding(rows[train[:, 0]]), rows, train, val), run)
        with torch.no_grad():
            return RivalAnswers(model.describe(rows[: len(self._searched)]).numpy(), _NOTHING, _NOTHING)

    def _own_run(self, rival: Rival) -> Run:
        torch.manual_seed(self._run.job.seed)
        return self._run.within(rival.folder(self._run.job), backbone=rival.backbone)

    def _new_maps(self, backbone: str) -> Maps:
        run = self._run.within(self._run.job.out, backbone=backbone)
        return Maps.of(self._dataset, run, [*self._test, *self._searched, *self._views])

    def _new_heatmap_locator(self) -> Locator:
        backbone = self._run.job.backbone
        maps = self._maps(backbone)
        torch.manual_seed(self._run.job.seed)
        locator = SPECS[backbone].new_locator()
        learn_locator(locator, maps, self._run)
        return locator

    def _own_landmarks(self, run: Run) -> tuple[ExampleReader, Callable[[TokenBatch], tuple[Tensor, Tensor]]]:
        locator = self._heatmap_locator()

        def locate(batch: TokenBatch) -> tuple[Tensor, Tensor]:
            location = locator(batch.tokens, batch.pooled)
            return location.points, location.vector[:, locator.layout.presence]

        return self._maps(run.job.backbone).reader, locate

    def _lent_landmarks(
        self, run: Run
    ) -> tuple[ExampleReader, Callable[[TokenBatch], tuple[Tensor, Tensor]]]:
        assert run.job.base_model
        model = Model(run.job.base_model, run.job.backbone_dir)
        graph = Graph((model.folder / LOCATOR_FILE).read_bytes())

        def locate(batch: TokenBatch) -> tuple[Tensor, Tensor]:
            photos = zip(batch.tokens.numpy(), batch.pooled.numpy(), strict=True)
            found = [graph.run(tokens=tokens[None], pooled=pooled[None]) for tokens, pooled in photos]
            points, vectors = (
                torch.tensor(np.vstack([one[name] for one in found])) for name in ("points", "vector")
            )
            return points, vectors[:, model.card.layout.presence]

        return ExampleReader(self._dataset, model.backbone, model.card.preprocessing, run), locate

    def _pooled(self, locator: Locator, run: Run) -> tuple[VectorSet, np.ndarray, Tensor]:
        """Every whole photo's vector and landmarks, and the training pairs' vectors."""
        maps, layout = self._maps(run.job.backbone), locator.layout

        def pool(batch: TokenBatch) -> Tensor:
            location = locator(batch.tokens, batch.pooled)
            pixels = location.points * torch.tensor([view.region[2:] for view in batch.views])[:, None]
            return torch.cat([location.vector, pixels.flatten(1)], dim=1)

        size, whole = layout.learned.stop + _POINTS, len(maps.examples) - len(self._views)
        vectors = pool_examples(maps.reader, maps.examples, pool, size, run.work / "vectors.npy", run)
        maps.reader.cache.release_memory()
        data = VectorSet(
            self._dataset, layout, vectors[:whole], np.array([one.row for one in maps.examples[:whole]])
        )
        pairs = vectors[paired_places(self._dataset, maps.examples, vectors, "train")][..., layout.learned]
        return data, vectors[:whole, -_POINTS:].reshape(whole, -1, 2), torch.tensor(pairs).float()

    @torch.no_grad()
    def _answers(
        self, data: VectorSet, points: np.ndarray, classifier: Classifier, search: Callable[[Tensor], Tensor]
    ) -> RivalAnswers:
        test, searched = (
            np.flatnonzero(np.isin(data.rows, [one.row for one in examples]))
            for examples in (self._test, self._searched)
        )
        scores = classifier.probabilities(data.logits(classifier, test)).numpy()
        return RivalAnswers(search(data.inputs(searched)).numpy(), scores, points[test].astype(np.float32))


def _tuned(new_stage: Callable[[], Stage], run: Run) -> Any:
    """The model of the learning rate that does best on the validation photos."""
    trials, progress = [], run.progress("Trying learning rates")
    for done, rate in enumerate(STUDY_RATES):
        progress(done, len(STUDY_RATES))
        stage = replace(
            new_stage(), learning_rate=rate, epochs=run.job.epochs or STUDY_EPOCHS, checkpointed=False
        )
        if not fit(stage, run.quietly(run.job.seed)):
            raise CancelledError
        with torch.no_grad():
            score = stage.validate() or 0
        run.note(f"At a learning rate of {rate:.2g}, the validation {stage.metric} is {score:.3f}.")
        trials.append((score if stage.lower_is_better else -score, done, stage.model))
    return min(trials)[2]
