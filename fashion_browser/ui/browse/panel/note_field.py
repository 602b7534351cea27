"""A photo's note, saved when the keyboard leaves it."""

from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QPlainTextEdit, QSizePolicy

from fashion_browser.translation import _
from fashion_browser.ui.browse.browse import Browse

_MOST_LINES = 5
_SHIFT = Qt.KeyboardModifier.ShiftModifier


class NoteField(QPlainTextEdit):
    def __init__(self, browse: Browse) -> None:
        super().__init__(placeholderText=_("Add a note"), tabChangesFocus=True)
        self._browse, self._notes = browse, browse.context.library.notes
        self._worker = browse.context.worker(self)
        self._photo: int | None = None
        self._saved = ""
        self.setAccessibleName(_("Note"))
        self.viewport().setAcceptDrops(False)  # The window takes them.
        self.setAcceptDrops(False)
        self.document().setDocumentMargin(1)
        self.document().documentLayout().documentSizeChanged.connect(self.updateGeometry)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.hide()
        browse.context.library_changed.connect(self._load)

    def show_photo(self, photo: int | None) -> None:
        if photo != self._photo:
            self.save()
            self._photo = photo
            self._take("")
            self.setReadOnly(True)  # Until its note has been read, which typing would replace.
            self.setVisible(photo is not None)
            self._load()

    def save(self) -> None:
        if self._photo is not None and (text := self.toPlainText().strip()) != self._saved:
            self._saved = text
            self._worker.cancel()
            self._browse.edits.apply(partial(self._notes.set, [self._photo], text))

    def sizeHint(self) -> QSize:
        lines = min(max(round(self.document().size().height()), 1), _MOST_LINES)
        margins = self.contentsMargins()
        return QSize(100, lines * self.fontMetrics().lineSpacing() + margins.top() + margins.bottom() + 4)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and not event.modifiers() & _SHIFT:
            self.save()
        else:
            super().keyPressEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self.save()
        super().focusOutEvent(event)

    def _load(self) -> None:
        self._worker.cancel()
        if (photo := self._photo) is not None:
            self._worker.latest(lambda _task: self._notes.of([photo])[0], self._loaded)

    def _loaded(self, text: str) -> None:
        self.setReadOnly(False)
        if text != self._saved == self.toPlainText().strip():  # Never over what is being typed.
            self._take(text)

    def _take(self, text: str) -> None:
        self._saved = text
        self.setPlainText(text)
