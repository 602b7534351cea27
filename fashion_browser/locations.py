"""The folders where the program keeps its data, caches and shipped files."""

import os
from pathlib import Path

import platformdirs

HOME_VARIABLE = "FASHION_BROWSER_HOME"
CACHE_VARIABLE = "FASHION_BROWSER_CACHE"
BACKBONE_VARIABLE = "FASHION_BROWSER_BACKBONE_DIR"
MODELS_VARIABLE = "FASHION_BROWSER_MODELS"
_APP = "fashion-browser"


def data_dir() -> Path:
    home = os.environ.get(HOME_VARIABLE)
    return Path(home) if home else platformdirs.user_data_path(_APP, appauthor=False)


def cache_dir() -> Path:
    if chosen := os.environ.get(CACHE_VARIABLE):
        return Path(chosen)
    home = os.environ.get(HOME_VARIABLE)
    return Path(home, "cache") if home else platformdirs.user_cache_path(_APP, appauthor=False)


def default_library_dir() -> Path:
    return data_dir() / "library"


def default_inbox_dir() -> Path:
    home = os.environ.get(HOME_VARIABLE)
    return Path(home, "Inbox") if home else platformdirs.user_pictures_path() / "Fashion Browser Inbox"


def shipped_dir(name: str) -> Path:
    """`models` or `resources`: inside the package when installed, beside it in a checkout."""
    if name == "models" and (chosen := os.environ.get(MODELS_VARIABLE)):
        return Path(chosen)
    package = Path(__file__).resolve().parent
    return package / name if (package / name).is_dir() else package.parent / name
