"""Reads training photos through a frozen backbone, and keeps what it gives on disk between runs."""

import hashlib
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import PhotoError, TrainingError
from fashion_browser.files import atomic_write, content_hash
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference.backbone import Backbone
from fashion_browser.jobs.job import is_one_of_several
from fashion_browser.locations import cache_dir
from fashion_browser.progress import Progress
from fashion_browser.training.fitting import Run
from fashion_browser.training.views import Crop
from fashion_browser.translation import _
from fashion_browser.wording import describe_size
from fashion_browser.workers import on_all_cores

_MEMORY_BYTES = 1_200_000_000  # Keeps a whole run under 6 GB.
_FILE_OVERHEAD = 1400


@dataclass(frozen=True, eq=False)
class Tokens:
    """A photo's tokens in eight bits, with a scale for each channel."""

    codes: np.ndarray  # (rows, columns, channels) int8
    scales: np.ndarray
    pooled: np.ndarray
    view: Crop

    @classmethod
    def pack(cls, tokens: np.ndarray, pooled: np.ndarray, view: Crop) -> "Tokens":
        scales = np.maximum(np.abs(tokens).max(axis=(0, 1)), 1e-6).astype(np.float32) / 127
        return cls(np.rint(tokens / scales).astype(np.int8), scales, pooled, view)

    @property
    def size(self) -> int:
        """Returns its size on disk, in bytes."""
        return self.codes.nbytes + self.scales.nbytes + self.pooled.nbytes + _FILE_OVERHEAD


class TokenCache:
    """Tokens on disk, by backbone, content hash and crop. The oldest make room for new ones."""

    def __init__(self, backbone_key: str) -> None:
        self._root = cache_dir() / "tokens"
        self._folder = self._root / hashlib.sha256(backbone_key.encode()).hexdigest()[:16]
        self._held: dict[str, Tokens] = {}
        self._held_bytes = 0

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def get(self, key: str) -> Tokens | None:
        if key in self._held:
            return self._held[key]
        try:
            with np.load(self._path(key), allow_pickle=False) as file:
                view = Crop(Box(*file["region"].tolist()), bool(file["mirrored"]))
                tokens = Tokens(file["codes"], file["scales"], file["pooled"], view)
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            self._path(key).unlink(missing_ok=True)
            return None
        if self._held_bytes + tokens.codes.nbytes <= _MEMORY_BYTES:
            self._held[key] = tokens
            self._held_bytes += tokens.codes.nbytes
        return tokens

    def put(self, key: str, tokens: Tokens) -> None:
        with atomic_write(self._path(key)) as file:
            arrays: dict = {"codes": tokens.codes, "scales": tokens.scales, "pooled": tokens.pooled}
            np.savez(file, region=np.array(tokens.view.region), mirrored=tokens.view.mirrored, **arrays)

    def release_memory(self) -> None:
        self._held.clear()
        self._held_bytes = 0

    def make_room(self, limit: int, new_bytes: int, keep: set[str]) -> None:
        kept = {self._path(key) for key in keep}
        entries = [(path, path.stat()) for path in self._root.rglob("*.npz")]
        excess = sum(status.st_size for _, status in entries) + new_bytes - limit
        for path, status in sorted(entries, key=lambda entry: entry[1].st_mtime):
            if excess > 0 and path not in kept:
                path.unlink(missing_ok=True)
                excess -= status.st_size

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.npz"


_SAMPLED_EXAMPLES = 64
_MEASURED_PHOTOS = 8


class TrainingExample(NamedTuple):
    """A dataset row, and the crop of its photo to learn from."""

    row: int
    closer: bool = False  # A mirrored crop round the garment, in place of the whole photo.
    boxed: bool = False  # Or exactly what the app analyses when it is given the garment's box.


@dataclass(frozen=True, eq=False)
class TokenBatch:
    """Examples whose grids have one shape."""

    examples: Sequence[TrainingExample]
    views: list[Crop]
    tokens: Tensor
    pooled: Tensor

    @classmethod
    def of(cls, examples: Sequence[TrainingExample], entries: Sequence[Tokens]) -> "TokenBatch":
        tokens = np.empty((len(entries), *entries[0].codes.shape), np.float32)
        for index, entry in enumerate(entries):
            np.multiply(entry.codes, entry.scales, out=tokens[index])
        pooled = torch.from_numpy(np.stack([entry.pooled for entry in entries]))
        return cls(examples, [entry.view for entry in entries], torch.from_numpy(tokens), pooled)


