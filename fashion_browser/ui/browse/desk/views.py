"""Adds the desk to Browse. The map and the comparison are imported when they are first shown."""

from functools import cache
from typing import TYPE_CHECKING

from fashion_browser.translation import _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.desk.canvas_commands import add_canvas
from fashion_browser.ui.browse.desk.side_by_side import add_side_by_side
from fashion_browser.ui.browse.shared.views import MiddleView, View

if TYPE_CHECKING:
    from fashion_browser.ui.browse.desk.map_page import MapPage


def add_desk(browse: Browse) -> None:
    @cache
    def build_map() -> "MapPage":
        from fashion_browser.ui.browse.desk.map_page import MapPage

        return MapPage(browse)

    def build_comparison() -> MiddleView:
        from fashion_browser.ui.browse.desk.compare_page import ComparePage

        return ComparePage(browse)

    def lay_out_again() -> None:
        build_map().arrange_again()

    add_canvas(browse)
    browse.views.add(
        View(
            "map",
            _("Map"),
            "map-trifold",
            build_map,
            lambda place: not (place.is_search or place.duplicates),
            switch=True,
        )
    )
    browse.views.add(View("compare", _("Compare"), "scales", build_comparison, sidebar=True, wide=True))
    again = browse.commands.when(
        lambda: browse.views.shown_at(browse.navigator.place).name == "map",
        _("Lay out the map again"),
        lay_out_again,
    )
    browse.commands.add("view/grid", again)
    add_side_by_side(browse)
