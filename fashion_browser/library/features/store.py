"""Features and thumbnails for any photo files, made once and shared by Browse, Review, Train and evaluate.

A photo's features are all that the model's one expensive pass gives: its vector, landmarks, colours and
pieces. They are stored by the file's content hash, so a renamed or copied file needs no second pass.
"""

from __future__ import annotations

import errno
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

import numpy as np
from PIL import Image

from fashion_browser.errors import LibraryError, PhotoError
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import (
    THUMBNAIL_SIDE,
    Photo,
    load_for_analysis,
    load_photo,
    make_thumbnail,
    read_header,
)
from fashion_browser.imaging.formats import reason_for
from fashion_browser.inference.features import Features
from fashion_browser.library.features.duplicates import fingerprint_of, group_copies
from fashion_browser.library.records import DuplicateGroup
from fashion_browser.library.storage.feature_rows import (
    FeatureRows,
    Fingerprint,
    KnownFile,
    PhotoFeatures,
    content_hash_of,
)
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _
from fashion_browser.wording import describe_size
from fashion_browser.workers import Priority, cores, on_all_cores

if TYPE_CHECKING:
    from fashion_browser.inference.analysis import Analysis
    from fashion_browser.inference.model import Model

Extractor = Callable[[Photo, Box | None], Features]  # Such as `Model.extract`.


class BoxError(PhotoError):
    """The file is sound, and the box is at fault."""


class Extraction(NamedTuple):
    fingerprint: Fingerprint
    thumbnail: bytes
    features: PhotoFeatures | None  # None without an extractor.


class Cluster(Protocol):
    """Other machines, which extract with the library's model. Any error but a PhotoError ends the run."""

    photos_at_once: int

    def extract(self, path: Path) -> Extraction: ...


def extract(
    source: Path | bytes, box: Box | None, extractor: Extractor | None, *, with_thumbnail: bool = True
) -> Extraction:
    """Takes all that is kept of a picture. It is a pure function, so it can run on any machine."""
    photo = load_for_analysis(source, box)
    try:
        stored = PhotoFeatures(extractor(photo, box), photo.width, photo.height) if extractor else None
    except PhotoError as error:
        raise BoxError(*error.args) from error
    return Extraction(fingerprint_of(photo), make_thumbnail(photo) if with_thumbnail else b"", stored)


class FeatureTable:
    """Features with one row for each path. Only the vectors are held, and the rest is read when asked for."""

    def __init__(
        self, rows: FeatureRows, model: Model, boxes: Sequence[Box | None], out: Path | None
    ) -> None:
        self._rows, self._model, self.boxes = rows, model, boxes
        count = len(boxes)
        self.vectors = _matrix(count, model.card.layout.size, out)  # float16; zeros where not ready.
        self.ready = np.zeros(count, bool)
        self.errors: dict[int, str] = {}  # A sentence, by row.
        self.content_hashes = np.zeros(count, np.int64)  # Equal for identical files; 0 where not ready.
        self.sizes = np.zeros((count, 2), np.int32)  # Width and height, upright.

    def __len__(self) -> int:
        return len(self.ready)

    def fill(self, row: int, content_hash: int, vector: np.ndarray, width: int, height: int) -> None:
        self.vectors[row], self.content_hashes[row], self.sizes[row] = vector, content_hash, (width, height)
        self.ready[row] = True
        self.errors.pop(row, None)

    def features(self, row: int) -> Features:
        stored = self._rows.get(self._model, int(self.content_hashes[row]), self.boxes[row])
        if stored is None:
            raise PhotoError(
                self.errors.get(row) or _("This photo hasn't been analysed yet; try again shortly.")
            )
        return stored.features

    def analysis(self, row: int) -> Analysis:
        width, height = self.sizes[row].tolist()
        return self._model.analyze_features(self.features(row), width, height, self.boxes[row])

    def analyses(self, rows: Iterable[int]) -> Iterator[Analysis]:
        return map(self.analysis, rows)


def _matrix(count: int, size: int, out: Path | None) -> np.ndarray:
    if out is None:
        return np.zeros((count, size), np.float16)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        # A mapped file that outgrows its disk kills the process, so the room is checked first.
        if shutil.disk_usage(out.parent).free < 2 * count * size:
            raise OSError(errno.ENOSPC, "No space left")
        return np.lib.format.open_memmap(out, "w+", np.float16, (count, size))
    except OSError as error:
        message = _("{path} can't be written ({cause}); it needs {size} in a folder that you may change.")
        needed = describe_size(2 * count * size)
        raise LibraryError(message.format(path=out, cause=error.strerror, size=needed)) from error


# (n, 4) with a row of NaN where there is none, or a list.
Boxes = np.ndarray | Sequence[Box | None] | None

