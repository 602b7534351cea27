"""What the grid shows, in words, and the filters in force."""

from functools import partial

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from fashion_browser.library.query import Sort
from fashion_browser.library.records import Board
from fashion_browser.translation import N_, _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.shared.views import View
from fashion_browser.ui.browse.state.found import Found
from fashion_browser.ui.browse.state.headings import Condition, conditions_of, count_of, title_of
from fashion_browser.ui.browse.state.place import GRID, Place
from fashion_browser.ui.controls.chip import Chip
from fashion_browser.ui.controls.flow_layout import FlowLayout
from fashion_browser.ui.widgets import (
    ElidedLabel,
    Label,
    button,
    column,
    container,
    icon_button,
    named,
    row,
)

_SORTS: dict[Sort, str] = {
    "folder": N_("Folder order"),
    "name": N_("Name"),
    "newest": N_("Newest first"),
    "oldest": N_("Oldest first"),
    "added": N_("Recently added"),
    "largest": N_("Largest first"),
    "colour": N_("Colour"),
}


class Heading(QWidget):
    def __init__(self, browse: Browse) -> None:
        super().__init__()
        self._browse, self._navigator = browse, browse.navigator
        self._shown: tuple[Place, Board | None] | None = None
        self.title, self.count = ElidedLabel(role="heading"), Label(role="muted")
        self._sort = named(button("", lambda: None, "quiet", "sort-ascending"), _("Sort by"))
        self._sort.setMenu(self._sort_menu())
        self.switches = {view.name: self._switch(view) for view in browse.views.values() if view.switch}
        self.chips: list[Chip] = []
        self._flow = FlowLayout(spacing=5)
        self._filters = container(self._flow)
        switches = row(*self.switches.values(), spacing=0)
        line = container(row(self.title, self.count, None, self._sort, switches, spacing=10))
        line.setFixedHeight(self._sort.sizeHint().height())
        self.setLayout(column(line, self._filters, spacing=4))
        browse.navigator.changed.connect(self._follow)
        browse.outline.changed.connect(self._follow)

    def show_found(self, found: Found) -> None:
        self.count.setText(count_of(found))

    def _sort_menu(self) -> QMenu:
        commands, navigator = self._browse.commands, self._navigator

        def choice(sort: Sort) -> QAction:
            action = commands.always(_(_SORTS[sort]), partial(navigator.amend, sort=sort))
            return commands.ticked(action, lambda: navigator.place.sort == sort)

        menu = commands.submenu(self._can_sort, _("Sort by"), "sort-ascending", [*map(choice, _SORTS)])
        fold = commands.always(_("Fold duplicates"), lambda: navigator.amend(fold=not navigator.place.fold))
        commands.add("view/grid", menu.menuAction(), commands.ticked(fold, lambda: navigator.place.fold))
        return menu

    def _switch(self, view: View) -> QToolButton:
        switch = icon_button(view.icon, view.title, partial(self._navigator.go, view=view.name))
        switch.setCheckable(True)
        switch.setAutoExclusive(True)
        return switch

    def _can_sort(self) -> bool:
        place = self._navigator.place
        return not (place.is_search or place.duplicates) and self._browse.views.shown_at(place).name == GRID

    def _follow(self) -> None:
        place, board, views = self._navigator.place, self._browse.outline.board, self._browse.views
        if (place, board) == self._shown:
            return
        self._shown = place, board
        self.title.setText(title_of(place, board))
        self._sort.setVisible(self._can_sort())
        self._sort.setText(_("Board order") if board and place.sort == "folder" else _(_SORTS[place.sort]))
        offered = [name for name in self.switches if views[name].applies(place)]
        for name, switch in self.switches.items():
            switch.setVisible(name in offered and len(offered) > 1)
            switch.setChecked(name == views.shown_at(place).name)
        self._flow.clear()
        self.chips = [self._chip(condition) for condition in conditions_of(place, board)]
        for chip in self.chips:
            self._flow.addWidget(chip)
        if len(self.chips) > 1:
            self._flow.addWidget(button(_("Clear filters"), self._navigator.clear_filters, "link"))
        self._filters.setVisible(bool(self.chips))

    def _chip(self, condition: Condition) -> Chip:
        text, without, icon, swatch = condition
        remove = partial(self._navigator.visit, without)
        return Chip(text, remove, icon=icon, swatch=swatch, strong=True, remove=remove, hint=_("Remove"))
