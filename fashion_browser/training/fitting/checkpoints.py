"""Checkpoints: atomic, and plain tensors, so that opening one never runs code."""

import json
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from fashion_browser.errors import TrainingError
from fashion_browser.files import write_atomically
from fashion_browser.translation import _

State = dict[str, Tensor]


@dataclass
class Checkpoint:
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
            raise TrainingError(
                _("The checkpoint {path} is damaged; start the run afresh.").format(path=path)
            ) from error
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
