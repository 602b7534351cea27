"""Analyses photos on the workers of a Ray cluster that is already running. Nothing here starts one.

All that the workers need is sent through Ray, so they share no disk. Ray is imported late, since it reads
its settings from the environment as it is imported.
"""

import logging
import os
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from filelock import FileLock

from fashion_browser import __version__
from fashion_browser.cluster import importing_extra
from fashion_browser.errors import ClusterError, FashionBrowserError, ModelError, PhotoError
from fashion_browser.files import atomic_write, sha256_hex
from fashion_browser.imaging.decode import read_header
from fashion_browser.imaging.formats import photo_error
from fashion_browser.inference.card import CARD_FILE
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip import weights
from fashion_browser.library.features.store import Extraction, extract
from fashion_browser.locations import cache_dir

if TYPE_CHECKING:
    from ray import ObjectRef

Files = Mapping[str, list["ObjectRef"]]  # By name, in parts. A worker fetches only those that it lacks.

_MOST_PHOTOS, _MOST_BYTES = 512, 2**30  # In flight.
_PART_BYTES = 2**25
_RETRIES = 3
_ANSWER_SECONDS = 5
_CHECK_SECONDS = 2
_WITHOUT_WORKERS_SECONDS = 60
_models: dict[str, Model] = {}  # On a worker: the model that it has loaded, by its package's key.


class Head:
    """A cluster's head node, from HOST:PORT or, for Ray Client, ray://HOST:PORT."""

    def __init__(self, address: str) -> None:
        self.address = address = address.strip()
        with suppress(ValueError):
            parts = urlsplit(address if "://" in address else f"//{address}")
            if parts.scheme in ("", "ray") and parts.hostname and parts.port and "@" not in address:
                self.host, self.port = parts.hostname, parts.port
                return
        raise ClusterError("That is no cluster's address; give HOST:PORT, or ray://HOST:PORT.")

    def answers(self) -> bool:
        """Returns whether the port accepts a connection. Ray itself would keep trying for minutes."""
        with (
            suppress(OSError, UnicodeError),
            socket.create_connection((self.host, self.port), _ANSWER_SECONDS),
        ):
            return True
        return False


@contextmanager
def cluster_workers(address: str, model: Model) -> Iterator["Workers"]:
    """Joins the cluster for the length of the block."""
    head = Head(address)
    if not head.answers():
        raise ClusterError(
            f"No cluster answers at {head.address}; check the address, and that Ray is running."
        )
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "2")
    if head.host in ("127.0.0.1", "localhost", "::1"):  # Otherwise Ray uses the public address.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    with importing_extra():
        import ray
    try:
        ray.init(head.address, logging_level=logging.CRITICAL, log_to_driver=False)
    except ray.exceptions.AuthenticationError:
        raise ClusterError(
            f"The cluster at {head.address} needs its token; put that in RAY_AUTH_TOKEN or ~/.ray/auth_token."
        ) from None
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise ClusterError(
            f"The cluster at {head.address} can't be joined; run this on one of its nodes or give its "
            f"ray:// address, with the same Ray and Python ({' '.join(str(error).split())[:200]})."
        ) from error
    with redirect_stdout(sys.stderr):  # Ray reports dead workers on stdout until it has shut down.
        try:
            yield Workers(head, model)
        finally:
            ray.shutdown()


