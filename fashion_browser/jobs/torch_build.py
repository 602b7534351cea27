"""Which build of PyTorch to install. `run.py` asks too, so this imports only the standard library."""

import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
_NVIDIA_SIGNS = ("/proc/driver/nvidia", "/usr/lib/wsl/lib/libcuda.so.1")


def cpu_build_serves() -> bool:
    """The usual build for Linux brings 2.5 GB of NVIDIA's libraries, of no use without such a card."""
    has_card = shutil.which("nvidia-smi") or any(Path(sign).exists() for sign in _NVIDIA_SIGNS)
    return sys.platform == "linux" and not has_card


def cpu_build_arguments(requirements: Iterable[str]) -> list[str]:
    """For a `pip install` ahead of the usual one, or none. If it fails, the usual build comes."""
    wanted = [line for line in requirements if re.match(r"torch(vision)?\b", line)]
    if not (wanted and cpu_build_serves()):
        return []
    return ["--index-url", _CPU_INDEX, "--no-deps", "--retries", "1", "--timeout", "15", *wanted]
