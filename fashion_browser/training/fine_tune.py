"""End-to-end training, as in the paper: backbone, landmark head, projections and classifier together."""

import hashlib
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.metrics import headline_scores, normalised_error
from fashion_browser.errors import CancelledError, PhotoError, TrainingError
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference import card as names
from fashion_browser.inference.card import BackboneInfo
from fashion_browser.inference.runtime import cores
from fashion_browser.training.backbones import SPECS, build_backbone, export_backbone
from fashion_browser.training.classifier import Classifier, ClassifierShape
from fashion_browser.training.devices import best_device, process_group, processes, rank
from fashion_browser.training.export import export_locator
from fashion_browser.training.landmark_head import HeadOutput
from fashion_browser.training.landmark_loss import LandmarkTargets, landmark_errors, landmark_loss
from fashion_browser.training.landmark_training import fit_projections, fit_token_scale
from fashion_browser.training.locator import Location
from fashion_browser.training.loop import Stage, fit, shuffled_batches
from fashion_browser.training.model_folder import FeatureParts, pack_arrays
from fashion_browser.training.run import Run
from fashion_browser.training.search_recipe import search_arrays
from fashion_browser.training.tag_labels import TagLoss, label_flags
from fashion_browser.training.tag_training import VectorSet, accuracy, new_classifier
from fashion_browser.training.views import View, landmark_labels

BATCH = 16  # In each process.
DEFAULT_EPOCHS = 10
WARM_UP_PHOTOS = 256
MOST_VALIDATION_PHOTOS = 2000
_BACKBONE_RATES = {"siglip": 0.01, "vgg16": 0.03, "tiny": 1.0}
_RESNET_RATE = 0.3


@dataclass(frozen=True, eq=False)
class PhotoBatch:
    rows: np.ndarray
    pixels: Tensor
    landmarks: LandmarkTargets
    flags: Tensor


class PhotoLoader:
    def __init__(self, dataset: Dataset, preprocessing: Preprocessing, device: torch.device) -> None:
        self._dataset, self._preprocessing, self._device = dataset, preprocessing, device

    def readable(self, rows: np.ndarray, run: Run) -> np.ndarray:
        """Found up front, since every process must take the same number of steps."""
        progress, good = run.progress("Checking photos"), []
        for done, row in enumerate(rows, 1):
            try:
                load_photo(self._dataset.paths[row], side=32)
                good.append(row)
            except PhotoError as error:
                run.note(f"Skipped {self._dataset.paths[row]}: {error}")
            progress(done, len(rows))
        return np.array(good, int)

    def plain(self, rows: np.ndarray) -> Iterator[PhotoBatch]:
        return (self.load(rows[start : start + BATCH]) for start in range(0, len(rows), BATCH))

    def load(self, rows: np.ndarray, seed: int | None = None) -> PhotoBatch:
        """Whole photos; with a seed, randomly cropped, mirrored and relit."""
        with ThreadPoolExecutor(cores()) as pool:
            pixels, views = zip(*pool.map(lambda row: self._one(row, seed), rows), strict=True)
        labels = [landmark_labels(self._dataset, row, view) for row, view in zip(rows, views, strict=True)]
        return PhotoBatch(
            rows,
            torch.from_numpy(np.stack(pixels)).to(self._device),
            LandmarkTargets.of(labels, self._device),
            label_flags(self._dataset, rows).to(self._device),
        )

    def _one(self, row: int, seed: int | None) -> tuple[np.ndarray, View]:
        photo = load_photo(self._dataset.paths[row])
        view, contrast, brightness = View.whole(photo.width, photo.height), 1.0, 0.0
        if seed is not None:
            rng = np.random.default_rng([seed, row])
            mirrored, closer = (rng.random(2) < 0.5).tolist()
            box = self._dataset.box(row)
            view = (
                View.closer(photo.width, photo.height, box, rng, mirrored)
                if closer
                else View(view.region, mirrored)
            )
            contrast, brightness = rng.uniform(0.85, 1.15), rng.uniform(-0.15, 0.15)
        return self._preprocessing.pixels(
            view.render(photo, self._preprocessing)
        ) * contrast + brightness, view