class Workers:
    """Sends photos to the cluster, which must be joined. Ray gives a killed worker's photo to another."""

    def __init__(self, head: Head, model: Model) -> None:
        import ray

        self._head, self._model = head, model
        if not (cores := _cores()):
            raise ClusterError(f"The cluster at {head.address} has no workers; start a node with processors.")
        self.photos_at_once = min(2 * cores, _MOST_PHOTOS)  # A core's next photo travels while it works.
        self._analyse = ray.remote(num_cpus=1, max_retries=_RETRIES)(analyse)
        files = _put_files(model.folder / name for name in (CARD_FILE, *model.card.files))
        key = sha256_hex((model.folder / CARD_FILE).read_bytes())[:16]
        self._package = ModelPackage(__version__, key, (model.features_key, model.pieces_key), files, {})
        self._capacity, self._bytes_in_flight = threading.Condition(), 0
        self._sending, self._checking = threading.Lock(), threading.Lock()
        self._checked_at = self._had_workers_at = time.monotonic()
        self._lost = False

    def extract(self, path: Path) -> Extraction:
        read_header(path)  # A file that is no picture is refused here, without being sent.
        try:
            with self._in_flight(path.stat().st_size):
                data = path.read_bytes()
                while (result := self._run_task(data, path.suffix)) is None:
                    self._offer_backbone()
        except OSError as error:
            raise photo_error(f"unreadable:{error.errno}") from error
        if isinstance(result, FashionBrowserError):
            raise result
        return result

    def _run_task(self, data: bytes, suffix: str) -> Extraction | FashionBrowserError | None:
        import ray
        from ray import exceptions

        self._require_cluster()
        try:
            task = self._analyse.remote(self._package, data, suffix)
            while True:
                try:
                    return ray.get(task, timeout=_CHECK_SECONDS)
                except exceptions.GetTimeoutError:
                    self._require_cluster()
        except exceptions.OwnerDiedError as error:  # The owner is this process, or its proxy on the head.
            raise self._cluster_lost() from error
        # These cost one photo, once Ray has given up retrying it. The rest of the cluster goes on.
        except (exceptions.WorkerCrashedError, exceptions.NodeDiedError, exceptions.ObjectLostError):
            return PhotoError("Each worker that was given this photo stopped; index again to try once more.")
        except (
            exceptions.OutOfMemoryError,
            exceptions.ObjectStoreFullError,
            exceptions.OutOfDiskError,
            MemoryError,
        ):
            return PhotoError(
                "A worker ran out of memory or disk on this photo; index again to try once more."
            )
        except exceptions.RayTaskError as error:
            cause = str(error.cause).strip().rpartition("\n")[2][:200]
            raise ClusterError(
                f"A worker failed with “{cause}”; check that every node has Fashion Browser {__version__}."
            ) from error
        except (exceptions.RayError, ConnectionError) as error:
            raise self._cluster_lost() from error

    def _require_cluster(self) -> None:
        with self._checking:
            if not self._lost and (now := time.monotonic()) > self._checked_at + _CHECK_SECONDS:
                self._checked_at, answers = now, self._head.answers()
                if answers and _cores():
                    self._had_workers_at = now
                self._lost = not answers or now > self._had_workers_at + _WITHOUT_WORKERS_SECONDS
            if self._lost:
                raise self._cluster_lost()

    def _cluster_lost(self) -> ClusterError:
        return ClusterError(
            f"The cluster at {self._head.address} was lost; what was done is kept, so index again to go on."
        )

    def _offer_backbone(self) -> None:
        with self._sending:
            if not self._package.backbone:
                folder = self._model.backbone_dir
                paths = (weights.checked_file(name, folder) for name in weights.PUBLISHED.files)
                self._package = self._package._replace(backbone=_put_files(paths))

    @contextmanager
    def _in_flight(self, size: int) -> Iterator[None]:
        """Waits until `size` more bytes may be in flight, and holds them for the block."""
        with self._capacity:
            self._capacity.wait_for(
                lambda: not self._bytes_in_flight or self._bytes_in_flight + size <= _MOST_BYTES
            )
            self._bytes_in_flight += size
        try:
            yield
        finally:
            with self._capacity:
                self._bytes_in_flight -= size
                self._capacity.notify_all()


def _cores() -> int:
    import ray

    return int(ray.cluster_resources().get("CPU", 0))


def _put_files(paths: Iterable[Path]) -> Files:
    import ray

    files = {}
    for path in paths:
        with path.open("rb") as file:
            files[path.name] = [ray.put(part) for part in iter(partial(file.read, _PART_BYTES), b"")]
    return files


class ModelPackage(NamedTuple):
    """What a worker needs to load the same model as the library's."""

    version: str
    key: str  # Names the model's files.
    features: tuple[str, str]  # What the model must store its features and pieces under.
    model: Files
    backbone: Files  # Empty until a worker has asked for it.


def analyse(package: ModelPackage, data: bytes, suffix: str) -> Extraction | FashionBrowserError | None:
    """Analyses one photo, on a worker. Returns None where the worker first needs the backbone."""
    try:
        model = _models.get(package.key) or _load_model(package)
        if model is None:
            return None
        # As a file, since only its suffix tells camera RAW from TIFF.
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, f"photo{suffix}")).write_bytes(data)
            return extract(path, None, partial(model.extract, background=True))
    except FashionBrowserError as error:
        return error


def _load_model(package: ModelPackage) -> Model | None:
    """Saves the model in the worker's cache and loads it. Returns None without the backbone."""
    folder = cache_dir() / "cluster" / package.key
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / "lock"):
        lacking = {name: parts for name, parts in package.model.items() if not (folder / name).exists()}
        _write_files(lacking, folder)
        model = Model(folder)
        if model.needs_download:
            if not package.backbone:
                return None
            _write_files(package.backbone, weights.weights_dir())
    model = Model(folder)
    if (package.version, package.features) != (__version__, (model.features_key, model.pieces_key)):
        raise ModelError(f"A worker has another Fashion Browser; install {package.version} on every node.")
    _models.clear()
    return _models.setdefault(package.key, model)


def _write_files(files: Files, folder: Path) -> None:
    import ray

    for name, parts in files.items():
        with atomic_write(folder / name) as file:
            for part in parts:
                file.write(ray.get(part))
