"""A network's published weights: fetched once, or taken from a user's folder, and checked."""

import hashlib
import os
import re
import shutil
import ssl
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from fashion_browser.errors import BackboneMissingError, ModelError
from fashion_browser.files import sha256_of, write_atomically
from fashion_browser.locations import BACKBONE_VARIABLE, cache_dir, data_dir
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import N_, _
from fashion_browser.wording import describe_size

# Seconds before each further attempt. Any byte that arrives starts the list anew.
PAUSES = (1, 2, 4, 8, 15, 30)
_ATTEMPTS_WHEN_OFFLINE = 2
_PASSING_STATUSES = (408, 425, 429)

_OFFLINE = N_("There is no connection to {host}; connect to the internet and try again")
_PROXY = N_("The proxy doesn't let the download from {host} through; check your proxy settings and try again")
_CERTIFICATE = N_(
    "The certificate of {host} isn't trusted; check this computer's date, or try another network"
)
_BUSY = N_("The server {host} is out of order (error {status}); try again later")
_REFUSED = N_("The server {host} refuses the download (error {status}); try another network")
_OTHER_PAGE = N_("Something else answers in place of {host}; sign in to this network, or try another")
_BROKEN = N_("The download from {host} keeps breaking off; try again, which carries on where it stopped")


class HubError(ModelError):
    """The message has no full stop, so that the caller can add the way round."""


class _Failure(Exception):
    def __init__(self, reason: str, *, passing: bool, status: int = 0) -> None:
        self.reason, self.passing, self.status = reason, passing, status


def fetch(url: str, size: int, part: range, target: Path, received: Callable[[int], None]) -> None:
    """Completes `target` with the bytes `part` of a file of `size`, whatever it holds of them already.

    `received` gets the target's size so far, and may raise CancelledError.
    """
    failures, connected = 0, False
    with target.open("ab") as file:
        while (had := file.tell()) < len(part):
            try:
                _transfer(url, size, part[had:], file, received)
            except _Failure as failure:
                failures = 1 if file.tell() > had else failures + 1
                connected |= file.tell() > had
                unreachable = not connected and failure.reason in (_OFFLINE, _PROXY)
                if not failure.passing or failures >= (
                    _ATTEMPTS_WHEN_OFFLINE if unreachable else len(PAUSES)
                ):
                    reason = _(failure.reason).format(host=url.split("/")[2], status=failure.status)
                    raise HubError(reason) from failure
                until = time.monotonic() + PAUSES[failures - 1]
                while time.monotonic() < until:
                    received(file.tell())
                    time.sleep(0.1)


def file_url(repository: str, revision: str, name: str) -> str:
    from huggingface_hub import hf_hub_url

    return hf_hub_url(repository, name, revision=revision)


def _transfer(url: str, size: int, part: range, file: BinaryIO, received: Callable[[int], None]) -> None:
    """Not the hub's own download, which can neither resume, take a part, nor say why it failed."""
    import httpx2
    from huggingface_hub import constants, errors, get_session

    headers = {"Range": f"bytes={part.start}-{part.stop - 1}", "Accept-Encoding": "identity"}
    try:
        with get_session().stream(
            "GET", url, headers=headers, follow_redirects=True, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT
        ) as answer:
            _check_status(answer.status_code)
            stated = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", answer.headers.get("Content-Range", ""))
            # A server may ignore the range, and send the whole file.
            place, whole = map(
                int, stated.groups() if stated else (0, answer.headers.get("Content-Length", size))
            )
            is_page = "html" in answer.headers.get("Content-Type", "")
            if is_page or place > part.start or (whole != size and "Content-Encoding" not in answer.headers):
                raise _Failure(_OTHER_PAGE, passing=False)
            for chunk in answer.iter_bytes():
                file.write(chunk[max(part.start - place, 0) : part.stop - place])
                received(file.tell())
                if (place := place + len(chunk)) >= part.stop:
                    return
    except (httpx2.ProxyError, ImportError) as error:  # A SOCKS proxy needs a package of its own.
        raise _Failure(_PROXY, passing=True) from error
    except (httpx2.ConnectError, httpx2.ConnectTimeout, errors.OfflineModeIsEnabled) as error:
        raise _why_unreachable(error, url) from error
    except httpx2.HTTPError as error:
        raise _Failure(_BROKEN, passing=True) from error
    raise _Failure(_BROKEN, passing=True)


def _check_status(status: int) -> None:
    if status in (407, 511):
        raise _Failure(_PROXY if status == 407 else _OTHER_PAGE, passing=False)
    if status >= 300:
        passing = status >= 500 or status in _PASSING_STATUSES
        raise _Failure(_BUSY if passing else _REFUSED, passing=passing, status=status)


def _why_unreachable(error: BaseException | None, url: str) -> _Failure:
    from urllib.request import getproxies, proxy_bypass

    while error:
        if isinstance(error, ssl.SSLCertVerificationError):
            return _Failure(_CERTIFICATE, passing=False)
        error = error.__cause__ or error.__context__
    scheme, _slash, host = url.split("/")[:3]
    proxied = {scheme.rstrip(":"), "all"} & getproxies().keys() and not proxy_bypass(host)
    return _Failure(_PROXY if proxied else _OFFLINE, passing=True)


_STAGING = ".download"
_ATTEMPTS = 2


