"""What the window remembers between starts."""

import json
from contextlib import suppress
from typing import Any

from PySide6.QtCore import QSettings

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


def _settings() -> QSettings:
    return QSettings(str(data_dir() / "window.ini"), QSettings.Format.IniFormat)
