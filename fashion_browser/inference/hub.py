"""Bytes of a file on the Hugging Face Hub: the app's only use of the internet."""

import re
import ssl
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from fashion_browser.errors import ModelError
from fashion_browser.translation import N_, _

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
