"""End-to-end training, as in the paper: backbone, landmark head, projections and classifier together."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import CancelledError, TrainingError
from fashion_browser.inference import card as names
from fashion_browser.training.backbones.specs import SPECS, export_backbone
from fashion_browser.training.fine_tuning.network import WARM_UP_PHOTOS, Network
from fashion_browser.training.fine_tuning.photo_loader import BATCH, PhotoLoader
from fashion_browser.training.fitting.devices import best_device, process_group, processes, rank
from fashion_browser.training.fitting.loop import Stage, fit, shuffled_batches
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.landmarks.loss import landmark_loss
from fashion_browser.training.saving.export import export_locator
from fashion_browser.training.saving.model_folder import FeatureParts, pack_arrays
from fashion_browser.training.search_recipe import search_arrays
from fashion_browser.training.tags.classifier import Classifier
from fashion_browser.training.tags.labels import TagLoss
from fashion_browser.training.tags.stage import VectorSet, accuracy, accuracy_name
from fashion_browser.translation import N_, _
from fashion_browser.wording import plural

DEFAULT_EPOCHS = 10
MOST_VALIDATION_PHOTOS = 2000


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
        output, _location, logits = shared(batch.pixels)
        terms = [landmark_loss(output, batch.landmarks)] if network.has_landmarks else []
        return torch.stack([*terms, *([tag_loss(logits, batch.flags) / 2] if tagged else [])]).sum()

    def validate() -> float | None:
        scores = network.survey(dataset, val, loader)[1] if len(val) else {}
        return accuracy(scores) if tagged else scores.get("landmark_ne_median")

    return Stage(
        curve=N_("fine-tuning"),
        model=network,
        epochs=run.job.epochs or DEFAULT_EPOCHS,
        learning_rate=1e-3,
        weight_decay=0.05,
        batches=batches,
        loss=loss,
        validate=validate,
        metric=accuracy_name(network.classifier) if tagged else N_("median landmark error"),
        lower_is_better=not tagged,
        rate_factors={"backbone": SPECS[run.job.backbone].fine_tuning_rate, "classifier": 0.5},
    )


def fine_tune(dataset: Dataset, run: Run) -> tuple[FeatureParts, VectorSet, Classifier]:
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
        run.note(
            plural(
                "Fine-tuning {backbone} on {device}.",
                "Fine-tuning {backbone} on {device}, in {count} processes.",
                processes(),
                backbone=run.job.backbone,
                device=device.type.upper(),
            )
        )
        network = Network(dataset, train, loader, run, device)
        fit(fine_tuning_stage(network, dataset, train, val, loader, run), run)
    if rank():
        raise CancelledError  # The first process alone writes the model.

    run.progress(_("Saving the model"), stoppable=False)(0, 1)
    seen = network.survey(dataset, rng.permutation(train)[: 2 * WARM_UP_PHOTOS], loader)[0]
    unseen, scores = network.survey(dataset, val, loader) if len(val) else (None, {})
    sets = [one for one in (seen, unseen) if one]
    data = VectorSet(
        dataset, seen.layout, np.vstack([s.vectors for s in sets]), np.hstack([s.rows for s in sets])
    )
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
