"""The crops of photos that training learns from, and their tokens, which are cached on disk between runs."""

import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from fashion_browser.datasets.dataset import Dataset, is_one_of_several
from fashion_browser.errors import PhotoError, TrainingError
from fashion_browser.files import atomic_write, content_hash, sha256_hex
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import Photo, load_photo
from fashion_browser.imaging.preprocess import Preprocessing, analysed_crop
from fashion_browser.inference.backbone import Backbone
from fashion_browser.locations import cache_dir
from fashion_browser.training.fitting import Run, batches_by_shape
from fashion_browser.translation import _
from fashion_browser.wording import describe_size
from fashion_browser.workers import on_all_cores

_MARGINS = (0.03, 0.25)  # Of a closer crop, as shares of the garment's box.
_SMALLEST_GARMENT = 24  # Pixels.
_MOST_MEMORY_BYTES = 1_200_000_000  # Keeps a whole run under 6 GB.
_FILE_OVERHEAD = 1400
_SAMPLED_EXAMPLES, _MEASURED_PHOTOS = 64, 8  # For estimates.
_POOLED_AT_ONCE = 64


@dataclass(frozen=True)
class Crop:
    region: Box
    mirrored: bool = False

    @classmethod
    def whole(cls, width: int, height: int) -> "Crop":
        return cls(Box(0, 0, width, height))

    @classmethod
    def closer(
        cls, width: int, height: int, box: Box | None, rng: np.random.Generator, mirrored: bool
    ) -> "Crop":
        """Returns a crop with random margins round the garment, much as a user would draw it."""
        if box is None or _is_tiny(box.clipped(width, height)):
            box = Box(0, 0, width, height).padded(-0.12)
        margins = rng.uniform(*_MARGINS, 4) * (-box.width, -box.height, box.width, box.height)
        return cls(Box(*(np.array(box) + margins).tolist()).clipped(width, height), mirrored)

    @classmethod
    def boxed(cls, width: int, height: int, box: Box | None, *, one_of_several: bool = False) -> "Crop":
        """Returns what the app analyses when it is given the box.

        A photo's only box is ignored if it is tiny, as likely to be misplaced. One of several may be a
        shoe's.
        """
        if box and (one_of_several or not _is_tiny(box.clipped(width, height))):
            with suppress(PhotoError):
                return cls(analysed_crop(width, height, box))
        return cls.whole(width, height)

    def render(self, photo: Photo, preprocessing: Preprocessing) -> Image.Image:
        resized = preprocessing.resize(photo, self.region)
        return ImageOps.mirror(resized) if self.mirrored else resized


def _is_tiny(box: Box) -> bool:
    return min(box.width, box.height) < _SMALLEST_GARMENT


@dataclass(frozen=True, eq=False)
class Tokens:
    """A photo's tokens in eight bits, with a scale for each channel."""

    codes: np.ndarray  # (rows, columns, channels) int8
    scales: np.ndarray
    pooled: np.ndarray
    crop: Crop

    @classmethod
    def pack(cls, tokens: np.ndarray, pooled: np.ndarray, crop: Crop) -> "Tokens":
        scales = np.maximum(np.abs(tokens).max(axis=(0, 1)), 1e-6).astype(np.float32) / 127
        return cls(np.rint(tokens / scales).astype(np.int8), scales, pooled, crop)

    @property
    def size(self) -> int:
        """Returns its size on disk, in bytes."""
        return self.codes.nbytes + self.scales.nbytes + self.pooled.nbytes + _FILE_OVERHEAD


