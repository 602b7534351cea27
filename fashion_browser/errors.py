"""The failures that a user can act on, and the log of those that weren't expected."""

import platform
import tempfile
import traceback
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from fashion_browser import __version__
from fashion_browser.locations import data_dir


class FashionBrowserError(Exception):
    """A failure whose message is one plain sentence that names the cause and the remedy."""


class PhotoError(FashionBrowserError):
    """One photo can't be read. A batch reports it and goes on."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code  # The decoder's code for the cause, which `imaging.formats.reason_for` explains.


class ModelError(FashionBrowserError):
    """A model folder is missing, damaged, or can't do what was asked."""


class BackboneMissingError(ModelError):
    """The backbone's weights have to be downloaded first."""


class DatasetError(FashionBrowserError):
    """A dataset can't be read or written as a whole."""


class LibraryError(FashionBrowserError):
    """The library can't be opened or changed."""


class ClusterError(FashionBrowserError):
    """A cluster or a shared archive can't be reached or used. The local library is unharmed."""


class OutputError(FashionBrowserError):
    """A file that the user asked for can't be written, or mustn't be replaced."""


class TrainingError(FashionBrowserError):
    """A training run can't start or go on."""


class CancelledError(FashionBrowserError):
    """Raised by a progress callback to stop the work that called it."""

    def __init__(self, message: str = "Stopped on request.") -> None:
        super().__init__(message)


_LOG_NAME = "fashion-browser.log"
_LARGEST_LOG = 1_000_000


def log_exception(error: BaseException) -> Path:
    """Appends the traceback to the log, and returns the log's path. It never raises."""
    heading = f"{datetime.now():%Y-%m-%d %H:%M:%S} Fashion Browser {__version__} on {platform.platform()}\n"
    entry = "".join([heading, *traceback.format_exception(error), "\n"])
    usual = data_dir() / "logs" / _LOG_NAME
    with suppress(OSError):
        usual.parent.mkdir(parents=True, exist_ok=True)
        if usual.exists() and usual.stat().st_size > _LARGEST_LOG:
            usual.replace(usual.with_suffix(".old.log"))
        with usual.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(entry)
        return usual
    with suppress(OSError), tempfile.NamedTemporaryFile(suffix=f"-{_LOG_NAME}", delete=False) as spare:
        spare.write(entry.encode(errors="backslashreplace"))
        return Path(spare.name)
    return usual
