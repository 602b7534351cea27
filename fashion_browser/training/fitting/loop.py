"""The training loop that every stage shares."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fashion_browser.errors import CancelledError, TrainingError
from fashion_browser.jobs.events import Epoch
from fashion_browser.training.fitting.checkpoints import Checkpoint, State, optimizer_state, restore_optimizer
from fashion_browser.training.fitting.devices import anyone, rank
from fashion_browser.training.fitting.run import Run
from fashion_browser.translation import _

_WARM_UP = 0.04
# A later epoch has had the gentler learning rate, so it wins unless it is clearly worse.
_NOISE = 0.004


@dataclass
class Stage:
    curve: str
    model: nn.Module
    epochs: int
    learning_rate: float
    weight_decay: float
    batches: Callable[[np.random.Generator], Sequence[Any]]
    loss: Callable[[Any], Tensor]
    validate: Callable[[], float | None]
    metric: str
    lower_is_better: bool = False
    rate_factors: dict[str, float] = field(default_factory=dict)  # By the first part of a parameter's name.
    checkpointed: bool = True


def fit(stage: Stage, run: Run) -> bool:
    """Leave the best weights in the model. False when stopped early; CancelledError when that left none.

    Each epoch is seeded by its number, so a resumed run ends exactly as an unbroken one.
    """
    model, path = stage.model, run.work / f"{stage.curve}.safetensors"
    optimizer = _optimizer(stage)
    checkpoint = Checkpoint(0, None, {})
    if stage.checkpointed and run.job.resume and path.exists():
        checkpoint = Checkpoint.load(path)
        model.load_state_dict(checkpoint.states["model"])
        restore_optimizer(optimizer, checkpoint.states.get("optimizer", {}))
    epochs = _Epochs(stage, optimizer, run)
    for epoch in range(checkpoint.epochs_done, stage.epochs):
        loss = epochs.train(epoch)
        if loss is None:
            break
        with torch.no_grad():
            model.eval()
            validation = stage.validate()
        score = -validation if validation is not None and stage.lower_is_better else validation
        if score is None or checkpoint.best_score is None or score >= checkpoint.best_score - _NOISE:
            checkpoint.best_score = max(
                (s for s in (score, checkpoint.best_score) if s is not None), default=None
            )
            checkpoint.states["best"] = _copy(model)
        checkpoint.epochs_done = epoch + 1
        if stage.checkpointed and rank() == 0:
            checkpoint.states |= {"model": model.state_dict(), "optimizer": optimizer_state(optimizer)}
            checkpoint.save(path)
        run.report(
            Epoch(
                curve=stage.curve,
                epoch=epoch + 1,
                epochs=stage.epochs,
                loss=loss,
                metric=stage.metric,
                validation=validation,
            )
        )
    if "best" not in checkpoint.states:
        raise CancelledError
    model.load_state_dict(checkpoint.states["best"])
    model.eval()
    return checkpoint.epochs_done >= stage.epochs


class _Epochs:
    def __init__(self, stage: Stage, optimizer: torch.optim.Optimizer, run: Run) -> None:
        self._stage, self._optimizer, self._run = stage, optimizer, run
        self._progress = run.progress(_("Training: {curve}").format(curve=_(stage.curve)), stoppable=False)
        self._device = next(stage.model.parameters()).device
        self._scaler = torch.amp.GradScaler("cuda", enabled=self._device.type == "cuda")

    def train(self, epoch: int) -> float | None:
        """The mean loss, or None when asked to stop."""
        stage, seed = self._stage, [self._run.job.seed, epoch]
        torch.manual_seed(int(np.random.default_rng([*seed, rank()]).integers(2**62)))
        batches = stage.batches(np.random.default_rng(seed))
        stage.model.train()
        total = 0.0
        for index, batch in enumerate(batches):
            if anyone(self._run.stop_requested.is_set(), self._device):
                return None
            done, steps = epoch * len(batches) + index + 1, stage.epochs * len(batches)
            total += self._step(batch, (done - 0.5) / steps)
            self._progress(done, steps)
        return total / max(len(batches), 1)

    def _step(self, batch: Any, share_done: float) -> float:
        rate = min(share_done / _WARM_UP, (1 + math.cos(math.pi * share_done)) / 2)
        for group in self._optimizer.param_groups:
            group["lr"] = rate * group["peak"]
        with torch.autocast("cuda", enabled=self._scaler.is_enabled()):
            loss = self._stage.loss(batch)
        if anyone(not math.isfinite(loss.item()), self._device):
            raise TrainingError(
                _("Training diverged: its loss is no longer a number; try another seed, or the default loss.")
            )
        self._optimizer.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimizer)
        nn.utils.clip_grad_norm_(self._stage.model.parameters(), 5.0)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        return loss.item()


def _optimizer(stage: Stage) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, parameter in stage.model.named_parameters():
        peak = stage.learning_rate * stage.rate_factors.get(name.split(".")[0], 1)
        groups.setdefault((peak, stage.weight_decay if parameter.ndim > 1 else 0), []).append(parameter)
    settings = [
        {"params": chosen, "peak": peak, "weight_decay": decay} for (peak, decay), chosen in groups.items()
    ]
    return torch.optim.AdamW(settings, betas=(0.9, 0.98), fused=True)


def _copy(model: nn.Module) -> State:
    return {name: tensor.detach().cpu().clone() for name, tensor in model.state_dict().items()}


def shuffled_batches(rows: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    return np.array_split(rng.permutation(rows), math.ceil(len(rows) / size)) if len(rows) else []
