"""Running a part of the program as its own process, to time all of it and watch its memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from fashion_browser.errors import FashionBrowserError

_SAMPLE_SECONDS = 0.1


@dataclass(frozen=True)
class Finished:
    result: dict[str, Any]  # Its last line of output.
    started: float  # Seconds since the epoch.
    seconds: float
    megabytes: list[float]  # Resident, ten times a second.


def run_module(module: str, *arguments: str | Path, environment: Mapping[str, str] | None = None) -> Finished:
    command = [sys.executable, "-P", "-m", module, *arguments]
    megabytes = []
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        started = time.time()
        process = psutil.Popen(
            command, stdout=output, stderr=errors, env={**os.environ, **(environment or {})}
        )
        try:
            while process.poll() is None:
                with suppress(psutil.Error):
                    megabytes.append(process.memory_info().rss / 1e6)
                with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                    process.wait(_SAMPLE_SECONDS)
        finally:
            with suppress(psutil.Error):
                process.kill()
        seconds = time.time() - started
        stream = errors if process.returncode else output
        stream.seek(0)
        last_line = stream.read().decode(errors="replace").strip().rpartition("\n")[2]
    if process.returncode:
        raise FashionBrowserError(
            f"The benchmark stopped in {module} (exit {process.returncode}): {last_line}"
        )
    return Finished(json.loads(last_line), started, seconds, megabytes)
