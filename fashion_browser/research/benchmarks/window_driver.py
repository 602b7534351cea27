"""Uses the real window as a person would, and prints what it timed. `speed.py` runs it as a process."""

import itertools
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn, cast

from fashion_browser.workers import importing

with importing():  # As the command does.
    from fashion_browser.ui.app import application, run

from PySide6.QtCore import QMimeData, QPoint, Qt, QTimer, QUrl
from PySide6.QtGui import QDropEvent

from fashion_browser.garments import PARTS
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.preprocess import analysed_crop
from fashion_browser.library.query import NO_FILTERS, Filters
from fashion_browser.ui.browse.page import BrowsePage
from fashion_browser.ui.start import Launch
from fashion_browser.ui.window import MainWindow

# A script yields to let the event loop run until the timer's next tick.
_Script = Iterator[None]
_FINE_TICK_MS, _COARSE_TICK_MS = 2, 20
_PATIENCE_SECONDS = 300
_FRAME_SECONDS = 1 / 60
_DROPS = 10


class _Session:
    def __init__(self, plan: dict[str, Path]) -> None:
        self._plan, self._app = plan, application()
        self._timings: dict[str, Any] = {"platform": self._app.platformName()}
        self._script = self._use_library() if "library" in plan else self._use_demo()
        self._timer = QTimer(interval=_COARSE_TICK_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)
        self._timer.start()

    def _tick(self) -> None:
        try:
            next(self._script)
        except StopIteration:
            self._timer.stop()
            print(json.dumps(self._timings), flush=True)
            self._window.shut_down()
            self._app.exit()
        except Exception as error:
            _fail(repr(error))

    def _open(self) -> _Script:
        # Or an unexpected exception would wait in a dialog.
        sys.excepthook = lambda _, error, __: _fail(repr(error))
        self._window = window = next(w for w in self._app.topLevelWidgets() if isinstance(w, MainWindow))
        yield from _until(lambda: window.workspace is not None, "the pages")
        assert window.workspace
        self._page = page = cast(BrowsePage, window.workspace.page("browse"))
        self._grid = grid = page.results.grid
        page.context.noticed.connect(lambda notice: notice.problem and _fail(notice.text))
        yield from _until(lambda: len(grid.source) > 0 and not grid.loading, "the grid")

    def _use_demo(self) -> _Script:
        yield from self._open()
        results = self._page.results
        yield from self._search(photo=int(results.photos.ids[0]))
        yield from _until(lambda: results.photos.searched == results.photos.total, "indexing")
        self._timings |= {"ready_at": time.time(), "photos": results.photos.total}

    def _use_library(self) -> _Script:
        yield from self._open()
        self._timings["ready_at"] = time.time()
        self._timer.setInterval(_FINE_TICK_MS)
        self._timings["stalls_ms"] = {}
        yield from self._watch("scrolling", self._scroll())
        yield from self._watch("resizing", self._resize())
        yield from self._settle()
        self._categories = list(self._page.context.library.photos.counts(NO_FILTERS).categories)
        yield from self._watch("filtering", self._filter())
        yield from self._watch("idle", _pause(1))
        self._timer.setInterval(_COARSE_TICK_MS)
        yield from self._drop_photos()
        yield from self._search_every_way()
        self._timer.setInterval(_FINE_TICK_MS)
        yield from self._watch("indexing", self._index())

    def _watch(self, name: str, script: _Script) -> _Script:
        """Runs the script, and records the longest time between two ticks."""
        yield
        ticks = [time.perf_counter()]
        for _ in script:
            yield
            ticks.append(time.perf_counter())
        self._timings["stalls_ms"][name] = 1000 * max(b - a for a, b in itertools.pairwise(ticks))

    def _scroll(self) -> _Script:
        bar = self._grid.verticalScrollBar()
        for frame in range(90):  # The wheel, and then the bar dragged through the whole library.
            bar.setValue(bar.value() + 60 if frame < 45 else bar.maximum() * (89 - frame) // 45)
            yield from _pause(_FRAME_SECONDS)
        yield from _until(lambda: not self._grid.loading, "thumbnails")

    def _resize(self) -> _Script:
        for step in (*range(0, 400, 25), *range(400, -1, -25)):
            self._window.resize(1440 - step, 900 - step // 2)
            yield from _pause(2 * _FRAME_SECONDS)

    def _filter(self) -> _Script:
        by_category = [Filters(categories=frozenset([name])) for name in self._categories[:5]]
        for filters in (*by_category, NO_FILTERS):
            yield from self._search(filters=filters)
            yield from _until(lambda: not self._grid.loading, "thumbnails")

    def _index(self) -> _Script:
        page = self._page
        page.folders.add(self._plan["added"])
        yield from _until(lambda: bool(page.navigator.state.filters.folders), "the new folder")
        yield from self._search(filters=NO_FILTERS)
        for activity in itertools.cycle((self._scroll, self._filter, self._resize)):
            yield from activity()
            if activity == self._resize and not page.indexing.active:
                return

    def _drop_photos(self) -> _Script:
        model, shown = self._page.context.model, []
        self._page.results.photos_changed.connect(
            lambda found: shown.append(time.perf_counter()) if found.state.is_search else None
        )
        self._timings |= {"drops_ms": [], "passes_ms": []}
        for path in sorted(self._plan["dropped"].iterdir())[:_DROPS]:
            photo, preprocessing = load_photo(path), model.card.preprocessing
            whole = analysed_crop(photo.width, photo.height, None)
            pixels = preprocessing.pixels(preprocessing.resize(photo, whole))
            yield from self._settle()
            start = time.perf_counter()
            model.backbone.run(pixels)
            self._timings["passes_ms"].append(1000 * (time.perf_counter() - start))

            mime = QMimeData()
            mime.setUrls([QUrl.fromLocalFile(path)])
            buttons = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
            shown.clear()
            start = time.perf_counter()
            self._window.dropEvent(QDropEvent(QPoint(), Qt.DropAction.CopyAction, mime, *buttons))
            yield from _until(lambda: bool(shown), "a dropped photo's neighbours")
            self._timings["drops_ms"].append(1000 * (shown[0] - start))

    def _search_every_way(self) -> _Script:
        """Searches in every space, so that the peak memory includes each index."""
        analysis = self._page.panel.photo.shown_analysis
        for part in PARTS:
            if analysis and analysis.part_box(part):
                yield from self._search(part=part)
        yield from self._search(part=None, whole_look=True)
        if self._page.context.model.has_text:
            yield from self._search(photo=None, whole_look=False, words="red floral maxi dress")
        yield from self._search(photo=None, whole_look=False, words="")

    def _search(self, **changes: Any) -> _Script:
        page = self._page
        page.navigator.visit_with(**changes)
        yield from _until(lambda: page.results.photos.state == page.navigator.state, "results")

    def _settle(self) -> _Script:
        page = self._page
        yield from _until(
            lambda: not (page.context.busy or page.indexing.active or self._grid.loading), "quiet"
        )


def _pause(seconds: float) -> _Script:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield


def _until(condition: Callable[[], bool], awaited: str) -> _Script:
    for _ in _pause(_PATIENCE_SECONDS):
        yield
        if condition():
            return
    _fail(f"The window waited {_PATIENCE_SECONDS} s for {awaited}.")


def _fail(message: str) -> NoReturn:
    print(message, file=sys.stderr, flush=True)
    os._exit(1)


def main(plan: dict[str, Path]) -> None:
    _session = _Session(plan)  # Held, so that its timer lives.
    run(Launch(plan.get("library"), plan["model"], plan["backbone_dir"]), demo="library" not in plan)


if __name__ == "__main__":
    main({name: Path(path) for name, path in json.loads(sys.argv[1]).items()})
