"""Thorough training, as in the paper: backbone, landmark head and classifier learn together."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from fashion_browser.arrays import chunks
from fashion_browser.datasets.dataset import Dataset, is_one_of_several
from fashion_browser.datasets.descriptions import attribute_weights
from fashion_browser.datasets.metrics import headline_scores, normalised_error
from fashion_browser.errors import CancelledError, PhotoError, TrainingError
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference import card as names
from fashion_browser.jobs.trainer import rank
from fashion_browser.training import tags
from fashion_browser.training.backbones import SPECS, build_backbone, export_backbone
from fashion_browser.training.examples import Crop
from fashion_browser.training.fitting import (
    Run,
    Stage,
    best_device,
    fit,
    process_group,
    processes,
    shuffled_batches,
)
from fashion_browser.training.landmarks import (
    HeadOutput,
    LandmarkTargets,
    Location,
    fit_projections,
    landmark_errors,
    landmark_loss,
)
from fashion_browser.training.saving import ModelDraft, export_landmarks, pack_arrays, search_arrays
from fashion_browser.translation import N_, _
from fashion_browser.wording import plural
from fashion_browser.workers import on_all_cores

BATCH = 16  # In each process.
DEFAULT_EPOCHS = 10
SCALE_PHOTOS = 256  # The input scales and projections are fitted to so many.
MOST_VALIDATION_PHOTOS = 2000


class PhotoBatch(NamedTuple):
    pixels: Tensor
    landmarks: LandmarkTargets
    targets: Tensor
    weights: Tensor | None  # Of the targets, where some are only likely.


class PhotoLoader:
    """Loads a dataset's rows for the job's backbone, onto the best device."""

    def __init__(self, dataset: Dataset, run: Run) -> None:
        self.dataset, self.device, self._run = dataset, best_device(), run
        self._preprocessing = SPECS[run.job.backbone].preprocessing
        self._boxed, self._weights = is_one_of_several(dataset), attribute_weights(dataset)

    def readable(self, rows: np.ndarray) -> np.ndarray:
        """Returns the rows that can be read. Every process must know them, to take as many steps."""
        progress, readable = self._run.progress(_("Checking photos")), []
        for done, row in enumerate(rows, 1):
            try:
                load_photo(self.dataset.paths[row], side=32)
                readable.append(row)
            except PhotoError as error:
                self._run.note_skipped(self.dataset.paths[row], error)
            progress(done, len(rows))
        return np.array(readable, int)

    def batches(self, rows: np.ndarray) -> Iterator[PhotoBatch]:
        return map(self.load, chunks(rows, BATCH))

    def load(self, rows: np.ndarray, seed: int | None = None) -> PhotoBatch:
        """Loads whole photos, or boxes where there are several. A seed crops, mirrors and relights them."""
        pixels, crops = zip(*on_all_cores(lambda row: self._pixels(row, seed), rows), strict=True)
        weights = tags.label_weights(self.dataset, self._weights, rows)
        return PhotoBatch(
            torch.from_numpy(np.stack(pixels)).to(self.device),
            LandmarkTargets.of(self.dataset, rows, crops, self.device),
            tags.label_targets(self.dataset, rows).to(self.device),
            None if weights is None else weights.to(self.device),
        )

    def _pixels(self, row: int, seed: int | None) -> tuple[np.ndarray, Crop]:
        photo = load_photo(self.dataset.paths[row])
        box, contrast, brightness = self.dataset.box(row), 1.0, 0.0
        crop = Crop.boxed(photo.width, photo.height, box if self._boxed[row] else None, one_of_several=True)
        if seed is not None:
            rng = np.random.default_rng([seed, row])
            mirrored, closer = (rng.random(2) < 0.5).tolist()
            crop = Crop(crop.region, mirrored)
            if closer and not self._boxed[row]:
                crop = Crop.closer(photo.width, photo.height, box, rng, mirrored)
            contrast, brightness = rng.uniform(0.85, 1.15), rng.uniform(-0.15, 0.15)
        pixels = self._preprocessing.pixels(crop.render(photo, self._preprocessing))
        return pixels * contrast + brightness, crop


class Network(nn.Module):
    """The backbone, landmark network and classifier as one, with input scales fitted to sample photos."""

    def __init__(self, loader: PhotoLoader, rows: np.ndarray, run: Run) -> None:
        super().__init__()
        job, dataset = run.job, loader.dataset
        self.backbone = build_backbone(run).to(loader.device)
        torch.manual_seed(job.seed)
        # Checkpoints store the landmark network under this name.
        self.locator = SPECS[job.backbone].new_landmark_network()
        self.has_landmarks = dataset.take(rows).has_landmarks
        if not self.has_landmarks:
            self.locator.head.show_nothing()
            self.locator.head.requires_grad_(False)
        sample = np.random.default_rng(0).permutation(rows)[:SCALE_PHOTOS]
        with torch.no_grad():
            on_device = (self.backbone(batch.pixels) for batch in loader.batches(sample))
            outputs = [(tokens.cpu(), pooled.cpu()) for tokens, pooled in on_device]
            self.locator.head.fit_token_scale(tokens for tokens, _ in outputs)
            fit_projections(self.locator, outputs)
            vectors = torch.cat([self.locator(*output).vector for output in outputs]).numpy()
        data = tags.VectorSet(dataset, self.locator.layout, vectors, sample)
        self.classifier = tags.new_classifier(data, SPECS[job.backbone].classifier, None, job.seed)
        self.to(loader.device)

    def forward(self, pixels: Tensor) -> tuple[HeadOutput, Location, Tensor]:
        tokens, pooled = self.backbone(pixels)
        output = self.locator.head_output(tokens, pooled)
        with torch.autocast("cuda", enabled=False):  # Coordinates and norms need float32.
            location = self.locator.pool(tokens.float(), pooled.float(), output)
            return output, location, self.classifier.logits(location.vector)

    @torch.no_grad()
    def evaluate(self, loader: PhotoLoader, rows: np.ndarray) -> tuple[list[Tensor], dict[str, float]]:
        """Returns the photos' vectors, in batches, and their scores, which are none without photos."""
        if not len(rows):
            return [], {}
        self.eval()
        vectors, errors, probabilities = [], [], []
        for batch in loader.batches(rows):
            _, location, logits = self(batch.pixels)
            vectors.append(location.vector.cpu())
            errors.append(landmark_errors(location.points, batch.landmarks).cpu())
            probabilities.append(self.classifier.probabilities(logits).cpu())
        split = np.hsplit(torch.cat(probabilities).numpy(), [len(loader.dataset.schema.categories)])
        scores = headline_scores(loader.dataset.take(rows), *split)
        if math.isfinite(median := normalised_error(torch.cat(errors).numpy())[1]):
            scores["landmark_ne_median"] = median
        return vectors, scores


