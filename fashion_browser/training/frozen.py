"""Quick training: a frozen backbone runs once a photo, and the landmark head learns from its tokens.

A dataset without landmarks takes them from an existing model.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.metrics import normalised_error
from fashion_browser.errors import CancelledError, PhotoError, TrainingError
from fashion_browser.garments import Visibility
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference import card as names
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.backbone import Backbone
from fashion_browser.inference.card import BACKBONE_FILE
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip.backbone import SIGLIP, open_backbone
from fashion_browser.jobs.job import is_one_of_several
from fashion_browser.locations import shipped_dir
from fashion_browser.training.backbones import SPECS, build_backbone, export_backbone
from fashion_browser.training.fitting import Run, Stage, fit, has_fast_bfloat16
from fashion_browser.training.landmarks import (
    LandmarkTargets,
    LocatorNetwork,
    fit_projections,
    landmark_errors,
    landmark_loss,
    peaks,
)
from fashion_browser.training.saving import (
    FeatureParts,
    export_locator,
    pack_arrays,
    round_to_half,
    search_arrays,
)
from fashion_browser.training.tags import VectorSet
from fashion_browser.training.token_cache import ExampleReader, TokenBatch, TrainingExample, VectorFile
from fashion_browser.training.views import Crop, landmark_labels
from fashion_browser.translation import N_, _
from fashion_browser.wording import describe_size
from fashion_browser.workers import on_all_cores

LANDMARK_BATCH = 24
_MOST_VALIDATION_PHOTOS = 1000


def landmark_targets(dataset: Dataset, batch: TokenBatch) -> LandmarkTargets:
    pairs = zip(batch.examples, batch.views, strict=True)
    return LandmarkTargets.of([landmark_labels(dataset, example.row, view) for example, view in pairs])


def landmark_stage(locator: LocatorNetwork, token_set: "TokenSet", epochs: int) -> Stage:
    reader = token_set.reader
    labelled = reader.dataset.visibility.max(axis=1) > Visibility.ABSENT
    train, val = ([one for one in split if labelled[one.row]] for split in (token_set.train, token_set.val))

    def batches(rng: np.random.Generator) -> list[list[TrainingExample]]:
        groups = reader.groups([train[index] for index in rng.permutation(len(train))], LANDMARK_BATCH)
        return [groups[index] for index in rng.permutation(len(groups))]

    def loss(examples: list[TrainingExample]) -> Tensor:
        batch = reader.batch(examples)
        with torch.autocast("cpu", enabled=has_fast_bfloat16()):
            output = locator.head_output(batch.tokens, batch.pooled)
        # A rare shape's short batch must not count as much as a full one.
        return landmark_loss(output, landmark_targets(reader.dataset, batch)) * len(examples) / LANDMARK_BATCH

    def points(batch: TokenBatch) -> Tensor:
        _, heatmaps, _ = locator.locate(locator.head_output(batch.tokens, batch.pooled))
        return peaks(heatmaps)[0]

    return Stage(
        curve=N_("landmarks"),
        model=locator.head,
        epochs=epochs,
        learning_rate=1.5e-3,
        weight_decay=0.1,
        batches=batches,
        loss=loss,
        validate=lambda: token_set.landmark_error(val[:_MOST_VALIDATION_PHOTOS], points),
        metric=N_("median landmark error"),
        lower_is_better=True,
    )


_TYPICAL_PHOTOS = 16


def frozen_backbone(dataset: Dataset, run: Run) -> tuple[Backbone, FeatureParts]:
    """Returns the backbone as the app will run it, so that training sees exactly the same features."""
    job, spec = run.job, SPECS[run.job.backbone]
    if job.backbone == "siglip":  # The app has its graph already, so a model needn't carry one.
        info, preprocessing = SIGLIP, Preprocessing()
        files = {names.GATE_FILE: (shipped_dir("models") / "siglip" / names.GATE_FILE).read_bytes()}
    else:
        preprocessing = spec.preprocessing
        typical = list(islice(_training_pixels(dataset, preprocessing), _TYPICAL_PHOTOS * spec.int8))
        graph, info = export_backbone(build_backbone(run), job.backbone, typical)
        files = {BACKBONE_FILE: graph}
    backbone = open_backbone(info, files.get(BACKBONE_FILE), job.backbone_dir)
    return backbone, FeatureParts(info, preprocessing, spec.new_locator().layout, files)


def _training_pixels(dataset: Dataset, preprocessing: Preprocessing) -> Iterator[np.ndarray]:
    for row in dataset.rows_in("train"):
        with suppress(PhotoError):
            photo = load_photo(dataset.paths[row])
            yield preprocessing.pixels(Crop.whole(photo.width, photo.height).render(photo, preprocessing))


def plain_examples(dataset: Dataset, rows: Sequence[int] | np.ndarray) -> list[TrainingExample]:
    """Returns an example a row: the whole photo, or the box where the photo has several."""
    shared = is_one_of_several(dataset)
    return [TrainingExample(int(row), boxed=bool(shared[row])) for row in rows]


def training_examples(dataset: Dataset, run: Run) -> list[TrainingExample]:
    """Returns the train and val examples, shuffled so that the first few are a fair sample."""
    train, val = dataset.rows_in("train").tolist(), dataset.rows_in("val").tolist()
    examples, shared = plain_examples(dataset, [*train, *val]), is_one_of_several(dataset)
    alone = [row for row in train if not shared[row]]
    examples += [TrainingExample(row, closer=True) for row in alone if run.job.second_view]
    examples += [TrainingExample(row, boxed=True) for row in alone if run.job.boxed_view and dataset.box(row)]
    return [examples[index] for index in np.random.default_rng(0).permutation(len(examples))]


def token_budget(examples: int, parts: FeatureParts, run: Run) -> int:
    """Returns the bytes left of the cache's limit once every example has its vector."""
    limit, vectors = int(run.job.cache_limit_gb * 1e9), 2 * examples * parts.layout.learned.stop
    if vectors >= limit:
        reason = _("The photos' vectors alone take {size}, more than the feature cache may; raise the limit.")
        raise TrainingError(reason.format(size=describe_size(vectors)))
    return limit - vectors


