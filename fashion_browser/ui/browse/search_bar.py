"""Back, the search box, and search by colour."""

from functools import partial

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QColor, QIcon, QKeyEvent, QKeySequence, QPainter, QPen, QPixmap
from PySide6.QtWidgets import QApplication, QColorDialog, QLineEdit, QMenu, QWidget

from fashion_browser.imaging.colours import FAMILIES, Colour
from fashion_browser.ui import theme
from fashion_browser.ui.browse.navigator import Navigator
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.widgets import button, icon_button, named, row

_TYPING_MILLISECONDS = 450
_LONGEST_QUERY = 300


class SearchBox(QLineEdit):
    picture_pasted = Signal()
    left_downwards = Signal()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        copied = (
            QApplication.clipboard().mimeData() if event.matches(QKeySequence.StandardKey.Paste) else None
        )
        if copied and (copied.hasImage() or copied.hasUrls()):
            self.picture_pasted.emit()
        elif event.key() == Qt.Key.Key_Down:
            self.left_downwards.emit()
        else:
            super().keyPressEvent(event)


class SearchBar(QWidget):
    def __init__(self, context: AppContext, navigator: Navigator) -> None:
        super().__init__()
        self._context, self._navigator = context, navigator
        self.back = icon_button("arrow-left", "Back", navigator.back)
        self.forward = icon_button("arrow-right", "Forward", navigator.forward)
        self.box = named(SearchBox(maxLength=_LONGEST_QUERY), "Search by words or by name")
        self.box.addAction(theme.icon("magnifying-glass", "muted"), QLineEdit.ActionPosition.LeadingPosition)
        self.box.setAcceptDrops(False)  # The window takes them.
        theme.set_role(self.box, "search")
        self.colour_menu = QMenu("By colour", self)
        for family, shades in FAMILIES.items():
            search = partial(self.search_colour, family)
            self.colour_menu.addAction(_dot(shades[0]), family.capitalize(), search).setIconVisibleInMenu(
                True
            )
        self.colour_menu.addSeparator()
        self.colour_menu.addAction("Another colour…", self._pick_colour)
        colour = named(button("Colour", lambda: None, "quiet", "palette"), "Search by colour")
        colour.setMenu(self.colour_menu)
        self.setLayout(row(self.back, self.forward, 4, self.box, 4, colour, spacing=2))

        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MILLISECONDS)
        self._typing.timeout.connect(self._search_words)
        self.box.textEdited.connect(lambda: self._typing.start())
        self.box.returnPressed.connect(self._search_words)
        navigator.changed.connect(self._follow)
        context.model_changed.connect(self._follow)
        self._follow()

    def search_colour(self, name: str) -> None:
        self._navigator.go(colour=Colour.parse(name))

    def _pick_colour(self) -> None:
        last = self._navigator.place.colour
        picked = QColorDialog.getColor(QColor(last.hex if last else "white"), self, "Search by colour")
        if picked.isValid():
            self.search_colour(picked.name())

    def _search_words(self) -> None:
        self._typing.stop()
        words = self.box.text().strip()
        # One step for Back, however many pauses the typing had.
        step = self._navigator.amend if words and self._navigator.place.words else self._navigator.go
        step(words=words)

    def _follow(self) -> None:
        navigator, place = self._navigator, self._navigator.place
        self.back.setEnabled(navigator.can_go_back)
        self.forward.setEnabled(navigator.can_go_forward)
        if self.box.text().strip() != place.words:
            self._typing.stop()
            self.box.setText(place.words)
        if not self._context.model.has_text:
            self.box.setPlaceholderText("Search names and tags (this model has no text encoder)")
        elif place.photo is not None:
            self.box.setPlaceholderText("This, but… (such as “in denim”)")
        else:
            self.box.setPlaceholderText("Describe a garment, or type a file or folder name")


def _dot(colour: str) -> QIcon:
    pixmap = QPixmap(48, 48)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor("grey"), 3))
        painter.setBrush(QColor(colour))
        painter.drawEllipse(4, 4, 40, 40)
    return QIcon(pixmap)
