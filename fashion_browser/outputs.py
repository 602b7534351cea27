"""The one rule for every file that a user asks for: whole or not at all, and nothing is replaced unasked."""

import itertools
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fashion_browser.errors import OutputError
from fashion_browser.files import draft_path, true_path
from fashion_browser.translation import _

# Tells whether a path is a photo of the library or of the dataset, such as `library.photos.find`.
IsOriginal = Callable[[Path], object]


@contextmanager
def output_file(path: Path, *, force: bool, is_original: IsOriginal | None = None) -> Iterator[Path]:
    """Yields a draft's path, with the same suffix. The draft replaces the file when the block ends.

    `force` is `--force`, or a yes in the window. A replaced file keeps its permissions and the links to it.
    """
    check_output(path, force=force, is_original=is_original)
    target = Path(os.path.realpath(path))
    draft = draft_path(target.parent, path.suffix)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        check_output(path, force=force)  # A slow export gives another program time to take the name.
        _keep_permissions(target, draft)
        draft.replace(target)
    except (FileExistsError, NotADirectoryError) as error:
        reason = _("{path} can't be written, as a file is in the way of its folder; choose another name.")
        raise OutputError(reason.format(path=path)) from error
    except OSError as error:
        reason = _(
            "{path} can't be written ({cause}); free some space, or choose a folder that you may change."
        )
        raise OutputError(reason.format(path=path, cause=error.strerror or error)) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def check_output(path: Path, *, force: bool, is_original: IsOriginal | None = None) -> None:
    """Raises what `output_file` would, so that a caller can refuse before it starts slow work."""
    try:
        mode = path.stat().st_mode
    except OSError:
        return
    if not stat.S_ISREG(mode):
        reason = _("{path} is a folder or a device; name a file.")
    elif is_original and any(map(is_original, {path.absolute(), true_path(path)})):
        reason = _("{path} is one of your photos, which are never replaced; choose another name.")
    elif not (mode & 0o222 and os.access(path, os.W_OK)):
        reason = _("{path} is read-only; unlock it, or choose another name.")
    elif not force:
        reason = _("{path} exists; choose another name, or add --force to replace it.")
    else:
        return
    raise OutputError(reason.format(path=path))


def path_for(data: bytes, wanted: Path) -> Path:
    """Returns a free name like `wanted`, or that of a file which already has these bytes."""

    def suits(path: Path) -> bool:
        if path.is_file():
            return path.stat().st_size == len(data) and path.read_bytes() == data
        return not os.path.lexists(path)

    numbered = (wanted.with_stem(f"{wanted.stem} ({number})") for number in itertools.count(2))
    return next(filter(suits, itertools.chain([wanted], numbered)))


def _keep_permissions(old: Path, new: Path) -> None:
    with suppress(OSError, AttributeError):  # Windows has no chown.
        os.chown(new, -1, old.stat().st_gid)
    with suppress(OSError):  # There is no old file, or its drive keeps no permissions.
        shutil.copystat(old, new)
    os.utime(new)
