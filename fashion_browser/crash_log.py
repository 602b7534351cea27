"""The log of unexpected exceptions, shared by the window and the command line."""

import platform
import tempfile
import traceback
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from fashion_browser import __version__
from fashion_browser.locations import data_dir

_NAME = "fashion-browser.log"
_LARGEST = 1_000_000


def log_exception(error: BaseException) -> Path:
    """Returns the file that it was added to. Never raises."""
    heading = f"{datetime.now():%Y-%m-%d %H:%M:%S} Fashion Browser {__version__} on {platform.platform()}\n"
    entry = "".join([heading, *traceback.format_exception(error), "\n"])
    usual = data_dir() / "logs" / _NAME
    with suppress(OSError):
        usual.parent.mkdir(parents=True, exist_ok=True)
        if usual.exists() and usual.stat().st_size > _LARGEST:
            usual.replace(usual.with_suffix(".old.log"))
        with usual.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(entry)
        return usual
    with suppress(OSError), tempfile.NamedTemporaryFile(suffix=f"-{_NAME}", delete=False) as spare:
        spare.write(entry.encode(errors="backslashreplace"))
        return Path(spare.name)
    return usual
