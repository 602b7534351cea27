"""The record of which photos a model learned from, so that neither they nor their copies are scored as new.

A photo is recorded twice: by its content hash, and by a sketch of 8×8 cells that survives resizing,
recompression and conversion.
"""

from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from PIL import Image

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import PhotoError
from fashion_browser.files import atomic_write, content_hash, sha256_of
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.card import LEARNED_FILE, ModelCard, damaged
from fashion_browser.locations import cache_dir
from fashion_browser.workers import on_all_cores

_CELLS = 8
_SKETCH_SIZE = _CELLS**2 + 2 * (_CELLS // 2) ** 2  # Lightness, then two channels of colour at half the size.
_DECODED_SIDE = 192
_COPY_GAP = 4  # No cell of a copy's sketch is further from the original's, in levels of 255.
_NO_SKETCHES = np.zeros((0, _SKETCH_SIZE), np.uint8)


class LearnedPhotos(NamedTuple):
    """The hashes and sketches of the training photos and of the validation photos, each in no order."""

    train: np.ndarray
    val: np.ndarray
    train_sketches: np.ndarray = _NO_SKETCHES  # Models of 0.2 have none.
    val_sketches: np.ndarray = _NO_SKETCHES

    @classmethod
    def of(cls, dataset: Dataset) -> "LearnedPhotos":
        sides = [_by_hash([dataset.paths[row] for row in dataset.rows_in(name)]) for name in ("train", "val")]
        return cls(
            *(np.array(sorted(side), np.uint64) for side in sides),
            *(np.vstack([_NO_SKETCHES, *_sketches(side).values()]) for side in sides),
        )

    @classmethod
    def read(cls, folder: Path, card: ModelCard) -> "LearnedPhotos | None":
        """Returns the model's record, or None for a model of 0.1, which kept none."""
        if LEARNED_FILE not in card.files:
            return None
        path = folder / LEARNED_FILE
        if not (path.is_file() and sha256_of(path) == card.files[LEARNED_FILE]):
            raise damaged(folder, LEARNED_FILE)
        with np.load(path, allow_pickle=False) as file:
            return cls(**{name: file[name] for name in cls._fields if name in file})

    def pack(self) -> bytes:
        buffer = BytesIO()
        np.savez_compressed(buffer, allow_pickle=False, **self._asdict())
        return buffer.getvalue()

    def with_sketches_from(self, paths: Sequence[Path]) -> "LearnedPhotos":
        """Returns the record with sketches. One that lacks them takes those of its photos among `paths`."""
        if len(self.train_sketches):
            return self
        photos = _by_hash(paths)
        sides = ({key: photos[key] for key in side.tolist() if key in photos} for side in self[:2])
        return LearnedPhotos(*self[:2], *(np.vstack([_NO_SKETCHES, *_sketches(s).values()]) for s in sides))

    def splits(self, paths: Sequence[Path]) -> np.ndarray:
        """Returns "train" or "val" for each photo that was learned from or is a copy of one, or else ""."""
        by_path = {path: _short_hash(path) for path in set(paths)}
        split_of = dict.fromkeys(self.val.tolist(), "val") | dict.fromkeys(self.train.tolist(), "train")
        others = _sketches({key: path for path, key in by_path.items() if key and key not in split_of})
        for split, sketches in (("val", self.val_sketches), ("train", self.train_sketches)):
            split_of |= dict.fromkeys(_copies(others, sketches), split)
        return np.array([split_of.get(by_path[path], "") for path in paths], str)


def _copies(photos: dict[int, np.ndarray], originals: np.ndarray) -> list[int]:
    """Returns the hashes of the photos whose sketch is nearly one of the originals."""
    from scipy.spatial import KDTree

    if not (photos and len(originals)):
        return []
    gaps = KDTree(originals).query(list(photos.values()), p=np.inf, distance_upper_bound=_COPY_GAP + 0.5)[0]
    return [key for key, gap in zip(photos, gaps, strict=True) if np.isfinite(gap)]


def _by_hash(paths: Sequence[Path]) -> dict[int, Path]:
    return {key: path for path in dict.fromkeys(paths) if (key := _short_hash(path))}


def _short_hash(path: Path) -> int:
    """Returns the first 64 bits of the content hash, or 0 for a file that can't be read."""
    try:
        return int(content_hash(path)[:16], 16) if path.is_file() else 0
    except OSError:
        return 0


def _sketches(photos: dict[int, Path]) -> dict[int, np.ndarray]:
    """Returns the sketch of each readable photo by its hash. They are cached, so a photo is decoded once."""
    cache_file, known = cache_dir() / "sketches.npz", {}
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(cache_file) as file:
        known = dict(zip(file["hashes"].tolist(), file["sketches"], strict=True))
    missing = [key for key in photos if key not in known]
    made = zip(missing, on_all_cores(_sketch, [photos[key] for key in missing]), strict=True)
    if new := {key: sketch for key, sketch in made if sketch is not None}:
        known |= new
        with suppress(OSError), atomic_write(cache_file) as out:
            np.savez(out, hashes=np.array(list(known), np.uint64), sketches=np.array(list(known.values())))
    return {key: known[key] for key in photos if key in known}


def _sketch(path: Path) -> np.ndarray | None:
    try:
        image = load_photo(path, _DECODED_SIDE).image
    except PhotoError:
        return None
    lightness, *colours = image.resize((_CELLS, _CELLS), Image.Resampling.BILINEAR).convert("YCbCr").split()
    return np.frombuffer(
        lightness.tobytes() + b"".join(colour.reduce(2).tobytes() for colour in colours), np.uint8
    )
