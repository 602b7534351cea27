"""What every stage of training shares: the run, devices, checkpoints and the training loop."""

import json
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, distributed, nn

from fashion_browser.errors import CancelledError, TrainingError
from fashion_browser.files import write_atomically
from fashion_browser.jobs.job import WORK_FOLDER, Epoch, Event, Note, Step, TrainingJob
from fashion_browser.jobs.trainer import rank
from fashion_browser.progress import Progress, TimeLeft
from fashion_browser.translation import _

State = dict[str, Tensor]


@dataclass
class Checkpoint:
    """A stage's state. It is saved atomically and as plain tensors, so opening one never runs code."""

    epochs_done: int
    best_score: float | None
    states: dict[str, State]  # "model", "best" and "optimizer".

    def save(self, path: Path) -> None:
        tensors = {
            f"{group}/{name}": tensor.detach().cpu().contiguous().clone()
            for group, state in self.states.items()
            for name, tensor in state.items()
        }
        progress = {"progress": json.dumps([self.epochs_done, self.best_score])}
        write_atomically(path, safetensors.torch.save(tensors, progress))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        states: dict[str, State] = {}
        try:
            with safetensors.safe_open(path, "pt") as file:
                epochs_done, best_score = json.loads(file.metadata()["progress"])
                for key in file.keys():  # noqa: SIM118 (not a dict)
                    group, name = key.split("/", 1)
                    states.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except safetensors.SafetensorError as error:
            reason = _("The checkpoint {path} is damaged; start the run afresh.")
            raise TrainingError(reason.format(path=path)) from error
        return cls(epochs_done, best_score, states)


def optimizer_state(optimizer: torch.optim.Optimizer) -> State:
    state = optimizer.state_dict()["state"]
    return {f"{index}/{name}": tensor for index, values in state.items() for name, tensor in values.items()}


def restore_optimizer(optimizer: torch.optim.Optimizer, flat: State) -> None:
    state: dict[int, State] = {}
    for key, tensor in flat.items():
        index, name = key.split("/")
        state.setdefault(int(index), {})[name] = tensor
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def processes() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def in_any_process(flag: bool, device: torch.device) -> bool:
    """Returns whether the flag is set in any process. They must leave a loop together, or the rest hang."""
    if processes() == 1:
        return flag
    votes = torch.tensor(int(flag), device=device)
    distributed.all_reduce(votes)
    return bool(votes)


def has_fast_bfloat16() -> bool:
    """Returns whether the processor has fast bfloat16, which then trains twice as fast as float32."""
    offers = torch.cpu.get_capabilities().get
    # Intel's AVX-512 runs it slower than float32. Only AMD's processors have SSE4a.
    return bool(offers("amx_bf16") or (offers("avx512_bf16") and offers("sse4a")))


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


class Run:
    """A training run's link to whoever started it: events go out, and a request to stop comes in."""

    def __init__(self, job: TrainingJob, report: Callable[[Event], None]) -> None:
        self.job = job
        self.report = report
        self.work = job.out / WORK_FOLDER
        self.stop_requested = threading.Event()

    def quietly(self, seed: int) -> "Run":
        """Returns a run with this seed that reports nothing, and stops when this one does."""
        quiet = self.within(self.job.out, seed=seed)
        quiet.report = lambda event: None
        return quiet

    def within(self, out: Path, **settings: object) -> "Run":
        """Returns a run with another folder and settings, which reports and stops with this one."""
        part = Run(self.job.model_copy(update={"out": out, **settings}), self.report)
        part.stop_requested = self.stop_requested
        return part

    def note(self, message: str) -> None:
        self.report(Note(message=message))

    def note_skipped(self, path: Path, cause: object) -> None:
        self.note(_("Skipped {path}: {cause}").format(path=path, cause=cause))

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

    def stop_with_stdin(self) -> None:
        """Requests a stop when stdin gives a byte, or closes because the app has gone."""

        def wait() -> None:
            os.read(sys.stdin.fileno(), 1)  # Unbuffered: a held buffer lock would abort the exit.
            self.stop_requested.set()

        threading.Thread(target=wait, daemon=True).start()


_WARM_UP = 0.04
# A later epoch has had the gentler learning rate, so it wins unless it is clearly worse.
_NOISE = 0.004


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
    noise: float = _NOISE


def fit(stage: Stage, run: Run) -> bool:
    """Trains a stage, leaves its best weights in the model, and returns whether every epoch ran.

    A stop before the first epoch ends raises CancelledError. Each epoch is seeded by its number, so a resumed
    run ends exactly as an unbroken one.
    """
    model, path = stage.model, run.work / f"{stage.curve}.safetensors"
    optimizer = _optimizer(stage)
    checkpoint = Checkpoint(0, None, {})
    if stage.checkpointed and run.job.resume and path.exists():
        checkpoint = Checkpoint.load(path)
        model.load_state_dict(checkpoint.states["model"])
        restore_optimizer(optimizer, checkpoint.states.get("optimizer", {}))
    trainer = _EpochTrainer(stage, optimizer, run)
    for epoch in range(checkpoint.epochs_done, stage.epochs):
        loss = trainer.train(epoch)
        if loss is None:
            break
        with torch.no_grad():
            model.eval()
            validation = stage.validate()
        score = -validation if validation is not None and stage.lower_is_better else validation
        best = checkpoint.best_score
        if score is None or best is None or score >= best - stage.noise:
            checkpoint.best_score = max((one for one in (score, best) if one is not None), default=None)
            checkpoint.states["best"] = _copy(model)
        checkpoint.epochs_done = epoch + 1
        if stage.checkpointed and rank() == 0:
            checkpoint.states |= {"model": model.state_dict(), "optimizer": optimizer_state(optimizer)}
            checkpoint.save(path)
        figures: dict[str, Any] = {"loss": loss, "metric": stage.metric, "validation": validation}
        run.report(Epoch(curve=stage.curve, epoch=epoch + 1, epochs=stage.epochs, **figures))
    if "best" not in checkpoint.states:
        raise CancelledError
    model.load_state_dict(checkpoint.states["best"])
    model.eval()
    return checkpoint.epochs_done >= stage.epochs


class _EpochTrainer:
    def __init__(self, stage: Stage, optimizer: torch.optim.Optimizer, run: Run) -> None:
        self._stage, self._optimizer, self._run = stage, optimizer, run
        self._progress = run.progress(_("Training: {curve}").format(curve=_(stage.curve)), stoppable=False)
        self._device = next(stage.model.parameters()).device
        self._scaler = torch.amp.GradScaler("cuda", enabled=self._device.type == "cuda")

    def train(self, epoch: int) -> float | None:
        """Trains one epoch and returns its mean loss, or None when asked to stop."""
        stage, seed = self._stage, [self._run.job.seed, epoch]
        torch.manual_seed(int(np.random.default_rng([*seed, rank()]).integers(2**62)))
        batches = stage.batches(np.random.default_rng(seed))
        stage.model.train()
        total = 0.0
        for index, batch in enumerate(batches):
            if in_any_process(self._run.stop_requested.is_set(), self._device):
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
        if in_any_process(not math.isfinite(loss.item()), self._device):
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
