"""Whether a folder's drive is there, and which it is."""

import os
from contextlib import suppress

from fashion_browser.library.storage.paths import as_path


def is_online(root: bytes) -> bool:
    """An unplugged drive leaves no folder, or an empty one."""
    try:
        with os.scandir(root) as entries:
            return any(
                not entry.name.startswith(b".") or entry.name.endswith(b".icloud") for entry in entries
            )
    except OSError:
        return False


def device_of(folder: bytes) -> int | None:
    try:
        return as_path(folder).stat().st_dev
    except OSError:
        return None


def device_at(folder: bytes) -> int | None:
    """Of the folder, or else of the nearest one above it that exists."""
    for path in (as_path(folder), *as_path(folder).parents):
        with suppress(OSError):
            return path.stat().st_dev
    return None
