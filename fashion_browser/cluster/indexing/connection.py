"""Joins a Ray cluster that is already running. Nothing here starts one."""

import logging
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from urllib.parse import urlsplit

from fashion_browser.cluster.extra import ClusterError, importing_extra

_ANSWER_SECONDS = 5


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
def joined(head: Head) -> Iterator[None]:
    """Connects Ray to the cluster for the length of the block."""
    if not head.answers():
        raise ClusterError(
            f"No cluster answers at {head.address}; check the address, and that Ray is running."
        )
    # Ray reads these as it is imported.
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
            yield
        finally:
            ray.shutdown()
