"""An archive's address and token. The window imports this at start, so it must not import pymilvus."""

import os
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from fashion_browser.cluster import importing_extra
from fashion_browser.errors import ClusterError
from fashion_browser.translation import _

TOKEN_VARIABLE = "FASHION_BROWSER_ARCHIVE_TOKEN"
_KEYRING_SERVICE = "fashion-browser"
_PORTS = {"http": 19530, "tcp": 19530, "https": 443}


def archive_uri(typed: str) -> str:
    """Returns an address in its canonical form. No message repeats it, since it may hold a password."""
    typed = typed.strip()
    if typed.endswith(".db") and "://" not in typed:
        return str(Path(typed).expanduser().absolute())
    with suppress(ValueError):
        parts = urlsplit(typed if "://" in typed else f"http://{typed}")
        if "@" in typed or parts.query or parts.fragment:
            reason = _("An address mustn't hold a password or token; put it in the keyring or in {variable}.")
            raise ClusterError(reason.format(variable=TOKEN_VARIABLE))
        if parts.scheme in _PORTS and (host := parts.hostname) and " " not in host:
            host, port = f"[{host}]" if ":" in host else host, parts.port or _PORTS[parts.scheme]
            return f"{parts.scheme}://{host}:{port}{parts.path.rstrip('/')}"
    raise ClusterError(_("That is no archive's address; give one such as http://archive.example:19530."))


def is_file(uri: str) -> bool:
    """Returns whether the archive is a Milvus Lite file, which is opened inside this process."""
    return "://" not in uri


def is_on_another_machine(uri: str) -> bool:
    """Returns False only for a file or a loopback address. No name is looked up."""
    if is_file(uri) or (host := urlsplit(uri).hostname) == "localhost":
        return False
    with suppress(ValueError):
        return not ip_address(host or "").is_loopback
    return True


def token_for(uri: str) -> str:
    if (token := os.environ.get(TOKEN_VARIABLE, "").strip()) or is_file(uri):
        return token
    with importing_extra():
        import keyring
    with suppress(keyring.errors.KeyringError):  # A headless server has no keyring.
        return keyring.get_password(_KEYRING_SERVICE, uri) or ""
    return ""


def keep_token(uri: str, token: str) -> bool:
    """Saves the token in the system's keyring. Returns False where there is no keyring."""
    with importing_extra():
        import keyring
    with suppress(keyring.errors.KeyringError):
        keyring.set_password(_KEYRING_SERVICE, uri, token)
        return True
    return False
