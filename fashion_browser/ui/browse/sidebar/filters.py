"""The sidebar's filters, with live counts."""

from collections.abc import Hashable
from functools import partial
from typing import Any

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QLineEdit, QToolButton, QWidget

from fashion_browser.library.query import NO_FILTERS
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.sidebar.dates import date_menu
from fashion_browser.ui.browse.sidebar.swatches import ColourFilter
from fashion_browser.ui.browse.sidebar.tree import SideTree
from fashion_browser.ui.browse.state.rows import FILTER_FACETS, FIRST_SHOWN, More, filter_rows
from fashion_browser.ui.widgets import Label, column, container, icon_button, named, row

_MORE_SHOWN = 100


class FilterPanel(QWidget):
    def __init__(self, browse: Browse) -> None:
        super().__init__()
        self._browse, self._context, self._navigator = browse, browse.context, browse.navigator
        navigator, commands = browse.navigator, browse.commands
        self._counts_by_key: dict[Hashable, int] = {}
        self._limits: dict[Hashable, int] = {}
        self.finder = named(QLineEdit(placeholderText=_("Find a filter")), _("Find a filter"))
        self.finder.addAction(theme.icon("funnel", "muted"), QLineEdit.ActionPosition.LeadingPosition)
        self.finder.setAcceptDrops(False)
        self.colours = ColourFilter()
        dates = date_menu(browse)
        self._dates = icon_button("calendar-blank", dates.title(), lambda: None)
        self._dates.setMenu(dates)
        self._dates.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self._tools = container(row(self.finder, self._dates, spacing=2))
        self.tree = SideTree(_("Filters"))
        self._nothing = Label(role="muted", wrap=True)
        self._nothing.setMargin(6)
        self.setLayout(column(self.colours, self._tools, self._nothing, self.tree, spacing=6))
        self.finder.textChanged.connect(self._show)
        self.colours.toggled.connect(partial(navigator.pick, "colours"))
        self.colours.menu_requested.connect(partial(browse.pop_up_filter_menu, "colours"))
        self.tree.menu_requested.connect(self._menu)
        browse.outline.counted.connect(self._take_counts)
        self.tree.picked.connect(self._pick)
        navigator.filters_changed.connect(self._show)
        commands.add(
            "search/filters",
            commands.always(_("Find a filter"), self.finder.setFocus, "Ctrl+Shift+F"),
            dates.menuAction(),
            commands.when(
                lambda: navigator.place.filters != NO_FILTERS, _("Clear filters"), navigator.clear_filters
            ),
        )

    def _take_counts(self) -> None:
        counts = self._browse.outline.counts
        self._counts_by_key = {
            (facet, name): n for facet in FILTER_FACETS for name, n in getattr(counts, facet).items()
        }
        self._counts_by_key.update({("stars", least): n for least, n in counts.stars.items()})
        self._show()

    def _pick(self, key: Any) -> None:
        if isinstance(key, More):
            self._limits[key.section] = self._limits.get(key.section, FIRST_SHOWN) + _MORE_SHOWN
            self._show()
        elif key[0] == "stars":
            place = self._navigator.place
            self._navigator.visit(place.filtered(stars=0 if place.filters.stars == key[1] else key[1]))
        else:
            self._navigator.pick(*key)

    def _menu(self, key: Any, point: QPoint) -> None:
        match key:
            case (facet, str(name)):
                self._browse.pop_up_filter_menu(facet, name, point)

    def _show(self) -> None:
        counts, filters, wanted = (
            self._browse.outline.counts,
            self._navigator.place.filters,
            self.finder.text(),
        )
        nodes = filter_rows(counts, filters, self._context.model.schema, wanted, self._limits)
        self.tree.show_nodes(nodes, self._counts_by_key)
        chosen = {(facet, name) for facet in FILTER_FACETS for name in getattr(filters, facet)}
        excluded = {(facet, name) for facet in FILTER_FACETS for name in filters.without}
        self.tree.choose({*chosen, ("stars", filters.stars)}, excluded)
        self.colours.show_counts(counts.colours, filters)
        self.colours.setVisible(bool(counts.colours))
        self._tools.setVisible(bool(nodes or wanted))
        self._nothing.setText(
            _("No filter has this name.") if wanted else _("Filters appear as photos are analysed.")
        )
        self._nothing.setVisible(not nodes)
