"""Browse's commands on cut-outs: mending one, and handing it to other programs as a transparent PNG."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QMimeData, QObject, Qt, QUrl
from PySide6.QtGui import QDrag, QImage, QPixmap
from PySide6.QtWidgets import QApplication

from fashion_browser.desk import cutouts
from fashion_browser.errors import FashionBrowserError, PhotoError
from fashion_browser.garments import PIECE_KINDS, Box
from fashion_browser.imaging.decode import Photo, load_photo
from fashion_browser.imaging.silhouette import Silhouette
from fashion_browser.inference.sam.tracing import TRACING_SIDE, Tracer
from fashion_browser.library.edits.boards import CanvasItem
from fashion_browser.library.library import Library
from fashion_browser.library.records import PieceRef, SkippedFile
from fashion_browser.translation import _
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.drag_drop import CUT_OUT_FORMAT
from fashion_browser.ui.mending import (
    Draft,
    MendingDialog,
    Opening,
    PieceTools,
    SegmenterDownload,
    download_offer,
)
from fashion_browser.ui.painting import to_qimage
from fashion_browser.wording import plural

_MOST_HANDED_OVER = 50
_DRAGGED_HEIGHT = 96


class CutoutActions(QObject):
    """Acts on the canvas's selected pictures or, elsewhere, on the chosen piece of the photo on show."""

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__(browse.page)
        self._browse, self._context, self._library = browse, browse.context, browse.context.library
        self._worker = browse.context.worker(self)
        # The canvas replaces these two.
        self.selected: Callable[[], Sequence[CanvasItem]] = tuple
        self.put: Callable[[str, Sequence[CanvasItem]], object] = lambda _label, _items: None
        on = browse.commands.on
        self.mend = on(self._one, _("Mend the outline…"), self.open_tool, "Ctrl+Shift+X", "magic-wand")
        self.copy = on(self._targets, _("Copy the cut-out"), self._copy, "Ctrl+Shift+C")
        self.save = on(self._one, _("Save the cut-out…"), self._save)
        browse.commands.add("edit/pieces", self.mend)
        browse.commands.add("edit/clipboard", self.copy)
        browse.commands.add("photo/share", self.mend, self.copy, self.save)
        browse.commands.add("export/photos", self.save)

    def copy_selected(self) -> bool:
        """Copies the canvas's selection if any of it is cut out or cropped, and returns whether it did."""
        if is_cut := any(item.cut_out or item.crop or item.piece for item in self.selected()):
            self._copy(self.selected())
        return is_cut

    def drag_selected(self) -> None:
        """Offers the canvas's selected pictures to the program that the pointer is over."""

        def start(mime: QMimeData) -> None:
            if QApplication.mouseButtons() & Qt.MouseButton.LeftButton:
                drag = QDrag(self._browse.page)
                drag.setMimeData(mime)
                if mime.hasImage():
                    smooth = Qt.TransformationMode.SmoothTransformation
                    drag.setPixmap(QPixmap(QImage(mime.imageData()).scaledToHeight(_DRAGGED_HEIGHT, smooth)))
                drag.exec(Qt.DropAction.CopyAction)

        if items := self.selected():
            self._hand_over(items, start)

    def tell_of_rough_outlines(self) -> None:
        offer = download_offer(), lambda: SegmenterDownload(self._context, self._browse.page).open()
        self._context.notify(
            _("Cut-outs are rough until Segment Anything is downloaded."), offer, problem=True
        )

    def open_tool(self, item: CanvasItem) -> None:
        library, on_canvas = self._library, bool(self.selected())
        tools = PieceTools(partial(_figure, library, item), partial(_kind_in, library))
        dialog = MendingDialog(self._context, self._browse.page, partial(_opening, library, item), tools)
        dialog.tools["crop"].setVisible(on_canvas)
        dialog.mended.connect(partial(self._keep, item, on_canvas))
        dialog.open()

    def _targets(self) -> Sequence[CanvasItem] | None:
        photo = self._browse.photo
        if self.selected() or not (photo.decoded and photo.decoded.record):
            return self.selected() or None
        piece = photo.piece_record.ref if photo.piece_record else None
        return [CanvasItem("photo", 1, 1, photo=photo.decoded.record.id, piece=piece, cut_out=True)]

    def _one(self) -> CanvasItem | None:
        return items[0] if (items := self._targets()) and len(items) == 1 else None

    def _keep(self, item: CanvasItem, on_canvas: bool, draft: Draft) -> None:
        is_new = draft.subject == "new" and bool(draft.silhouette)
        piece = item.piece if draft.subject == "same" else None
        piece = PieceRef(draft.kind or PIECE_KINDS[0], draft.silhouette.box) if is_new else piece
        cutting = cutouts.Cutting(piece, draft.silhouette or None, draft.crop, is_new, draft.rough)

        def show(mended: CanvasItem) -> None:
            if on_canvas and mended != item and item in self.selected():
                self.put(_("Mend the outline"), [mended])
            elif is_new and not on_canvas:
                self._browse.navigator.search_photo(item.photo or 0, piece=piece)

        self._browse.edits.apply(partial(cutouts.save_cutting, self._library, item, cutting), then=show)

    def _copy(self, items: Sequence[CanvasItem]) -> None:
        def copied(mime: QMimeData) -> None:
            message = plural("Copied {count} cut-out.", "Copied {count} cut-outs.", len(mime.urls()))
            QApplication.clipboard().setMimeData(mime)
            self._context.notify(message)

        self._hand_over(items, copied)

    def _hand_over(self, items: Sequence[CanvasItem], use: Callable[[QMimeData], None]) -> None:
        """Passes the items to `use` as PNG files, and a single one as a picture too."""

        def prepare() -> tuple[list[Path], bytes, QImage | None, bool]:
            files, last = cutouts.scratch_files(self._library, items[:_MOST_HANDED_OVER])
            if len(files) > 1:
                return files, b"", None, last.rough
            return files, files[0].read_bytes(), to_qimage(last.image), last.rough

        def done(prepared: tuple[list[Path], bytes, QImage | None, bool]) -> None:
            (files, png, image, rough), mime = prepared, QMimeData()
            mime.setUrls([QUrl(path.as_uri()) for path in files])
            mime.setData(CUT_OUT_FORMAT, b"1")  # Or the window would search by its own drag.
            if image:
                # A bitmap on the clipboard may lose its transparency, so the PNG goes too, by both its names.
                for name in ("image/png", 'application/x-qt-windows-mime;value="PNG"'):
                    mime.setData(name, png)
                mime.setImageData(image)
            use(mime)
            if rough:
                self.tell_of_rough_outlines()

        self._worker.latest(lambda _task: prepare(), done)

    def _save(self, item: CanvasItem) -> None:
        def ask(name: str) -> None:
            if out := self._browse.exports.ask_path(_("Save the cut-out"), name, ".png"):
                self._browse.exports.run(lambda _progress: write(out), out)

        def write(out: Path) -> list[SkippedFile]:
            return cutouts.save_item(self._library, item, out, force=True)

        self._worker.latest(lambda _task: cutouts.name_of(self._library, item), ask)