class TokenCache:
    """Tokens on disk, by backbone, content hash and crop. The oldest make room for new ones."""

    def __init__(self, backbone: Backbone, preprocessing: Preprocessing) -> None:
        self._backbone, self._preprocessing = backbone, preprocessing
        self._root = cache_dir() / "tokens"
        key = sha256_hex(f"{backbone.checksum}{preprocessing}".encode())
        self._folder = self._root / key[:16]
        self._in_memory: dict[str, Tokens] = {}
        self._memory_bytes = 0

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def get(self, key: str) -> Tokens | None:
        if key in self._in_memory:
            return self._in_memory[key]
        try:
            with np.load(self._path(key), allow_pickle=False) as file:
                crop = Crop(Box(*file["region"].tolist()), bool(file["mirrored"]))
                tokens = Tokens(file["codes"], file["scales"], file["pooled"], crop)
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            self._path(key).unlink(missing_ok=True)
            return None
        if self._memory_bytes + tokens.codes.nbytes <= _MOST_MEMORY_BYTES:
            self._in_memory[key] = tokens
            self._memory_bytes += tokens.codes.nbytes
        return tokens

    def compute(self, picture: Image.Image, crop: Crop) -> Tokens:
        """Runs the backbone on a rendered crop. Nothing is saved."""
        return Tokens.pack(*self._backbone.run(self._preprocessing.pixels(picture), background=True), crop)

    def put(self, key: str, tokens: Tokens) -> None:
        with atomic_write(self._path(key)) as file:
            arrays: dict = {"codes": tokens.codes, "scales": tokens.scales, "pooled": tokens.pooled}
            np.savez(file, region=np.array(tokens.crop.region), mirrored=tokens.crop.mirrored, **arrays)

    def release_memory(self) -> None:
        self._in_memory.clear()
        self._memory_bytes = 0

    def make_room(self, keys: set[str], entry_bytes: int, limit: int) -> None:
        """Deletes the oldest other entries, until those of `keys` would fit within `limit` bytes."""
        wanted = set(map(self._path, keys))
        files = {path: path.stat() for path in self._root.rglob("*.npz")}
        excess = sum(status.st_size for status in files.values()) - limit
        excess += entry_bytes * len(wanted - files.keys())
        for path in sorted(files, key=lambda path: files[path].st_mtime):
            if excess > 0 and path not in wanted:
                path.unlink(missing_ok=True)
                excess -= files[path].st_size

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.npz"


class Example(NamedTuple):
    """A dataset row, and the crop of its photo to learn from."""

    row: int
    closer: bool = False  # A mirrored crop round the garment, in place of the whole photo.
    boxed: bool = False  # Or exactly what the app analyses when it is given the garment's box.


class TokenBatch(NamedTuple):
    """The tokens of crops whose grids have one shape."""

    crops: list[Crop]
    tokens: Tensor
    pooled: Tensor

    @classmethod
    def of(cls, entries: Sequence[Tokens]) -> "TokenBatch":
        tokens = np.empty((len(entries), *entries[0].codes.shape), np.float32)
        for index, entry in enumerate(entries):
            np.multiply(entry.codes, entry.scales, out=tokens[index])
        pooled = torch.from_numpy(np.stack([entry.pooled for entry in entries]))
        return cls([entry.crop for entry in entries], torch.from_numpy(tokens), pooled)


