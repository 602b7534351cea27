"""Over the grid: the search box, the title and the filters in force."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QAction, QColor, QIcon, QKeyEvent, QKeySequence, QPainter, QPen
from PySide6.QtWidgets import QApplication, QColorDialog, QGridLayout, QLineEdit, QMenu, QToolButton, QWidget

from fashion_browser.imaging.colours import FAMILIES, Colour
from fashion_browser.library.query import Sort
from fashion_browser.library.records import FolderRecord
from fashion_browser.library.search.sentences import LONGEST_SEARCH
from fashion_browser.translation import N_, _
from fashion_browser.ui import theme, widgets
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.describe import VIEWS, FilterChip, filter_chips, phrase_chips, typed_class
from fashion_browser.ui.browse.result_set import ResultSet
from fashion_browser.ui.browse.state import GRID, PHOTO_VIEWS, BrowseState
from fashion_browser.ui.painting import painted_icon
from fashion_browser.ui.widgets import TextLabel, button, column, container, named, row
from fashion_browser.wording import label_title


def make_chip(visit: Callable[[BrowseState], object], chip: FilterChip) -> widgets.Chip:
    """Returns a chip that a click inverts, where that is possible, and that its cross removes."""
    include, exclude = _("Click to ask for these instead."), _("Click to leave these out instead.")
    return widgets.Chip(
        chip.text,
        partial(visit, chip.inverted or chip.removed),
        note=chip.note,
        icon=chip.icon,
        swatch=chip.swatch,
        strong=not chip.excluded,
        excluded=chip.excluded,
        remove=partial(visit, chip.removed),
        hint=_("Remove") if not chip.inverted else include if chip.excluded else exclude,
    )


_SORTS: dict[Sort, str] = {
    "folder": N_("Folder order"),
    "name": N_("Name"),
    "newest": N_("Newest first"),
    "oldest": N_("Oldest first"),
    "taken": N_("Date taken"),
    "stars": N_("Most stars"),
    "added": N_("Recently added"),
    "largest": N_("Largest first"),
    "colour": N_("Colour"),
    "confidence": N_("Least sure first"),
}


class Heading(QWidget):
    """The title, count, sort order and view switches, over the chips of the filters in force."""

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__()
        self._browse = browse
        self._filter_chips: list[FilterChip] = []
        self.title, self.count = widgets.ElidedLabel(role="heading"), TextLabel(role="muted")
        self._sort = named(widgets.menu_button("", self._sort_menu(), "sort-ascending"), _("Sort by"))
        self._switches = {view: self._switch(view) for view in PHOTO_VIEWS}
        self.chips: list[widgets.Chip] = []
        self._flow = widgets.FlowLayout(spacing=5)
        self._filters = container(self._flow)
        self._tools = browse.commands.buttons("heading")
        tools, switches = row(*self._tools, spacing=0), row(*self._switches.values(), spacing=0)
        line = container(row(self.title, self.count, None, tools, self._sort, switches, spacing=10))
        line.setFixedHeight(self._sort.sizeHint().height())
        self.setLayout(column(line, self._filters, spacing=4))
        browse.commands.updated.connect(self._sync)
        browse.counts_changed.connect(self._sync)

    def _sort_menu(self) -> QMenu:
        commands, navigator = self._browse.commands, self._browse.navigator

        def choice(sort: Sort) -> QAction:
            action = commands.always(_(_SORTS[sort]), partial(navigator.adjust, sort=sort))
            return commands.ticked(action, lambda: navigator.state.sort == sort)

        menu = commands.submenu(self._can_sort, _("Sort by"), "sort-ascending", [*map(choice, _SORTS)])
        fold = commands.always(_("Fold duplicates"), lambda: navigator.adjust(fold=not navigator.state.fold))
        commands.add("view/grid", menu.menuAction(), commands.ticked(fold, lambda: navigator.state.fold))
        return menu

    def _switch(self, view: str) -> QToolButton:
        title, icon = VIEWS[view]
        switch = widgets.icon_button(icon, _(title), partial(self._browse.navigator.visit_with, view=view))
        switch.setCheckable(True)
        switch.clicked.connect(self._sync)  # A click on the one in view leaves it ticked.
        return switch

    def _can_sort(self) -> bool:
        state = self._browse.state
        return not (state.is_search or state.duplicates) and self._browse.view == GRID

    def _sync(self) -> None:
        browse, state = self._browse, self._browse.state
        self.title.setText(browse.title)
        self._sort.setVisible(self._can_sort())
        self._sort.setText(_("Board order") if state.in_board_order else _(_SORTS[state.sort]))
        for tool in self._tools:
            tool.setVisible(tool.isEnabled())
        offered = [view for view in PHOTO_VIEWS if browse.can_show(view, state)]
        for view, switch in self._switches.items():
            switch.setVisible(view in offered and len(offered) > 1)
            switch.setChecked(view == browse.view)
        if (chips := [*filter_chips(state, browse.overview, browse.counts)]) != self._filter_chips:
            self._filter_chips = chips
            self.chips = [make_chip(browse.navigator.visit, chip) for chip in chips]
            self._flow.set_widgets(self.chips)
            if len(self.chips) > 1:
                self._flow.addWidget(button(_("Clear filters"), browse.navigator.clear_filters, "link"))
        self._filters.setVisible(bool(self.chips))


class OfflineBanner(QWidget):
    """Says that the photos in view are out of reach, and offers to locate their folder."""

    def __init__(self, browse: BrowseContext, locate: Callable[[FolderRecord], object]) -> None:
        super().__init__()
        self._browse = browse
        self._folder: FolderRecord | None = None
        self._text = widgets.ElidedLabel()
        self.locate = button(_("Locate folder…"), lambda: self._folder and locate(self._folder), "link")
        icon = widgets.IconLabel("link-break", 16)
        self.setLayout(row(icon, self._text, None, self.locate, margin=(10, 4, 8, 4)))
        theme.set_role(self, "banner")
        self.hide()
        browse.navigator.changed.connect(self._sync)
        browse.overview_changed.connect(self._sync)

    def _sync(self) -> None:
        self._folder = self._browse.overview.offline_folder(self._browse.state)
        if self._folder:
            text = _("“{folder}” is offline. Plug in its drive, or say where it has moved.")
            self._text.setText(text.format(folder=self._folder.root.name))
        self.setVisible(self._folder is not None)


_TYPING_MILLISECONDS = 450


class SearchBox(QLineEdit):
    """A search field. It signals, and doesn't handle, a pasted picture and the Down key."""

    words_typed = Signal(str)  # On Enter, or after a pause.
    picture_pasted = Signal()
    left_downwards = Signal()

    def __init__(self, name: str, placeholder: str = "") -> None:
        super().__init__(maxLength=LONGEST_SEARCH, placeholderText=placeholder)
        self.setAccessibleName(name)
        self.addAction(theme.icon("magnifying-glass", "muted"), QLineEdit.ActionPosition.LeadingPosition)
        self.setAcceptDrops(False)  # The window takes them.
        theme.set_role(self, "search")
        self.typing = QTimer(self, singleShot=True, interval=_TYPING_MILLISECONDS)
        self.textEdited.connect(lambda: self.typing.start())
        self.typing.timeout.connect(self._send_words)
        self.returnPressed.connect(self._send_words)

    def _send_words(self) -> None:
        self.typing.stop()
        self.words_typed.emit(self.text().strip())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        pasting = event.matches(QKeySequence.StandardKey.Paste)
        copied = QApplication.clipboard().mimeData() if pasting else None
        if copied and (copied.hasImage() or copied.hasUrls()):
            self.picture_pasted.emit()
        elif event.key() == Qt.Key.Key_Down:
            self.left_downwards.emit()
        else:
            super().keyPressEvent(event)


