"""A Dataset as one file, to hand to the trainer process exactly as the user set it up."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from fashion_browser.datasets.dataset import ARRAYS, Dataset
from fashion_browser.datasets.outline import Outline
from fashion_browser.files import atomic_write
from fashion_browser.garments import LabelSchema

_PLAIN = ("ids", "splits", "items", "columns", "supercategories", "format", "terms")


def save_snapshot(dataset: Dataset, path: Path) -> None:
    """Less what is only passed from format to format."""
    shapes = [outline.shapes if outline else () for outline in dataset.outlines]
    text = {name: getattr(dataset, name) for name in _PLAIN} | {
        "name": dataset.name,
        "schema": asdict(dataset.schema),
        "paths": [str(photo) for photo in dataset.paths],
        "source": dataset.source and str(dataset.source),
        "outlines": [each and (each.runs or list(map(len, each.shapes))) for each in dataset.outlines],
    }
    arrays = {name: getattr(dataset, name) for name in ARRAYS}
    arrays["corners"] = np.concatenate([np.zeros((0, 2), np.float32), *(s for own in shapes for s in own)])
    with atomic_write(path) as file:
        np.savez_compressed(file, text=np.frombuffer(json.dumps(text).encode(), np.uint8), **arrays)


def load_snapshot(path: Path) -> Dataset:
    """What an older snapshot lacks is unlabelled."""
    with np.load(path, allow_pickle=False) as file:
        text = json.loads(file["text"].tobytes())
        schema = TypeAdapter(LabelSchema).validate_python(text["schema"])
        dataset = replace(
            Dataset.unlabelled(text["name"], schema, [Path(photo) for photo in text["paths"]]),
            source=Path(text["source"]) if text["source"] else None,
            **{name: text[name] for name in _PLAIN if name in text},
            **{name: file[name] for name in ARRAYS if name in file},
        )
        corners = file.get("corners")
    for row, stored in enumerate(text.get("outlines", ())):
        if isinstance(stored, dict):
            dataset.outlines[row] = Outline(runs=stored)
        elif stored:
            *shapes, corners = np.split(corners, np.cumsum(stored))
            dataset.outlines[row] = Outline(tuple(shapes))
    return dataset