@dataclass(frozen=True)
class TokenSet:
    """A dataset's cached tokens, computed once for every head that learns from them."""

    parts: FeatureParts  # The backbone's share of the model.
    reader: ExampleReader
    examples: list[TrainingExample]
    train: list[TrainingExample]  # Those that heads learn from: as many as fit in the cache.
    val: list[TrainingExample]

    @classmethod
    def of(cls, dataset: Dataset, run: Run, others: Sequence[TrainingExample] = ()) -> "TokenSet":
        """Fills the cache. `others` are cached too, but never learned from."""
        backbone, parts = frozen_backbone(dataset, run)
        reader = ExampleReader(dataset, backbone, parts.preprocessing, run)
        learned = training_examples(dataset, run)
        examples = [*learned, *others]
        reader.keep(examples, token_budget(len(examples), parts, run))
        train, val = (
            [one for one in learned if one in reader.shapes and dataset.splits[one.row] == split]
            for split in ("train", "val")
        )
        if not train:
            reason = _("No training photo can be read within the feature cache's limit; check both.")
            raise TrainingError(reason)
        return cls(parts, reader, examples, train, val)

    def sample(self, count: int, size: int = LANDMARK_BATCH) -> Iterator[TokenBatch]:
        return map(self.reader.batch, self.reader.groups(self.train[:count], size))

    def landmark_error(
        self, examples: list[TrainingExample], points: Callable[[TokenBatch], Tensor]
    ) -> float | None:
        """Returns the median error of the landmarks that `points` finds, or None without examples."""
        batches = map(self.reader.batch, self.reader.groups(examples, LANDMARK_BATCH))
        errors = [landmark_errors(points(one), landmark_targets(self.reader.dataset, one)) for one in batches]
        return normalised_error(torch.cat(errors).numpy())[1] if errors else None


@torch.no_grad()
def pool_examples(
    reader: ExampleReader,
    examples: Sequence[TrainingExample],
    pool: Callable[[TokenBatch], Tensor],
    size: int,
    path: Path,
    run: Run,
) -> np.ndarray:
    """Returns what `pool` makes of each example, kept in `path`. An unreadable photo has NaN."""
    file = VectorFile(path, len(examples), size, resume=run.job.resume)
    for indices in file.missing(run.progress(_("Pooling parts"))):
        by_shape: dict[tuple[int, ...], list] = {}
        read = reader.read([examples[index] for index in indices])
        for index, (example, entry) in zip(indices, read, strict=True):
            if entry is not None:
                by_shape.setdefault(entry.codes.shape, []).append((index, example, entry))
        for same in by_shape.values():
            same_indices, same_examples, entries = zip(*same, strict=True)
            file.vectors[list(same_indices)] = pool(TokenBatch.of(same_examples, entries)).numpy()
    return file.vectors


