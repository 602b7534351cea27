"""Chooses the build of PyTorch. `packaging/run.py` uses this, so it imports only the standard library."""

import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
_NVIDIA_SIGNS = ("/proc/driver/nvidia", "/usr/lib/wsl/lib/libcuda.so.1")


def cpu_build_serves() -> bool:
    """Returns whether this is Linux with no NVIDIA card, where the usual build wastes 2.5 GB."""
    has_card = shutil.which("nvidia-smi") or any(Path(sign).exists() for sign in _NVIDIA_SIGNS)
    return sys.platform == "linux" and not has_card


def cpu_build_arguments(requirements: Iterable[str]) -> list[str]:
    """Returns the arguments of a `pip install` of the CPU build, to try first, or none."""
    wanted = [line for line in requirements if re.match(r"torch(vision)?\b", line)]
    if not (wanted and cpu_build_serves()):
        return []
    return ["--index-url", _CPU_INDEX, "--no-deps", "--retries", "1", "--timeout", "15", *wanted]