class ExampleReader:
    """Gives each example's tokens, from the cache or else the backbone."""

    def __init__(self, dataset: Dataset, backbone: Backbone, preprocessing: Preprocessing, run: Run) -> None:
        self.dataset = dataset
        self.shapes: dict[Example, tuple[int, ...]] = {}  # Of the examples that are cached.
        self.cache = TokenCache(backbone, preprocessing)
        self._preprocessing, self._run = preprocessing, run
        self._one_of_several = is_one_of_several(dataset)
        self._hashes: dict[int, str] = {}
        self._unreadable: set[int] = set()

    def first_readable(self, examples: Sequence[Example]) -> list[Tokens]:
        found = list(islice(filter(None, map(self._tokens, examples)), _MEASURED_PHOTOS))
        if not found:
            raise TrainingError(_("None of the photos can be read; check that their drive is connected."))
        return found

    def cached_share(self, examples: Sequence[Example]) -> float:
        """Estimates the share of examples that are cached, from the first few."""
        keys = map(self._key, examples[:_SAMPLED_EXAMPLES])
        return float(np.mean([(key or "") in self.cache for key in keys]))

    def fill_cache(self, examples: Sequence[Example], limit: int) -> None:
        """Caches the examples' tokens, in order, for as many as fit in `limit` bytes."""
        self._run.progress(_("Reading photos"))(0, len(examples))
        entry_bytes = int(np.mean([entry.size for entry in self.first_readable(examples)]))
        chosen = examples[: max(limit // entry_bytes, 1)]
        if len(chosen) == len(examples):
            note = _("The feature cache will take about {size}, with tokens for all examples.")
        else:
            note = _("The feature cache will take about {size}, for {kept:,} of the {total:,} examples.")
        size = describe_size(entry_bytes * len(chosen))
        self._run.note(note.format(size=size, kept=len(chosen), total=len(examples)))
        self.cache.make_room(set(filter(None, map(self._key, chosen))), entry_bytes, limit)
        entries, used = self._run.map(_("Analysing photos"), self._tokens, chosen), 0
        for example, entry in zip(chosen, entries, strict=True):
            if entry and (key := self._key(example)):
                used += entry.size
                if used > limit and self.shapes:
                    break
                if key not in self.cache:
                    self.cache.put(key, entry)
                self.shapes[example] = entry.codes.shape

    def batch(self, examples: Sequence[Example]) -> TokenBatch:
        entries = list(filter(None, map(self._tokens, examples)))
        if len(entries) < len(examples):
            raise TrainingError(_("Photos went missing during training; reconnect their drive and resume."))
        return TokenBatch.of(entries)

    @torch.no_grad()
    def vectors(
        self, examples: Sequence[Example], pool: Callable[[TokenBatch], Tensor], size: int, path: Path
    ) -> np.ndarray:
        """Returns the vector that `pool` makes of each example, as float16 mapped from the file `path`.

        A row is NaN until it is filled, so that a run can resume. An unreadable photo's stays so.
        """
        if not (self._run.job.resume and path.exists()):
            _write_blank_vectors(path, len(examples), size)
        vectors = np.load(path, mmap_mode="r+")
        missing = np.flatnonzero(np.isnan(vectors[:, -1])).tolist()
        progress = self._run.progress(_("Pooling parts"))
        for start in range(0, len(missing), _POOLED_AT_ONCE):
            progress(start, len(missing))
            indices = missing[start : start + _POOLED_AT_ONCE]
            entries = on_all_cores(self._tokens, [examples[index] for index in indices])
            readable = {index: entry for index, entry in zip(indices, entries, strict=True) if entry}
            shapes = {index: entry.codes.shape for index, entry in readable.items()}
            for batch in batches_by_shape(list(shapes), shapes.__getitem__, _POOLED_AT_ONCE):
                vectors[batch] = pool(TokenBatch.of([readable[index] for index in batch])).numpy()
        vectors.flush()
        progress(len(missing), len(missing))
        return vectors

    def _key(self, example: Example) -> str | None:
        row = example.row
        if row not in self._hashes:
            try:
                self._hashes[row] = content_hash(self.dataset.paths[row])
            except OSError as error:
                self._skip(row, f"{error.strerror}.")
                return None
        box = f"-{self.dataset.boxes[row].tobytes().hex()}" if example.closer or example.boxed else ""
        return self._hashes[row] + box + "-boxed" * example.boxed

    def _tokens(self, example: Example) -> Tokens | None:
        if (key := self._key(example)) is None:
            return None
        if (cached := self.cache.get(key)) is not None:
            return cached
        try:
            photo = load_photo(self.dataset.paths[example.row])
        except PhotoError as error:
            self._skip(example.row, str(error))
            return None
        crop = Crop.whole(photo.width, photo.height)
        if example.closer:
            rng = np.random.default_rng(int(key[:16], 16))  # By content, so that every run can share it.
            crop = Crop.closer(photo.width, photo.height, self.dataset.box(example.row), rng, mirrored=True)
        elif example.boxed:
            box, shared = self.dataset.box(example.row), self._one_of_several[example.row]
            crop = Crop.boxed(photo.width, photo.height, box, one_of_several=shared)
        return self.cache.compute(crop.render(photo, self._preprocessing), crop)

    def _skip(self, row: int, cause: str) -> None:
        if row not in self._unreadable:
            self._unreadable.add(row)
            self._run.note_skipped(self.dataset.paths[row], cause)


def _write_blank_vectors(path: Path, rows: int, size: int) -> None:
    for stale in path.parent.glob("vectors-*.npy"):
        stale.unlink()
    # Written out in full: a mapped file that meets a full disk kills the process.
    with atomic_write(path) as file:
        header = {"descr": "<f2", "fortran_order": False, "shape": (rows, size)}
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines([np.full(size, np.nan, "<f2").tobytes()] * rows)