def _stage(network: Network, loader: PhotoLoader, train: np.ndarray, val: np.ndarray, run: Run) -> Stage:
    tag_loss = tags.tag_loss(run.job.loss, network.classifier, tags.label_counts(loader.dataset, train))
    shared = DistributedDataParallel(network, find_unused_parameters=True) if processes() > 1 else network
    tagged = network.classifier.outputs > 0

    def batches(rng: np.random.Generator) -> list[tuple[np.ndarray, int]]:
        seed, groups = int(rng.integers(2**31)), shuffled_batches(train, BATCH * processes(), rng)
        padded = (np.resize(rows, math.ceil(len(rows) / processes()) * processes()) for rows in groups)
        return [(rows[rank() :: processes()], seed) for rows in padded]

    def loss(order: tuple[np.ndarray, int]) -> Tensor:
        batch = loader.load(*order)
        output, _location, logits = shared(batch.pixels)
        terms = [landmark_loss(output, batch.landmarks)] if network.has_landmarks else []
        terms += [tag_loss(logits, batch.targets, batch.weights) / 2] if tagged else []
        return torch.stack(terms).sum()

    def validate() -> float | None:
        scores = network.evaluate(loader, val)[1]
        return tags.accuracy(scores) if tagged else scores.get("landmark_ne_median")

    return Stage(
        curve=N_("fine-tuning"),
        model=network,
        epochs=run.job.epochs or DEFAULT_EPOCHS,
        learning_rate=1e-3,
        weight_decay=0.05,
        batches=batches,
        loss=loss,
        validate=validate,
        metric=tags.accuracy_name(network.classifier) if tagged else N_("median landmark error"),
        lower_is_better=not tagged,
        rate_factors={"backbone": SPECS[run.job.backbone].fine_tuning_rate, "classifier": 0.5},
    )


def fine_tune(dataset: Dataset, run: Run) -> tuple[ModelDraft, tags.VectorSet, tags.TagClassifier]:
    """Returns the model's draft, the vectors of some train and val photos, and the trained classifier."""
    loader, rng = PhotoLoader(dataset, run), np.random.default_rng(0)
    train = loader.readable(dataset.rows_in("train"))
    val = loader.readable(rng.permutation(dataset.rows_in("val"))[:MOST_VALIDATION_PHOTOS])
    if not len(train):
        raise TrainingError(
            _("None of the training photos can be read; check that their drive is connected.")
        )
    with process_group(loader.device):
        note = plural(
            "Fine-tuning {backbone} on {device}.",
            "Fine-tuning {backbone} on {device}, in {count} processes.",
            processes(),
            backbone=run.job.backbone,
            device=loader.device.type.upper(),
        )
        run.note(note)
        network = Network(loader, train, run)
        fit(_stage(network, loader, train, val, run), run)
    if rank():
        raise CancelledError  # The first process alone writes the model.

    run.progress(_("Saving the model"), stoppable=False)(0, 1)
    sample = rng.permutation(train)[: 2 * SCALE_PHOTOS]
    sample_vectors = network.evaluate(loader, sample)[0]
    val_vectors, scores = network.evaluate(loader, val)
    vectors = torch.cat([*sample_vectors, *val_vectors]).numpy()
    data = tags.VectorSet(dataset, network.locator.layout, vectors, np.hstack([sample, val]))
    pixels = loader.load(train[:1]).pixels.cpu()
    network.cpu()
    backbone, info = export_backbone(network.backbone, run.job.backbone)
    with torch.no_grad():
        landmarks = export_landmarks(network.locator, [network.backbone(pixels)])
    files = {
        names.BACKBONE_FILE: backbone,
        names.LANDMARKS_FILE: landmarks,
        names.SEARCH_FILE: pack_arrays(search_arrays(data)),
    }
    preprocessing = SPECS[run.job.backbone].preprocessing
    draft = ModelDraft(info, preprocessing, data.layout, files, scores=scores, fine_tuned=True)
    return draft, data, network.classifier
