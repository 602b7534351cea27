"""What every stage of training shares: the run, devices, checkpoints and the training loop."""

import json
import math
import os
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, distributed, nn

from fashion_browser.arrays import chunks
from fashion_browser.errors import CancelledError, TrainingError
from fashion_browser.files import write_atomically
from fashion_browser.jobs.job import WORK_FOLDER, Epoch, Event, Note, Step, TrainingJob
from fashion_browser.jobs.trainer import rank
from fashion_browser.progress import Progress, TimeLeft
from fashion_browser.translation import _
from fashion_browser.workers import on_all_cores

State = dict[str, Tensor]
Item = TypeVar("Item")
Result = TypeVar("Result")


def _flattened(states: Mapping[Any, State]) -> State:
    return {f"{group}/{name}": tensor for group, state in states.items() for name, tensor in state.items()}


def _grouped(flat: State) -> dict[str, State]:
    """Undoes `_flattened`."""
    states: dict[str, State] = {}
    for key, tensor in flat.items():
        group, name = key.split("/", 1)
        states.setdefault(group, {})[name] = tensor
    return states


def _copied(state: State) -> State:
    return {name: tensor.detach().cpu().contiguous().clone() for name, tensor in state.items()}


@dataclass
class Checkpoint:
    """A stage's state. It is saved atomically and as plain tensors, so opening one never runs code."""

    epochs_done: int = 0
    best_score: float | None = None
    states: dict[str, State] = field(default_factory=dict)  # "model", "best" and "optimizer".

    def save(self, path: Path) -> None:
        progress = {"progress": json.dumps([self.epochs_done, self.best_score])}
        write_atomically(path, safetensors.torch.save(_copied(_flattened(self.states)), progress))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        try:
            with safetensors.safe_open(path, "pt") as file:
                epochs_done, best_score = json.loads(file.metadata()["progress"])
            return cls(epochs_done, best_score, _grouped(_copied(safetensors.torch.load_file(path))))
        except safetensors.SafetensorError as error:
            reason = _("The checkpoint {path} is damaged; start the run afresh.", path=path)
            raise TrainingError(reason) from error


def processes() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def _in_any_process(flag: bool, device: torch.device) -> bool:
    """Returns whether the flag is set in any process. They must leave a loop together, or the rest hang."""
    if processes() == 1:
        return flag
    votes = torch.tensor(int(flag), device=device)
    distributed.all_reduce(votes)
    return bool(votes)


def mixed_precision() -> torch.autocast:
    """Returns a context that uses bfloat16 where the processor trains twice as fast in it as in float32."""
    offers = torch.cpu.get_capabilities().get
    # Intel's AVX-512 runs it slower than float32. Only AMD's processors have SSE4a.
    is_fast = offers("amx_bf16") or (offers("avx512_bf16") and offers("sse4a"))
    return torch.autocast("cpu", enabled=bool(is_fast))


def best_device() -> torch.device:
    """Returns a working CUDA card, or else Apple's MPS, or else the processor."""
    card = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    if torch.cuda.is_available() and _works(card):
        return card
    alone = int(os.environ.get("WORLD_SIZE", 1)) == 1
    apple = alone and torch.backends.mps.is_available() and _works(torch.device("mps"))
    return torch.device("mps" if apple else "cpu")


