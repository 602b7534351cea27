"""Quick training: a frozen backbone runs once a photo, and the landmark head learns from its tokens.

A dataset without landmarks takes them from an existing model.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from fashion_browser.datasets.dataset import Dataset, is_one_of_several
from fashion_browser.datasets.metrics import normalised_error
from fashion_browser.errors import CancelledError, PhotoError, TrainingError
from fashion_browser.files import sha256_hex
from fashion_browser.garments import Visibility
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference import card as names
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.backbone import Backbone
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip.backbone import SIGLIP, open_backbone
from fashion_browser.locations import shipped_dir
from fashion_browser.training.backbones import SPECS, build_backbone, export_backbone
from fashion_browser.training.examples import Crop, Example, ExampleReader, TokenBatch
from fashion_browser.training.fitting import Run, Stage, batches_by_shape, fit, mixed_precision
from fashion_browser.training.landmarks import (
    LandmarkNetwork,
    LandmarkTargets,
    fit_projections,
    landmark_errors,
    landmark_loss,
    peaks,
)
from fashion_browser.training.saving import (
    ModelDraft,
    export_landmarks,
    pack_arrays,
    round_to_half,
    search_arrays,
)
from fashion_browser.training.tags import VectorSet
from fashion_browser.translation import N_, _
from fashion_browser.wording import describe_size

LANDMARK_BATCH = 24
_MOST_VALIDATION_PHOTOS = 1000
_TYPICAL_PHOTOS = 16  # They set an int8 backbone's ranges.
_SCALE_SAMPLE, _PROJECTION_SAMPLE = 128, 4000
_MOST_PREDICTED_PHOTOS = 3000


def frozen_backbone(dataset: Dataset, run: Run) -> tuple[Backbone, ModelDraft]:
    """Returns the backbone as the app will run it, so that training sees exactly the same features."""
    job, spec = run.job, SPECS[run.job.backbone]
    if job.backbone == "siglip":  # The app has its graph already, so a model needn't carry one.
        info, preprocessing = SIGLIP, Preprocessing()
        files = {names.SUBJECTS_FILE: (shipped_dir("models") / "siglip" / names.SUBJECTS_FILE).read_bytes()}
    else:
        preprocessing = spec.preprocessing
        typical = list(islice(_training_pixels(dataset, preprocessing), _TYPICAL_PHOTOS * spec.int8))
        graph, info = export_backbone(build_backbone(run), job.backbone, typical)
        files = {names.BACKBONE_FILE: graph}
    backbone = open_backbone(info, files.get(names.BACKBONE_FILE), job.backbone_dir)
    return backbone, ModelDraft(info, preprocessing, spec.new_landmark_network().layout, files)


def _training_pixels(dataset: Dataset, preprocessing: Preprocessing) -> Iterator[np.ndarray]:
    for row in dataset.rows_in("train"):
        with suppress(PhotoError):
            photo = load_photo(dataset.paths[row])
            yield preprocessing.pixels(Crop.whole(photo.width, photo.height).render(photo, preprocessing))


def plain_examples(dataset: Dataset, rows: Sequence[int] | np.ndarray) -> list[Example]:
    """Returns an example a row: the whole photo, or the box where the photo has several."""
    shared = is_one_of_several(dataset)
    return [Example(int(row), boxed=bool(shared[row])) for row in rows]


def training_examples(dataset: Dataset, run: Run) -> list[Example]:
    """Returns the train and val examples, shuffled so that the first few are a fair sample."""
    train, val = dataset.rows_in("train").tolist(), dataset.rows_in("val").tolist()
    examples, shared = plain_examples(dataset, [*train, *val]), is_one_of_several(dataset)
    alone = [row for row in train if not shared[row]]
    examples += [Example(row, closer=True) for row in alone if run.job.second_view]
    examples += [Example(row, boxed=True) for row in alone if run.job.boxed_view and dataset.box(row)]
    return [examples[index] for index in np.random.default_rng(0).permutation(len(examples))]


def token_budget(examples: int, draft: ModelDraft, run: Run) -> int:
    """Returns the bytes left of the cache's limit once every example has its vector."""
    limit, vectors = run.job.cache_limit_bytes, 2 * examples * draft.layout.learned.stop
    if vectors >= limit:
        reason = _("The photos' vectors alone take {size}, more than the feature cache may; raise the limit.")
        raise TrainingError(reason.format(size=describe_size(vectors)))
    return limit - vectors


