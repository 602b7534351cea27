"""The demo: its photos, its own library and its board, and pictures of it for a computer with no display.

Import it late, as its drawing code and SciPy would slow every other start.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from filelock import FileLock
from PIL import Image, ImageOps
from PySide6.QtCore import QEventLoop, QTimer
from scipy.ndimage import gaussian_filter

from fashion_browser.demo import folders as drawing
from fashion_browser.demo.designs import DYES
from fashion_browser.demo.folders import StoryPhoto, write_story
from fashion_browser.desk import canvas
from fashion_browser.desk.boards import swatch_item
from fashion_browser.desk.cutouts import crop_of
from fashion_browser.exports.line_sheet import LineSheet, SheetEntry
from fashion_browser.exports.line_sheet_pages import write_pages
from fashion_browser.files import write_atomically
from fashion_browser.garments import WHOLE_BOX, Box
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.overlay import draw_overlay
from fashion_browser.imaging.scan import find_photos
from fashion_browser.imaging.silhouette import Silhouette
from fashion_browser.inference.model import Model
from fashion_browser.library.edits.boards import BoardStyle, CanvasItem
from fashion_browser.library.library import Library
from fashion_browser.library.query import Query
from fashion_browser.library.records import PieceRef
from fashion_browser.outputs import IsOriginal, check_output, output_file
from fashion_browser.translation import N_, _
from fashion_browser.ui.app import application
from fashion_browser.ui.browse.canvas.painting import with_text, with_unwrapped_text
from fashion_browser.ui.page import AppContext, Demo, demo_library_dir
from fashion_browser.ui.tasks import StageProgress
from fashion_browser.ui.thumbnails import ThumbnailLoader
from fashion_browser.ui.window import MainWindow
from fashion_browser.wording import label_text, label_title, percent

ARCHIVE_PHOTOS = 200
DATASET_PHOTOS = 180  # Few enough for Train to keep the landmarks, and so the vectors that Review stored.
_TO_DROP = ("Dress", "Tee", "Skirt", "Jacket")
_LOOK_TO_DROP = "street-look.jpg"


def open_demo(model: Model, progress: StageProgress) -> tuple[Library, Demo]:
    """Opens the demo's library, first doing whatever an earlier start left undone."""
    folder = demo_library_dir().parent
    folder.mkdir(parents=True, exist_ok=True)
    archive, to_drop, dataset = (folder / name for name in ("Drawn archive", "To drop", "Drawn dataset"))
    with FileLock(folder / "lock"):
        if not all(path.exists() for path in (folder / "drawn", archive, to_drop / _LOOK_TO_DROP, dataset)):
            drawing.write_demo_archive(archive, ARCHIVE_PHOTOS, partial(progress, _("Drawing the archive")))
            drawing.write_look(to_drop / _LOOK_TO_DROP, seed=9)
            for seed, category in enumerate(_TO_DROP, 100):
                drawing.write_demo_dataset(to_drop, 1, seed, categories=[category])
            report = partial(progress, _("Drawing a dataset"))
            drawing.write_flawed_dataset(dataset, DATASET_PHOTOS, 1, progress=report)
            write_atomically(folder / "drawn", b"")
        # It is opened twice, or Undo would take the board apart.
        with Library(demo_library_dir(), model) as library:
            story = {} if library.boards.all() else write_story(archive / "Autumn story")
            library.index([archive], lambda now: progress(_("Analysing the garments"), now.done, now.total))
            if story:
                _arrange_story(library, story)
            board = min(library.boards.all(), key=lambda board: board.id)
    found = find_photos(to_drop)
    in_order = [photo for name in _TO_DROP for photo in found if f"-{name.lower()}-" in photo.name]
    demo = Demo(archive, (to_drop / _LOOK_TO_DROP, *in_order), dataset / drawing.LABELS_FILE, board)
    return Library(demo_library_dir(), model), demo


# Each picture's centre, height and angle, from the bottom layer up.
_PLACEMENTS = {
    "look": (240 + 480j, 960, 0),
    "coat": (725 + 435j, 560, 0),
    "skirt": (1030 + 555j, 350, 0),
    "sweater": (1040 + 255j, 200, -4),
    "blouse": (1295 + 275j, 210, 4),
    "hat": (1295 + 65j, 85, 8),
    "bag": (1310 + 490j, 175, 0),
    "shoes": (1315 + 665j, 135, 0),
}
_LOOK_CROP = Box(1 / 6, 0, 5 / 6, 1)
_SWATCHES = {
    "camel": N_("Camel hair"),
    "burgundy": N_("Oxblood"),
    "cream": N_("Oatmeal"),
    "forest": N_("Pine"),
    "chocolate": N_("Bitter chocolate"),
}
_LEFT, _SWATCH_TOP, _SWATCH_SCALE = 530, 800, 0.72


def _arrange_story(library: Library, story: dict[str, StoryPhoto]) -> None:
    """Makes the board. Its outlines are the drawings' exact ones, so it needs no model and no download."""
    title = _("Autumn story")
    items = [_picture(library, story[name], *placement) for name, placement in _PLACEMENTS.items()]
    heading = with_unwrapped_text(CanvasItem("heading", 1, 1, text_size=76), title)
    items += canvas.in_rows([heading], _LEFT + 0j)
    swatches = [
        replace(swatch_item(f"#{bytes(DYES[dye]).hex()}"), text=_(name)) for dye, name in _SWATCHES.items()
    ]
    corner = complex(_LEFT, _SWATCH_TOP)
    items += canvas.scaled(canvas.in_rows(swatches, corner, np.inf, canvas.GAP / 2), _SWATCH_SCALE, corner)
    words = _("A long coat over pleats and a fine knit. Double-click a piece to find more like it.")
    note = with_text(CanvasItem("note", 230, 1, angle=-2, text_size=19), words)
    items.append(canvas.put_at(note, 1295 + 878j))
    board = library.boards.create(title).id
    library.canvases.change(board, title, canvas.stacked(items, ()), style=BoardStyle("A3"))


def _picture(library: Library, photo: StoryPhoto, centre: complex, height: float, angle: float) -> CanvasItem:
    photo_id, outline = library.photos.find(photo.path) or 0, None
    item = CanvasItem(
        "photo", 1, height, centre.real, centre.imag, angle % 360, photo=photo_id, crop=_LOOK_CROP
    )
    if photo.kind:
        # A little inside the mask, whose last pixels are half paper.
        outline = Silhouette.from_field(gaussian_filter(photo.mask.astype(np.float32), 1.5) - 0.7, WHOLE_BOX)
        item = replace(item, piece=PieceRef(photo.kind, outline.box), cut_out=True, crop=None)
        library.outlines.mend(photo_id, item.piece, outline)
    frame = crop_of(item, outline).scaled(*photo.mask.shape[::-1])
    return replace(item, width=height * frame.width / frame.height)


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
    tags = [best.name for best in analysis.categories[:1]] + [
        tag.name for tag in analysis.shown_attributes[:3]
    ]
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
