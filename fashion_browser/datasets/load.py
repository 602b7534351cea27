"""Reading a dataset from whatever the user drops."""

from dataclasses import replace
from pathlib import Path

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats import anno_fine
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.source import Source


def load_dataset(source: Path, options: ReadOptions | None = None) -> Dataset:
    found = Source("anno_fine", source.absolute(), (source.absolute() / anno_fine.FOLDER,))
    return replace(anno_fine.read(found, options or ReadOptions()), source=found.path, format=found.format)
