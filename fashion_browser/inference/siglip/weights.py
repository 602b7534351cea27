"""SigLIP's weights: fetched once from their publisher, or taken from a folder, and checked."""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

from fashion_browser.errors import BackboneMissingError, ModelError
from fashion_browser.files import sha256_of, write_atomically
from fashion_browser.inference import hub
from fashion_browser.locations import BACKBONE_VARIABLE, cache_dir, data_dir, shipped_dir
from fashion_browser.progress import Progress, describe_size, no_progress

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
_REMEMBERED = "backbone-folder"
_ATTEMPTS = 2


def weights_dir(chosen: Path | None = None) -> Path:
    if folder := chosen or os.environ.get(BACKBONE_VARIABLE):
        return Path(folder).absolute()
    bundled = shipped_dir("models") / "siglip"
    if (bundled / CHECKPOINT).exists():
        return bundled
    with suppress(OSError):
        remembered = Path(os.fsdecode((data_dir() / _REMEMBERED).read_bytes()))
        if is_ready(remembered):
            return remembered
    return _own_dir()


def remember_folder(folder: Path) -> None:
    """Makes a user's copy the one to use, for as long as it is intact. Open models again afterwards."""
    _require_complete(folder)
    write_atomically(data_dir() / _REMEMBERED, os.fsencode(folder.absolute()))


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


def download(progress: Progress = no_progress, chosen: Path | None = None) -> None:
    """Fetch whatever is missing or damaged. Progress counts bytes. A user's folder is only checked."""
    from filelock import FileLock, Timeout

    folder = weights_dir(chosen)
    if folder != _own_dir():
        _require_complete(folder)
    if is_ready(folder):
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        while not is_ready(folder):  # Another window or command may be fetching them.
            progress(0, DOWNLOAD_SIZE)
            with suppress(Timeout), FileLock(folder / ".lock", timeout=0.5):
                _fetch_missing(folder, progress)
    except OSError as error:
        raise ModelError(
            f"The backbone can't be saved in {folder} ({error.strerror}); make sure that the folder "
            f"can be written to and has {describe_size(DOWNLOAD_SIZE)} free."
        ) from error


def _own_dir() -> Path:
    return (data_dir() / "backbone").absolute()


def _require_complete(folder: Path) -> None:
    if lacking := [name for name in FILES if not _is_intact(folder / name)]:
        raise ModelError(
            f"The folder {folder} has no intact {' or '.join(lacking)}; "
            f"name a folder that holds the files of {REPOSITORY}, or name none to download them."
        )


def _fetch_missing(folder: Path, progress: Progress) -> None:
    staging = folder / ".download"
    shutil.rmtree(staging, ignore_errors=True)  # What a killed download left.
    done = 0
    try:
        for name, (size, _) in FILES.items():
            if not _is_intact(folder / name):
                _fetch_checked(name, staging, done, progress)
            done += size
            progress(done, DOWNLOAD_SIZE)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _fetch_checked(name: str, staging: Path, done: int, progress: Progress) -> None:
    target = staging.parent / name
    for _ in range(_ATTEMPTS):
        fetched = hub.fetch(REPOSITORY, REVISION, name, staging, lambda n: progress(done + n, DOWNLOAD_SIZE))
        fetched.replace(target)
        if _is_intact(target):
            return
        target.unlink()
    raise ModelError(
        f"The backbone's {name} arrived damaged twice; try another network, or copy the files "
        f"of {REPOSITORY} to a folder and name it with --backbone-dir."
    )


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
    with suppress(OSError):  # Without the stamp, the next check only takes longer.
        write_atomically(stamp, b"")
    return True
