"""The large preview, which covers the page until Space or Esc."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QWidget

from fashion_browser.garments import LANDMARKS
from fashion_browser.ui.browse.results import Results
from fashion_browser.ui.browse.subject import Subject
from fashion_browser.ui.browse.subject_view import SubjectView
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.photo.zoom import ARROWS
from fashion_browser.ui.widgets import ElidedLabel, Label, column, icon_button, row


class Preview(QWidget):
    closed = Signal()

    def __init__(self, context: AppContext, results: Results) -> None:
        super().__init__()
        self._results = results
        self.subject = Subject(context, self)
        self.view = SubjectView("Large preview", self.subject)
        self.title, self._position = ElidedLabel(role="section"), Label(role="muted")
        self.landmarks = QCheckBox("Landmarks")
        self.landmarks.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.landmarks.toggled.connect(lambda shown: self.view.hide_landmarks(() if shown else LANDMARKS))
        self.view.hide_landmarks(LANDMARKS)
        bar = row(
            self.title,
            None,
            self.landmarks,
            12,
            icon_button("caret-left", "Previous photo", lambda: self._step(-1)),
            self._position,
            icon_button("caret-right", "Next photo", lambda: self._step(1)),
            12,
            icon_button("x", "Close the preview", self.dismiss),
        )
        self.setLayout(column(bar, self.view, margin=12))
        self.subject.changed.connect(self._name)

    def show_current(self) -> None:
        self.subject.show(self._results.current)
        self._position.setText(
            f"{(self._results.grid.current or 0) + 1:,} of {len(self._results.found.ids):,}"
        )
        self.view.setFocus(Qt.FocusReason.MouseFocusReason)

    def dismiss(self) -> None:
        if not self.isHidden():
            self.subject.show(None)
            self.closed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Space, Qt.Key.Key_Escape):
            self.dismiss()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._results.grid.keyPressEvent(event)
        elif direction := ARROWS.get(event.key()):
            self._step(int(direction.x() + direction.y()))
        else:
            event.ignore()

    def _step(self, by: int) -> None:
        grid = self._results.grid
        if grid.current is not None and 0 <= grid.current + by < len(grid.source):
            grid.select([grid.current + by])
            self.show_current()

    def _name(self) -> None:
        if picture := self.subject.picture:
            self.title.setText(f"{picture.name}  ·  {picture.width:,} × {picture.height:,}")