def _works(device: torch.device) -> bool:
    """Tries a kernel, since a card too old or too new for this build still counts as available."""
    try:
        ones = torch.ones(1, 1, 2, 2, device=device)
        return torch.nn.functional.conv2d(ones @ ones, ones).item() == 8
    except (RuntimeError, AssertionError):
        return False


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    """Joins the other processes that torchrun started, if any."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


_SECONDS_BETWEEN_STEPS = 0.5


@dataclass
class Run:
    """A training run's link to whoever started it: events go out, and a request to stop comes in."""

    job: TrainingJob
    report: Callable[[Event], None]
    stop_requested: threading.Event = field(default_factory=threading.Event)

    @property
    def work(self) -> Path:
        return self.job.out / WORK_FOLDER

    def changed(self, **settings: object) -> "Run":
        """Returns a run with these fields of the job changed, which reports and stops with this one."""
        return replace(self, job=self.job.model_copy(update=settings))

    def quiet(self) -> "Run":
        """Returns a run that reports nothing, and stops when this one does."""
        return replace(self, report=lambda event: None)

    def note(self, message: str) -> None:
        self.report(Note(message=message))

    def note_skipped(self, path: Path, cause: object) -> None:
        self.note(_("Skipped {path}: {cause}", path=path, cause=cause))

    def progress(self, stage: str, *, stoppable: bool = True) -> Progress:
        time_left, last_report = TimeLeft(), -_SECONDS_BETWEEN_STEPS

        def step(done: int, total: int) -> None:
            nonlocal last_report
            if stoppable and self.stop_requested.is_set():
                raise CancelledError
            if done == total or time.monotonic() - last_report >= _SECONDS_BETWEEN_STEPS:
                last_report, seconds_left = time.monotonic(), time_left.update(done, total)
                self.report(Step(stage=stage, done=done, total=total, seconds_left=seconds_left))

        return step

    def map(self, stage: str, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Yields `work` of each item in order, from all cores, and reports the progress."""
        progress = self.progress(stage)
        for done, result in enumerate(on_all_cores(work, items), 1):
            yield result
            progress(done, len(items))


_WARM_UP = 0.04  # The share of a stage's steps over which the learning rate rises.


@dataclass
class Stage:
    """A model to train, with its batches, loss and schedule."""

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
    # A later epoch has had the gentler learning rate, so it wins unless it is worse by more than this.
    noise: float = 0.004


def fit(stage: Stage, run: Run) -> bool:
    """Trains a stage, leaves its best weights in the model, and returns whether every epoch ran.

    A stop before the first epoch ends raises CancelledError. Each epoch is seeded by its number, so a resumed
    run ends exactly as an unbroken one.
    """
    model, path = stage.model, run.work / f"{stage.curve}.safetensors"
    optimizer = _optimizer(stage)
    checkpoint = Checkpoint()
    if stage.checkpointed and run.job.resume and path.exists():
        checkpoint = Checkpoint.load(path)
        model.load_state_dict(checkpoint.states["model"])
        moments = _grouped(checkpoint.states.get("optimizer", {}))
        by_parameter = {int(index): state for index, state in moments.items()}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": by_parameter})
    for loss in _train_epochs(stage, optimizer, checkpoint.epochs_done, run):
        with torch.no_grad():
            model.eval()
            validation = stage.validate()
        score = -validation if validation is not None and stage.lower_is_better else validation
        best = checkpoint.best_score
        if score is None or best is None or score >= best - stage.noise:
            checkpoint.best_score = max((value for value in (score, best) if value is not None), default=None)
            checkpoint.states["best"] = _copied(model.state_dict())
        checkpoint.epochs_done += 1
        if stage.checkpointed and rank() == 0:
            checkpoint.states["model"] = model.state_dict()
            checkpoint.states["optimizer"] = _flattened(optimizer.state_dict()["state"])
            checkpoint.save(path)
        figures: dict[str, Any] = {"loss": loss, "metric": stage.metric, "validation": validation}
        run.report(Epoch(curve=stage.curve, epoch=checkpoint.epochs_done, epochs=stage.epochs, **figures))
    if "best" not in checkpoint.states:
        raise CancelledError
    model.load_state_dict(checkpoint.states["best"])
    model.eval()
    return checkpoint.epochs_done >= stage.epochs


def _train_epochs(stage: Stage, optimizer: torch.optim.Optimizer, first: int, run: Run) -> Iterator[float]:
    """Trains from epoch `first` on, and yields each one's mean loss. It ends early when asked to stop."""
    progress = run.progress(_("Training: {curve}", curve=_(stage.curve)), stoppable=False)
    device = next(stage.model.parameters()).device
    scaler = torch.amp.GradScaler("cuda", enabled=device.type == "cuda")

    def step(batch: Any, share_done: float) -> float:
        rate = min(share_done / _WARM_UP, (1 + math.cos(math.pi * share_done)) / 2)
        for group in optimizer.param_groups:
            group["lr"] = rate * group["peak"]
        with torch.autocast("cuda", enabled=scaler.is_enabled()):
            loss = stage.loss(batch)
        if _in_any_process(not math.isfinite(loss.item()), device):
            raise TrainingError(
                _("Training diverged: its loss is no longer a number; try another seed, or the default loss.")
            )
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(stage.model.parameters(), 5.0)
        scaler.step(optimizer)
        scaler.update()
        return loss.item()

    for epoch in range(first, stage.epochs):
        torch.manual_seed(int(np.random.default_rng([run.job.seed, epoch, rank()]).integers(2**62)))
        batches = stage.batches(np.random.default_rng([run.job.seed, epoch]))
        stage.model.train()
        total, steps = 0.0, stage.epochs * len(batches)
        for done, batch in enumerate(batches, epoch * len(batches) + 1):
            if _in_any_process(run.stop_requested.is_set(), device):
                return
            total += step(batch, (done - 0.5) / steps)
            progress(done, steps)
        yield total / max(len(batches), 1)


def _optimizer(stage: Stage) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, parameter in stage.model.named_parameters():
        peak = stage.learning_rate * stage.rate_factors.get(name.split(".")[0], 1)
        groups.setdefault((peak, stage.weight_decay if parameter.ndim > 1 else 0), []).append(parameter)
    settings = [
        {"params": chosen, "peak": peak, "weight_decay": decay} for (peak, decay), chosen in groups.items()
    ]
    return torch.optim.AdamW(settings, betas=(0.9, 0.98), fused=True)


def shuffled_batches(rows: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    return np.array_split(rng.permutation(rows), math.ceil(len(rows) / size)) if len(rows) else []


def batches_by_shape(
    items: Sequence[Item],
    shape: Callable[[Item], Hashable],
    size: int,
    rng: np.random.Generator | None = None,
) -> list[list[Item]]:
    """Deals the items into batches that each have one shape. With `rng`, items and batches are shuffled."""
    by_shape: dict[Hashable, list[Item]] = {}
    for index in rng.permutation(len(items)) if rng else range(len(items)):
        by_shape.setdefault(shape(items[index]), []).append(items[index])
    batches = [batch for same in by_shape.values() for batch in chunks(same, size)]
    return [batches[index] for index in rng.permutation(len(batches))] if rng else batches
