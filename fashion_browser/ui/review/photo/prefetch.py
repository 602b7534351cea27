"""Loads the photo on show, and the next few before they are asked for."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from PySide6.QtCore import QObject, Signal

from fashion_browser.errors import BackboneMissingError, PhotoError
from fashion_browser.inference.analysis import Analysis
from fashion_browser.ui.grid.source import Thumbnail
from fashion_browser.ui.review.sources import load_crop
from fashion_browser.ui.review.state import OpenReview
from fashion_browser.ui.tasks import Task, Worker

_SIDE = 1600
_KEPT = 10
_Value = TypeVar("_Value")


class Prefetcher(QObject):
    """Two threads, so that a photo that has yet to be analysed doesn't hold up the next picture."""

    loaded = Signal(int)

    def __init__(self, review: OpenReview, parent: QObject) -> None:
        super().__init__(parent)
        self._context, self._paths = review.context, review.session.source.paths
        self.pictures = _Cache(self._context.worker(self), self._picture, self.loaded.emit)
        self.analyses = _Cache(self._context.worker(self), self._analysis, self.loaded.emit)

    def want(self, rows: Sequence[int]) -> None:
        """The most urgent first."""
        self.pictures.want(rows)
        self.analyses.want(rows)

    def _picture(self, row: int) -> Thumbnail:
        try:
            return load_crop(self._paths[row], None, _SIDE, _SIDE)
        except PhotoError as error:
            return Thumbnail(problem=str(error))

    def _analysis(self, row: int) -> Analysis | None:
        try:
            return self._context.library.features.analyze(self._context.model, self._paths[row])
        except (PhotoError, BackboneMissingError):  # The audit reports both.
            return None


class _Cache(Generic[_Value]):
    def __init__(
        self, worker: Worker, load: Callable[[int], _Value], announce: Callable[[int], object]
    ) -> None:
        self._worker, self._load, self._announce = worker, load, announce
        self._values: dict[int, _Value] = {}  # Least recently wanted first.

    def get(self, row: int | None) -> _Value | None:
        return None if row is None else self._values.get(row)

    def clear(self) -> None:
        self._values.clear()

    def want(self, rows: Sequence[int]) -> None:
        self._values |= {row: self._values.pop(row) for row in dict.fromkeys(rows) if row in self._values}
        missing = [row for row in dict.fromkeys(rows) if row not in self._values]

        def load(task: Task) -> None:
            for row in missing:
                task.progress(0, 0)
                task.post(self._keep, row, self._load(row))

        self._worker.latest(load)

    def _keep(self, row: int, value: _Value) -> None:
        self._values[row] = value
        if len(self._values) > _KEPT:
            del self._values[next(iter(self._values))]
        self._announce(row)
