"""The whole network as one module, for fine-tuning."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.metrics import headline_scores, normalised_error
from fashion_browser.training.backbones.specs import SPECS, build_backbone
from fashion_browser.training.fine_tuning.photo_loader import PhotoLoader
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.landmarks.head import HeadOutput
from fashion_browser.training.landmarks.locator import Location
from fashion_browser.training.landmarks.loss import landmark_errors
from fashion_browser.training.landmarks.stage import fit_projections
from fashion_browser.training.tags.stage import VectorSet, new_classifier

WARM_UP_PHOTOS = 256


class Network(nn.Module):
    """All three modules, with their input scales fitted to a sample of photos."""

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
            outputs = [
                tuple(part.cpu() for part in self.backbone(batch.pixels)) for batch in loader.plain(sample)
            ]
            self.locator.head.fit_token_scale(tokens for tokens, _ in outputs)
            fit_projections(self.locator, ((tokens, pooled) for tokens, pooled in outputs))
            vectors = torch.cat([self.locator(*output).vector for output in outputs]).numpy()
        data = VectorSet(dataset, self.locator.layout, vectors, sample)
        self.classifier = new_classifier(data, SPECS[job.backbone].classifier, None, job.seed)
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
