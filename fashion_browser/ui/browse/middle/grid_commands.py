"""The menu entries of the grid and its results."""

from functools import partial

from PySide6.QtGui import QKeySequence

from fashion_browser.translation import _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.middle.comparison import ComparisonDialog
from fashion_browser.ui.browse.state.place import GRID
from fashion_browser.ui.grid.view import ThumbnailGrid


def add_grid_commands(browse: Browse, grid: ThumbnailGrid) -> None:
    commands, navigator, selection = browse.commands, browse.navigator, browse.selection

    def result() -> int | None:
        return selection.current if navigator.place.photo is not None else None

    def explain(result: int) -> None:
        ComparisonDialog(browse.context, browse.page, navigator.place, result, selection.piece).open()

    def zoom(factor: float) -> None:
        grid.set_thumbnail_size(round(grid.thumbnail_size * factor))

    def in_grid() -> bool:
        return browse.views.shown_at(navigator.place).name == GRID

    commands.add(
        "search/ask photo/find footer/find",
        commands.when(
            lambda: selection.current, _("Find similar"), browse.find_similar, None, "magnifying-glass"
        ),
        commands.on(result, _("Why it matched"), explain, "Ctrl+I", "columns"),
    )
    commands.add(
        "edit/select",
        commands.when(in_grid, _("Select all"), grid.select_all, QKeySequence.StandardKey.SelectAll),
    )
    commands.add(
        "view/grid",
        commands.when(in_grid, _("Larger thumbnails"), partial(zoom, 4 / 3), "Ctrl+="),
        commands.when(in_grid, _("Smaller thumbnails"), partial(zoom, 3 / 4), "Ctrl+-"),
    )

    def shows_pieces() -> bool:
        place = navigator.place
        return in_grid() and browse.context.model.has_pieces and place.matches_pieces and not place.part

    def switch_crop() -> None:
        navigator.jump(navigator.place.changed(crop=not navigator.place.crop), navigator.trail.top_row)

    crop = commands.when(shows_pieces, _("Crop to the matching piece"), switch_crop, "Ctrl+K", "crop")
    commands.add("view/grid heading", commands.ticked(crop, lambda: navigator.place.crop))
