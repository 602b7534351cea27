"""Finding the trainer, and installing what it needs."""

import importlib.metadata
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from fashion_browser import __version__
from fashion_browser.errors import CancelledError, TrainingError
from fashion_browser.files import write_atomically
from fashion_browser.jobs.child import Child
from fashion_browser.jobs.torch_build import cpu_build_arguments, cpu_build_serves
from fashion_browser.locations import data_dir
from fashion_browser.translation import _
from fashion_browser.wording import describe_size

_MODULE = "fashion_browser.training"
_EXECUTABLE = "fashion-browser-trainer"
DOWNLOAD_SIZE = 2_800_000_000 if sys.platform == "linux" and not cpu_build_serves() else 300_000_000
_PROBE = (
    "import importlib.util as u, sys, fashion_browser as f; "
    "sys.exit(f.__version__ != sys.argv[1] or not all(map(u.find_spec, sys.argv[2:])))"
)
_NEEDED = ("torch", "torchvision", "transformers")


def is_bundled() -> bool:
    return getattr(sys, "frozen", False)


def find_trainer() -> list[str] | None:
    """The command that takes a job file: this program's own trainer, or else the user's chosen Python."""
    if is_bundled():
        if beside := shutil.which(_EXECUTABLE, path=Path(sys.executable).parent):
            return [beside]
    else:
        importlib.invalidate_caches()
        if all(map(importlib.util.find_spec, _NEEDED)):
            return _command(sys.executable)
    with suppress(OSError):
        python = os.fsdecode(_choice_file().read_bytes())
        if Path(python).is_file():
            return _command(python)
    return None


def require_trainer() -> list[str]:
    if command := find_trainer():
        return command
    if is_bundled():
        raise TrainingError(
            _("This copy was built without the trainer; name a Python that has it with --python.")
        )
    raise TrainingError(
        _(
            "Training needs PyTorch, a download of about {size}; install it from the window's "
            "Train page, or with “python3 packaging/run.py --with-training”."
        ).format(size=describe_size(DOWNLOAD_SIZE))
    )


def choose_python(python: Path) -> None:
    """Remember a Python that has this release of the program with its `train` extra."""
    python = python.absolute()  # Not resolved: a link's own place decides which environment it opens.
    probe = [str(python), "-P", "-c", _PROBE, __version__, *_NEEDED]
    with suppress(TrainingError, subprocess.TimeoutExpired), Child(probe) as child:
        if child.wait(60) == 0:
            return write_atomically(_choice_file(), os.fsencode(python))
    raise TrainingError(
        _(
            "{python} is not a Python with the trainer; choose one in which Fashion Browser "
            "{version} is installed with its “train” extra."
        ).format(python=python, version=__version__)
    )


def install_trainer(show: Callable[[str], object], cancelled: Callable[[], bool]) -> None:
    """Runs pip on this Python, and hands its output to `show` line by line."""
    last: deque[str] = deque(maxlen=30)
    command = [sys.executable, "-m", "pip", "install", "--no-input", "--progress-bar", "off"]

    def install(arguments: list[str]) -> bool:
        with Child([*command, *arguments]) as pip:
            for line in pip.lines():
                if cancelled():
                    raise CancelledError
                if line:
                    last.append(line)
                    show(line)
            return pip.wait() == 0

    if (smaller := cpu_build_arguments(_training_requirements())) and not install(smaller):
        show(_("PyTorch's small build can't be reached, so the usual one is installed: about 3 GB."))
    if install(_training_requirements()):
        return
    if any("No space left" in line for line in last):
        raise TrainingError(_("The disk filled up while installing PyTorch; free some space and try again."))
    raise TrainingError(
        _("PyTorch couldn't be installed; check the network connection and the log, then try again.")
    )


def _training_requirements() -> list[str]:
    requirements = importlib.metadata.requires("fashion-browser") or []
    return [line.partition(";")[0] for line in requirements if re.search(r"extra == .train.", line)]


def _command(python: str) -> list[str]:
    # -P keeps the current folder, which may be a dataset's, off the import path.
    return [python, "-P", "-m", _MODULE]


def _choice_file() -> Path:
    return data_dir() / "trainer-python"
