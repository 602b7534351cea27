"""A cluster's workers, as the library sees them: a file goes in, and its analysis comes out."""

import hashlib
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import ray
from filelock import FileLock
from ray.exceptions import GetTimeoutError, RayError, RayTaskError, WorkerCrashedError

from fashion_browser import __version__
from fashion_browser.cluster.extra import ClusterError
from fashion_browser.cluster.indexing.connection import Head
from fashion_browser.errors import FashionBrowserError, ModelError, PhotoError
from fashion_browser.files import atomic_write
from fashion_browser.imaging.decode import read_header
from fashion_browser.imaging.formats import problem
from fashion_browser.inference.card import CARD_FILE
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


_MOST_PHOTOS, _MOST_BYTES = 512, 2**30  # In flight.
_PART_BYTES = 2**25
_RETRIES = 3
_CHECK_SECONDS = 2
_WITHOUT_WORKERS_SECONDS = 60


class Workers:
    """Make it once the cluster is joined. Ray gives a killed worker's photo to another."""

    def __init__(self, head: Head, model: Model) -> None:
        self._head, self._model = head, model
        if not (cores := _cores()):
            raise ClusterError(f"The cluster at {head.address} has no workers; start a node with processors.")
        self.photos_at_once = min(2 * cores, _MOST_PHOTOS)  # A core's next photo travels while it works.
        self._analyse = ray.remote(num_cpus=1, max_retries=_RETRIES)(analyse)
        files = _put(model.folder / name for name in (CARD_FILE, *model.card.files))
        key = hashlib.sha256((model.folder / CARD_FILE).read_bytes()).hexdigest()[:16]
        self._kit = Kit(__version__, key, (model.features_key, model.pieces_key), files, {})
        self._room, self._bytes = threading.Condition(), 0
        self._sending, self._checking = threading.Lock(), threading.Lock()
        self._checked_at = self._staffed_at = time.monotonic()
        self._lost = False

    def extract(self, path: Path) -> Extraction:
        read_header(path)  # What is no picture needn't travel.
        try:
            with self._in_flight(path.stat().st_size):
                data = path.read_bytes()
                while (result := self._result(data, path.suffix)) is None:
                    self._offer_backbone()
        except OSError as error:
            raise problem(f"unreadable:{error.errno}") from error
        if isinstance(result, FashionBrowserError):
            raise result
        return result

    def _result(self, data: bytes, suffix: str) -> Extraction | FashionBrowserError | None:
        self._require_cluster()
        try:
            task = self._analyse.remote(self._kit, data, suffix)
            while True:
                try:
                    return ray.get(task, timeout=_CHECK_SECONDS)
                except GetTimeoutError:
                    self._require_cluster()
        except WorkerCrashedError:
            return PhotoError("Each worker that was given this photo stopped; index again to try once more.")
        except RayTaskError as error:
            cause = str(error.cause).strip().rpartition("\n")[2][:200]
            raise ClusterError(
                f"A worker failed with “{cause}”; check that every node has Fashion Browser {__version__}."
            ) from error
        except (RayError, ConnectionError) as error:
            raise self._loss() from error

    def _require_cluster(self) -> None:
        with self._checking:
            if not self._lost and (now := time.monotonic()) > self._checked_at + _CHECK_SECONDS:
                self._checked_at, answers = now, self._head.answers()
                if answers and _cores():
                    self._staffed_at = now
                self._lost = not answers or now > self._staffed_at + _WITHOUT_WORKERS_SECONDS
            if self._lost:
                raise self._loss()

    def _loss(self) -> ClusterError:
        return ClusterError(
            f"The cluster at {self._head.address} was lost; what was done is kept, so index again to go on."
        )

    def _offer_backbone(self) -> None:
        with self._sending:
            if not self._kit.backbone:
                paths = (
                    weights.checked_file(name, self._model.backbone_dir) for name in weights.PUBLISHED.files
                )
                self._kit = self._kit._replace(backbone=_put(paths))

    @contextmanager
    def _in_flight(self, size: int) -> Iterator[None]:
        with self._room:
            self._room.wait_for(lambda: not self._bytes or self._bytes + size <= _MOST_BYTES)
            self._bytes += size
        try:
            yield
        finally:
            with self._room:
                self._bytes -= size
                self._room.notify_all()


def _cores() -> int:
    return int(ray.cluster_resources().get("CPU", 0))


def _put(paths: Iterable[Path]) -> Files:
    files = {}
    for path in paths:
        with path.open("rb") as file:
            files[path.name] = [ray.put(part) for part in iter(partial(file.read, _PART_BYTES), b"")]
    return files
