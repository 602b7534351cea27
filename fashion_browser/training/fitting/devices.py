"""Where fine-tuning runs: on CUDA, Apple's MPS or the processor, alone or under torchrun."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed


def rank() -> int:
    return int(os.environ.get("RANK", 0))


def processes() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def anyone(flag: bool, device: torch.device) -> bool:
    """Processes must leave a loop together, or the rest wait for ever."""
    if processes() == 1:
        return flag
    votes = torch.tensor(int(flag), device=device)
    distributed.all_reduce(votes)
    return bool(votes)


def has_fast_bfloat16() -> bool:
    """Such a processor trains twice as fast with it; any other, slower."""
    offers = torch.cpu.get_capabilities().get
    # Intel's AVX-512 runs it slower than float32. Only AMD's processors have SSE4a.
    return bool(offers("amx_bf16") or (offers("avx512_bf16") and offers("sse4a")))


def best_device() -> torch.device:
    if torch.cuda.is_available() and _works(
        card := torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    ):
        return card
    alone = int(os.environ.get("WORLD_SIZE", 1)) == 1
    apple = alone and torch.backends.mps.is_available() and _works(torch.device("mps"))
    return torch.device("mps" if apple else "cpu")


def _works(device: torch.device) -> bool:
    """A card that is too old or too new for this build counts as available, and fails at its first kernel."""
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
