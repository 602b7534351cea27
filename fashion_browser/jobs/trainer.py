"""Finds the trainer, installs what it needs, and runs child processes."""

import importlib.metadata
import importlib.util
import os
import queue
import re
import shutil
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from fashion_browser import __version__
from fashion_browser.errors import CancelledError, TrainingError
from fashion_browser.files import write_atomically
from fashion_browser.jobs.torch_build import cpu_build_arguments, cpu_build_serves
from fashion_browser.locations import data_dir
from fashion_browser.translation import LANGUAGE_VARIABLE, _, language_in_use
from fashion_browser.wording import describe_size

_HEARTBEAT_SECONDS = 0.2


def under_torchrun() -> bool:
    return "RANK" in os.environ and "WORLD_SIZE" in os.environ


def rank() -> int:
    return int(os.environ["RANK"]) if under_torchrun() else 0


class ChildProcess(subprocess.Popen[bytes]):
    """A child process that never outlives its `with` block. Its stderr goes to `log`, or into `lines`."""

    stdin: IO[bytes]
    stdout: IO[bytes]

    def __init__(self, command: Sequence[str], log: IO[bytes] | None = None) -> None:
        # A separate process group keeps Ctrl+C from it, so that it can be stopped in good order.
        # torchrun ends its workers by their group, so there it stays in ours.
        self._separate_group = not under_torchrun()
        options: dict[str, Any] = {"start_new_session": self._separate_group}
        if sys.platform == "win32":
            options = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
        options |= {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log or subprocess.STDOUT}
        output = {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8:backslashreplace"}
        environment = environment_outside_bundle() | output | {LANGUAGE_VARIABLE: language_in_use()}
        try:
            super().__init__(command, env=environment, **options)
        except OSError as error:
            reason = _("{command} can't be started ({cause}); reinstall it.")
            raise TrainingError(reason.format(command=command[0], cause=error.strerror)) from error
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, name="child-output", daemon=True)
        self._reader.start()

    def __exit__(self, *exception: object) -> None:
        self.kill()
        self.wait()
        self.stdin.close()
        self._reader.join(5)

    def lines(self) -> Iterator[str]:
        """Yields its output until it ends. Empty lines in between let the caller check for a stop."""
        while self._reader.is_alive() or not self._lines.empty():
            try:
                yield self._lines.get(timeout=_HEARTBEAT_SECONDS).decode(errors="replace").rstrip()
            except queue.Empty:
                if self.poll() is not None:
                    self.kill()  # Its own children would hold the pipe open.
                yield ""

    def kill(self) -> None:
        if sys.platform != "win32" and self._separate_group:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        super().kill()

    def _read(self) -> None:
        with self.stdout:
            for line in self.stdout:
                self._lines.put(line)


def environment_outside_bundle() -> dict[str, str]:
    """Returns the environment for another program, without the paths to a bundle's libraries."""
    if not is_bundled():
        return dict(os.environ)
    bundle_paths = ("LD_LIBRARY_PATH", "QT_PLUGIN_PATH", "QML2_IMPORT_PATH")
    environment = {name: value for name, value in os.environ.items() if name not in bundle_paths}
    if original := environment.pop("LD_LIBRARY_PATH_ORIG", None):
        environment["LD_LIBRARY_PATH"] = original
    return environment | {"PYINSTALLER_RESET_ENVIRONMENT": "1"}


_TRAINER, _STUDIES = "fashion_browser.training", "fashion_browser.research.studies"
_EXECUTABLE = "fashion-browser-trainer"
DOWNLOAD_SIZE = 2_800_000_000 if sys.platform == "linux" and not cpu_build_serves() else 300_000_000
_PROBE = (
    "import importlib.util as u, sys, fashion_browser as f; "
    "sys.exit(f.__version__ != sys.argv[1] or not all(map(u.find_spec, sys.argv[2:])))"
)
_NEEDED = ("torch", "torchvision", "transformers")


def is_bundled() -> bool:
    return getattr(sys, "frozen", False)


def find_trainer(task: str = "train") -> list[str] | None:
    """Returns the command that runs a job file: this program's trainer, or else the user's chosen Python."""
    if is_bundled():
        if beside := shutil.which(_EXECUTABLE, path=Path(sys.executable).parent):
            return [beside]
    else:
        importlib.invalidate_caches()
        if all(map(importlib.util.find_spec, _NEEDED)):
            return _command(sys.executable, task)
    with suppress(OSError):
        python = os.fsdecode(_choice_file().read_bytes())
        if Path(python).is_file():
            return _command(python, task)
    return None


def require_trainer(task: str = "train") -> list[str]:
    if command := find_trainer(task):
        return command
    if is_bundled():
        raise TrainingError(
            _("This copy was built without the trainer; name a Python that has it with --python.")
        )
    raise TrainingError(
        _(
            "Training needs PyTorch, a download of about {size}; install it from the window's "
            "Train page, or with “python3 packaging/run.py --with-training”.",
            size=describe_size(DOWNLOAD_SIZE),
        )
    )


def choose_python(python: Path) -> None:
    """Remembers a Python that has this release of the program with its `train` extra."""
    python = python.absolute()  # Not resolved: a link's own place decides which environment it opens.
    probe = [str(python), "-P", "-c", _PROBE, __version__, *_NEEDED]
    with suppress(TrainingError, subprocess.TimeoutExpired), ChildProcess(probe) as child:
        if child.wait(60) == 0:
            return write_atomically(_choice_file(), os.fsencode(python))
    raise TrainingError(
        _(
            "{python} is not a Python with the trainer; choose one in which Fashion Browser "
            "{version} is installed with its “train” extra.",
            python=python,
            version=__version__,
        )
    )


def install_trainer(show: Callable[[str], object], cancelled: Callable[[], bool]) -> None:
    """Runs pip on this Python, and hands its output to `show` line by line."""
    last_lines: deque[str] = deque(maxlen=30)
    command = [sys.executable, "-m", "pip", "install", "--no-input", "--progress-bar", "off"]

    def install(arguments: list[str]) -> bool:
        with ChildProcess([*command, *arguments]) as pip:
            for line in pip.lines():
                if cancelled():
                    raise CancelledError
                if line:
                    last_lines.append(line)
                    show(line)
            return pip.wait() == 0

    if (cpu_build := cpu_build_arguments(_training_requirements())) and not install(cpu_build):
        show(_("PyTorch's small build can't be reached, so the usual one is installed: about 3 GB."))
    if install(_training_requirements()):
        return
    if any("No space left" in line for line in last_lines):
        raise TrainingError(_("The disk filled up while installing PyTorch; free some space and try again."))
    raise TrainingError(
        _("PyTorch couldn't be installed; check the network connection and the log, then try again.")
    )


def _training_requirements() -> list[str]:
    requirements = importlib.metadata.requires("fashion-browser") or []
    return [line.partition(";")[0] for line in requirements if re.search(r"extra == .train.", line)]


def _command(python: str, task: str) -> list[str]:
    # -P keeps the current folder, which may be a dataset's, off the import path.
    return [python, "-P", "-m", _TRAINER if task in ("train", "estimate") else _STUDIES]


def _choice_file() -> Path:
    return data_dir() / "trainer-python"