_SCALE_SAMPLE, _PROJECTION_SAMPLE = 128, 4000


def learn_features(
    dataset: Dataset, run: Run, others: Sequence[TrainingExample] = ()
) -> tuple[FeatureParts, VectorSet]:
    """Trains all but the classifier, and returns it with every example's vector, and those of `others`."""
    token_set = TokenSet.of(dataset, run, others)
    torch.manual_seed(run.job.seed)
    parts, locator = token_set.parts, SPECS[run.job.backbone].new_locator()
    parts.scores = learn_locator(locator, token_set, run)
    graph = export_locator(locator, [(batch.tokens, batch.pooled) for batch in token_set.sample(3, size=1)])

    def pool(batch: TokenBatch) -> Tensor:
        return locator(batch.tokens, batch.pooled).vector

    reader, examples = token_set.reader, token_set.examples
    path = run.work / f"vectors-{hashlib.sha256(graph).hexdigest()[:16]}.npy"
    vectors = pool_examples(reader, examples, pool, parts.layout.learned.stop, path, run)
    reader.cache.release_memory()
    data = VectorSet(dataset, parts.layout, vectors, np.array([example.row for example in examples]))
    search = search_arrays(data, parts.gate.weights if parts.gate else None)
    parts.files |= {names.LOCATOR_FILE: graph, names.SEARCH_FILE: pack_arrays(search)}
    return parts, data


def learn_locator(
    locator: LocatorNetwork, token_set: TokenSet, run: Run, new_stage: Callable[..., Stage] = landmark_stage
) -> dict[str, float]:
    """Trains the landmark head, fits the projections, and returns the validation scores."""
    scores = {}
    locator.head.fit_token_scale(batch.tokens for batch in token_set.sample(_SCALE_SAMPLE))
    if token_set.reader.dataset.take(sorted({example.row for example in token_set.train})).has_landmarks:
        epochs = run.job.epochs or SPECS[run.job.backbone].landmark_epochs
        stage = new_stage(locator, token_set, epochs)
        if not fit(stage, run):
            raise CancelledError
        with torch.no_grad():
            if (error := stage.validate()) is not None:
                scores["landmark_ne_median"] = error
    else:
        locator.head.show_nothing()
    round_to_half(locator)
    fit_projections(locator, ((batch.tokens, batch.pooled) for batch in token_set.sample(_PROJECTION_SAMPLE)))
    return scores


_MOST_TAUGHT_PHOTOS = 3000


def with_predicted_landmarks(model: Model, dataset: Dataset, run: Run) -> Dataset:
    """Labels photos with the model's landmarks, since its head can't move to another backbone."""
    landmarks, visibility = dataset.landmarks.copy(), dataset.visibility.copy()
    unlabelled = (visibility <= Visibility.ABSENT).all(axis=1) & np.isin(dataset.splits, ["train", "val"])
    rows = np.random.default_rng(0).permutation(np.flatnonzero(unlabelled))[:_MOST_TAUGHT_PHOTOS]
    progress = run.progress(_("Finding landmarks with the current model"))
    boxed = is_one_of_several(dataset)

    def analyse(row: int) -> Analysis | None:
        try:
            photo, box = load_photo(dataset.paths[row]), dataset.box(row) if boxed[row] else None
            return model.describe(model.extract(photo, box, background=True), photo.width, photo.height, box)
        except PhotoError as error:
            run.note_skipped(dataset.paths[row], error)
            return None

    for done, (row, analysis) in enumerate(zip(rows, on_all_cores(analyse, rows), strict=True), 1):
        if analysis and analysis.garment:
            marks = analysis.landmarks
            landmarks[row] = [(mark.x, mark.y) if mark.visible else (np.nan, np.nan) for mark in marks]
            visibility[row] = [Visibility.VISIBLE if mark.visible else Visibility.ABSENT for mark in marks]
        progress(done, len(rows))
    return replace(dataset, landmarks=landmarks, visibility=visibility)
