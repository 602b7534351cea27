"""Browse's commands on cut-outs: mending one, and handing it to other programs as a transparent PNG."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QMimeData
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from fashion_browser.desk import cutouts
from fashion_browser.desk.canvas import Canvas, Items
from fashion_browser.desk.pieces import UNREACHABLE
from fashion_browser.errors import FashionBrowserError, PhotoError
from fashion_browser.garments import PIECE_KINDS, Box
from fashion_browser.imaging.decode import Photo, load_photo
from fashion_browser.imaging.silhouette import Silhouette
from fashion_browser.inference.tracing import TRACING_SIDE, Tracer
from fashion_browser.library.edits.boards import CanvasItem
from fashion_browser.library.library import Library
from fashion_browser.library.records import PieceRef, SkippedFile
from fashion_browser.translation import _
from fashion_browser.ui import mending
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.drag_drop import CUT_OUT_FORMAT, files_mime, start_drag
from fashion_browser.ui.mending import Draft, MendingSource
from fashion_browser.ui.painting import to_qimage
from fashion_browser.ui.tasks import Task
from fashion_browser.wording import plural

_MOST_HANDED_OVER = 50


class CutoutCommands:
    """Acts on the canvas's selected pictures or, elsewhere, on the chosen piece of the photo on show."""

    def __init__(self, browse: BrowseContext, canvas: Canvas, selected: Callable[[], Items]) -> None:
        """`selected` returns the canvas's selected pictures, and none while it is hidden."""
        self._browse, self._library = browse, browse.library
        self._canvas, self._selected = canvas, selected
        self._worker = browse.app.worker(browse.page)
        on = browse.commands.on
        self.mend = on(self._one_target, _("Mend the outline…"), self._mend, "Ctrl+Shift+X", "magic-wand")
        self.copy = on(self._targets, _("Copy the cut-out"), self._copy, "Ctrl+Shift+C")
        self.save = on(self._one_target, _("Save the cut-out…"), self._save)
        browse.commands.add("edit/pieces", self.mend)
        browse.commands.add("edit/clipboard", self.copy)
        browse.commands.add("photo/share", self.mend, self.copy, self.save)
        browse.commands.add("export/photos", self.save)

    def copy_selected(self) -> bool:
        """Copies the canvas's selection if any of it is cut out or cropped, and returns whether it did."""
        if is_cut := any(item.cut_out or item.crop or item.piece for item in self._selected()):
            self._copy(self._selected())
        return is_cut

    def drag_selected(self) -> None:
        """Offers the canvas's selected pictures to the program that the pointer is over."""
        if items := self._selected():
            self._hand_over(items, partial(start_drag, self._browse.page))

    def tell_of_rough_outlines(self) -> None:
        app, page = self._browse.app, self._browse.page
        offer = mending.download_offer(), lambda: mending.SegmenterDownload(app, page).open()
        app.notify(_("Cut-outs are rough until Segment Anything is downloaded."), offer, problem=True)

    def _mend(self, item: CanvasItem) -> None:
        library, on_canvas = self._library, bool(self._selected())
        tools = mending.PieceTools(partial(_figure_outline, library, item), partial(_kind_in_box, library))
        load = partial(_mending_source, library, item)
        dialog = mending.MendingDialog(self._browse.app, self._browse.page, load, tools)
        dialog.tools["crop"].setVisible(on_canvas)
        dialog.mended.connect(partial(self._save_outline, item, on_canvas))
        dialog.open()

    def _targets(self) -> Items | None:
        photo = self._browse.viewed
        if self._selected() or not photo.record:
            return self._selected() or None
        piece = photo.piece_ref(photo.chosen_index)
        return [CanvasItem("photo", 1, 1, photo=photo.record.id, piece=piece, cut_out=True)]

    def _one_target(self) -> CanvasItem | None:
        return items[0] if (items := self._targets()) and len(items) == 1 else None

    def _save_outline(self, item: CanvasItem, on_canvas: bool, draft: Draft) -> None:
        is_new = draft.subject == "new" and bool(draft.silhouette)
        piece = item.piece if draft.subject == "same" else None
        piece = PieceRef(draft.kind or PIECE_KINDS[0], draft.silhouette.box) if is_new else piece
        cutting = cutouts.Cutting(piece, draft.silhouette or None, draft.crop, is_new, draft.rough)

        def show(mended: CanvasItem) -> None:
            if on_canvas and mended != item and item in self._selected():
                self._canvas.put(_("Mend the outline"), [mended])
            elif is_new and not on_canvas:
                self._browse.navigator.search_photo(item.photo or 0, piece=piece)

        self._browse.edits.apply(partial(cutouts.save_cutting, self._library, item, cutting), then=show)

    def _copy(self, items: Items) -> None:
        def copied(mime: QMimeData, _image: QImage | None) -> None:
            message = plural("Copied {count} cut-out.", "Copied {count} cut-outs.", len(mime.urls()))
            QApplication.clipboard().setMimeData(mime)
            self._browse.app.notify(message)

        self._hand_over(items, copied)

    def _hand_over(self, items: Items, use: Callable[[QMimeData, QImage | None], None]) -> None:
        """Passes the items to `use` as PNG files, and a single one as a picture too."""

        def prepare(task: Task) -> None:
            files, last = cutouts.scratch_files(self._library, items[:_MOST_HANDED_OVER])
            png, image = (b"", None) if len(files) > 1 else (files[0].read_bytes(), to_qimage(last.image))
            task.post(hand_over, files, png, image, last.rough)

        def hand_over(files: list[Path], png: bytes, image: QImage | None, rough: bool) -> None:
            mime = files_mime(files, image)
            mime.setData(CUT_OUT_FORMAT, b"1")  # Or the window would search by its own drag.
            if image:
                # A bitmap on the clipboard may lose its transparency, so the PNG goes too, by both its names.
                for name in ("image/png", 'application/x-qt-windows-mime;value="PNG"'):
                    mime.setData(name, png)
            use(mime, image)
            if rough:
                self.tell_of_rough_outlines()

        self._worker.latest(prepare)

    def _save(self, item: CanvasItem) -> None:
        def write(out: Path, _progress: object) -> list[SkippedFile]:
            return cutouts.save_item(self._library, item, out, force=True)

        def ask(name: str) -> None:
            self._browse.exports.save_as(_("Save the cut-out"), name, ".png", write)

        self._worker.latest(lambda _task: cutouts.name_of(self._library, item), ask)