@dataclass(frozen=True)
class TokenSet:
    """A dataset's cached tokens, computed once for every head that learns from them."""

    draft: ModelDraft  # The backbone's share of the model.
    reader: ExampleReader
    examples: list[Example]
    train: list[Example]  # Those that heads learn from: as many as fit in the cache.
    val: list[Example]

    @classmethod
    def of(cls, dataset: Dataset, run: Run, others: Sequence[Example] = ()) -> "TokenSet":
        """Fills the cache. `others` are cached too, but never learned from."""
        backbone, draft = frozen_backbone(dataset, run)
        reader = ExampleReader(dataset, backbone, draft.preprocessing, run)
        learned = training_examples(dataset, run)
        examples = [*learned, *others]
        reader.fill_cache(examples, token_budget(len(examples), draft, run))
        cached = [example for example in learned if example in reader.shapes]
        train, val = (
            [example for example in cached if dataset.splits[example.row] == split]
            for split in ("train", "val")
        )
        if not train:
            reason = _("No training photo can be read within the feature cache's limit; check both.")
            raise TrainingError(reason)
        return cls(draft, reader, examples, train, val)

    def batches(self, examples: list[Example], size: int) -> list[list[Example]]:
        return batches_by_shape(examples, self.reader.shapes.__getitem__, size)

    def sample(self, count: int, size: int = LANDMARK_BATCH) -> Iterator[TokenBatch]:
        return map(self.reader.batch, self.batches(self.train[:count], size))

    def labelled(self, examples: list[Example]) -> tuple[TokenBatch, LandmarkTargets]:
        batch, rows = self.reader.batch(examples), [example.row for example in examples]
        return batch, LandmarkTargets.of(self.reader.dataset, rows, batch.crops)

    def landmark_error(self, examples: list[Example], points: Callable[[TokenBatch], Tensor]) -> float | None:
        """Returns the median error of the landmarks that `points` finds, or None without examples."""
        batches = map(self.labelled, self.batches(examples, LANDMARK_BATCH))
        errors = [landmark_errors(points(batch), targets) for batch, targets in batches]
        return normalised_error(torch.cat(errors).numpy())[1] if errors else None


def landmark_stage(network: LandmarkNetwork, token_set: TokenSet, epochs: int) -> Stage:
    reader = token_set.reader
    has_landmark = reader.dataset.visibility.max(axis=1) > Visibility.ABSENT
    train = [example for example in token_set.train if has_landmark[example.row]]
    val = [example for example in token_set.val if has_landmark[example.row]]

    def loss(examples: list[Example]) -> Tensor:
        batch, targets = token_set.labelled(examples)
        with mixed_precision():
            output = network.head_output(batch.tokens, batch.pooled)
        # A rare shape's short batch must not count as much as a full one.
        return landmark_loss(output, targets) * len(examples) / LANDMARK_BATCH

    def points(batch: TokenBatch) -> Tensor:
        _, heatmaps, _ = network.locate(network.head_output(batch.tokens, batch.pooled))
        return peaks(heatmaps)[0]

    return Stage(
        curve=N_("landmarks"),
        model=network.head,
        epochs=epochs,
        learning_rate=1.5e-3,
        weight_decay=0.1,
        batches=partial(batches_by_shape, train, reader.shapes.__getitem__, LANDMARK_BATCH),
        loss=loss,
        validate=lambda: token_set.landmark_error(val[:_MOST_VALIDATION_PHOTOS], points),
        metric=N_("median landmark error"),
        lower_is_better=True,
    )


