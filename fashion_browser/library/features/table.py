"""Stored features, lined up with a caller's list of paths."""

import errno
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from fashion_browser.errors import LibraryError, PhotoError
from fashion_browser.garments import Box
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.features import Features
from fashion_browser.inference.model import Model
from fashion_browser.library.storage.features.feature_rows import FeatureRows
from fashion_browser.translation import _
from fashion_browser.wording import describe_size


class FeatureTable:
    """One row a path. Only the vectors are held; the rest is read from the store when asked for."""

    def __init__(
        self, rows: FeatureRows, model: Model, boxes: Sequence[Box | None], out: Path | None
    ) -> None:
        self._rows, self._model, self._boxes = rows, model, boxes
        count = len(boxes)
        self.vectors = _matrix(count, model.card.layout.size, out)  # float16; zeros where not ready.
        self.ready = np.zeros(count, bool)
        self.errors: dict[int, str] = {}  # A sentence, by row.
        self.contents = np.zeros(count, np.int64)  # Equal for identical files; 0 where not ready.
        self.sizes = np.zeros((count, 2), np.int32)  # Width and height, upright.

    def __len__(self) -> int:
        return len(self.ready)

    def fill(self, row: int, content: int, vector: np.ndarray, width: int, height: int) -> None:
        self.vectors[row], self.contents[row], self.sizes[row] = vector, content, (width, height)
        self.ready[row] = True
        self.errors.pop(row, None)

    def features(self, row: int) -> Features:
        stored = self._rows.get(self._model, int(self.contents[row]), self._boxes[row])
        if stored is None:
            raise PhotoError(
                self.errors.get(row) or _("This photo hasn't been analysed yet; try again shortly.")
            )
        return stored.features

    def analysis(self, row: int) -> Analysis:
        width, height = self.sizes[row].tolist()
        return self._model.describe(self.features(row), width, height, self._boxes[row])

    def analyses(self, rows: Iterable[int]) -> Iterator[Analysis]:
        return map(self.analysis, rows)


def _matrix(count: int, size: int, out: Path | None) -> np.ndarray:
    if out is None:
        return np.zeros((count, size), np.float16)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        # A mapped file that outgrows its disk kills the process, so the room is checked first.
        if shutil.disk_usage(out.parent).free < 2 * count * size:
            raise OSError(errno.ENOSPC, "No space left")
        return np.lib.format.open_memmap(out, "w+", np.float16, (count, size))
    except OSError as error:
        raise LibraryError(
            _("{path} can't be written ({cause}); it needs {size} in a folder that you may change.").format(
                path=out, cause=error.strerror, size=describe_size(2 * count * size)
            )
        ) from error
