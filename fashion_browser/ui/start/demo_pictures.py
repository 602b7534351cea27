"""The demo as picture files, for a computer with no display."""

from pathlib import Path

from PIL import Image, ImageOps
from PySide6.QtCore import QEventLoop, QTimer

from fashion_browser.exports.line_sheet import LineSheet, SheetEntry
from fashion_browser.exports.line_sheet_pages import write_pages
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.overlay import draw_overlay
from fashion_browser.inference.model import Model
from fashion_browser.library.library import Library
from fashion_browser.library.query import Query
from fashion_browser.outputs import IsOriginal, check_output, output_file
from fashion_browser.ui.app import application
from fashion_browser.ui.grid.thumbnails import ThumbnailLoader
from fashion_browser.ui.page import AppContext
from fashion_browser.ui.start.demo import open_demo
from fashion_browser.ui.tasks import StageProgress
from fashion_browser.ui.window import MainWindow
from fashion_browser.wording import label_text, label_title, percent

_NEIGHBOURS = 7
_QUIET_TURNS, _TURN_MILLISECONDS = 8, 50


def write_demo_pictures(
    model: Model, out: Path, progress: StageProgress, force: bool, is_original: IsOriginal
) -> list[Path]:
    """Writes an overlay and a sheet of neighbours for each photo to drop, and a picture of the window."""
    check_output(out / "window.png", force=force, is_original=is_original)
    application("offscreen")
    library, demo = open_demo(model, progress)
    window = MainWindow()
    context = AppContext(library, model, demo)
    window.show_context(context)
    try:
        files = {
            photo: [out / folder / f"{photo.stem}.png" for folder in ("overlays", "neighbours")]
            for photo in demo.photos_to_drop
        }
        written = [path for pair in files.values() for path in pair]
        for path in written:
            check_output(path, force=force, is_original=is_original)
        for photo, (overlay_file, sheet_file) in files.items():
            with (
                output_file(overlay_file, force=force) as overlay,
                output_file(sheet_file, force=force) as sheet,
            ):
                _draw_search(library, photo, overlay, sheet)
        window.resize(1440, 900)
        window.show()
        settle(window, context)
        with output_file(out / "window.png", force=force) as draft:
            Image.fromqpixmap(window.grab()).save(draft)
    finally:
        window.shut_down()
    return [*written, out / "window.png"]


def settle(window: MainWindow, context: AppContext) -> None:
    """Runs the window until its work has ended and its thumbnails show."""
    quiet = 0
    while quiet < _QUIET_TURNS:  # One piece of work often starts the next.
        loop = QEventLoop()
        QTimer.singleShot(_TURN_MILLISECONDS, loop.quit)
        loop.exec()
        loading = any(loader.busy for loader in window.findChildren(ThumbnailLoader))
        quiet = 0 if context.busy or loading else quiet + 1


def _draw_search(library: Library, photo: Path, overlay_file: Path, sheet_file: Path) -> None:
    analysis = library.analyze(photo)
    overlay = draw_overlay(load_photo(photo), analysis)
    overlay.save(overlay_file)
    results = library.search(Query(photo, analysis=analysis), k=_NEIGHBOURS)
    tags = [best.name for best in analysis.categories[:1]] + [tag.name for tag in analysis.tags[:3]]
    entries = [_entry(overlay, "The query")] + [
        _entry(
            load_photo(record.path).image,
            f"{label_title(record.category or record.path.stem)}, {percent(score)}",
        )
        for record, score in zip(library.photos.records(results.ids), results.scores, strict=True)
    ]
    write_pages(sheet_file, LineSheet(", ".join(map(label_text, tags)), per_page=16), entries)


def _entry(picture: Image.Image, name: str) -> SheetEntry:
    return SheetEntry(lambda side: ImageOps.contain(picture, (side, side)), name=name)