class SearchBar(QWidget):
    """Back and Forward, the search box with its phrases as chips, and search by colour."""

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__()
        self._browse = browse
        self._navigator = navigator = browse.navigator
        self.back = widgets.icon_button("arrow-left", _("Back"), navigator.back)
        self.forward = widgets.icon_button("arrow-right", _("Forward"), navigator.forward)
        self.box = SearchBox(_("Search by words or by name"))
        colours = QMenu(_("By colour"), self)
        for family, shades in FAMILIES.items():
            search = partial(self._search_colour, family)
            action = colours.addAction(_dot(shades[0]), label_title(family), search)
            action.setIconVisibleInMenu(True)
        colours.addSeparator()
        colours.addAction(_("Another colour…"), self._pick_colour)
        colour = named(widgets.menu_button(_("Colour"), colours, "palette"), _("Search by colour"))
        self.chips: list[widgets.Chip] = []
        self._garments: list[list[FilterChip]] = []
        self._flow = widgets.FlowLayout(spacing=4)
        self._phrases = container(self._flow)
        self._phrases.hide()
        self._only_class = button("", self._filter_by_class, "link")
        self._only_class.hide()
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(6)
        layout.addLayout(row(self.back, self.forward, spacing=2), 0, 0)
        layout.addWidget(self.box, 0, 1)
        layout.addWidget(colour, 0, 2)
        layout.addWidget(self._phrases, 1, 1, 1, 2)
        layout.addWidget(self._only_class, 2, 1, Qt.AlignmentFlag.AlignLeft)
        layout.setColumnStretch(1, 1)

        self.box.words_typed.connect(self._search_words)
        navigator.changed.connect(self._sync)
        browse.app.model_changed.connect(self._sync)
        commands = browse.commands
        back = commands.when(lambda: navigator.back_stack, _("Back"), navigator.back, "Alt+Left")
        forward = commands.when(lambda: navigator.forward_stack, _("Forward"), navigator.forward, "Alt+Right")
        words = commands.always(_("By words"), self._start_typing, QKeySequence.StandardKey.Find)
        end = commands.when(lambda: navigator.state.is_search, _("End the search"), navigator.end_search)
        commands.add("view/places", back, forward)
        commands.add("search/ask", words, colours.menuAction())
        commands.add("search/filters", end)

    def show_results(self, results: ResultSet) -> None:
        """Adds to each phrase's chip how many pieces have that label."""
        if results.state == self._navigator.state:
            self._show_phrases(phrase_chips(results.state, results.label_counts))

    def _start_typing(self) -> None:
        self._browse.uncover()
        if not self.isVisible():  # Another view has taken its room.
            self._navigator.visit_with(view=GRID, topic="")
        self.box.setFocus()
        self.box.selectAll()

    def _search_colour(self, name: str) -> None:
        self._navigator.visit_with(colour=Colour.parse(name))

    def _pick_colour(self) -> None:
        last = self._navigator.state.colour
        picked = QColorDialog.getColor(QColor(last.hex if last else "white"), self, _("Search by colour"))
        if picked.isValid():
            self._search_colour(picked.name())

    def _search_words(self, words: str) -> None:
        # One step for Back, however many pauses the typing had.
        step = self._navigator.adjust if words and self._navigator.state.words else self._navigator.visit_with
        step(words=words)

    def _typed_class(self) -> tuple[str, BrowseState] | None:
        classes = self._browse.labels.custom.intersection(self._browse.app.model.schema.categories)
        return typed_class(self._navigator.state, classes)

    def _filter_by_class(self) -> None:
        if typed := self._typed_class():
            self.box.setFocus()
            self._navigator.visit(typed[1])

    def _sync(self) -> None:
        navigator, state = self._navigator, self._navigator.state
        self.back.setEnabled(bool(navigator.back_stack))
        self.forward.setEnabled(bool(navigator.forward_stack))
        if self.box.text().strip() != state.words:
            self.box.typing.stop()
            self.box.setText(state.words)
        self._show_phrases(phrase_chips(state, {}))
        if typed := self._typed_class():
            text = _("Show only your class “{name}”", name=typed[0])
            self._only_class.setText(widgets.plain_caption(text))
        self._only_class.setVisible(typed is not None)
        if not self._browse.app.model.has_text:
            self.box.setPlaceholderText(_("Search names and tags (this model has no text encoder)"))
        elif state.photo is not None:
            self.box.setPlaceholderText(_("This, but… (such as “in denim”)"))
        else:
            self.box.setPlaceholderText(_("Describe a garment, or type a file or folder name"))

    def _show_phrases(self, garments: list[list[FilterChip]]) -> None:
        if garments == self._garments:  # Indexing searches again and again, which must not move the focus.
            return
        self._garments = garments
        if any(chip.hasFocus() for chip in self.chips):
            self.box.setFocus()
        self._flow.clear()
        self.chips = []
        for chips in garments:
            if self.chips:
                plus = TextLabel("+", "muted")
                plus.setFixedHeight(self.chips[0].sizeHint().height())
                self._flow.addWidget(plus)
            for chip in chips:
                self.chips.append(make_chip(self._navigator.visit, chip))
                self._flow.addWidget(self.chips[-1])
        self._phrases.setVisible(bool(garments))


def _dot(colour: str) -> QIcon:
    def paint(painter: QPainter) -> None:
        painter.setPen(QPen(QColor("grey"), 3))
        painter.setBrush(QColor(colour))
        painter.drawEllipse(4, 4, 40, 40)

    return painted_icon(48, paint)
