"""The sidebar's filters, with live counts."""

from collections.abc import Hashable, Iterable

from PySide6.QtWidgets import QLineEdit, QWidget

from fashion_browser.garments import display_name
from fashion_browser.library.query import Counts
from fashion_browser.ui import theme
from fashion_browser.ui.browse.navigator import Navigator
from fashion_browser.ui.browse.place import Facet
from fashion_browser.ui.browse.sidebar.swatches import ColourFilter
from fashion_browser.ui.browse.sidebar.tree import Node, SideTree
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.widgets import Label, column, named

_FACETS: tuple[Facet, ...] = ("tags", "categories", "attributes")
_FIRST_SHOWN = 6
_MORE_SHOWN = 100


class FilterPanel(QWidget):
    """In the tree, a choice's key is its facet and its name."""

    def __init__(self, context: AppContext, navigator: Navigator) -> None:
        super().__init__()
        self._context, self._navigator = context, navigator
        self._counts = Counts(0, {}, {}, {}, {}, {})
        self._counts_by_key: dict[Hashable, int] = {}
        self._shown: dict[str, int] = {}  # By section, where the user asked for more.
        self.finder = named(QLineEdit(placeholderText="Find a filter"), "Find a filter")
        self.finder.addAction(theme.icon("funnel", "muted"), QLineEdit.ActionPosition.LeadingPosition)
        self.finder.setAcceptDrops(False)
        self.colours = ColourFilter()
        self.tree = SideTree("Filters")
        self._nothing = Label(role="muted", wrap=True)
        self._nothing.setMargin(6)
        self.setLayout(column(self.colours, self.finder, self._nothing, self.tree, spacing=6))
        self.finder.textChanged.connect(self._show)
        self.colours.toggled.connect(lambda family: navigator.toggle("colours", family))
        self.tree.picked.connect(self._pick)
        navigator.filters_changed.connect(self._show)

    def show_counts(self, counts: Counts) -> None:
        self._counts = counts
        self._counts_by_key = {
            (facet, name): n for facet in _FACETS for name, n in getattr(counts, facet).items()
        }
        self._show()

    def _pick(self, key: tuple[Facet | None, str]) -> None:
        facet, name = key
        if facet:
            self._navigator.toggle(facet, name)
        else:
            self._shown[name] = self._shown.get(name, _FIRST_SHOWN) + _MORE_SHOWN
            self._show()

    def _show(self) -> None:
        counts, filters, schema = self._counts, self._navigator.place.filters, self._context.model.schema
        ungrouped = counts.attributes.keys() - set(schema.attributes)
        sections = [
            self._section("Your tags", "tags", counts.tags),
            self._section("Category", "categories", counts.categories),
            *(
                self._section(display_name(g.name).capitalize(), "attributes", g.values)
                for g in schema.groups
            ),
            self._section("Other attributes", "attributes", ungrouped),
        ]
        nodes = tuple(section for section in sections if section.children)
        self.tree.show_nodes(nodes, self._counts_by_key)
        self.tree.choose({(facet, name) for facet in _FACETS for name in getattr(filters, facet)})
        self.colours.show_counts(counts.colours, filters.colours)
        finding = bool(self.finder.text())
        self.colours.setVisible(bool(counts.colours))
        self.finder.setVisible(bool(nodes) or finding)
        self._nothing.setText(
            "No filter has this name." if finding else "Filters appear as photos are analysed."
        )
        self._nothing.setVisible(not nodes)

    def _section(self, title: str, facet: Facet, names: Iterable[str]) -> Node:
        counts, chosen = getattr(self._counts, facet), getattr(self._navigator.place.filters, facet)
        wanted = display_name(self.finder.text()).strip().casefold()
        if wanted and wanted not in title.casefold():
            names = [name for name in names if wanted in display_name(name).casefold()]
        ranked = sorted((name for name in names if name in counts), key=lambda name: (-counts[name], name))
        limit = self._shown.get(title, _FIRST_SHOWN)
        listed = (
            ranked
            if len(ranked) <= limit + 1
            else [*ranked[:limit], *(n for n in ranked[limit:] if n in chosen)]
        )
        rows = [
            Node((facet, name), name if facet == "tags" else display_name(name), look="check")
            for name in listed
        ]
        if rest := len(ranked) - len(listed):
            rows.append(Node((None, title), f"{rest:,} more…", look="quiet"))
        # While finding, a section has another key, and so opens even if the user had closed it.
        return Node((title, facet, wanted), title, children=tuple(rows), look="section", open=True)