class ExampleReader:
    """Gives each example's tokens, from the cache or else the backbone."""

    def __init__(self, dataset: Dataset, backbone: Backbone, preprocessing: Preprocessing, run: Run) -> None:
        self.dataset = dataset
        self.shapes: dict[TrainingExample, tuple[int, ...]] = {}  # Of the examples that are cached.
        self.cache = TokenCache(f"{backbone.checksum}{preprocessing}")
        self._backbone, self._preprocessing, self._run = backbone, preprocessing, run
        self._one_of_several = is_one_of_several(dataset)
        self._hashes: dict[int, str] = {}
        self._unreadable: set[int] = set()

    def first_readable(self, examples: Sequence[TrainingExample]) -> list[Tokens]:
        found = list(islice(filter(None, map(self._tokens, examples)), _MEASURED_PHOTOS))
        if not found:
            raise TrainingError(_("None of the photos can be read; check that their drive is connected."))
        return found

    def cached_share(self, examples: Sequence[TrainingExample]) -> float:
        """Estimates the share of examples that are cached, from the first few."""
        keys = map(self._key, examples[:_SAMPLED_EXAMPLES])
        return float(np.mean([(key or "") in self.cache for key in keys]))

    def keep(self, examples: Sequence[TrainingExample], limit: int) -> None:
        """Caches the examples' tokens, in order, for as many as fit in `limit` bytes."""
        self._run.progress(_("Reading photos"))(0, len(examples))
        each = int(np.mean([entry.size for entry in self.first_readable(examples)]))
        chosen = examples[: max(limit // each, 1)]
        if len(chosen) == len(examples):
            note = _("The feature cache will take about {size}, with tokens for all examples.")
        else:
            note = _("The feature cache will take about {size}, for {kept:,} of the {total:,} examples.")
        size = describe_size(each * len(chosen))
        self._run.note(note.format(size=size, kept=len(chosen), total=len(examples)))
        keys = {key for example in chosen if (key := self._key(example))}
        self.cache.make_room(limit, each * sum(key not in self.cache for key in keys), keys)
        progress, used = self._run.progress(_("Analysing photos")), 0
        for done, (example, entry) in enumerate(self.read(chosen), 1):
            if entry is not None and (key := self._key(example)):
                used += entry.size
                if used > limit and self.shapes:
                    break
                if key not in self.cache:
                    self.cache.put(key, entry)
                self.shapes[example] = entry.codes.shape
            progress(done, len(chosen))

    def read(self, examples: Sequence[TrainingExample]) -> Iterator[tuple[TrainingExample, Tokens | None]]:
        """Yields each example with its tokens, or with None if its photo can't be read."""
        return zip(examples, on_all_cores(self._tokens, examples), strict=True)

    def groups(self, examples: Sequence[TrainingExample], size: int) -> list[list[TrainingExample]]:
        """Sorts cached examples into batches of one shape."""
        by_shape: dict[tuple[int, ...], list[TrainingExample]] = {}
        for example in examples:
            by_shape.setdefault(self.shapes[example], []).append(example)
        return [
            same[start : start + size] for same in by_shape.values() for start in range(0, len(same), size)
        ]

    def batch(self, examples: Sequence[TrainingExample]) -> TokenBatch:
        entries = [entry for example in examples if (entry := self._tokens(example)) is not None]
        if len(entries) < len(examples):
            raise TrainingError(_("Photos went missing during training; reconnect their drive and resume."))
        return TokenBatch.of(examples, entries)

    def _key(self, example: TrainingExample) -> str | None:
        row = example.row
        if row not in self._hashes:
            try:
                self._hashes[row] = content_hash(self.dataset.paths[row])
            except OSError as error:
                self._skip(row, f"{error.strerror}.")
                return None
        box = f"-{self.dataset.boxes[row].tobytes().hex()}" if example.closer or example.boxed else ""
        return self._hashes[row] + box + "-boxed" * example.boxed

    def _tokens(self, example: TrainingExample) -> Tokens | None:
        if (key := self._key(example)) is None:
            return None
        if (cached := self.cache.get(key)) is not None:
            return cached
        try:
            photo = load_photo(self.dataset.paths[example.row])
        except PhotoError as error:
            self._skip(example.row, str(error))
            return None
        view = Crop.whole(photo.width, photo.height)
        if example.closer:
            rng = np.random.default_rng(int(key[:16], 16))  # By content, so that every run can share it.
            view = Crop.closer(photo.width, photo.height, self.dataset.box(example.row), rng, mirrored=True)
        elif example.boxed:
            box, shared = self.dataset.box(example.row), self._one_of_several[example.row]
            view = Crop.boxed(photo.width, photo.height, box, one_of_several=shared)
        pixels = self._preprocessing.pixels(view.render(photo, self._preprocessing))
        return Tokens.pack(*self._backbone.run(pixels, background=True), view)

    def _skip(self, row: int, cause: str) -> None:
        if row not in self._unreadable:
            self._unreadable.add(row)
            self._run.note_skipped(self.dataset.paths[row], cause)


_CHUNK = 64


class VectorFile:
    """A run's vectors as float16 on disk. A row is NaN until it is filled, so that a run can resume."""

    def __init__(self, path: Path, rows: int, size: int, *, resume: bool) -> None:
        if not (resume and path.exists()):
            for stale in path.parent.glob("vectors-*.npy"):
                stale.unlink()
            # Written out in full: a mapped file that meets a full disk kills the process.
            with atomic_write(path) as file:
                header = {"descr": "<f2", "fortran_order": False, "shape": (rows, size)}
                np.lib.format.write_array_header_1_0(file, header)
                file.writelines([np.full(size, np.nan, "<f2").tobytes()] * rows)
        self.vectors: np.memmap = np.load(path, mmap_mode="r+")

    def missing(self, progress: Progress) -> Iterator[list[int]]:
        """Yields chunks of unfilled rows for the caller to fill."""
        rows = np.flatnonzero(np.isnan(self.vectors[:, -1])).tolist()
        for start in range(0, len(rows), _CHUNK):
            progress(start, len(rows))
            yield rows[start : start + _CHUNK]
        self.vectors.flush()
        progress(len(rows), len(rows))