_GUESSED_SECONDS = 0.25  # A photo on one core, while the backbone isn't there to be timed.


class ReadResult(NamedTuple):
    content_hash: int = 0
    features: PhotoFeatures | None = None
    error: str | None = None  # A code for `reason_for`, or else a sentence.


class FeatureStore:
    """Features by content hash and the model's `features_key`. It is safe across threads and processes."""

    def __init__(self, folder: Path) -> None:
        self.rows = FeatureRows(folder.absolute())
        self.priority = Priority()
        self._seconds: dict[str, float] = {}

    def close(self) -> None:
        self.rows.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def stored(
        self, model: Model, paths: Sequence[Path], boxes: Boxes = None, out: Path | None = None
    ) -> FeatureTable:
        """Returns what is known so far, and opens no photo. With `out`, the vectors are a mapped .npy."""
        if isinstance(boxes, np.ndarray):
            boxes = [None if np.isnan(box).any() else Box(*box.tolist()) for box in boxes]
        table = FeatureTable(self.rows, model, [None] * len(paths) if boxes is None else boxes, out)
        for row, path in enumerate(paths):
            known = self._known(path)
            if known and (found := self.rows.vector(model, known.content_hash, table.boxes[row])):
                table.fill(row, known.content_hash, *found)
            elif known and known.error:
                table.errors[row] = reason_for(known.error)
        return table

    def collect(
        self,
        model: Model,
        paths: Sequence[Path],
        boxes: Boxes = None,
        progress: Progress = no_progress,
        out: Path | None = None,
    ) -> FeatureTable:
        """Does as `stored`, after computing what is missing. Each photo is kept as soon as it is done."""
        self.rows.check_once()
        table = self.stored(model, paths, boxes, out)
        missing = np.flatnonzero(~table.ready).tolist()
        done = len(paths) - len(missing)
        progress(done, len(paths))
        work = on_all_cores(lambda row: self.read(model, paths[row], table.boxes[row]), missing)
        with closing(work) as outcomes:
            for row, (content_hash, stored, error) in zip(missing, outcomes, strict=True):
                if stored:
                    table.fill(row, content_hash, stored.features.vector, stored.width, stored.height)
                else:
                    table.errors[row] = reason_for(str(error))
                done += 1
                progress(done, len(paths))
        if isinstance(table.vectors, np.memmap):
            table.vectors.flush()
        return table

    def analyze(self, model: Model, source: Path | bytes | Photo, box: Box | None = None) -> Analysis:
        """Analyses one photo that a user is waiting for. Background work gives way to it."""
        with self.priority.urgent():
            if isinstance(source, Photo):
                return model.analyze(source, box)
            with suppress(OSError, ValueError):  # The decoder says what is wrong.
                digest = self._identify(source)[0] if isinstance(source, Path) else content_hash_of(source)
                if stored := self.rows.get(model, digest, box):
                    return model.analyze_features(*stored, box)
            return model.analyze(load_for_analysis(source, box), box)

    def duplicates(self, paths: Sequence[Path], progress: Progress = no_progress) -> list[DuplicateGroup]:
        """Groups exact and near copies, as rows of `paths`. It needs no model."""
        known = list(map(self._known, paths))
        hashes = np.array([file.content_hash if file else 0 for file in known], np.int64)
        unread = [row for row, file in enumerate(known) if not file]
        with closing(on_all_cores(lambda row: self.read(None, paths[row]), unread)) as outcomes:
            for done, (row, outcome) in enumerate(zip(unread, outcomes, strict=True)):
                progress(len(paths) - len(unread) + done, len(paths))
                hashes[row] = outcome.content_hash
        return group_copies(self.rows, hashes, lambda *steps: progress(len(paths), len(paths)))

    def seconds_per_photo(self, model: Model) -> float:
        """Returns the time that a photo takes on this computer, with every core at work."""
        if model.features_key not in self._seconds:
            if model.needs_download:
                return _GUESSED_SECONDS / cores()
            self._extract(model, Photo(Image.new("RGB", (336, 448), "grey"), 336, 448), None)
        return self._seconds[model.features_key] / cores()

    def content_hash(self, path: Path) -> int:
        """Returns a file's content hash, or 0 if it can't be read. It decodes nothing."""
        try:
            return self._identify(path.absolute())[0]
        except (OSError, ValueError):
            return 0

    def read(
        self,
        model: Model | None,
        path: Path,
        box: Box | None = None,
        thumbnails: ThumbnailCache | None = None,
        cluster: Cluster | None = None,
    ) -> ReadResult:
        """Reads or computes one photo's features, on a background thread.

        Without a model, only its fingerprint is taken.
        """
        self.priority.wait_for_urgent()
        path = path.absolute()
        try:
            content_hash, status, known = self._identify(path)
        except (OSError, ValueError):
            return ReadResult(error=_why_unreadable(path))
        stored = self.rows.get(model, content_hash, box) if model else None
        if not (stored if model else self.rows.has_fingerprint(content_hash)):
            extractor = partial(self._extract, model) if model else None
            try:
                if cluster:
                    extraction = cluster.extract(path)
                else:
                    extraction = extract(path, box, extractor, with_thumbnail=bool(thumbnails))
            except PhotoError as error:
                if not isinstance(error, BoxError):
                    self.rows.note_file(path, status, KnownFile(content_hash, error.code or str(error)))
                return ReadResult(error=error.code or str(error))
            # Otherwise one picture's features would be kept for good under another's hash.
            if not _is_unchanged(path, status):
                return ReadResult(error=_("This file changed while it was read; try again."))
            if thumbnails:
                thumbnails.put(content_hash, extraction.thumbnail)
            self.rows.put_fingerprint(content_hash, extraction.fingerprint)
            if model and (stored := extraction.features):
                self.rows.put(model, content_hash, stored, box)
                stored = self.rows.get(model, content_hash, box) or stored  # Rounded, as it is kept.
        if known != (content_hash, None):
            self.rows.note_file(path, status, KnownFile(content_hash, None))
        return ReadResult(content_hash, stored)

    def _identify(self, path: Path) -> tuple[int, os.stat_result, KnownFile | None]:
        """Returns a file's content hash, its status, and the note that spared reading it, if there is one."""
        status = _status(path)
        known = self.rows.known_file(path, status)
        return known.content_hash if known else content_hash_of(path), status, known

    def _extract(self, model: Model, photo: Photo, box: Box | None) -> Features:
        model.backbone.load(background=True)
        self.priority.wait_for_urgent()
        start = time.perf_counter()
        features = model.extract(photo, box, background=True)
        seconds = time.perf_counter() - start
        average = self._seconds.get(model.features_key, seconds)
        self._seconds[model.features_key] = 0.9 * average + 0.1 * seconds
        return features

    def _known(self, path: Path) -> KnownFile | None:
        try:
            return self.rows.known_file(path.absolute(), _status(path))
        except (OSError, ValueError):
            return KnownFile(0, _why_unreadable(path))


