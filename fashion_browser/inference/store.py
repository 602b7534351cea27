"""The models that this user has, and which of them is active."""

from pathlib import Path

from fashion_browser.locations import shipped_dir


def default_model_dir() -> Path:
    return shipped_dir("models")


def commercial_model_dir() -> Path:
    return shipped_dir("models") / "commercial"


def active_model_dir() -> Path:
    return default_model_dir()
