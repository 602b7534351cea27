"""Thorough training, as in the paper: backbone, landmark head and classifier learn together."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.described import attribute_weights
from fashion_browser.datasets.metrics import headline_scores, normalised_error
from fashion_browser.errors import CancelledError, PhotoError, TrainingError
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference import card as names
from fashion_browser.jobs.job import is_one_of_several
from fashion_browser.jobs.trainer import rank
from fashion_browser.training import tags
from fashion_browser.training.backbones import SPECS, build_backbone, export_backbone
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
from fashion_browser.training.saving import FeatureParts, export_locator, pack_arrays, search_arrays
from fashion_browser.training.views import Crop, landmark_labels
from fashion_browser.translation import N_, _
from fashion_browser.wording import plural
from fashion_browser.workers import cores

BATCH = 16  # In each process.


@dataclass(frozen=True, eq=False)
class PhotoBatch:
    pixels: Tensor
    landmarks: LandmarkTargets
    targets: Tensor
    weights: Tensor | None  # Of the targets, where some are only likely.


class PhotoLoader:
    def __init__(self, dataset: Dataset, preprocessing: Preprocessing, device: torch.device) -> None:
        self._dataset, self._preprocessing, self._device = dataset, preprocessing, device
        self._boxed, self._weights = is_one_of_several(dataset), attribute_weights(dataset)

    def readable(self, rows: np.ndarray, run: Run) -> np.ndarray:
        """Returns the rows that can be read. Every process must know them, to take as many steps."""
        progress, good = run.progress(_("Checking photos")), []
        for done, row in enumerate(rows, 1):
            try:
                load_photo(self._dataset.paths[row], side=32)
                good.append(row)
            except PhotoError as error:
                run.note_skipped(self._dataset.paths[row], error)
            progress(done, len(rows))
        return np.array(good, int)

    def plain(self, rows: np.ndarray) -> Iterator[PhotoBatch]:
        return (self.load(rows[start : start + BATCH]) for start in range(0, len(rows), BATCH))

    def load(self, rows: np.ndarray, seed: int | None = None) -> PhotoBatch:
        """Loads whole photos, or boxes where there are several. A seed crops, mirrors and relights them."""
        with ThreadPoolExecutor(cores()) as pool:
            pixels, views = zip(*pool.map(lambda row: self._one(row, seed), rows), strict=True)
        labels = [landmark_labels(self._dataset, row, view) for row, view in zip(rows, views, strict=True)]
        weights = tags.label_weights(self._dataset, self._weights, rows)
        return PhotoBatch(
            torch.from_numpy(np.stack(pixels)).to(self._device),
            LandmarkTargets.of(labels, self._device),
            tags.label_targets(self._dataset, rows).to(self._device),
            None if weights is None else weights.to(self._device),
        )

    def _one(self, row: int, seed: int | None) -> tuple[np.ndarray, Crop]:
        photo = load_photo(self._dataset.paths[row])
        box, contrast, brightness = self._dataset.box(row), 1.0, 0.0
        view = Crop.boxed(photo.width, photo.height, box if self._boxed[row] else None, one_of_several=True)
        if seed is not None:
            rng = np.random.default_rng([seed, row])
            mirrored, closer = (rng.random(2) < 0.5).tolist()
            view = Crop(view.region, mirrored)
            if closer and not self._boxed[row]:
                view = Crop.closer(photo.width, photo.height, box, rng, mirrored)
            contrast, brightness = rng.uniform(0.85, 1.15), rng.uniform(-0.15, 0.15)
        pixels = self._preprocessing.pixels(view.render(photo, self._preprocessing))
        return pixels * contrast + brightness, view


WARM_UP_PHOTOS = 256


class Network(nn.Module):
    """The backbone, locator and classifier as one module, with input scales fitted to a sample of photos."""

    def __init__(
        self, dataset: Dataset, rows: np.ndarray, loader: PhotoLoader, run: Run, device: torch.device
    ) -> None:
        super().__init__()
        job = run.job
        self.backbone = build_backbone(run).to(device)
        torch.manual_seed(job.seed)
        self.locator = SPECS[job.backbone].new_locator()
        self.has_landmarks = dataset.take(rows).has_landmarks
        if not self.has_landmarks:
            self.locator.head.show_nothing()
            self.locator.head.requires_grad_(False)
        sample = np.random.default_rng(0).permutation(rows)[:WARM_UP_PHOTOS]
        with torch.no_grad():
            on_device = (self.backbone(batch.pixels) for batch in loader.plain(sample))
            outputs = [(tokens.cpu(), pooled.cpu()) for tokens, pooled in on_device]
            self.locator.head.fit_token_scale(tokens for tokens, _ in outputs)
            fit_projections(self.locator, outputs)
            vectors = torch.cat([self.locator(*output).vector for output in outputs]).numpy()
        data = tags.VectorSet(dataset, self.locator.layout, vectors, sample)
        self.classifier = tags.new_classifier(data, SPECS[job.backbone].classifier, None, job.seed)
        self.to(device)

    def forward(self, pixels: Tensor) -> tuple[HeadOutput, Location, Tensor]:
        tokens, pooled = self.backbone(pixels)
        output = self.locator.head_output(tokens, pooled)
        with torch.autocast("cuda", enabled=False):  # Coordinates and norms need float32.
            location = self.locator.pool(tokens.float(), pooled.float(), output)
            return output, location, self.classifier.logits(location.vector)

    @torch.no_grad()
    def evaluate(
        self, dataset: Dataset, rows: np.ndarray, loader: PhotoLoader
    ) -> tuple[tags.VectorSet, dict[str, float]]:
        """Returns the photos' vectors, and their scores."""
        self.eval()
        vectors, errors, probabilities = [], [], []
        for batch in loader.plain(rows):
            _, location, logits = self(batch.pixels)
            vectors.append(location.vector.cpu())
            errors.append(landmark_errors(location.points, batch.landmarks).cpu())
            probabilities.append(self.classifier.probabilities(logits).cpu())
        split = np.hsplit(torch.cat(probabilities).numpy(), [len(dataset.schema.categories)])
        scores = headline_scores(dataset.take(rows), *split)
        if math.isfinite(median := normalised_error(torch.cat(errors).numpy())[1]):
            scores["landmark_ne_median"] = median
        return tags.VectorSet(dataset, self.locator.layout, torch.cat(vectors).numpy(), rows), scores


