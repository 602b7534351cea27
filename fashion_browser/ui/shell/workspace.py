"""The three pages over one library. Each is built when it is first shown."""

from typing import cast

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QButtonGroup, QPushButton, QStackedWidget, QWidget

from fashion_browser.translation import N_, _
from fashion_browser.ui import preferences
from fashion_browser.ui.context import AppContext, PageName
from fashion_browser.ui.page import Page
from fashion_browser.ui.widgets import button, column, container, plain_caption, plain_tooltip, row
from fashion_browser.wording import model_title

PAGES: dict[PageName, str] = {"browse": N_("Browse"), "review": N_("Review"), "train": N_("Train")}
_ICONS = {"browse": "squares-four", "review": "check-square", "train": "graduation-cap"}
_LONGEST_MODEL_NAME = 28


class Workspace(QWidget):
    page_changed = Signal()

    def __init__(self, context: AppContext, banner: QWidget | None = None) -> None:
        super().__init__()
        self.context = context
        self._pages: dict[PageName, Page] = {}
        self._stack = QStackedWidget()
        self.tabs = {name: self._tab(name) for name in PAGES}
        self._tab_group = QButtonGroup(self)
        for tab in self.tabs.values():
            self._tab_group.addButton(tab)
        self._model_button = button("", context.models_wanted.emit, "quiet", "cube")
        bar = row(
            *self.tabs.values(), None, *([banner, None] if banner else []), self._model_button, spacing=4
        )
        bar.setContentsMargins(10, 4, 10, 5)
        self.setLayout(column(container(bar, "bar"), self._stack, spacing=0))
        context.page_requested.connect(self.show_page)
        context.model_changed.connect(self._show_model)
        self._show_model()

    @property
    def current(self) -> Page:
        return cast(Page, self._stack.currentWidget())

    def page(self, name: PageName) -> Page:
        if name not in self._pages:
            page = self._pages[name] = _page_class(name)(self.context)
            self._stack.addWidget(page)
            page.restore_state(preferences.recall(self._key(name), {}))
        return self._pages[name]

    def show_page(self, name: PageName, subject: object = None) -> None:
        page = self.page(name)
        self._stack.setCurrentWidget(page)
        self.tabs[name].setChecked(True)
        self.page_changed.emit()
        if subject is not None:
            page.open(subject)

    def restore_place(self) -> None:
        self.show_page("browse")  # Always built: it keeps the library up to date.
        if (last := preferences.recall(self._key("page"), "browse")) in PAGES:
            self.show_page(last)

    def closing_warning(self) -> str | None:
        return " ".join(filter(None, (page.closing_warning() for page in self._pages.values()))) or None

    def shut_down(self) -> None:
        try:
            for name, page in self._pages.items():
                preferences.remember(self._key(name), page.save_state())
                if page is self.current:
                    preferences.remember(self._key("page"), name)
        finally:
            for page in self._pages.values():
                page.shut_down()
            self.context.close()

    def _tab(self, name: PageName) -> QPushButton:
        tab = button(f" {_(PAGES[name])}", lambda: self.show_page(name), "segment", _ICONS[name])
        tab.setCheckable(True)
        return tab

    def _key(self, name: str) -> str:
        return preferences.library_key(self.context.library.folder, name)

    def _show_model(self) -> None:
        name = model_title(self.context.model.card.name)
        short = name if len(name) <= _LONGEST_MODEL_NAME else f"{name[: _LONGEST_MODEL_NAME - 1]}…"
        self._model_button.setText(plain_caption(" " + _("Model: {name}").format(name=short)))
        self._model_button.setAccessibleName(_("Models; in use: {name}").format(name=name))
        self._model_button.setToolTip(
            plain_tooltip(_("The model in use is “{name}”. Click to see the others.").format(name=name))
        )


def _page_class(name: PageName) -> type[Page]:
    if name == "review":
        from fashion_browser.ui.review.page import ReviewPage

        return ReviewPage
    if name == "train":
        from fashion_browser.ui.wizard.page import TrainPage

        return TrainPage
    from fashion_browser.ui.browse.page import BrowsePage

    return BrowsePage
