"""A child process that never outlives its `with` block."""

import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO, Any, Self, cast

from fashion_browser.errors import TrainingError
from fashion_browser.translation import LANGUAGE_VARIABLE, _, language_in_use

_HEARTBEAT_SECONDS = 0.2


def under_torchrun() -> bool:
    return "RANK" in os.environ and "WORLD_SIZE" in os.environ


def rank() -> int:
    return int(os.environ["RANK"]) if under_torchrun() else 0


class Child:
    """Its stderr goes to `log`, or else among its `lines`."""

    def __init__(self, command: Sequence[str], log: IO[bytes] | None = None) -> None:
        # A group of its own keeps Ctrl+C from it, so that it can be stopped in good order.
        # torchrun ends its workers by their group, so there it stays in ours.
        self._own_group = not under_torchrun()
        options: dict[str, Any] = {"start_new_session": self._own_group}
        if sys.platform == "win32":
            options = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log or subprocess.STDOUT,
                env=_environment(),
                **options,
            )
        except OSError as error:
            raise TrainingError(
                _("{command} can't be started ({cause}); reinstall it.").format(
                    command=command[0], cause=error.strerror
                )
            ) from error
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, name="child-output", daemon=True)
        self._reader.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()
        self._process.wait()
        self.close_input()
        self._reader.join(5)

    @property
    def pid(self) -> int:
        return self._process.pid

    def lines(self) -> Iterator[str]:
        """Until it ends. An empty line comes several times a second, for the caller to look up."""
        while self._reader.is_alive() or not self._lines.empty():
            try:
                yield self._lines.get(timeout=_HEARTBEAT_SECONDS).decode(errors="replace").rstrip()
            except queue.Empty:
                if self._process.poll() is not None:
                    self.kill()  # Its own children would hold the pipe open.
                yield ""

    def wait(self, seconds: float | None = None) -> int:
        return self._process.wait(seconds)

    def close_input(self) -> None:
        cast(IO[bytes], self._process.stdin).close()

    def kill(self) -> None:
        if sys.platform != "win32" and self._own_group:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        self._process.kill()

    def _read(self) -> None:
        with cast(IO[bytes], self._process.stdout) as output:
            for line in output:
                self._lines.put(line)


def _environment() -> dict[str, str]:
    return environment_outside_bundle() | {
        "PYTHONUNBUFFERED": "1",
        "PYTHONIOENCODING": "utf-8:backslashreplace",
        LANGUAGE_VARIABLE: language_in_use(),
    }


def environment_outside_bundle() -> dict[str, str]:
    """A bundle's own libraries must not reach another program."""
    if not getattr(sys, "frozen", False):
        return dict(os.environ)
    ours = ("LD_LIBRARY_PATH", "QT_PLUGIN_PATH", "QML2_IMPORT_PATH")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    if earlier := environment.pop("LD_LIBRARY_PATH_ORIG", None):
        environment["LD_LIBRARY_PATH"] = earlier
    return environment | {"PYINSTALLER_RESET_ENVIRONMENT": "1"}
