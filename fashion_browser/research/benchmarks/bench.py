"""What every row of the benchmark works with: its settings, its measurements, and timed processes."""

import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from fashion_browser.errors import FashionBrowserError
from fashion_browser.imaging.scan import find_photos
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip.weights import weights_dir
from fashion_browser.locations import BACKBONE_VARIABLE
from fashion_browser.progress import Progress

_FEWEST_PHOTOS = 8
_SAMPLE_SECONDS = 0.1


@dataclass(frozen=True)
class Measurement:
    measure: str
    value: float
    unit: str = ""
    baseline: str = ""  # What it stands beside, with that one's value.
    details: dict[str, object] = field(default_factory=dict)


def amount(value: float, unit: str = "") -> str:
    digits = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return digits + ("" if unit in ("", "×", "%") else " ") + unit


@dataclass(frozen=True)
class ProcessResult:
    result: dict[str, Any]  # Its last line of output.
    started: float  # Seconds since the epoch.
    seconds: float
    cpu_seconds: float  # On Windows, which reports none for an ended process, the same as `seconds`.
    megabytes: list[float]  # Resident, ten times a second.


def run_module(module: str, *arguments: str | Path, environment: Mapping[str, str] = {}) -> ProcessResult:
    """Runs a module as a process, timing all of it and watching its memory."""
    command = [sys.executable, "-P", "-m", module, *arguments]
    megabytes = []
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        started, cpu_before = time.time(), _cpu_of_children()
        process = psutil.Popen(command, stdout=output, stderr=errors, env={**os.environ, **environment})
        try:
            while process.poll() is None:
                with suppress(psutil.Error):
                    if resident := process.memory_info().rss:  # A process that is ending reports none.
                        megabytes.append(resident / 1e6)
                with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                    process.wait(_SAMPLE_SECONDS)
        finally:
            with suppress(psutil.Error):
                process.kill()
        seconds, cpu_seconds = time.time() - started, _cpu_of_children() - cpu_before
        stream = errors if process.returncode else output
        stream.seek(0)
        last_line = stream.read().decode(errors="replace").strip().rpartition("\n")[2]
    if process.returncode:
        reason = f"The benchmark stopped in {module} (exit {process.returncode}): {last_line}"
        raise FashionBrowserError(reason)
    return ProcessResult(json.loads(last_line), started, seconds, cpu_seconds or seconds, megabytes)


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def wall_seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


@dataclass(frozen=True)
class Bench:
    model: Model
    photos: Path  # A folder of real photos.
    work: Path  # Whatever is slow to make is kept here for the next run.
    sizes: tuple[int, ...]  # Of the large libraries, smallest first.
    sample: int  # How many photos or queries a timing takes.
    step: Callable[[str], AbstractContextManager[Progress]]  # Shows that slow work is under way.
    more_photos: tuple[Path, ...] = ()  # Further folders to mix the large libraries from.

    @cached_property
    def paths(self) -> list[Path]:
        """Returns the photos, shuffled so that the first few are a fair sample."""
        found = find_photos(self.photos)
        if len(found) < _FEWEST_PHOTOS:
            raise FashionBrowserError(f"{self.photos} holds too few photos; give at least {_FEWEST_PHOTOS}.")
        return [found[row] for row in np.random.default_rng(0).permutation(len(found))]

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        self.work.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=self.work) as folder:
            yield Path(folder)

    def run_command(self, library: Path, *arguments: str | Path, with_model: bool = True) -> ProcessResult:
        options: list[str | Path] = ["--library", library, "--json"]
        options += ["--model", self.model.folder] if with_model else []
        environment = {BACKBONE_VARIABLE: str(weights_dir(self.model.backbone_dir))}
        return run_module("fashion_browser", *arguments, *options, environment=environment)

    def unseen_copies(self, folder: Path, count: int) -> Path:
        """Copies photos with extra bytes at the end, so that no stored analysis is used for them."""
        folder.mkdir()
        for number, path in enumerate(self.paths[:count]):
            (folder / f"{number}{path.suffix}").write_bytes(path.read_bytes() + uuid.uuid4().bytes)
        return folder
