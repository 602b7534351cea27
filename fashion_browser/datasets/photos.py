"""From a photo's name in a label file to the file."""

import filecmp
import os
import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from fashion_browser.datasets.names import split_in_name
from fashion_browser.datasets.problems import RowError
from fashion_browser.datasets.source import LABEL_FOLDERS
from fashion_browser.imaging.scan import find_photos


class PhotoFinder:
    """Forgives backslashes, letter case, a missing extension or folder, and paths from another computer."""

    def __init__(self, root: Path) -> None:
        self._start = root
        self._root = root.parent if root.name.lower() in LABEL_FOLDERS else root

    def find(self, written: str, split: str = "") -> Path:
        """`split` chooses between photos of one name in train/ and test/."""
        name = written.strip().strip('"')
        if name.lower().startswith("file://"):
            name = re.sub(r"^/(?=[A-Za-z]:)", "", unquote(name[len("file://") :]))
        if not name:
            raise RowError("The row names no photo")
        for spelling in dict.fromkeys((name, name.replace("\\", "/"))):
            path = Path(os.path.normpath(self._start / spelling))
            with suppress(OSError):  # A name that is too long, for one.
                if path.is_file():
                    return path
        if re.match(r"https?://", name, re.IGNORECASE):
            raise RowError(f"“{name}” is a web address, not a photo on this computer")
        return self._search(name, split)

    def _search(self, name: str, split: str) -> Path:
        steps = re.split(r"[\\/]+", _folded(name))
        parts = tuple(step for step in steps if step not in ("", ".", "..")) or ("",)
        foreign = bool(re.match(r"[\\/]|[A-Za-z]:|\.\.", name))
        found: dict[int, list[Path]] = defaultdict(list)
        for folders, path in self._by_name.get(parts[-1], ()):
            shared = min(len(folders), len(parts) - 1)
            # "dress/1.jpg" must not find "skirt/1.jpg", nor the "1.jpg" beside the labels.
            complete = shared == len(parts) - 1 or foreign or parts[-shared - 2] == _folded(self._root.name)
            if complete and folders[len(folders) - shared :] == parts[-shared - 1 : -1]:
                found[shared].append(path)
        if not found:
            raise RowError(f"There is no photo “{name}” in {self._root}")
        best = found[max(found)]
        if len(best) > 1 and split:
            best = [path for path in best if split_in_name(path.parent) == split] or best
        if not all(filecmp.cmp(best[0], other, shallow=False) for other in best[1:]):
            raise RowError(
                f"“{name}” could be any of {len(best)} photos, so it needs its folder and extension"
            )
        return min(best, key=lambda path: len(path.parts))  # Copies, such as an export's, lie deeper.

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[tuple[str, ...], Path]]]:
        index = defaultdict(list)
        for path in find_photos(self._root) if self._root.is_dir() else ():
            folders = tuple(map(_folded, path.parts[len(self._root.parts) : -1]))
            for name in (path.name, path.stem):
                index[_folded(name)].append((folders, path))
        return index


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
