"""A field in which a label is typed, with completion."""

from collections.abc import Sequence

from PySide6.QtCore import QStringListModel, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QCompleter, QLineEdit

from fashion_browser.datasets.names import label_key

_LONGEST_LABEL = 200


class LabelField(QLineEdit):
    """Enter takes the completion that is lit. Nothing is changed by leaving the field."""

    entered = Signal(str)
    dismissed = Signal()

    def __init__(self, name: str, placeholder: str = "") -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setPlaceholderText(placeholder)
        self.setMaxLength(_LONGEST_LABEL)
        self._value = ""
        self._names: Sequence[str] = ()
        self._offers = QStringListModel(self)
        self.completions = QCompleter(self._offers, self)
        self.completions.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        self.completions.setMaxVisibleItems(10)
        self.completions.setWidget(self)
        self.completions.activated.connect(self._choose)
        self.textEdited.connect(self._offer)

    def set_names(self, names: Sequence[str]) -> None:
        self._names = names

    def set_value(self, text: str) -> None:
        """What is being typed stays, while the label itself is the same."""
        if text != self._value or not self.isModified():
            self._value = text
            self._reset()

    def begin(self) -> None:
        self.setFocus()
        self.selectAll()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        popup, key = self.completions.popup(), event.key()
        listing = popup is not None and popup.isVisible()
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._choose(popup.currentIndex().data() or self.text() if popup and listing else self.text())
        elif key == Qt.Key.Key_Escape:
            self._reset()
            self.dismissed.emit()
        elif key == Qt.Key.Key_Down and not listing:
            self._offer("")
        else:
            super().keyPressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if not self.isModified():
            self.selectAll()
            self._offer("")

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() not in (Qt.FocusReason.PopupFocusReason, Qt.FocusReason.ActiveWindowFocusReason):
            self._reset()

    def _offer(self, text: str) -> None:
        """Names that start with the text come first. The last offer is the text itself, as a new label."""
        typed = label_key(text)
        keys = {name: key for name in self._names if typed in (key := label_key(name))}
        bare = {name: key.rpartition(": ")[2] for name, key in keys.items()}
        offers = sorted(keys, key=lambda name: (bare[name] != typed, not bare[name].startswith(typed)))
        if typed and typed not in (*keys.values(), *bare.values()):
            offers.append(text.strip())
        self._offers.setStringList(offers)
        self.completions.complete()
        if popup := self.completions.popup():
            popup.setCurrentIndex(self.completions.completionModel().index(0 if typed else -1, 0))

    def _choose(self, text: str) -> None:
        self._reset()
        self.entered.emit(text.strip())

    def _reset(self) -> None:
        if popup := self.completions.popup():
            popup.hide()
        self.setText(self._value)
        self.setCursorPosition(0)
