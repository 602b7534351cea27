"""The first half of a run on a frozen backbone: from photos to a landmark head and stored vectors."""

import hashlib
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import CancelledError, TrainingError
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference import card as names
from fashion_browser.inference.backbone import Backbone
from fashion_browser.inference.card import BackboneInfo
from fashion_browser.inference.siglip.backbone import SIGLIP, open_backbone
from fashion_browser.locations import shipped_dir
from fashion_browser.progress import describe_size
from fashion_browser.training.backbones.specs import SPECS, build_backbone, export_backbone
from fashion_browser.training.fitting.loop import fit
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.frozen.examples import Example, ExampleReader, TokenBatch
from fashion_browser.training.frozen.vector_file import VectorFile
from fashion_browser.training.landmarks.locator import Locator
from fashion_browser.training.landmarks.stage import (
    BATCH,
    DEFAULT_EPOCHS,
    fit_projections,
    fit_token_scale,
    landmark_stage,
)
from fashion_browser.training.saving.export import export_locator, round_to_half
from fashion_browser.training.saving.model_folder import FeatureParts, pack_arrays
from fashion_browser.training.search_recipe import search_arrays
from fashion_browser.training.tags.stage import VectorSet

_SCALE_SAMPLE, _PROJECTION_SAMPLE = 128, 4000


def frozen_backbone(run: Run) -> tuple[Backbone, FeatureParts, Locator]:
    """The backbone as the app will run it, so that training sees exactly the same features."""
    job, spec = run.job, SPECS[run.job.backbone]
    if job.backbone == "siglip":
        info, preprocessing = SIGLIP, Preprocessing()
        files = {names.GATE_FILE: (shipped_dir("models") / "siglip" / names.GATE_FILE).read_bytes()}
    else:
        graph = export_backbone(build_backbone(job.backbone), spec)
        info = BackboneInfo(name=job.backbone, source=spec.source, checksum=hashlib.sha256(graph).hexdigest())
        preprocessing, files = spec.preprocessing, {names.BACKBONE_FILE: graph}
    torch.manual_seed(job.seed)
    locator = spec.new_locator()
    backbone = open_backbone(info, files.get(names.BACKBONE_FILE), job.backbone_dir)
    return backbone, FeatureParts(info, preprocessing, locator.layout, files), locator


def training_examples(dataset: Dataset, run: Run) -> list[Example]:
    """Shuffled, so that the first so many are a fair sample. Test photos are never among them."""
    train, val = dataset.rows_in("train").tolist(), dataset.rows_in("val").tolist()
    examples = [Example(row) for row in (*train, *val)]
    examples += [Example(row, closer=True) for row in train if run.job.second_view]
    examples += [Example(row, boxed=True) for row in train if run.job.boxed_view and dataset.box(row)]
    return [examples[index] for index in np.random.default_rng(0).permutation(len(examples))]


def token_budget(examples: int, locator: Locator, run: Run) -> int:
    """What is left of the disk limit once every example has its vector."""
    limit, vectors = int(run.job.cache_limit_gb * 1e9), 2 * examples * locator.layout.learned.stop
    if vectors >= limit:
        raise TrainingError(
            f"The photos' vectors alone take {describe_size(vectors)}, more than the feature cache may; "
            "raise the limit."
        )
    return limit - vectors


def learn_features(dataset: Dataset, run: Run) -> tuple[FeatureParts, VectorSet]:
    backbone, parts, locator = frozen_backbone(run)
    reader = ExampleReader(dataset, backbone, parts.preprocessing, run)
    examples = training_examples(dataset, run)
    reader.keep(examples, token_budget(len(examples), locator, run))
    train, val = (
        [example for example in reader.shapes if dataset.splits[example.row] == split]
        for split in ("train", "val")
    )
    if not train:
        raise TrainingError("No training photo can be read within the feature cache's limit; check both.")

    fit_token_scale(
        locator, (reader.batch(group).tokens for group in reader.groups(train[:_SCALE_SAMPLE], BATCH))
    )
    if dataset.take(sorted({example.row for example in train})).has_landmarks:
        stage = landmark_stage(locator, reader, train, val, run.job.epochs or DEFAULT_EPOCHS)
        if not fit(stage, run):
            raise CancelledError
        with torch.no_grad():
            parts.scores = {"landmark_ne_median": error} if (error := stage.validate()) is not None else {}
    else:
        locator.head.show_nothing()

    round_to_half(locator)
    sample = map(reader.batch, reader.groups(train[:_PROJECTION_SAMPLE], BATCH))
    fit_projections(locator, ((batch.tokens, batch.pooled) for batch in sample))
    checks = [reader.batch(group) for group in islice(reader.groups(train, 1), 3)]
    graph = export_locator(locator, [(batch.tokens, batch.pooled) for batch in checks])

    name = hashlib.sha256(graph).hexdigest()[:16]
    vectors = _pool_all(locator, reader, examples, run.work / f"vectors-{name}.npy", run)
    reader.cache.release_memory()
    data = VectorSet(dataset, parts.layout, vectors, np.array([example.row for example in examples]))
    search = search_arrays(data, parts.gate.weights if parts.gate else None)
    parts.files |= {names.LOCATOR_FILE: graph, names.SEARCH_FILE: pack_arrays(search)}
    return parts, data


@torch.no_grad()
def _pool_all(
    locator: Locator, reader: ExampleReader, examples: Sequence[Example], path: Path, run: Run
) -> np.ndarray:
    file = VectorFile(path, len(examples), locator.layout.learned.stop, resume=run.job.resume)
    for places in file.missing(run.progress("Pooling parts")):
        by_shape: dict[tuple[int, ...], list] = {}
        for place, (example, entry) in zip(
            places, reader.read([examples[place] for place in places]), strict=True
        ):
            if entry is not None:
                by_shape.setdefault(entry.codes.shape, []).append((place, example, entry))
        for same in by_shape.values():
            own_places, own_examples, entries = zip(*same, strict=True)
            batch = TokenBatch.of(own_examples, entries)
            file.vectors[list(own_places)] = locator(batch.tokens, batch.pooled).vector.numpy()
    return file.vectors
