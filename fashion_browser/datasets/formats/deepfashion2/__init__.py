"""DeepFashion2: a JSON file for each photo, in annos beside image."""

import re
from pathlib import Path

from fashion_browser.datasets.formats.deepfashion2 import read
from fashion_browser.datasets.formats.format import Format
from fashion_browser.datasets.reading.files import start_of
from fashion_browser.datasets.reading.source import Source, label_folders
from fashion_browser.translation import N_


def _find(folder: Path) -> Source | None:
    root, folders = label_folders(
        folder, ".json", lambda file: re.search(rb'"item\d+"\s*:\s*\{', start_of(file))
    )
    return Source("deepfashion2", root, folders) if folders else None


FORMAT = Format("deepfashion2", N_("DeepFashion2"), read.read, suffixes=(".json",), find=_find)
