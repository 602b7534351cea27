"""The field that a tag is typed into."""

from PySide6.QtCore import QEvent, QStringListModel, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QCompleter, QLineEdit

from fashion_browser.garments import display_name
from fashion_browser.library.edits.history import LONGEST_NAME
from fashion_browser.library.records import PhotoTag
from fashion_browser.translation import N_, _
from fashion_browser.wording import label_text

_ADD = N_("Add a tag or a category")
_HISTORY_KEYS = (QKeySequence.StandardKey.Undo, QKeySequence.StandardKey.Redo)


class TagField(QLineEdit):
    added = Signal(str)
    corrected = Signal(PhotoTag, str)

    def __init__(self) -> None:
        super().__init__(placeholderText=_(_ADD), maxLength=LONGEST_NAME)
        self.setAccessibleName(_(_ADD))
        self.setAcceptDrops(False)  # The window takes them.
        self._wrong: PhotoTag | None = None
        self._labels: dict[str, str] = {}  # What a translated completion stands for.
        self._names = QStringListModel(self)
        completer = QCompleter(self._names, self)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        # Queued, so that Enter on a completion enters the completion and not the letters typed.
        self.returnPressed.connect(self._enter, Qt.ConnectionType.QueuedConnection)
        self.setCompleter(completer)

    def complete_with(self, names: list[str]) -> None:
        self._labels = {label_text(name): display_name(name) for name in names}
        self._names.setStringList([*self._labels])

    def correct(self, wrong: PhotoTag | None) -> None:
        """What is entered next takes the place of `wrong`."""
        self._wrong = wrong
        self.setPlaceholderText(
            _("In place of “{tag}”").format(tag=label_text(wrong.name)) if wrong else _(_ADD)
        )
        if wrong:
            self.setFocus()

    def event(self, event: QEvent) -> bool:
        undoing = isinstance(event, QKeyEvent) and any(map(event.matches, _HISTORY_KEYS))
        if undoing and not self.text():
            event.ignore()  # So Undo takes back the tag just entered, and not its typing.
            return False
        return super().event(event)

    def _enter(self) -> None:
        typed, wrong = self.text().strip(), self._wrong
        name = self._labels.get(typed, typed)
        self.setText("")
        self.correct(None)
        if name and wrong:
            self.corrected.emit(wrong, name)
        elif name:
            self.added.emit(name)
