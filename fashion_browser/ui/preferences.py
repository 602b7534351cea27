"""What the window remembers between starts."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSettings

from fashion_browser.files import sha256_hex
from fashion_browser.locations import data_dir


def recall(key: str, default: Any) -> Any:
    """Returns a remembered value, or `default` if it is missing, damaged or of another type."""
    with suppress(TypeError, ValueError):
        value = json.loads(str(_settings().value(key)))
        if isinstance(value, type(default)):
            return value
    return default


def remember(key: str, value: Any) -> None:
    _settings().setValue(key, json.dumps(value))


def library_key(folder: Path, name: str) -> str:
    """Returns the key for a value that is remembered for each library."""
    return f"library-{sha256_hex(os.fsencode(folder))[:12]}/{name}"


def _settings() -> QSettings:
    return QSettings(str(data_dir() / "window.ini"), QSettings.Format.IniFormat)
