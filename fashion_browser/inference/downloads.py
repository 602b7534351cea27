"""Downloads a network's published weights from the Hugging Face Hub, or checks a user's copy of them.

This is the app's only use of the internet.
"""

import os
import re
import shutil
import ssl
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import BinaryIO

from fashion_browser.errors import BackboneMissingError, ModelError
from fashion_browser.files import sha256_hex, sha256_of, write_atomically
from fashion_browser.locations import BACKBONE_VARIABLE, cache_dir, data_dir
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import N_, _
from fashion_browser.wording import describe_size

# Seconds before each further attempt. Any byte that arrives starts the list anew.
PAUSES = (1, 2, 4, 8, 15, 30)
_ATTEMPTS_WHEN_OFFLINE = 2
_TRANSIENT_STATUSES = (408, 425, 429)
_LONGEST_RETRY_AFTER = 600  # Seconds. The user is told of a longer wait instead.

_OFFLINE = N_("There is no connection to {host}; connect to the internet and try again")
_PROXY = N_("The proxy doesn't let the download from {host} through; check your proxy settings and try again")
_CERTIFICATE = N_(
    "The certificate of {host} isn't trusted; check this computer's date, or try another network"
)
_BUSY = N_("The server {host} is out of order (error {status}); try again later")
_RATE_LIMITED = N_("The server {host} is taking too many downloads (error {status}); try again later")
_REFUSED = N_("The server {host} refuses the download (error {status}); try another network")
_OTHER_PAGE = N_("Something else answers in place of {host}; sign in to this network, or try another")
_BROKEN = N_("The download from {host} keeps breaking off; try again, which carries on where it stopped")


class HubError(ModelError):
    """A failed download. The message has no full stop, so that the caller can add a workaround."""


@dataclass
class _TransferError(Exception):
    reason: str
    transient: bool
    status: int = 0
    retry_after: float = 0  # Seconds.


def fetch(url: str, size: int, part: range, target: Path, received: Callable[[int], None]) -> None:
    """Downloads the byte range `part` of a file of `size` bytes, resuming after what `target` holds.

    `received` is called with the target's size so far, and may raise CancelledError.
    """
    failures, connected = 0, False
    with target.open("ab") as file:
        while (start := file.tell()) < len(part):
            try:
                _transfer(url, size, part[start:], file, received)
            except _TransferError as failure:
                failures = 1 if file.tell() > start else failures + 1
                connected |= file.tell() > start
                unreachable = not connected and failure.reason in (_OFFLINE, _PROXY)
                attempts = _ATTEMPTS_WHEN_OFFLINE if unreachable else len(PAUSES)
                if not failure.transient or failures >= attempts:
                    reason = _(failure.reason, host=url.split("/")[2], status=failure.status)
                    raise HubError(reason) from failure
                until = time.monotonic() + max(PAUSES[failures - 1], failure.retry_after)
                while time.monotonic() < until:
                    received(file.tell())
                    time.sleep(0.1)


def _transfer(url: str, size: int, part: range, file: BinaryIO, received: Callable[[int], None]) -> None:
    """Makes one request for the range. The hub's own downloader can't take a range, or say why it failed."""
    import httpx2
    from huggingface_hub import constants

    if constants.is_offline_mode():
        raise _TransferError(_OFFLINE, transient=False)
    proxy = _proxy_for(url)
    try:
        transport = httpx2.HTTPTransport(proxy=proxy)
    except (ValueError, httpx2.InvalidURL) as error:
        raise _TransferError(_PROXY, transient=False) from error
    headers = {"Range": f"bytes={part.start}-{part.stop - 1}", "Accept-Encoding": "identity"}
    try:
        with (
            httpx2.Client(transport=transport, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT) as client,
            client.stream("GET", url, headers=headers, follow_redirects=True) as response,
        ):
            _check_status(response.status_code, response.headers)
            stated = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
            # A server may ignore the range, and send the whole file.
            offset, total = map(
                int, stated.groups() if stated else (0, response.headers.get("Content-Length", size))
            )
            is_page = "html" in response.headers.get("Content-Type", "")
            wrong_size = total != size and "Content-Encoding" not in response.headers
            if is_page or offset > part.start or wrong_size:
                raise _TransferError(_OTHER_PAGE, transient=False)
            for chunk in response.iter_bytes():
                file.write(chunk[max(part.start - offset, 0) : part.stop - offset])
                received(file.tell())
                if (offset := offset + len(chunk)) >= part.stop:
                    return
    except httpx2.ProxyError as error:
        raise _TransferError(_PROXY, transient=True) from error
    except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
        if _is_untrusted(error):
            raise _TransferError(_CERTIFICATE, transient=False) from error
        raise _TransferError(_PROXY if proxy else _OFFLINE, transient=True) from error
    except httpx2.HTTPError as error:
        raise _TransferError(_BROKEN, transient=True) from error
    raise _TransferError(_BROKEN, transient=True)


def _proxy_for(url: str) -> str | None:
    """Returns the system's proxy for a URL.

    GNOME and Clash write socks:// for SOCKS 5, which httpx refuses as it stands.
    """
    from urllib.request import getproxies, proxy_bypass

    scheme, _slash, host = url.split("/")[:3]
    proxies = getproxies()
    if not (proxy := proxies.get(scheme.rstrip(":")) or proxies.get("all")) or proxy_bypass(host):
        return None
    return re.sub(r"^socks://", "socks5h://", proxy) if "://" in proxy else f"http://{proxy}"