@dataclass(frozen=True)
class Published:
    title: str
    repository: str
    revision: str
    files: Mapping[str, tuple[int, str]]  # Size and SHA-256, by name.
    subfolder: str = ""
    # The size and SHA-256 of a file's end, where that is of use alone, and so is fetched first.
    tails: Mapping[str, tuple[int, str]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(size for size, _checksum in self.files.values())

    @property
    def own_folder(self) -> Path:
        return (data_dir() / "backbone" / self.subfolder).absolute()

    def folder(self, chosen: Path | None = None) -> Path:
        """A user's folder serves several networks, each in its subfolder; one that it lacks is fetched."""
        if not (named := chosen or os.environ.get(BACKBONE_VARIABLE)):
            return self.own_folder
        root = Path(named).absolute()
        if (root / self.subfolder).is_dir() or not self.subfolder:
            return root / self.subfolder
        return self.own_folder if self._lacking(root) else root

    def is_ready(self, chosen: Path | None = None) -> bool:
        """Reads the files through once; after that it only looks at their size and date."""
        return not self._lacking(self.folder(chosen))

    def checked_file(self, name: str, chosen: Path | None = None) -> Path:
        path = self.folder(chosen) / name
        if not _is_intact(path, *self.files[name]):
            reason = _(
                "{title}'s {name} is missing or damaged in {folder}; "
                "let it download, or name a folder that holds the files of {repository}."
            )
            raise BackboneMissingError(reason.format(name=name, folder=path.parent, **vars(self)))
        return path

    def checked_tail(self, name: str, chosen: Path | None = None) -> Path | None:
        """While the rest of the file is still on its way."""
        path = self.folder(chosen) / _STAGING / f"{name}.tail"
        return path if _is_intact(path, *self.tails[name]) else None

    def was_begun(self) -> bool:
        return (self.own_folder / _STAGING).is_dir()

    def require_in(self, folder: Path) -> None:
        if lacking := self._lacking(folder):
            reason = _(
                "The folder {folder} has no intact {name}; "
                "name a folder that holds the files of {repository}, or name none to download them."
            )
            raise ModelError(reason.format(folder=folder, name=lacking[-1], **vars(self)))

    def download(self, progress: Progress = no_progress, chosen: Path | None = None) -> None:
        """Fetches what is missing, and carries on after a break. A user's folder is only checked."""
        from filelock import FileLock, Timeout

        if (folder := self.folder(chosen)) != self.own_folder:
            return self.require_in(folder)
        try:
            while self._lacking(folder):  # Another window or command may be fetching them.
                folder.mkdir(parents=True, exist_ok=True)
                progress(0, self.size)
                with suppress(Timeout), FileLock(folder / ".lock", timeout=0.5):
                    self._fetch_lacking(folder, progress)
        except HubError as error:
            reason = _(
                "{failure}, or copy the files of {repository} to a folder and name it with --backbone-dir."
            )
            raise ModelError(reason.format(failure=error, **vars(self))) from error
        except OSError as error:
            reason = _("{title} can't be saved in {folder} ({cause}); check its permissions and free space.")
            raise ModelError(reason.format(folder=folder, cause=error.strerror, **vars(self))) from error
        return None

    def _lacking(self, folder: Path) -> list[str]:
        return [name for name, facts in self.files.items() if not _is_intact(folder / name, *facts)]

    def _fetch_lacking(self, folder: Path, progress: Progress) -> None:
        lacking, staging = self._lacking(folder), folder / _STAGING
        staging.mkdir(exist_ok=True)
        needed = sum(self.files[name][0] + self.tails.get(name, (0,))[0] for name in lacking)
        needed -= sum(path.stat().st_size for name in lacking for path in staging.glob(f"{name}.*"))
        if needed > (free := shutil.disk_usage(folder).free):
            reason = _(
                "The disk is too full for {title}: {folder} needs {needed} and has {free}; free some space."
            )
            sizes = {"needed": describe_size(needed), "free": describe_size(free)}
            raise ModelError(reason.format(folder=folder, **sizes, **vars(self)))
        for name in lacking:
            self._fetch(name, folder, progress)
        shutil.rmtree(staging, ignore_errors=True)
        progress(self.size, self.size)

    def _fetch(self, name: str, folder: Path, progress: Progress) -> None:
        url, (size, checksum) = file_url(self.repository, self.revision, name), self.files[name]
        head, tail = (folder / _STAGING / f"{name}.{part}" for part in ("head", "tail"))
        tail_size, tail_checksum = self.tails.get(name, (0, hashlib.sha256().hexdigest()))
        cut, done = size - tail_size, self.size - sum(self.files[each][0] for each in self._lacking(folder))
        for _attempt in range(_ATTEMPTS):
            fetch(url, size, range(cut, size), tail, lambda count: progress(done + count, self.size))
            if not _is_intact(tail, tail_size, tail_checksum):
                tail.unlink()
                continue
            fetch(url, size, range(cut), head, lambda count: progress(done + tail_size + count, self.size))
            os.truncate(head, cut)  # An earlier run may have stopped while it joined them.
            with head.open("ab") as whole, tail.open("rb") as end:
                shutil.copyfileobj(end, whole)
            if _is_intact(head.replace(folder / name), size, checksum):
                return
            (folder / name).unlink()
        raise HubError(_("The file {name} arrived damaged twice; try another network").format(name=name))


def _is_intact(path: Path, size: int, checksum: str) -> bool:
    with suppress(OSError):
        if (status := path.stat()).st_size != size:
            return False
        seen = hashlib.sha256(os.fsencode(path) + f"{status.st_mtime_ns}{checksum}".encode()).hexdigest()
        stamp = cache_dir() / "backbone" / f"{seen[:16]}.checked"
        if stamp.exists():
            return True
        if sha256_of(path) == checksum:
            with suppress(OSError):  # Without the stamp, the next check only takes longer.
                write_atomically(stamp, b"")
            return True
    return False
