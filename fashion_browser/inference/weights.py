"""SigLIP's weights: fetched once from their publisher, or taken from a folder, and checked."""

import hashlib
import os
from pathlib import Path

from fashion_browser.errors import BackboneMissingError
from fashion_browser.files import sha256_of, write_atomically
from fashion_browser.locations import BACKBONE_VARIABLE, cache_dir, data_dir, shipped_dir
from fashion_browser.progress import Progress, no_progress

REPOSITORY = "google/siglip-base-patch16-224"
REVISION = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
CHECKPOINT = "model.safetensors"
TOKENIZER = "tokenizer.json"
# Size and SHA-256.
FILES = {
    TOKENIZER: (2_399_357, "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920"),
    CHECKPOINT: (812_672_320, "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8"),
}
DOWNLOAD_SIZE = sum(size for size, _ in FILES.values())


def weights_dir(chosen: Path | None = None) -> Path:
    if folder := chosen or os.environ.get(BACKBONE_VARIABLE):
        return Path(folder).absolute()
    bundled = shipped_dir("models") / "siglip"
    return bundled if (bundled / CHECKPOINT).exists() else data_dir() / "backbone"


def is_ready(chosen: Path | None = None) -> bool:
    """Reads the weights through once; after that it only looks at their size and date."""
    return all(_is_intact(weights_dir(chosen) / name) for name in FILES)


def checked_file(name: str, chosen: Path | None = None) -> Path:
    path = weights_dir(chosen) / name
    if not _is_intact(path):
        raise BackboneMissingError(
            f"The backbone's {name} is missing or damaged in {path.parent}; "
            f"download it again, or name a folder that holds the files of {REPOSITORY}."
        )
    return path


def download(progress: Progress = no_progress) -> None:
    """Fetch whatever is missing or damaged into `weights_dir()`. Progress counts bytes."""
    raise NotImplementedError


def _is_intact(path: Path) -> bool:
    size, checksum = FILES[path.name]
    if not path.is_file() or (status := path.stat()).st_size != size:
        return False
    seen = hashlib.sha256(os.fsencode(path) + f"{status.st_mtime_ns}{checksum}".encode()).hexdigest()
    stamp = cache_dir() / "backbone" / f"{seen[:16]}.checked"
    if stamp.exists():
        return True
    if sha256_of(path) != checksum:
        return False
    write_atomically(stamp, b"")
    return True
