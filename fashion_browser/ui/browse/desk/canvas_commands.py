"""The canvas as a view of a board, with its menu entries and tools."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction, QColor
from PySide6.QtWidgets import QColorDialog, QMenu

from fashion_browser.desk.canvas.arranging import PHOTO_HEIGHT, heading_over, in_free_place, tidied
from fashion_browser.desk.canvas.contents import MOST_PHOTOS, palette_items, swatch_item
from fashion_browser.library.edits.boards import CanvasItem
from fashion_browser.library.query import Filters
from fashion_browser.library.records import Board
from fashion_browser.translation import N_, _, pgettext
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.desk.canvas_page import CANVAS, CanvasPage
from fashion_browser.ui.browse.desk.item_commands import item_commands
from fashion_browser.ui.browse.shared.views import View
from fashion_browser.ui.browse.state.place import Place
from fashion_browser.ui.canvas.export import export_layout
from fashion_browser.ui.canvas.painting import with_text
from fashion_browser.ui.canvas.presenting import Presentation
from fashion_browser.ui.menus import add_entries
from fashion_browser.ui.photo.zoom import box_of
from fashion_browser.ui.widgets import action_button

_LAYOUTS = {".pdf": N_("Board layout as PDF…"), ".png": N_("Board layout as PNG…")}


def add_canvas(browse: Browse) -> None:
    commands, page = browse.commands, CanvasPage(browse)
    canvas, view = page.canvas, page.view
    browse.views.add(
        View(
            CANVAS,
            _("Canvas"),
            "stack",
            lambda: page,
            partial(_has_canvas, browse, page),
            switch=True,
            wide=True,
        )
    )

    def filled() -> bool:
        return page.showing and bool(canvas.items)

    def board_with_photos() -> Board | None:
        return board if (board := browse.outline.board) and (board.photos or filled()) else None

    def adding(text: str, slot: Callable[[CanvasPage], object], icon: str) -> QAction:
        return commands.when(lambda: page.showing, text, partial(slot, page), None, icon)

    def tidy() -> None:
        whole = len(canvas.selected) < 2
        canvas.put(_("Tidy"), tidied(canvas.items if whole else canvas.selected))
        if whole:
            view.fit()

    def present(board: Board) -> None:
        Presentation(browse.context.library, board.name, canvas.items, page).showFullScreen()

    def find_more(board: Board) -> None:
        browse.navigator.visit(browse.navigator.place.afresh(like_board=board.id))

    def pop_up(point: QPoint) -> None:
        entries = on_items if canvas.selected else [*additions, None, *whole]
        shown = add_entries(QMenu(page), [entry for entry in entries if entry is None or entry.isEnabled()])
        shown.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        shown.popup(point)

    additions = [
        adding(_("Add a heading"), _add_heading, "text-h"),
        adding(pgettext("on a canvas", "Add a note"), _add_note, "note"),
        adding(_("Add a swatch…"), _add_swatch, "drop"),
        commands.when(filled, _("Lay out the palette"), partial(_add_palette, page), None, "palette"),
    ]
    tidying = commands.when(filled, _("Tidy"), tidy, "Ctrl+Shift+T", "layout")
    select_all = commands.when(filled, _("Select everything"), lambda: canvas.select(view.sprites))
    whole = [tidying, select_all, commands.when(filled, _("Fit in the window"), view.fit)]
    on_items = item_commands(browse, page)
    more = commands.on(board_with_photos, _("More like this board"), find_more, "Ctrl+L", "magnifying-glass")
    show = commands.on(
        lambda: browse.outline.board if filled() else None,
        _("Present"),
        present,
        "Ctrl+Return",
        "presentation",
    )
    layouts = [
        commands.on(board_with_photos, _(text), partial(_export, browse, end))
        for end, text in _LAYOUTS.items()
    ]
    export = commands.submenu(board_with_photos, _("Export"), "export", layouts).menuAction()
    menu = commands.submenu(
        lambda: page.showing, _("Canvas"), "stack", [*additions, None, *whole, None, *on_items]
    )
    commands.add("board/board", menu.menuAction(), show)
    commands.add("board/board board-row/share", more)
    commands.add("export/layout", *layouts)

    for action in (
        *additions,
        tidying,
        *(action for action in on_items if action and not action.icon().isNull()),
    ):
        page.tools.addWidget(action_button(action))
    page.tools.insertSpacing(len(additions) + 1, 14)
    page.tools.addStretch()
    for action in (more, show, export):
        page.tools.addWidget(tool := action_button(action))
        tool.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    view.menu_requested.connect(pop_up)
    view.activated.connect(partial(_activate, browse, page))


def _has_canvas(browse: Browse, page: CanvasPage, place: Place) -> bool:
    """A search or a filter within a board shows in the grid."""
    board, known = place.filters.board, browse.outline.latest.board_of(place)
    whole = board is not None and place.filters == Filters(board=board) and not place.is_search
    return whole and (known is None or known.photos <= MOST_PHOTOS or page.board == board)


def _add_heading(page: CanvasPage) -> None:
    """The first goes over the board, and later ones where the user is looking."""
    heading = with_text(CanvasItem("heading", PHOTO_HEIGHT, 0, text_size=30 / page.view.magnification), "")
    if any(item.shape == "heading" for item in page.canvas.items):
        page.type_in(_in_view(page, heading))
    else:
        page.type_in(heading_over(heading, page.canvas.items))


def _add_note(page: CanvasPage) -> None:
    size = 13 / page.view.magnification
    page.type_in(_in_view(page, with_text(CanvasItem("note", 15 * size, 0, text_size=size), "")))


def _add_swatch(page: CanvasPage) -> None:
    if colour := _choose_colour(page, "#b88a55"):
        page.canvas.add(_("Add a swatch"), [_in_view(page, swatch_item(colour))])


def _in_view(page: CanvasPage, item: CanvasItem) -> CanvasItem:
    return in_free_place(item, page.canvas.items, box_of(page.view.seen))


def _add_palette(page: CanvasPage) -> None:
    items = page.canvas.items
    page.work_out(_("Lay out the palette"), lambda library: palette_items(library, items), new=True)


def _activate(browse: Browse, page: CanvasPage, item: CanvasItem) -> None:
    if item.photo is not None:
        browse.navigator.search_photo(item.photo, piece=item.piece)
    elif colour := _choose_colour(page, item.colour):
        page.canvas.put(_("Change the swatch"), [replace(item, colour=colour)])


def _choose_colour(page: CanvasPage, first: str) -> str | None:
    chosen = QColorDialog.getColor(QColor(first), page, _("Colour of the swatch"))
    return chosen.name() if chosen.isValid() else None


def _export(browse: Browse, suffix: str, board: Board) -> None:
    if out := browse.exports.ask_path(_("Export the board's layout"), board.name, suffix):
        write = partial(export_layout, browse.context.library, board, out, force=True)
        browse.exports.run(write, _("Saved {name}.").format(name=out.name), out)