def learn_features(
    dataset: Dataset, run: Run, others: Sequence[Example] = ()
) -> tuple[ModelDraft, VectorSet]:
    """Trains all but the classifier, and returns it with every example's vector, and those of `others`."""
    token_set = TokenSet.of(dataset, run, others)
    torch.manual_seed(run.job.seed)
    draft, network = token_set.draft, SPECS[run.job.backbone].new_landmark_network()
    draft.scores = learn_landmarks(network, token_set, run)
    graph = export_landmarks(network, [(batch.tokens, batch.pooled) for batch in token_set.sample(3, size=1)])

    def pool(batch: TokenBatch) -> Tensor:
        return network(batch.tokens, batch.pooled).vector

    reader, examples = token_set.reader, token_set.examples
    path = run.work / f"vectors-{sha256_hex(graph)[:16]}.npy"
    vectors = reader.vectors(examples, pool, draft.layout.learned.stop, path)
    reader.cache.release_memory()
    data = VectorSet(dataset, draft.layout, vectors, np.array([example.row for example in examples]))
    search = search_arrays(data, draft.subjects.weights if draft.subjects else None)
    draft.files |= {names.LANDMARKS_FILE: graph, names.SEARCH_FILE: pack_arrays(search)}
    return draft, data


def learn_landmarks(
    network: LandmarkNetwork, token_set: TokenSet, run: Run, new_stage: Callable[..., Stage] = landmark_stage
) -> dict[str, float]:
    """Trains the landmark head, fits the projections, and returns the validation scores."""
    scores = {}
    network.head.fit_token_scale(batch.tokens for batch in token_set.sample(_SCALE_SAMPLE))
    if token_set.reader.dataset.take(sorted({example.row for example in token_set.train})).has_landmarks:
        epochs = run.job.epochs or SPECS[run.job.backbone].landmark_epochs
        stage = new_stage(network, token_set, epochs)
        if not fit(stage, run):
            raise CancelledError
        with torch.no_grad():
            if (error := stage.validate()) is not None:
                scores["landmark_ne_median"] = error
    else:
        network.head.show_nothing()
    round_to_half(network)
    fit_projections(network, ((batch.tokens, batch.pooled) for batch in token_set.sample(_PROJECTION_SAMPLE)))
    return scores


def with_predicted_landmarks(model: Model, dataset: Dataset, run: Run) -> Dataset:
    """Labels photos with the model's landmarks, since its head can't move to another backbone."""
    landmarks, visibility = dataset.landmarks.copy(), dataset.visibility.copy()
    unlabelled = (visibility <= Visibility.ABSENT).all(axis=1) & np.isin(dataset.splits, ["train", "val"])
    rows = np.random.default_rng(0).permutation(np.flatnonzero(unlabelled))[:_MOST_PREDICTED_PHOTOS]
    boxed = is_one_of_several(dataset)

    def analyse(row: int) -> Analysis | None:
        try:
            photo, box = load_photo(dataset.paths[row]), dataset.box(row) if boxed[row] else None
            return model.analyze_features(
                model.extract(photo, box, background=True), photo.width, photo.height, box
            )
        except PhotoError as error:
            run.note_skipped(dataset.paths[row], error)
            return None

    analyses = run.map(_("Finding landmarks with the current model"), analyse, rows.tolist())
    for row, analysis in zip(rows, analyses, strict=True):
        if analysis and analysis.garment:
            marks = analysis.landmarks
            landmarks[row] = [(mark.x, mark.y) if mark.visible else (np.nan, np.nan) for mark in marks]
            visibility[row] = [Visibility.VISIBLE if mark.visible else Visibility.ABSENT for mark in marks]
    return replace(dataset, landmarks=landmarks, visibility=visibility)
