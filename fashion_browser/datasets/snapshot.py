"""A Dataset as one file, to hand to the trainer process exactly as the user set it up."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.files import atomic_write
from fashion_browser.garments import LabelSchema

_ARRAYS = ("categories", "attributes", "boxes", "landmarks", "visibility")
_PLAIN = ("name", "splits", "items", "columns", "format", "terms")


def save_snapshot(dataset: Dataset, path: Path) -> None:
    text = {name: getattr(dataset, name) for name in _PLAIN} | {
        "schema": asdict(dataset.schema),
        "paths": [str(photo) for photo in dataset.paths],
        "source": dataset.source and str(dataset.source),
    }
    arrays = {name: getattr(dataset, name) for name in _ARRAYS}
    with atomic_write(path) as file:
        np.savez_compressed(file, text=np.frombuffer(json.dumps(text).encode(), np.uint8), **arrays)


def load_snapshot(path: Path) -> Dataset:
    with np.load(path, allow_pickle=False) as file:
        text = json.loads(file["text"].tobytes())
        return Dataset(
            schema=TypeAdapter(LabelSchema).validate_python(text["schema"]),
            paths=[Path(photo) for photo in text["paths"]],
            source=Path(text["source"]) if text["source"] else None,
            **{name: text[name] for name in _PLAIN},
            **{name: file[name] for name in _ARRAYS},
        )
