"""What runs on a cluster's workers. All that they need comes through Ray, so they share no disk."""

import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import ray
from filelock import FileLock

from fashion_browser import __version__
from fashion_browser.errors import FashionBrowserError, ModelError
from fashion_browser.files import atomic_write
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip import weights
from fashion_browser.library.features.store import Extraction, extract
from fashion_browser.locations import cache_dir

Files = Mapping[str, list[ray.ObjectRef]]  # By name, in parts. A worker fetches only those that it lacks.

_models: dict[str, Model] = {}


class Kit(NamedTuple):
    version: str
    key: str  # Names the model's files.
    features: tuple[str, str]  # What the model must store its features and pieces under.
    model: Files
    backbone: Files  # Empty until a worker has asked for it.


def analyse(kit: Kit, data: bytes, suffix: str) -> Extraction | FashionBrowserError | None:
    """None asks for the backbone."""
    try:
        model = _models.get(kit.key) or _open(kit)
        if model is None:
            return None
        # As a file, since only its suffix tells camera RAW from TIFF.
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, f"photo{suffix}")).write_bytes(data)
            return extract(path, None, partial(model.extract, background=True))
    except FashionBrowserError as error:
        return error


def _open(kit: Kit) -> Model | None:
    folder = cache_dir() / "cluster" / kit.key
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / "lock"):
        _write({name: parts for name, parts in kit.model.items() if not (folder / name).exists()}, folder)
        model = Model(folder)
        if model.needs_download:
            if not kit.backbone:
                return None
            _write(kit.backbone, weights.weights_dir())
    model = Model(folder)
    if (kit.version, kit.features) != (__version__, (model.features_key, model.pieces_key)):
        raise ModelError(f"A worker has another Fashion Browser; install {kit.version} on every node.")
    _models.clear()
    return _models.setdefault(kit.key, model)


def _write(files: Files, folder: Path) -> None:
    for name, parts in files.items():
        with atomic_write(folder / name) as file:
            for part in parts:
                file.write(ray.get(part))
