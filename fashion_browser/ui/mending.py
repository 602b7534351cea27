"""The tool that mends an outline, for Browse and for Review, and the download that it needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, NamedTuple

from PySide6 import QtGui
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QAction, QActionGroup, QColor, QImage, QKeySequence, QPainter, QPainterPath, QPen
from PySide6.QtWidgets import QWidget

from fashion_browser.garments import PIECE_KINDS, Box, Point
from fashion_browser.imaging.decode import Photo
from fashion_browser.imaging.masks import Masked
from fashion_browser.imaging.silhouette import Silhouette
from fashion_browser.inference import sam
from fashion_browser.inference.tracing import Tracer
from fashion_browser.translation import N_, _
from fashion_browser.ui import theme, widgets
from fashion_browser.ui.dialogs import Dialog, DownloadDialog
from fashion_browser.ui.page import AppContext, make_action
from fashion_browser.ui.painting import Mipmap, box_of, paint_box, paint_outline, path_of, rect_of, to_qimage
from fashion_browser.ui.tasks import Task, sentence_for
from fashion_browser.ui.zoom import ZoomView
from fashion_browser.wording import describe_size, label_title


def download_offer() -> str:
    return _("Get clean outlines ({size})…", size=describe_size(sam.PUBLISHED.size))


class SegmenterDownload(DownloadDialog):
    def __init__(self, context: AppContext, parent: QWidget) -> None:
        text = _(
            "Clean outlines are traced by Meta's Segment Anything 2.1, which is downloaded once from "
            "Hugging Face ({size}). It then runs on this computer, and your photos never leave it.",
            size=describe_size(sam.PUBLISHED.size),
        )
        download = partial(sam.download, backbone_dir=context.model.backbone_dir)
        note = widgets.TextLabel(text, wrap=True)
        # The note owns the worker, so that its thread goes with the dialog.
        super().__init__(parent, context.worker(note), _("Get clean outlines"), note, download)
        self.accepted.connect(context.library_changed)  # Boards then trace their rough cut-outs.


Tool = Literal["select", "brush", "eraser", "crop"]
_SMALLEST_DRAG = 8
_Keys = Qt.KeyboardModifier


class OutlineView(ZoomView):
    """A photo that fades outside an outline. What it reports is in shares of the photo."""

    clicked = Signal(object, bool)  # A Point, and whether it adds.
    boxed = Signal(object)
    # The points, the brush's radius across and down, and whether it erases.
    stroked = Signal(object, object, bool)

    zoom_range = (1.0, 40.0)

    def __init__(self) -> None:
        super().__init__(_("Photo, with the outline"))
        self.tool: Tool = "select"
        self.radius = 14  # Of the brush, on the screen.
        self.veil_opacity = 170  # At 255, only the cut-out shows.
        self._mipmap: Mipmap | None = None
        self._path, self._crop = QPainterPath(), QRectF()
        self._drag: list[QPointF] = []  # In the scene.
        self._pointer: QPointF | None = None
        self._space_held = False

    def set_photo(self, image: QImage) -> None:
        self._mipmap = Mipmap(image)
        self.set_content(QRectF(image.rect()))
        self.fit()

    def show_outline(self, silhouette: Silhouette, crop: Box | None) -> None:
        size = self.content.width(), self.content.height()
        self._path = path_of(ring * size for ring in silhouette.rings)
        self._crop = rect_of(crop.scaled(*size)) if crop else QRectF()
        self.update()

    def paint_under(self, painter: QPainter) -> None:
        painter.fillRect(self.rect(), QColor(theme.colours().hover))
        if self._mipmap:
            self._mipmap.paint(painter, self.to_screen.mapRect(self.content))

    def paint_over(self, painter: QPainter) -> None:
        to_screen, veil = self.to_screen, QColor(theme.colours().hover)
        frame, outline = to_screen.mapRect(self.content), to_screen.map(self._path)
        if not outline.isEmpty():
            veil.setAlpha(self.veil_opacity)
            outside = QPainterPath(outline)
            outside.addRect(QRectF(self.rect()).united(frame))
            painter.fillPath(outside, veil)
            if self.veil_opacity < 255:
                painter.strokePath(outline, QPen(QColor(theme.colours().accent), 1.2))
        drag = [to_screen.map(point) for point in self._drag]
        if drag and not self._is_painting:
            paint_box(painter, QRectF(drag[0], drag[-1]).normalized())
        elif not self._crop.isEmpty():
            paint_box(painter, to_screen.mapRect(self._crop), shade=frame)
        if self._is_painting and drag:
            ink = QColor(theme.colours().danger if self.tool == "eraser" else theme.colours().accent)
            ink.setAlpha(120)
            painter.setPen(QPen(ink, 2 * self.radius, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin))
            painter.drawPolyline([*drag, drag[-1] + QPointF(0.01, 0)])
        if self._is_painting and self._pointer is not None:
            ring = QPainterPath()
            ring.addEllipse(self._pointer, self.radius, self.radius)
            paint_outline(painter, ring)

    def mousePressEvent(self, event: QtGui.QMouseEvent) -> None:
        pans = self._space_held or event.modifiers() & _Keys.ShiftModifier
        if self._mipmap and event.button() != Qt.MouseButton.MiddleButton and not pans:
            self._drag = [self.to_scene(event.position())]
            self.update()
        else:
            super().mousePressEvent(event)

    def mouseDoubleClickEvent(self, event: QtGui.QMouseEvent) -> None:
        if self._is_painting:  # Two quick dabs.
            self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QtGui.QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        self._pointer = event.position()
        if self._drag:
            self._drag.append(self.to_scene(self._pointer))
        if self._drag or self._is_painting:
            self.update()

    def mouseReleaseEvent(self, event: QtGui.QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if not self._drag:
            return
        drag, self._drag = [*self._drag, self.to_scene(event.position())], []
        across, down = 1 / self.content.width(), 1 / self.content.height()
        points = [(point.x() * across, point.y() * down) for point in drag]
        area = QRectF(drag[0], drag[-1]).normalized() & self.content
        # Some desktops keep Alt+click for moving windows, so the right button does the same.
        reverses = bool(event.modifiers() & _Keys.AltModifier) or event.button() == Qt.MouseButton.RightButton
        if self._is_painting:
            radius = self.radius / self.magnification
            self.stroked.emit(points, (radius * across, radius * down), (self.tool == "eraser") != reverses)
        elif min(area.width(), area.height()) * self.magnification >= _SMALLEST_DRAG:
            self.boxed.emit(box_of(area).scaled(across, down))
        elif self.content.contains(drag[0]):
            self.clicked.emit(points[0], not reverses)
        self.update()

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space:
            self._space_held = True
        else:
            super().keyPressEvent(event)

    def keyReleaseEvent(self, event: QtGui.QKeyEvent) -> None:
        self._space_held &= event.key() != Qt.Key.Key_Space or event.isAutoRepeat()

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        self.update()

    @property
    def _is_painting(self) -> bool:
        return self.tool in ("brush", "eraser")


@dataclass(frozen=True)
class Draft:
    """An outline as it stands after one step. An empty one leaves the photo uncut."""

    silhouette: Silhouette = field(default_factory=Silhouette)
    subject: Literal["same", "new", "figure"] = "same"  # Whether it is still what the tool was opened on.
    crop: Box | None = None
    kind: str | None = None  # The model's guess at a new piece's kind.
    rough: bool = False  # It is our own mask, untouched, and so not worth keeping.


class MendingSource(NamedTuple):
    """What the tool starts from."""

    photo: Photo
    draft: Draft
    # Gives the clean outline, where the draft's is rough.
    trace: Callable[[Tracer], Silhouette] | None = None
    pieces: Sequence[Masked] = ()


class PieceTools(NamedTuple):
    """Finds a library photo's whole figure, and the kind of piece in a box. Both run off the UI thread."""

    figure: Callable[[Tracer | None], Silhouette]
    kind_in: Callable[[Photo, Box], str]