def _is_unchanged(path: Path, before: os.stat_result) -> bool:
    try:
        now = path.stat()
    except OSError:
        return False
    return (now.st_size, now.st_mtime_ns) == (before.st_size, before.st_mtime_ns)


def _status(path: Path) -> os.stat_result:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):  # Hashing a pipe would wait for ever.
        raise ValueError(path)
    return status


def _why_unreadable(path: Path) -> str:
    try:
        read_header(path)
    except PhotoError as error:
        return error.code or str(error)
    return _("This file can't be read to its end; check its drive.")


class ThumbnailCache:
    """Thumbnails, named by their pictures' content hashes, so that none can be stale."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "thumbnails"

    def get(self, content_hash: int) -> bytes | None:
        with suppress(OSError):
            data = self._path(content_hash).read_bytes()
            # WebP states its length, which a file cut off by a power cut no longer has.
            if data[:4] == b"RIFF" and int.from_bytes(data[4:8], "little") + 8 == len(data):
                return data
        return None

    def make(self, content_hash: int, path: Path, status: os.stat_result) -> bytes | None:
        """Makes and keeps a file's thumbnail, unless the file has changed since it had this status."""
        photo = load_photo(path, THUMBNAIL_SIDE)
        return self.put(content_hash, make_thumbnail(photo)) if _is_unchanged(path, status) else None

    def put(self, content_hash: int, data: bytes) -> bytes:
        path = self._path(content_hash)
        with suppress(OSError):  # It can be made again.
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        return data

    def link(self, content_hash: int, others: Iterable[int]) -> None:
        """Gives other pictures the same thumbnail, at no cost on the disk."""
        source = self._path(content_hash)
        for link in map(self._path, others):
            try:
                link.hardlink_to(source)
            except FileNotFoundError:
                link.parent.mkdir()
                link.hardlink_to(source)

    def discard(self, content_hash: int) -> None:
        with suppress(OSError):
            self._path(content_hash).unlink()

    def files(self) -> Iterator[tuple[int, Path]]:
        """Yields every thumbnail's content hash and path."""
        for path in self._folder.glob("*/*.webp"):
            with suppress(ValueError):
                yield int(path.stem, 16), path

    def _path(self, content_hash: int) -> Path:
        name = f"{content_hash:016x}"
        return self._folder / f"{name[-2:]}/{name}.webp"
