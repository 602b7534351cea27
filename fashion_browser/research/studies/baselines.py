"""The paper's Tables 3 and 4: its network and the baselines, trained alike on the same frozen tokens.

The baselines are FashionNet (Liu et al. 2016) and Localized Triplet (D'Innocente et al. 2021). Few datasets
have two photos of an item, so a triplet loss's pair is two crops of one photo.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import CancelledError, TrainingError
from fashion_browser.garments import LANDMARKS, MIRRORED_LANDMARKS, PARTS
from fashion_browser.inference.card import LANDMARKS_FILE
from fashion_browser.inference.model import Model
from fashion_browser.inference.runtime import Graph
from fashion_browser.inference.spaces import LOOK, SearchSpaces
from fashion_browser.jobs.job import Finished
from fashion_browser.research.studies.baseline_answers import (
    Baseline,
    BaselineAnswers,
    baselines_of,
    searched_rows,
)
from fashion_browser.training import frozen
from fashion_browser.training.backbones import SPECS, BackboneSpec
from fashion_browser.training.examples import Example, ExampleReader, TokenBatch
from fashion_browser.training.fitting import Run, Stage, fit, mixed_precision, shuffled_batches
from fashion_browser.training.landmarks import LandmarkNetwork, Location, Projection, roi_pool
from fashion_browser.training.saving import search_arrays
from fashion_browser.training.tags import (
    STUDY_EPOCHS,
    STUDY_RATES,
    ClassifierShape,
    TagClassifier,
    VectorSet,
    initialise,
    new_classifier,
    tag_loss,
    tag_stage,
)

_PAIRS_PER_BATCH = 48
_PAIRS = {"train": 600, "val": 150}
_MARGIN = 0.2


def _second_views(dataset: Dataset) -> list[Example]:
    """Returns a mirrored crop round the garment, for a seeded sample of the photos."""
    rng = np.random.default_rng(0)
    chosen = (rng.permutation(dataset.rows_in(split))[:count] for split, count in _PAIRS.items())
    return [Example(row, closer=True) for rows in chosen for row in rows.tolist()]


def _paired_indices(dataset: Dataset, examples: list[Example], vectors: np.ndarray, split: str) -> np.ndarray:
    """Returns (pairs, 2) indices in `examples`: a readable photo of the split, and its second view."""
    indices = {example: index for index, example in enumerate(examples) if not np.isnan(vectors[index, 0])}
    pairs = [
        (indices[Example(example.row)], index)
        for example, index in indices.items()
        if example.closer and dataset.splits[example.row] == split
    ]
    return np.array(pairs, np.intp).reshape(-1, 2)


def triplet_loss(anchors: Tensor, positives: Tensor) -> Tensor:
    """Returns the triplet loss, where an anchor's negative is the nearest of the other rows' positives."""
    likeness = functional.normalize(anchors, dim=1) @ functional.normalize(positives, dim=1).T
    others = likeness - 3 * torch.eye(len(likeness))
    return (_MARGIN + others.amax(1) - likeness.diagonal()).relu().mean()


_POSE_WIDTH, _POSE_GRID, _FULLY_CONNECTED = 128, 7, 512
_COORDINATE_WEIGHT = 10


class PoseNetwork(LandmarkNetwork):
    """FashionNet's network, which pools at regressed coordinates in place of the heatmaps' peaks."""

    def __init__(self, spec: BackboneSpec) -> None:
        super().__init__(spec.channels, spec.pooled_size, spec.part_channels, spec.shrink)
        self.pose = nn.Sequential(
            nn.Linear(spec.channels, _POSE_WIDTH),
            *(nn.ReLU(), nn.Conv2d(_POSE_WIDTH, _POSE_WIDTH, 3, padding=1)),
            *(nn.ReLU(), nn.AdaptiveMaxPool2d(_POSE_GRID), nn.Flatten(), nn.Dropout(0.3)),
            *(nn.Linear(_POSE_WIDTH * _POSE_GRID**2, _FULLY_CONNECTED), nn.ReLU()),
            nn.Linear(_FULLY_CONNECTED, 3 * len(LANDMARKS)),
        )

    def regress(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Returns (n, 8, 2) points from 0 to 1, and (n, 8) logits of their visibility."""
        plain, bias = (self.pose[0].get_parameter(name) for name in ("weight", "bias"))
        weight = plain * functional.dropout(1 / self.head.spread, 0.25, self.training)
        grid = functional.linear(self._coarse(tokens), weight, bias - weight @ self.head.mean)
        outputs = self.pose[1:](grid.permute(0, 3, 1, 2)).float().unflatten(1, (-1, 3))
        return 0.5 + outputs[..., :2] / 4, outputs[..., 2]

    def forward(self, tokens: Tensor, pooled: Tensor) -> Location:
        points, shown = self.regress(tokens)
        parts = self.part_vectors(self.part_tokens(tokens, points))
        no_garment = pooled.new_zeros(len(pooled), self.garment.size)
        no_mask = pooled.new_zeros(len(pooled), *(2 * side // self._shrink for side in tokens.shape[1:3]))
        unused = Location(*[no_mask] * len(Location._fields))
        vector = torch.cat([pooled, no_garment, *parts, shown.sigmoid()], 1)
        return unused._replace(vector=vector, points=points)


def _pose_stage(network: PoseNetwork, token_set: frozen.TokenSet, epochs: int) -> Stage:
    """Returns the heatmaps' stage, with squared error on points and cross-entropy on visibility."""

    def loss(examples: list[Example]) -> Tensor:
        batch, truth = token_set.labelled(examples)
        with mixed_precision():
            points, shown = network.regress(batch.tokens)
        placed, known = ~truth.points.isnan(), ~truth.shown.isnan()
        visibility = functional.binary_cross_entropy_with_logits(
            shown[known], truth.shown[known], reduction="sum"
        )
        squares = (points[placed] - truth.points[placed]).square().sum()
        return (_COORDINATE_WEIGHT * squares + visibility / len(LANDMARKS)) / frozen.LANDMARK_BATCH

    def validate() -> float | None:
        return token_set.landmark_error(token_set.val, lambda batch: network.regress(batch.tokens)[0])

    stage = frozen.landmark_stage(network, token_set, epochs)
    return replace(stage, model=network, loss=loss, validate=validate)


class Fusion(TagClassifier):
    """FashionNet's classifier: a layer on each branch, and one that fuses them into the search vector."""

    def __init__(self, data: VectorSet) -> None:
        layout = data.layout
        shape = ClassifierShape(garment_gain=0, sigmoid_attributes=True)
        super().__init__(layout, data.dataset.schema, shape)
        self.whole = nn.Linear(layout.pooled_size, _FULLY_CONNECTED)
        self.local = nn.Linear(layout.learned.stop - layout.parts.start, _FULLY_CONNECTED)
        self.fuse = nn.Sequential(
            nn.ReLU(), nn.Dropout(0.5), nn.Linear(2 * _FULLY_CONNECTED, _FULLY_CONNECTED)
        )
        self.answer = nn.Sequential(nn.ReLU(), nn.Dropout(0.5), nn.Linear(_FULLY_CONNECTED, self.outputs))

    def embed(self, vectors: Tensor) -> Tensor:
        inputs, layout = self.inputs(self.blocks(vectors)), self.layout
        branches = [self.whole(inputs[:, layout.pooled]), self.local(inputs[:, layout.parts.start :])]
        return self.fuse(torch.cat(branches, dim=1))

    def logits(self, vectors: Tensor) -> Tensor:
        return self.text_bias + self.answer(self.embed(vectors))


def _fusion_stage(fusion: Fusion, data: VectorSet, pairs: Tensor) -> Stage:
    """Returns the stage with softmax on categories, weighted cross-entropy on attributes, and triplets."""
    label_loss = tag_loss("weighted", fusion, data.train_counts(), softmax_name="bce")

    def loss(indices: np.ndarray) -> Tensor:
        anchors, positives = map(fusion.embed, pairs[torch.randperm(len(pairs))[:_PAIRS_PER_BATCH]].unbind(1))
        tags = label_loss(fusion.logits(data.inputs(indices)), data.targets(indices))
        return tags + triplet_loss(anchors, positives)

    return replace(tag_stage(fusion, data, "weighted"), loss=loss)


_DRAWS = 4  # Of each point. The first isn't jittered.
_JITTER = 0.04  # Of the photo's side.
_SIZE = 128


def point_patches(tokens: Tensor, points: Tensor, presence: Tensor) -> Tensor:
    """Returns a row a photo: the mean round each jittered draw of each landmark, then their presence."""
    jitter = _JITTER * torch.randn(len(points), _DRAWS, *points.shape[1:])
    jitter[:, 0] = 0
    patches = roi_pool(tokens, (points[:, None] + jitter).flatten(1, 2)).mean((1, 2))
    return torch.cat([patches, presence], dim=1)


class PointEmbedding(nn.Module):
    """Localized Triplet's head: one linear map for every point, starting from principal components."""

    def __init__(self, sample: np.ndarray) -> None:
        super().__init__()
        patches = _unpacked(sample)[0][:, 0].flatten(0, 1)
        self.project = Projection(patches.shape[1], min(_SIZE, patches.shape[1]))
        self.project.fit(patches)

    def forward(self, patches: Tensor) -> Tensor:
        return functional.normalize(self.project(patches), dim=-1)

    def describe(self, rows: np.ndarray) -> Tensor:
        """Returns each photo's search vector: its four parts in a row, each scaled by its presence."""
        patches, presence = _unpacked(rows)
        points = self(patches[:, 0]) * presence[:, :, None]
        return functional.normalize(points.unflatten(1, (len(PARTS), 2)).sum(2).flatten(1), dim=1)


def triplet_stage(model: PointEmbedding, rows: np.ndarray, train: np.ndarray, val: np.ndarray) -> Stage:
    """Returns the stage. `train` and `val` are pairs of indices in `rows`, the second mirrored."""

    def loss(pairs: np.ndarray, *, jittered: bool = True) -> Tensor:
        (anchors, shown), (positives, also_shown) = (_unpacked(rows[indices]) for indices in pairs.T)
        anchors = model(anchors[:, torch.randint(_DRAWS, ()) * jittered])
        positives = model(positives[:, torch.randint(_DRAWS, ()) * jittered])
        terms = [anchors.sum() * 0]
        for point, mirrored in enumerate(MIRRORED_LANDMARKS):
            if (both := torch.minimum(shown[:, point], also_shown[:, mirrored]) >= 0.5).sum() > 1:
                terms.append(triplet_loss(anchors[both, point], positives[both, mirrored]))
        return torch.stack(terms).sum() / len(LANDMARKS)

    return Stage(
        curve="triplets",
        model=model,
        epochs=STUDY_EPOCHS,
        learning_rate=STUDY_RATES[0],
        weight_decay=0.05,
        batches=lambda rng: shuffled_batches(train, _PAIRS_PER_BATCH, rng),
        loss=loss,
        validate=lambda: loss(val, jittered=False).item() if len(val) else None,
        metric="triplet loss",
        lower_is_better=True,
    )


def _unpacked(rows: np.ndarray) -> tuple[Tensor, Tensor]:
    values = torch.from_numpy(np.asarray(rows, np.float32))
    patches = values[:, : -len(LANDMARKS)].unflatten(1, (_DRAWS, len(LANDMARKS), -1))
    return functional.normalize(patches, dim=-1), values[:, -len(LANDMARKS) :]


_POINTS = 2 * len(LANDMARKS)
_NOTHING = np.zeros(0)


def train_baselines(dataset: Dataset, run: Run) -> Finished:
    """Trains each network that has left no answers yet, on the same photos and with the same tuning."""
    if not (dataset.has_landmarks and all(len(dataset.rows_in(split)) for split in ("train", "val", "test"))):
        raise TrainingError("Comparing networks takes train, val and test photos, with landmarks.")
    if dataset.has_several_boxes:
        raise TrainingError(
            "The paper's networks see one garment a photo; choose a dataset such as DeepFashion."
        )
    study = _Study(dataset, run)
    methods = {"fashionnet": study.fashionnet, "localized-triplet": study.triplet, "paper": study.paper}
    for baseline in baselines_of(run.job, dataset):
        if BaselineAnswers.load(baseline.folder(run.job)) is None:
            run.note(f"Training {baseline.method} on {baseline.backbone}.")
            methods[baseline.method](baseline).save(baseline.folder(run.job))
    return Finished(out=run.job.out, has_model=False)


_Search = Callable[[Tensor], Tensor]  # Turns stored vectors into search vectors.
_Locate = Callable[[TokenBatch], tuple[Tensor, Tensor]]  # Gives the landmarks and their presence.


class _Study:
    """Trains the networks, which share their tokens and heatmaps."""

    def __init__(self, dataset: Dataset, run: Run) -> None:
        self._dataset, self._run = dataset, run
        self._searched = list(map(Example, searched_rows(dataset).tolist()))
        self._views = _second_views(dataset)
        self._token_set = cache(self._new_token_set)

    def paper(self, baseline: Baseline) -> BaselineAnswers:
        run = self._run_for(baseline)
        data, points, _ = self._pooled(self._heatmap_network, run)
        shape = SPECS[run.job.backbone].classifier
        fresh = partial(new_classifier, data, shape, None, run.job.seed)
        classifier = _tuned(lambda: tag_stage(fresh(), data, "cost-sensitive"), run)
        spaces = SearchSpaces(data.layout, search_arrays(data), has_text=False)

        def search(vectors: Tensor) -> Tensor:  # By the network's features alone, with no colour histogram.
            stored = functional.pad(vectors, (0, data.layout.size - vectors.shape[1])).numpy()
            return torch.tensor(np.array([spaces.query_vector(LOOK, row, colour_weight=0) for row in stored]))

        return self._answers(data, points, classifier, search)

    def fashionnet(self, baseline: Baseline) -> BaselineAnswers:
        run = self._run_for(baseline)
        network = PoseNetwork(SPECS[run.job.backbone])
        frozen.learn_landmarks(network, self._token_set(baseline.backbone), run, _pose_stage)
        data, points, pairs = self._pooled(network, run)

        def new_stage() -> Stage:
            torch.manual_seed(run.job.seed)
            return _fusion_stage(initialise(Fusion(data), data, None), data, pairs)

        fusion = _tuned(new_stage, run)
        return self._answers(data, points, fusion, lambda batch: functional.normalize(fusion.embed(batch)))

    def triplet(self, baseline: Baseline) -> BaselineAnswers:
        run, dataset = self._run_for(baseline), self._dataset
        examples = [*self._searched, *self._views, *(Example(view.row) for view in self._views)]
        reader, locate = self._base_landmarks(run) if baseline.on_base_model else self._trained_landmarks(run)
        channels = SPECS[run.job.backbone].part_channels

        def pool(batch: TokenBatch) -> Tensor:
            return point_patches(batch.tokens[..., -channels:], *locate(batch))

        size = len(LANDMARKS) * (_DRAWS * channels + 1)
        rows = reader.vectors(examples, pool, size, run.work / "patches.npy")
        train, val = (_paired_indices(dataset, examples, rows, split) for split in ("train", "val"))
        model = _tuned(lambda: triplet_stage(PointEmbedding(rows[train[:, 0]]), rows, train, val), run)
        with torch.no_grad():
            return BaselineAnswers(model.describe(rows[: len(self._searched)]).numpy(), _NOTHING, _NOTHING)

    def _run_for(self, baseline: Baseline) -> Run:
        torch.manual_seed(self._run.job.seed)
        return self._run.changed(out=baseline.folder(self._run.job), backbone=baseline.backbone)

    def _new_token_set(self, backbone: str) -> frozen.TokenSet:
        test = map(Example, self._dataset.rows_in("test").tolist())
        others = [*test, *self._searched, *self._views]
        return frozen.TokenSet.of(self._dataset, self._run.changed(backbone=backbone), others)

    @cached_property
    def _heatmap_network(self) -> LandmarkNetwork:
        backbone = self._run.job.backbone
        token_set = self._token_set(backbone)
        torch.manual_seed(self._run.job.seed)
        network = SPECS[backbone].new_landmark_network()
        frozen.learn_landmarks(network, token_set, self._run)
        return network

    def _trained_landmarks(self, run: Run) -> tuple[ExampleReader, _Locate]:
        network = self._heatmap_network

        def locate(batch: TokenBatch) -> tuple[Tensor, Tensor]:
            location = network(batch.tokens, batch.pooled)
            return location.points, location.vector[:, network.layout.presence]

        return self._token_set(run.job.backbone).reader, locate

    def _base_landmarks(self, run: Run) -> tuple[ExampleReader, _Locate]:
        assert run.job.base_model
        model = Model(run.job.base_model, run.job.backbone_dir)
        graph = Graph((model.folder / LANDMARKS_FILE).read_bytes())

        def locate(batch: TokenBatch) -> tuple[Tensor, Tensor]:
            photos = zip(batch.tokens.numpy(), batch.pooled.numpy(), strict=True)
            found = [graph.run(tokens=tokens[None], pooled=pooled[None]) for tokens, pooled in photos]
            points = torch.tensor(np.vstack([outputs["points"] for outputs in found]))
            vectors = torch.tensor(np.vstack([outputs["vector"] for outputs in found]))
            return points, vectors[:, model.card.layout.presence]

        return ExampleReader(self._dataset, model.backbone, model.card.preprocessing, run), locate

    def _pooled(self, network: LandmarkNetwork, run: Run) -> tuple[VectorSet, np.ndarray, Tensor]:
        """Returns every whole photo's vector and landmarks, and the training pairs' vectors."""
        token_set, layout = self._token_set(run.job.backbone), network.layout

        def pool(batch: TokenBatch) -> Tensor:
            location = network(batch.tokens, batch.pooled)
            pixels = location.points * torch.tensor([crop.region[2:] for crop in batch.crops])[:, None]
            return torch.cat([location.vector, pixels.flatten(1)], dim=1)

        reader, examples = token_set.reader, token_set.examples
        size, whole = layout.learned.stop + _POINTS, len(examples) - len(self._views)
        vectors = reader.vectors(examples, pool, size, run.work / "vectors.npy")
        reader.cache.release_memory()
        rows = np.array([example.row for example in examples[:whole]])
        data = VectorSet(self._dataset, layout, vectors[:whole], rows)
        pairs = vectors[_paired_indices(self._dataset, examples, vectors, "train")][..., layout.learned]
        return data, vectors[:whole, -_POINTS:].reshape(whole, -1, 2), torch.tensor(pairs).float()

    @torch.no_grad()
    def _answers(
        self, data: VectorSet, points: np.ndarray, classifier: TagClassifier, search: _Search
    ) -> BaselineAnswers:
        test = np.flatnonzero(np.isin(data.rows, self._dataset.rows_in("test")))
        searched = np.flatnonzero(np.isin(data.rows, searched_rows(self._dataset)))
        scores = classifier.probabilities(data.logits(classifier, test)).numpy()
        return BaselineAnswers(search(data.inputs(searched)).numpy(), scores, points[test].astype(np.float32))


def _tuned(new_stage: Callable[[], Stage], run: Run) -> Any:
    """Trains at each learning rate, and returns the model that does best on the validation photos."""
    trials, progress = [], run.progress("Trying learning rates")
    for done, rate in enumerate(STUDY_RATES):
        progress(done, len(STUDY_RATES))
        epochs = run.job.epochs or STUDY_EPOCHS
        stage = replace(new_stage(), learning_rate=rate, epochs=epochs, checkpointed=False)
        if not fit(stage, run.quiet()):
            raise CancelledError
        with torch.no_grad():
            score = stage.validate() or 0
        run.note(f"At a learning rate of {rate:.2g}, the validation {stage.metric} is {score:.3f}.")
        trials.append((score if stage.lower_is_better else -score, done, stage.model))
    return min(trials)[2]
