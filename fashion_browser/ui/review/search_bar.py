"""The Photos tab's search: Browse's box and chips, with a photo to search by."""

from functools import partial

from PySide6.QtCore import QMimeData, QTimer, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QLineEdit, QWidget

from fashion_browser.curation.review.search import Example
from fashion_browser.library.sentences import LONGEST_SEARCH
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, theme, widgets
from fashion_browser.ui.browse.describe import phrase_chips
from fashion_browser.ui.browse.drag_drop import as_png, picture_bytes
from fashion_browser.ui.browse.header import SearchBox, make_chip
from fashion_browser.ui.browse.state import BrowseState
from fashion_browser.ui.page import dropped_paths
from fashion_browser.ui.review.state import OpenReview

_TYPING_MILLISECONDS = 450


class DatasetSearchBar(QWidget):
    """The box and the button. `chips`, which show the search in force, go wherever there is room."""

    words_chosen = Signal(str)
    example_chosen = Signal(object)  # An Example, or None.

    def __init__(self, review: OpenReview) -> None:
        super().__init__()
        self._session, self._worker = review.session, review.context.worker(self)
        self.box = widgets.named(SearchBox(maxLength=LONGEST_SEARCH), _("Search by words, an id or a column"))
        self.box.setPlaceholderText(_("Words, an id, or column: value"))
        self.box.addAction(theme.icon("magnifying-glass", "muted"), QLineEdit.ActionPosition.LeadingPosition)
        self.box.setAcceptDrops(False)  # The window takes them.
        theme.set_role(self.box, "search")
        self.setLayout(
            widgets.row(
                self.box, widgets.icon_button("image", _("Search by a photo"), self.choose_photo), spacing=2
            )
        )
        self._flow = widgets.FlowLayout(spacing=4)
        self.chips = widgets.container(self._flow)
        self.chips.hide()
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MILLISECONDS)
        self.box.textEdited.connect(lambda: self._typing.start())
        for signal in (self._typing.timeout, self.box.returnPressed):
            signal.connect(self._search_words)
        self.box.picture_pasted.connect(lambda: self.take(QApplication.clipboard().mimeData()))

    def show_search(self, words: str, example: Example | None, *, is_literal: bool) -> None:
        """Shows the search in force. Words that are taken literally, as an id is, get no chips."""
        if not self._typing.isActive() and self.box.text().strip() != words:
            self.box.setText(words)
        self._flow.clear()
        if example is not None:
            path = self._session.path(example) if isinstance(example, int) else example
            name = _("the pasted picture") if isinstance(path, bytes) else path.name
            remove = partial(self.example_chosen.emit, None)
            title = _("Like {name}").format(name=widgets.shortened(name, 40))
            self._flow.addWidget(widgets.Chip(title, remove, icon="image", strong=True, remove=remove))
        for chips in () if is_literal else phrase_chips(BrowseState(words=words), {}):
            for chip in chips:
                self._flow.addWidget(make_chip(lambda state: self.words_chosen.emit(state.words), chip))
        self.chips.setVisible(self._flow.count() > 0)

    def choose_photo(self) -> None:
        if path := dialogs.choose_file(self, _("Search by a photo")):
            self.example_chosen.emit(path)

    def take(self, mime: QMimeData) -> None:
        """Searches by a picture that was dropped or pasted."""
        if picture := next(iter(dropped_paths(mime)), None) or picture_bytes(mime):
            self.example_chosen.emit(picture)
        elif mime.hasImage():
            image = QImage(mime.imageData())
            self._worker.latest(lambda task: as_png(image), self.example_chosen.emit)

    def _search_words(self) -> None:
        self._typing.stop()
        self.words_chosen.emit(self.box.text().strip())
