"""SigLIP's files, and the folder that they are in: chosen, bundled, remembered or downloaded to."""

import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from fashion_browser.files import write_atomically
from fashion_browser.inference.downloads import Published
from fashion_browser.locations import data_dir, shipped_dir
from fashion_browser.progress import Progress, no_progress

REPOSITORY = "google/siglip-base-patch16-224"
REVISION = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
CHECKPOINT = "model.safetensors"
TOKENIZER = "tokenizer.json"
PUBLISHED = Published(
    "SigLIP",
    REPOSITORY,
    REVISION,
    files={
        TOKENIZER: (2_399_357, "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920"),
        CHECKPOINT: (812_672_320, "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8"),
    },
    # The picture encoder, which is all that indexing needs.
    tails={CHECKPOINT: (371_536_896, "89850951e5b57d1446b847d41cc1bbb5290aa0cf75d58d6df26b9ad3245cb632")},
)
DOWNLOAD_SIZE = PUBLISHED.size
_REMEMBERED = "backbone-folder"


def weights_dir(chosen: Path | None = None) -> Path:
    if (folder := PUBLISHED.folder(chosen)) != PUBLISHED.default_folder or chosen:
        return folder
    bundled = shipped_dir("models") / "siglip"
    if (bundled / CHECKPOINT).exists():
        return bundled
    with suppress(OSError):
        remembered = Path(os.fsdecode((data_dir() / _REMEMBERED).read_bytes()))
        if is_ready(remembered):
            return remembered
    return folder


def remember_folder(folder: Path) -> None:
    """Makes a user's copy the one to use, for as long as it is intact. Open models again afterwards."""
    PUBLISHED.require_in(folder)
    write_atomically(data_dir() / _REMEMBERED, os.fsencode(folder.absolute()))


def is_ready(chosen: Path | None = None) -> bool:
    return PUBLISHED.is_ready(weights_dir(chosen))


def has_picture_half(chosen: Path | None = None) -> bool:
    return bool(PUBLISHED.checked_tail(CHECKPOINT, weights_dir(chosen))) or is_ready(chosen)


def open_picture_half(chosen: Path | None = None) -> BinaryIO:
    """Opens a file that ends as the checkpoint does, so seek from its end."""
    with suppress(OSError):  # The download may end, and clear it away, just now.
        if tail := PUBLISHED.checked_tail(CHECKPOINT, weights_dir(chosen)):
            return tail.open("rb")
    return checked_file(CHECKPOINT, chosen).open("rb")


def checked_file(name: str, chosen: Path | None = None) -> Path:
    return PUBLISHED.checked_file(name, weights_dir(chosen))


def download(progress: Progress = no_progress, chosen: Path | None = None) -> None:
    """Fetches whatever is missing. Progress counts bytes."""
    PUBLISHED.download(progress, weights_dir(chosen))


def download_picture_half(progress: Progress) -> None:
    """Fetches just the picture encoder. `download` carries on from there."""

    class EnoughError(Exception):
        pass

    half = PUBLISHED.files[TOKENIZER][0] + PUBLISHED.tails[CHECKPOINT][0]

    def watch(done: int, total: int) -> None:
        progress(min(done, half), half)
        if done > half:
            raise EnoughError

    with suppress(EnoughError):
        download(watch)
