"""The sidebar's filters, with live counts."""

from collections.abc import Hashable

from PySide6.QtWidgets import QLineEdit, QWidget

from fashion_browser.library.query import NO_FILTERS, Counts
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.sidebar.swatches import ColourFilter
from fashion_browser.ui.browse.sidebar.tree import SideTree
from fashion_browser.ui.browse.state.place import Facet
from fashion_browser.ui.browse.state.rows import FILTER_FACETS, FIRST_SHOWN, More, filter_rows
from fashion_browser.ui.widgets import Label, column, named

_MORE_SHOWN = 100


class FilterPanel(QWidget):
    def __init__(self, browse: Browse) -> None:
        super().__init__()
        self._context, self._navigator = browse.context, browse.navigator
        navigator, commands = browse.navigator, browse.commands
        self._counts = Counts(0, {}, {}, {}, {}, {})
        self._counts_by_key: dict[Hashable, int] = {}
        self._limits: dict[Hashable, int] = {}
        self.finder = named(QLineEdit(placeholderText=_("Find a filter")), _("Find a filter"))
        self.finder.addAction(theme.icon("funnel", "muted"), QLineEdit.ActionPosition.LeadingPosition)
        self.finder.setAcceptDrops(False)
        self.colours = ColourFilter()
        self.tree = SideTree(_("Filters"))
        self._nothing = Label(role="muted", wrap=True)
        self._nothing.setMargin(6)
        self.setLayout(column(self.colours, self.finder, self._nothing, self.tree, spacing=6))
        self.finder.textChanged.connect(self._show)
        self.colours.toggled.connect(lambda family: navigator.toggle("colours", family))
        self.tree.picked.connect(self._pick)
        navigator.filters_changed.connect(self._show)
        commands.add(
            "search/filters",
            commands.always(_("Find a filter"), self.finder.setFocus, "Ctrl+Shift+F"),
            commands.when(
                lambda: navigator.place.filters != NO_FILTERS, _("Clear filters"), navigator.clear_filters
            ),
        )

    def show_counts(self, counts: Counts) -> None:
        self._counts = counts
        self._counts_by_key = {
            (facet, name): n for facet in FILTER_FACETS for name, n in getattr(counts, facet).items()
        }
        self._show()

    def _pick(self, key: More | tuple[Facet, str]) -> None:
        if isinstance(key, More):
            self._limits[key.section] = self._limits.get(key.section, FIRST_SHOWN) + _MORE_SHOWN
            self._show()
        else:
            self._navigator.toggle(*key)

    def _show(self) -> None:
        counts, filters, wanted = self._counts, self._navigator.place.filters, self.finder.text()
        nodes = filter_rows(counts, filters, self._context.model.schema, wanted, self._limits)
        self.tree.show_nodes(nodes, self._counts_by_key)
        self.tree.choose({(facet, name) for facet in FILTER_FACETS for name in getattr(filters, facet)})
        self.colours.show_counts(counts.colours, filters.colours)
        self.colours.setVisible(bool(counts.colours))
        self.finder.setVisible(bool(nodes or wanted))
        self._nothing.setText(
            _("No filter has this name.") if wanted else _("Filters appear as photos are analysed.")
        )
        self._nothing.setVisible(not nodes)