def _mending_source(library: Library, item: CanvasItem) -> MendingSource:
    """Returns the photo and the outline that the mending tool starts from."""
    record = library.photos.record(item.photo or 0)
    if record.offline:
        raise PhotoError(_(UNREACHABLE))
    photo, pieces = load_photo(record.path, TRACING_SIDE), cutouts.pieces_of(library, record)
    if not (item.cut_out or item.piece):
        return MendingSource(photo, Draft(subject="new", crop=item.crop), None, pieces)
    if stored := library.outlines.of(record, item.piece):
        return MendingSource(photo, Draft(stored, crop=item.crop), None, pieces)
    rough = Draft(cutouts.quick_outline(library, record, item.piece), crop=item.crop, rough=True)
    trace = partial(cutouts.trace, library, record=record, piece=item.piece)
    return MendingSource(photo, rough, trace, pieces)


def _figure_outline(library: Library, item: CanvasItem, tracer: Tracer | None) -> Silhouette:
    """Returns the outline of the whole person in the item's photo."""
    record = library.photos.record(item.photo or 0)
    if stored := library.outlines.of(record, None):
        return stored
    if tracer:
        return cutouts.trace(library, tracer, record, None)
    return cutouts.quick_outline(library, record, None)


def _kind_in_box(library: Library, photo: Photo, box: Box) -> str:
    try:
        return library.required_model().extract_piece(photo, box=box.scaled(photo.width, photo.height)).kind
    except FashionBrowserError:  # This model finds no pieces, and the user can choose.
        return PIECE_KINDS[0]
