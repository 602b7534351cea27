"""One file from the Hugging Face Hub: the app's only use of the network."""

import errno
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fashion_browser.errors import CancelledError, ModelError

_CHUNK_SIZE = 1 << 20
_ANSWER_SECONDS = 8


def fetch(repository: str, revision: str, name: str, folder: Path, received: Callable[[int], None]) -> Path:
    """`received` gets the count of bytes so far, and may raise CancelledError."""
    import huggingface_hub
    from huggingface_hub import constants

    # Xet reports from its own threads, so it can't be cancelled. Large chunks make a slow line look dead.
    constants.HF_HUB_DISABLE_XET = True
    constants.DOWNLOAD_CHUNK_SIZE = _CHUNK_SIZE
    constants.HF_HUB_DISABLE_TELEMETRY = True
    huggingface_hub.logging.set_verbosity_error()

    class Counter:
        """Stands in for the hub's progress bar."""

        def __init__(self, initial: int = 0, **_: object) -> None:
            self._count = initial

        def update(self, count: int) -> None:
            self._count += count
            received(self._count)

        def __enter__(self) -> "Counter":
            return self

        def __exit__(self, *_: object) -> None:
            pass

    bar: Any = Counter
    try:
        path = huggingface_hub.hf_hub_download(
            repository,
            name,
            revision=revision,
            local_dir=folder,
            token=False,
            force_download=True,  # Which also spares half a minute of retries when there is no network.
            etag_timeout=_ANSWER_SECONDS,
            tqdm_class=bar,
        )
    except CancelledError:
        raise
    except Exception as error:  # From the hub, its HTTP client, a proxy or the disk.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EACCES, errno.EROFS):
            raise
        raise ModelError(
            f"The backbone couldn't be downloaded; connect to the internet and try again, or copy the files "
            f"of {repository} to a folder and name it with --backbone-dir."
        ) from error
    return Path(path)