class Network(nn.Module):
    """All three modules, with their input scales fitted to a sample of photos."""

    def __init__(
        self, dataset: Dataset, rows: np.ndarray, loader: PhotoLoader, run: Run, device: torch.device
    ) -> None:
        super().__init__()
        job = run.job
        self.backbone = build_backbone(job.backbone, job.backbone_dir).to(device)
        torch.manual_seed(job.seed)
        self.locator = SPECS[job.backbone].new_locator()
        self.has_landmarks = dataset.take(rows).has_landmarks
        if not self.has_landmarks:
            self.locator.head.show_nothing()
            self.locator.head.requires_grad_(False)
        sample = np.random.default_rng(0).permutation(rows)[:WARM_UP_PHOTOS]
        with torch.no_grad():
            outputs = [
                tuple(part.cpu() for part in self.backbone(batch.pixels)) for batch in loader.plain(sample)
            ]
            fit_token_scale(self.locator, (tokens for tokens, _ in outputs))
            fit_projections(self.locator, ((tokens, pooled) for tokens, pooled in outputs))
            vectors = torch.cat([self.locator(*output).vector for output in outputs]).numpy()
        data = VectorSet(dataset, self.locator.layout, vectors, sample)
        self.classifier = new_classifier(data, ClassifierShape(), None, job.seed)
        self.to(device)

    def forward(self, pixels: Tensor) -> tuple[HeadOutput, Location, Tensor]:
        tokens, pooled = self.backbone(pixels)
        output = self.locator.look(tokens, pooled)
        with torch.autocast("cuda", enabled=False):  # Coordinates and norms need float32.
            location = self.locator.pool(tokens.float(), pooled.float(), output)
            return output, location, self.classifier.logits(location.vector)

    @torch.no_grad()
    def survey(
        self, dataset: Dataset, rows: np.ndarray, loader: PhotoLoader
    ) -> tuple[VectorSet, dict[str, float]]:
        """The photos' vectors, and their scores."""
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
        return VectorSet(dataset, self.locator.layout, torch.cat(vectors).numpy(), rows), scores


def fine_tuning_stage(
    network: Network, dataset: Dataset, train: np.ndarray, val: np.ndarray, loader: PhotoLoader, run: Run
) -> Stage:
    tag_loss = TagLoss(run.job.loss, network.classifier, dataset, train)
    shared = DistributedDataParallel(network, find_unused_parameters=True) if processes() > 1 else network
    tagged = network.classifier.outputs > 0

    def batches(rng: np.random.Generator) -> list[tuple[np.ndarray, int]]:
        seed, groups = int(rng.integers(2**31)), shuffled_batches(train, BATCH * processes(), rng)
        padded = (np.resize(rows, math.ceil(len(rows) / processes()) * processes()) for rows in groups)
        return [(rows[rank() :: processes()], seed) for rows in padded]

    def loss(order: tuple[np.ndarray, int]) -> Tensor:
        batch = loader.load(*order)
        output, _, logits = shared(batch.pixels)
        terms = [landmark_loss(output, batch.landmarks)] if network.has_landmarks else []
        return torch.stack([*terms, *([tag_loss(logits, batch.flags) / 2] if tagged else [])]).sum()

    def validate() -> float | None:
        scores = network.survey(dataset, val, loader)[1] if len(val) else {}
        return accuracy(scores) if tagged else scores.get("landmark_ne_median")

    return Stage(
        curve="fine-tuning",
        model=network,
        epochs=run.job.epochs or DEFAULT_EPOCHS,
        learning_rate=1e-3,
        weight_decay=0.05,
        batches=batches,
        loss=loss,
        validate=validate,
        metric="accuracy" if tagged else "median landmark error",
        lower_is_better=not tagged,
        rate_factors={"backbone": _BACKBONE_RATES.get(run.job.backbone, _RESNET_RATE), "classifier": 0.5},
    )


def fine_tune(dataset: Dataset, run: Run) -> tuple[FeatureParts, VectorSet, Classifier]:
    spec, device = SPECS[run.job.backbone], best_device()
    loader = PhotoLoader(dataset, spec.preprocessing, device)
    rng = np.random.default_rng(0)
    train = loader.readable(dataset.rows_in("train"), run)
    val = loader.readable(rng.permutation(dataset.rows_in("val"))[:MOST_VALIDATION_PHOTOS], run)
    if not len(train):
        raise TrainingError("None of the training photos can be read; check that their drive is connected.")
    with process_group(device):
        shared = f", in {processes()} processes" if processes() > 1 else ""
        run.note(f"Fine-tuning {run.job.backbone} on {device.type.upper()}{shared}.")
        network = Network(dataset, train, loader, run, device)
        fit(fine_tuning_stage(network, dataset, train, val, loader, run), run)
    if rank():
        raise CancelledError  # The first process alone writes the model.

    run.progress("Saving the model", stoppable=False)(0, 1)
    seen = network.survey(dataset, rng.permutation(train)[: 2 * WARM_UP_PHOTOS], loader)[0]
    unseen, scores = network.survey(dataset, val, loader) if len(val) else (None, {})
    sets = [one for one in (seen, unseen) if one]
    data = VectorSet(
        dataset, seen.layout, np.vstack([s.vectors for s in sets]), np.hstack([s.rows for s in sets])
    )
    pixels = loader.load(train[:1]).pixels.cpu()
    network.cpu()
    backbone = export_backbone(network.backbone, spec)
    with torch.no_grad():
        locator = export_locator(network.locator, [network.backbone(pixels)])
    info = BackboneInfo(
        name=run.job.backbone, source=spec.source, checksum=hashlib.sha256(backbone).hexdigest()
    )
    files = {
        names.BACKBONE_FILE: backbone,
        names.LOCATOR_FILE: locator,
        names.SEARCH_FILE: pack_arrays(search_arrays(data)),
    }
    parts = FeatureParts(info, spec.preprocessing, data.layout, files, scores=scores, fine_tuned=True)
    return parts, data, network.classifier
