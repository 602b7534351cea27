"""A chip for each of the photo's annotations, and buttons to add, delete and confirm them."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QPushButton, QWidget

from fashion_browser.curation.review.open_photo import OpenPhoto
from fashion_browser.translation import _
from fashion_browser.ui.controls.flow_layout import FlowLayout
from fashion_browser.ui.review.boxes import class_colour
from fashion_browser.ui.review.photo.labels_panel import empty_layout
from fashion_browser.ui.review.sources import category_text
from fashion_browser.ui.widgets import Label, button, column, container, icon_button, row

_Slot = Callable[[], object]


class BoxesPanel(QWidget):
    picked = Signal(int)

    def __init__(self, add: _Slot, redraw: _Slot, delete: _Slot, confirm: _Slot) -> None:
        super().__init__()
        self.chips: dict[int, QPushButton] = {}
        self._flow = FlowLayout()
        self._add = icon_button("plus", _("Add a box (Shift+B)"), add)
        self._redraw = icon_button("bounding-box", _("Redraw the box (B)"), redraw)
        self._delete = icon_button("trash", _("Delete the box (Delete)"), delete)
        self._heading = container(
            row(Label(_("Boxes"), "section"), None, self._add, self._redraw, self._delete, spacing=0)
        )
        self._hint = Label(role="caption", wrap=True)
        self._unconfirmed = container(
            row(Label(_("Model-labelled"), "warning"), None, button(_("Confirm  (C)"), confirm))
        )
        self.setLayout(column(self._heading, self._flow, self._hint, self._unconfirmed, 4, spacing=5))

    def show_photo(self, photo: OpenPhoto, *, drawing: bool, moving: bool) -> None:
        annotations, chosen = photo.annotations, photo.row
        listed = photo.session.by_box or len(annotations) > 1 or bool(photo.proposals)
        empty_layout(self._flow)
        self.chips = {}
        for each, labels in annotations.items() if listed else ():
            name = self.fontMetrics().elidedText(category_text(labels), Qt.TextElideMode.ElideRight, 200)
            chip = self.chips[each] = button(name, partial(self.picked.emit, each), "chip")
            chip.setIcon(_dot(photo, labels.category))
            chip.setCheckable(True)
            chip.setChecked(each == chosen)
            self._flow.addWidget(chip)
        if drawing:
            self._hint.setText(_("Drag on the photo to draw the box, or move it with the arrows."))
        elif moving:
            self._hint.setText(_("Arrows move it, and Ctrl+Arrows resize it. L names it."))
        else:
            self._hint.setText(_("G chooses the next box.") if annotations else _("Shift+B adds a box."))
        for control in (self._redraw, self._delete):
            control.setEnabled(bool(annotations))
        unconfirmed = any(labels.model_labelled for labels in annotations.values())
        self._unconfirmed.setVisible(unconfirmed)
        for part in (self._heading, self._hint):
            part.setVisible(listed)
        self.setVisible(listed or unconfirmed)


def _dot(photo: OpenPhoto, category: str | None) -> QIcon:
    picture = QPixmap(42, 42)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(class_colour(photo.session.schema.categories, category))
        painter.drawEllipse(7, 7, 28, 28)
    return QIcon(picture)