def _check_status(status: int, headers: Mapping[str, str]) -> None:
    if status in (407, 511):
        raise _TransferError(_PROXY if status == 407 else _OTHER_PAGE, transient=False)
    if status >= 500 or status in _TRANSIENT_STATUSES:
        wait = _seconds_until(headers.get("Retry-After", ""))
        reason = _RATE_LIMITED if status == 429 else _BUSY
        raise _TransferError(reason, wait <= _LONGEST_RETRY_AFTER, status, wait)
    if status >= 300:
        raise _TransferError(_REFUSED, transient=False, status=status)


def _seconds_until(retry_after: str) -> float:
    """Reads a Retry-After header, which gives seconds or a date. Anything else counts as 0."""
    with suppress(ValueError, OverflowError):
        return mktime_tz(date) - time.time() if (date := parsedate_tz(retry_after)) else float(retry_after)
    return 0


def _is_untrusted(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


_STAGING = ".download"
_ATTEMPTS = 2


@dataclass(frozen=True)
class Published:
    """A network's files on the Hub, pinned by revision and checksum."""

    title: str
    repository: str
    revision: str
    files: Mapping[str, tuple[int, str]]  # Size and SHA-256, by name.
    subfolder: str = ""
    # The size and SHA-256 of a file's tail, where that is usable by itself and so is fetched first.
    tails: Mapping[str, tuple[int, str]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(size for size, _checksum in self.files.values())

    @property
    def default_folder(self) -> Path:
        return (data_dir() / "backbone" / self.subfolder).absolute()

    def folder(self, chosen: Path | None = None) -> Path:
        """Returns the folder for these files: the user's, if it has them, or else the default one.

        A user's folder can serve several networks, each in its subfolder.
        """
        if not (named := chosen or os.environ.get(BACKBONE_VARIABLE)):
            return self.default_folder
        root = Path(named).absolute()
        if (root / self.subfolder).is_dir() or not self.subfolder:
            return root / self.subfolder
        return self.default_folder if self._missing(root) else root

    def is_ready(self, chosen: Path | None = None) -> bool:
        """Returns whether all files are intact. They are hashed once, and then known by size and date."""
        return not self._missing(self.folder(chosen))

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
        """Returns the file's tail if that has arrived, while the rest is still downloading."""
        path = self.folder(chosen) / _STAGING / f"{name}.tail"
        return path if _is_intact(path, *self.tails[name]) else None

    def was_begun(self) -> bool:
        return (self.default_folder / _STAGING).is_dir()

    def require_in(self, folder: Path) -> None:
        if missing := self._missing(folder):
            reason = _(
                "The folder {folder} has no intact {name}; "
                "name a folder that holds the files of {repository}, or name none to download them."
            )
            raise ModelError(reason.format(folder=folder, name=missing[-1], **vars(self)))

    def download(self, progress: Progress = no_progress, chosen: Path | None = None) -> None:
        """Fetches the missing files, resuming an earlier download. A user's folder is only checked."""
        from filelock import FileLock, Timeout

        if (folder := self.folder(chosen)) != self.default_folder:
            return self.require_in(folder)
        try:
            while self._missing(folder):  # Another window or command may be fetching them.
                folder.mkdir(parents=True, exist_ok=True)
                progress(0, self.size)
                with suppress(Timeout), FileLock(folder / ".lock", timeout=0.5):
                    self._fetch_missing(folder, progress)
        except HubError as error:
            reason = _(
                "{failure}, or copy the files of {repository} to a folder and name it with --backbone-dir."
            )
            raise ModelError(reason.format(failure=error, **vars(self))) from error
        except OSError as error:
            reason = _("{title} can't be saved in {folder} ({cause}); check its permissions and free space.")
            raise ModelError(reason.format(folder=folder, cause=error.strerror, **vars(self))) from error
        return None

    def _missing(self, folder: Path) -> list[str]:
        return [name for name, facts in self.files.items() if not _is_intact(folder / name, *facts)]

    def _fetch_missing(self, folder: Path, progress: Progress) -> None:
        missing, staging = self._missing(folder), folder / _STAGING
        staging.mkdir(exist_ok=True)
        needed = sum(self.files[name][0] + self.tails.get(name, (0,))[0] for name in missing)
        needed -= sum(path.stat().st_size for name in missing for path in staging.glob(f"{name}.*"))
        if needed > (free := shutil.disk_usage(folder).free):
            reason = _(
                "The disk is too full for {title}: {folder} needs {needed} and has {free}; free some space."
            )
            sizes = {"needed": describe_size(needed), "free": describe_size(free)}
            raise ModelError(reason.format(folder=folder, **sizes, **vars(self)))
        for name in missing:
            self._fetch(name, folder, progress)
        shutil.rmtree(staging, ignore_errors=True)
        progress(self.size, self.size)

    def _fetch(self, name: str, folder: Path, progress: Progress) -> None:
        from huggingface_hub import hf_hub_url

        url, (size, checksum) = hf_hub_url(self.repository, name, revision=self.revision), self.files[name]
        head, tail = (folder / _STAGING / f"{name}.{part}" for part in ("head", "tail"))
        tail_size, tail_checksum = self.tails.get(name, (0, sha256_hex(b"")))
        cut, done = size - tail_size, self.size - sum(self.files[other][0] for other in self._missing(folder))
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
        raise HubError(_("The file {name} arrived damaged twice; try another network", name=name))


def _is_intact(path: Path, size: int, checksum: str) -> bool:
    with suppress(OSError):
        if (status := path.stat()).st_size != size:
            return False
        key = sha256_hex(os.fsencode(path) + f"{status.st_mtime_ns}{checksum}".encode())
        stamp = cache_dir() / "backbone" / f"{key[:16]}.checked"
        if stamp.exists():
            return True
        if sha256_of(path) == checksum:
            with suppress(OSError):  # Without the stamp, the next check only takes longer.
                write_atomically(stamp, b"")
            return True
    return False