def _opening(library: Library, item: CanvasItem) -> Opening:
    record = library.photos.record(item.photo or 0)
    if record.offline:
        raise PhotoError(_("This photo can't be read; plug in its drive, or locate its folder."))
    photo, pieces = load_photo(record.path, TRACING_SIDE), cutouts.pieces_of(library, record)
    if not (item.cut_out or item.piece):
        return Opening(photo, Draft(subject="new", crop=item.crop), None, pieces)
    if stored := library.outlines.of(record, item.piece):
        return Opening(photo, Draft(stored, crop=item.crop), None, pieces)
    rough = Draft(cutouts.quick_outline(library, record, item.piece), crop=item.crop, rough=True)
    return Opening(photo, rough, lambda tracer: cutouts.trace(library, tracer, record, item.piece), pieces)


def _figure(library: Library, item: CanvasItem, tracer: Tracer | None) -> Silhouette:
    record = library.photos.record(item.photo or 0)
    if stored := library.outlines.of(record, None):
        return stored
    return (
        cutouts.trace(library, tracer, record, None)
        if tracer
        else cutouts.quick_outline(library, record, None)
    )


def _kind_in(library: Library, photo: Photo, box: Box) -> str:
    try:
        return library.required_model().extract_piece(photo, box=box.scaled(photo.width, photo.height)).kind
    except FashionBrowserError:  # This model finds no pieces, and the user can choose.
        return PIECE_KINDS[0]
