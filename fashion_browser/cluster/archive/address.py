"""Where an archive is, and the token that opens it."""

import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from fashion_browser.cluster.extra import ClusterError, importing_extra
from fashion_browser.translation import _

TOKEN_VARIABLE = "FASHION_BROWSER_ARCHIVE_TOKEN"
_KEYRING_SERVICE = "fashion-browser"
_PORTS = {"http": 19530, "tcp": 19530, "https": 443}


def archive_uri(typed: str) -> str:
    """One spelling for each archive. No message repeats what was typed, which may hold a password."""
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
    """Milvus Lite then runs inside this process."""
    return "://" not in uri


def token_for(uri: str) -> str:
    if (token := os.environ.get(TOKEN_VARIABLE, "").strip()) or is_file(uri):
        return token
    with importing_extra():
        import keyring
    with suppress(keyring.errors.KeyringError):  # A server has none.
        return keyring.get_password(_KEYRING_SERVICE, uri) or ""
    return ""


def keep_token(uri: str, token: str) -> bool:
    """False where this system has no keyring."""
    with importing_extra():
        import keyring
    with suppress(keyring.errors.KeyringError):
        keyring.set_password(_KEYRING_SERVICE, uri, token)
        return True
    return False