DEFAULT_EPOCHS = 10
MOST_VALIDATION_PHOTOS = 2000


def fine_tuning_stage(
    network: Network, dataset: Dataset, train: np.ndarray, val: np.ndarray, loader: PhotoLoader, run: Run
) -> Stage:
    tag_loss = tags.TagLoss(run.job.loss, network.classifier, dataset, train)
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
        scores = network.evaluate(dataset, val, loader)[1] if len(val) else {}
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


def fine_tune(dataset: Dataset, run: Run) -> tuple[FeatureParts, tags.VectorSet, tags.TagClassifier]:
    spec, device = SPECS[run.job.backbone], best_device()
    loader = PhotoLoader(dataset, spec.preprocessing, device)
    rng = np.random.default_rng(0)
    train = loader.readable(dataset.rows_in("train"), run)
    val = loader.readable(rng.permutation(dataset.rows_in("val"))[:MOST_VALIDATION_PHOTOS], run)
    if not len(train):
        raise TrainingError(
            _("None of the training photos can be read; check that their drive is connected.")
        )
    with process_group(device):
        note = plural(
            "Fine-tuning {backbone} on {device}.",
            "Fine-tuning {backbone} on {device}, in {count} processes.",
            processes(),
            backbone=run.job.backbone,
            device=device.type.upper(),
        )
        run.note(note)
        network = Network(dataset, train, loader, run, device)
        fit(fine_tuning_stage(network, dataset, train, val, loader, run), run)
    if rank():
        raise CancelledError  # The first process alone writes the model.

    run.progress(_("Saving the model"), stoppable=False)(0, 1)
    seen = network.evaluate(dataset, rng.permutation(train)[: 2 * WARM_UP_PHOTOS], loader)[0]
    unseen, scores = network.evaluate(dataset, val, loader) if len(val) else (None, {})
    sets = [one for one in (seen, unseen) if one]
    vectors, rows = np.vstack([one.vectors for one in sets]), np.hstack([one.rows for one in sets])
    data = tags.VectorSet(dataset, seen.layout, vectors, rows)
    pixels = loader.load(train[:1]).pixels.cpu()
    network.cpu()
    backbone, info = export_backbone(network.backbone, run.job.backbone)
    with torch.no_grad():
        locator = export_locator(network.locator, [network.backbone(pixels)])
    files = {
        names.BACKBONE_FILE: backbone,
        names.LOCATOR_FILE: locator,
        names.SEARCH_FILE: pack_arrays(search_arrays(data)),
    }
    parts = FeatureParts(info, spec.preprocessing, data.layout, files, scores=scores, fine_tuned=True)
    return parts, data, network.classifier
