"""What the grid shows, in words, and the filters in force."""

from functools import partial

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from fashion_browser.library.query import Sort
from fashion_browser.translation import N_, _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.header.condition_chip import condition_chip
from fashion_browser.ui.browse.shared.views import View
from fashion_browser.ui.browse.state.conditions import Condition, conditions_of
from fashion_browser.ui.browse.state.found import Found
from fashion_browser.ui.browse.state.headings import count_of
from fashion_browser.ui.browse.state.place import GRID
from fashion_browser.ui.controls.chip import Chip
from fashion_browser.ui.controls.flow_layout import FlowLayout
from fashion_browser.ui.widgets import (
    ElidedLabel,
    Label,
    action_button,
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
    "taken": N_("Date taken"),
    "stars": N_("Most stars"),
    "added": N_("Recently added"),
    "largest": N_("Largest first"),
    "colour": N_("Colour"),
}


class Heading(QWidget):
    def __init__(self, browse: Browse) -> None:
        super().__init__()
        self._browse, self._navigator = browse, browse.navigator
        self._conditions: list[Condition] = []
        self.title, self.count = ElidedLabel(role="heading"), Label(role="muted")
        self._sort = named(button("", lambda: None, "quiet", "sort-ascending"), _("Sort by"))
        self._sort.setMenu(self._sort_menu())
        self.switches = {view.name: self._switch(view) for view in browse.views.values() if view.switch}
        self.chips: list[Chip] = []
        self._flow = FlowLayout(spacing=5)
        self._filters = container(self._flow)
        self.tools = [action_button(action) for action in browse.commands.entries("heading") if action]
        switches = row(*self.switches.values(), spacing=0)
        line = container(
            row(self.title, self.count, None, row(*self.tools, spacing=0), self._sort, switches, spacing=10)
        )
        line.setFixedHeight(self._sort.sizeHint().height())
        self.setLayout(column(line, self._filters, spacing=4))
        browse.commands.updated.connect(self._follow)
        browse.outline.counted.connect(self._follow)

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
        switch.clicked.connect(self._follow)  # A click on the one in view leaves it ticked.
        return switch

    def _can_sort(self) -> bool:
        place = self._navigator.place
        return not (place.is_search or place.duplicates) and self._browse.views.shown_at(place).name == GRID

    def _follow(self) -> None:
        place, outline, views = self._navigator.place, self._browse.outline, self._browse.views
        self.title.setText(self._browse.title)
        self._sort.setVisible(self._can_sort())
        self._sort.setText(_("Board order") if place.in_board_order else _(_SORTS[place.sort]))
        for tool in self.tools:
            tool.setVisible(tool.isEnabled())
        offered = [name for name in self.switches if views[name].applies(place)]
        for name, switch in self.switches.items():
            switch.setVisible(name in offered and len(offered) > 1)
            switch.setChecked(name == views.shown_at(place).name)
        if (conditions := [*conditions_of(place, outline.latest, outline.counts)]) != self._conditions:
            self._conditions = conditions
            self._flow.clear()
            self.chips = [condition_chip(self._navigator, condition) for condition in conditions]
            for chip in self.chips:
                self._flow.addWidget(chip)
            if len(self.chips) > 1:
                self._flow.addWidget(button(_("Clear filters"), self._navigator.clear_filters, "link"))
        self._filters.setVisible(bool(self.chips))