# Each tool's title, key and icon.
_TOOLS: dict[Tool, tuple[str, str, str]] = {
    "select": (N_("Select"), "S", "magic-wand"),
    "brush": (N_("Brush"), "B", "paint-brush"),
    "eraser": (N_("Eraser"), "E", "eraser"),
    "crop": (N_("Crop"), "C", "crop"),
}
_HINTS: dict[Tool, str] = {
    "select": N_(
        "Click to add, and Alt+click to take away. Drag a box round something to outline that instead."
    ),
    "brush": N_("Paint what is missing. Scroll to zoom, and Space+drag to pan."),
    "eraser": N_("Paint what should go. Scroll to zoom, and Space+drag to pan."),
    "crop": N_("Drag a box to crop the picture. A click removes the crop."),
}
_Step = Callable[[Draft], Draft]


class MendingDialog(Dialog):
    """Mends an outline by clicks and strokes, which are worked through in order, off the UI thread."""

    mended = Signal(Draft)

    def __init__(
        self,
        context: AppContext,
        parent: QWidget,
        load: Callable[[], MendingSource],
        tools: PieceTools | None = None,
    ) -> None:
        self.view, self.hint = OutlineView(), widgets.ElidedLabel(role="muted")
        self._bar, self._foot = widgets.row(spacing=2), widgets.row(self.hint, grow=self.hint)
        super().__init__(parent, _("Mend the outline"), self._bar, self.view, self._foot, accept=_("Done"))
        self._context, self._worker, self._piece_tools = context, context.worker(self), tools
        self._source: MendingSource | None = None
        self._tracer: Tracer | None = None
        self._drafts, self._position = [Draft()], 0
        self._steps: list[_Step] = []  # Clicks and strokes that wait their turn.
        self._working, self._finishing, self._problem = True, False, ""
        self._add_controls()
        self.view.clicked.connect(self._click)
        self.view.boxed.connect(self._box)
        self.view.stroked.connect(self._paint)
        self.finished.connect(lambda: self._worker.cancel())
        self.resize(parent.window().size() * 0.94)
        self.view.setFocus()
        self._prepare(load)

    @property
    def draft(self) -> Draft:
        return self._drafts[self._position]

    def accept(self) -> None:
        """Hands over the outline, once every click has been answered."""
        self._finishing = True
        if not self._working:
            self.mended.emit(replace(self.draft, kind=self.kinds.currentData()))
            super().accept()

    def choose_tool(self, tool: Tool) -> None:
        self.view.tool = tool
        self.tools[tool].setChecked(True)
        self._sync()

    def _add_controls(self) -> None:
        def control(text: str, slot: Callable[[], object], key: str, icon: str) -> QAction:
            action = make_action(self, text, slot, key, icon)
            action.setToolTip(widgets.plain_tooltip(f"{text}  ({QKeySequence(key).toString(native)})"))
            self.addAction(action)
            self._bar.addWidget(widgets.action_button(action, with_text=True))
            return action

        group, native = QActionGroup(self), QKeySequence.SequenceFormat.NativeText
        self.tools = {
            tool: group.addAction(control(_(text), partial(self.choose_tool, tool), key, icon))
            for tool, (text, key, icon) in _TOOLS.items()
            if self._piece_tools or tool != "crop"
        }
        self._size = widgets.slider(_("Brush size"), minimum=2, maximum=80, value=self.view.radius)
        self._size.setFixedWidth(110)
        self._size.valueChanged.connect(self._resize_brush)
        self.addAction(make_action(self, "", lambda: self._size.setValue(self._size.value() - 3), "["))
        self.addAction(make_action(self, "", lambda: self._size.setValue(self._size.value() + 3), "]"))
        self._bar.addWidget(self._size)
        self._bar.addStretch()
        clear_text = _("New piece") if self._piece_tools else _("Clear")
        self.clear_action = control(clear_text, self._clear, "N", "plus")
        if self._piece_tools:
            control(_("Whole figure"), partial(self._take_figure, self._piece_tools), "F", "person")
        self.preview = control(_("Preview"), self._sync, "P", "eye")
        self._bar.addSpacing(14)
        self.undo = control(_("Undo"), partial(self._move, -1), "Ctrl+Z", "arrow-counter-clockwise")
        self.redo = control(_("Redo"), partial(self._move, 1), "Ctrl+Shift+Z", "arrow-clockwise")
        for action in (*self.tools.values(), self.preview):
            action.setCheckable(True)
        self.kinds = widgets.choice_box(_("Kind"), {kind: label_title(kind) for kind in PIECE_KINDS})
        self.download = widgets.button(download_offer(), self._offer_download, "link")
        self.download.setAutoDefault(False)
        for widget in (self.download, self.kinds, self.buttons):
            self._foot.addWidget(widget)
        self.choose_tool("select")

    def _prepare(self, load: Callable[[], MendingSource]) -> None:
        """Shows the photo and a rough outline at once, and the clean one when it has been traced."""
        backbone_dir = self._context.model.backbone_dir

        def work(task: Task) -> None:
            source = load()
            task.post(self._open, source, to_qimage(source.photo.image))
            tracer, clean = None, None
            if sam.is_ready(backbone_dir):
                tracer = Tracer(source.photo, source.pieces, backbone_dir)
                if source.trace:
                    clean = source.trace(tracer)
                else:
                    tracer.get_ready(source.draft.silhouette)
            task.post(self._begin, tracer, clean)

        self._working = True
        self._worker.latest(work, failed=self._fail)
        self._sync()

    def _open(self, source: MendingSource, image: QImage) -> None:
        if self._source is None:
            self._source, self._drafts = source, [source.draft]
            self.view.set_photo(image)
            if area := source.draft.crop or (source.draft.silhouette and source.draft.silhouette.box):
                padded = area.padded(0.2).clipped(1, 1)
                self.view.show_area(rect_of(padded.scaled(image.width(), image.height())))
        self._sync()

    def _begin(self, tracer: Tracer | None, clean: Silhouette | None) -> None:
        self._tracer = tracer
        if clean:
            self._drafts[0] = replace(self._drafts[0], silhouette=clean, rough=False)
        if not tracer and self.view.tool == "select":
            self.choose_tool("brush")
        self._run_next()

    def _offer_download(self) -> None:
        dialog, source = SegmenterDownload(self._context, self), self._source
        if source:
            dialog.accepted.connect(lambda: self._prepare(lambda: source))
            dialog.accepted.connect(lambda: self.choose_tool("select"))
        dialog.open()

    def _click(self, point: Point, adds: bool) -> None:
        def trace(draft: Draft) -> Draft:
            if not self._tracer:
                return draft
            return self._redrawn(draft, self._tracer.clicked(draft.silhouette, point, adds=adds))

        self._queue(partial(replace, crop=None) if self.view.tool == "crop" else trace)

    def _box(self, box: Box) -> None:
        def trace(draft: Draft) -> Draft:
            if not (self._tracer and (boxed := self._tracer.boxed(box.scaled(*self._tracer.size)))):
                return draft
            is_another = self._piece_tools and boxed.box.iou(draft.silhouette.box) < 0.5
            return self._redrawn(Draft(subject="new") if is_another else draft, boxed)

        self._queue(partial(replace, crop=box) if self.view.tool == "crop" else trace)

    def _paint(self, stroke: Sequence[Point], radius: Point, erase: bool) -> None:
        self._queue(lambda draft: self._redrawn(draft, draft.silhouette.painted(stroke, radius, erase=erase)))

    def _clear(self) -> None:
        self._queue(lambda _draft: Draft(subject="new" if self._piece_tools else "same"))
        self.choose_tool("select" if self._tracer or self._working else "brush")
        self.view.fit()

    def _take_figure(self, tools: PieceTools) -> None:
        self._queue(lambda _draft: Draft(tools.figure(self._tracer), "figure", rough=self._tracer is None))
        self.view.fit()

    def _redrawn(self, draft: Draft, silhouette: Silhouette) -> Draft:
        """Returns the draft with another outline. A new piece's first outline gives it a kind."""
        if self._piece_tools and self._source and silhouette and draft.subject == "new" and not draft.kind:
            draft = replace(draft, kind=self._piece_tools.kind_in(self._source.photo, silhouette.box))
        return replace(draft, silhouette=silhouette, rough=False)

    def _queue(self, step: _Step) -> None:
        self._steps.append(step)
        if not self._working:
            self._problem = ""
            self._run_next()

    def _run_next(self) -> None:
        self._working = bool(self._steps)
        if self._steps:
            step, draft = self._steps.pop(0), self.draft
            self._worker.latest(lambda _task: step(draft), self._add_draft, failed=self._fail)
        self._sync()
        if self._finishing:
            self.accept()

    def _add_draft(self, draft: Draft) -> None:
        if draft.kind and draft.kind != self.draft.kind:
            widgets.choose(self.kinds, draft.kind)
        if draft != self.draft:
            self._position += 1
            self._drafts[self._position :] = [draft]
        self._run_next()

    def _fail(self, error: Exception) -> None:
        self._problem, self._finishing = sentence_for(error), False
        self._run_next()

    def _move(self, by: int) -> None:
        """Moves along the drafts: back for Undo, and forward for Redo."""
        self._position += by
        self._sync()

    def _resize_brush(self, radius: int) -> None:
        self.view.radius = radius
        self.view.update()

    def _sync(self) -> None:
        view, draft, idle = self.view, self.draft, not self._working
        view.veil_opacity = 255 if self.preview.isChecked() else 170
        view.show_outline(draft.silhouette, draft.crop)
        view.setCursor(Qt.CursorShape.CrossCursor if idle else Qt.CursorShape.BusyCursor)
        self.undo.setEnabled(idle and self._position > 0)
        self.redo.setEnabled(idle and self._position < len(self._drafts) - 1)
        self._size.setVisible(view.tool in ("brush", "eraser"))
        self.kinds.setVisible(draft.subject == "new" and bool(draft.silhouette))
        needs_download = idle and self._source is not None and self._tracer is None
        self.download.setVisible(needs_download)
        self.accept_button.setEnabled(self._source is not None)
        if self._problem:
            hint = self._problem
        elif not idle and view.tool == "select":
            hint = _("Tracing the outline…")
        elif needs_download and view.tool != "crop":
            hint = _(
                "Without Segment Anything, outlines are rough, and only the brush and the eraser mend them."
            )
        elif view.tool == "select" and not draft.silhouette:
            hint = _("Click on anything to outline it, or drag a box round it.")
        else:
            hint = _(_HINTS[view.tool])
        theme.set_role(self.hint, "danger" if self._problem else "muted")
        self.hint.setText(hint)
