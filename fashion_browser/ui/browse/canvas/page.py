"""The canvas as a view of a board: keeping it in step with the library, and its commands and tools."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QAction, QColor, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QColorDialog

from fashion_browser.desk import boards
from fashion_browser.desk import canvas as arranging
from fashion_browser.desk.canvas import PHOTO_HEIGHT, Edge, Items
from fashion_browser.desk.pages import page_of
from fashion_browser.exports.palettes import write_palette
from fashion_browser.library.edits.boards import BoardStyle, CanvasItem
from fashion_browser.library.library import Library
from fashion_browser.library.query import Filters
from fashion_browser.library.records import Board, PieceRecord, PieceRef
from fashion_browser.translation import N_, _, pgettext
from fashion_browser.ui import widgets
from fashion_browser.ui.browse.canvas.painting import export_layout, refitted, with_text
from fashion_browser.ui.browse.canvas.styling import style_commands
from fashion_browser.ui.browse.canvas.view import CanvasView, Presentation
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.cutouts import CutoutActions
from fashion_browser.ui.browse.drag_drop import IDS_FORMAT, dragged_ids, dragged_pieces
from fashion_browser.ui.browse.navigation import CentralView, ViewSpec, photos_or_pieces
from fashion_browser.ui.browse.state import CANVAS, BrowseState
from fashion_browser.ui.menus import add_entries, context_menu, enabled_entries
from fashion_browser.ui.page import Entries
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import EmptyState, action_button, column, row
from fashion_browser.ui.zoom import box_of
from fashion_browser.wording import label_title


class CanvasPage(CentralView):
    _edit_ended = Signal()

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__(browse.page)
        self.hide()
        self._browse, self._library = browse, browse.context.library
        self._reader, self._editor = browse.context.worker(self), browse.context.worker(self)
        self.board: int | None = None
        self.loaded = False
        self._edits_made = self._edits_saved = 0  # A read from before the last save is ignored.
        self._stale = False
        self.view = CanvasView(self._library, self._save)
        self.canvas = self.view.canvas
        self.tools = row(spacing=2, margin=(10, 2, 10, 2))
        hint = _("Drag photos onto its name in the sidebar, or drop pictures here.")
        self._stack = widgets.stack(self.view, EmptyState("bookmark-simple", _("This board is empty"), hint))
        self.setLayout(column(self.tools, self._stack, spacing=0))
        self.setFocusProxy(self.view)
        self.setAcceptDrops(True)
        self.view.settled.connect(self._sync)
        self._edit_ended.connect(self.refresh)

    @property
    def showing(self) -> bool:
        return self.loaded and self._browse.view.name == CANVAS

    def show_state(self, state: BrowseState) -> None:
        self.view.field.finish()
        if state.filters.board != self.board:
            self.board, self.loaded = state.filters.board, False
            self.canvas.show(())
        self.canvas.select(())
        self.refresh()

    def refresh(self) -> None:
        def read(board: int, _task: Task) -> tuple[int, BoardStyle, Items, Items]:
            library = self._library
            return self._edits_saved, library.canvases.style(board), *boards.read_canvas(library, board)

        if self.board is not None:
            self._reader.latest(partial(read, self.board), self._on_read)

    def restyle(self, label: str, **changes: Any) -> None:
        """Changes the board's page or font, and fits its texts to that font."""
        old, style = self.view.board_style, self.view.board_style._replace(**changes)
        texts = refitted(self.canvas.items, old.font, style.font) if style.font != old.font else []
        self.view.board_style = style
        self.canvas.preview(texts)
        self._save(label, texts, (), style)
        self.view.fit()

    def shut_down(self) -> None:
        self.view.field.finish()
        self.view.images.close()

    def type_in(self, item: CanvasItem) -> None:
        self._stack.setCurrentWidget(self.view)
        self.view.type_in(item)

    def edit_in_background(self, label: str, items: Callable[[Library], Items], *, new: bool = False) -> None:
        """Makes an edit whose items have to be computed from the library. `new` items are added."""
        board = self.board

        def done(found: Items) -> None:
            if board == self.board:
                (self.canvas.add if new else self.canvas.put)(label, found)
                if new:
                    self.view.reveal(found)

        self._editor.queue(lambda _task: items(self._library), done)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(self.loaded and event.mimeData().hasFormat(IDS_FORMAT))

    def dropEvent(self, event: QDropEvent) -> None:
        mime, self.view.fitted = event.mimeData(), False
        dropped = photos_or_pieces(dragged_ids(mime), dragged_pieces(mime))
        point = self.view.on_canvas(self.view.mapFrom(self, event.position()))

        def items(library: Library) -> Items:
            return arranging.centred_on(arranging.in_rows(boards.photo_items(library, dropped), 0j), point)

        self.edit_in_background(_("Add to the board"), items, new=True)
        event.acceptProposedAction()

    def _save(self, label: str, put: Items, removed: Items, style: BoardStyle | None = None) -> None:
        assert self.board is not None

        def save(board: int) -> None:
            try:
                self._library.canvases.change(board, label, put, removed, style)
            finally:  # After a failure too, so that the canvas shows what was really kept.
                self._edits_saved += 1
                self._edit_ended.emit()

        self._edits_made += 1
        self._browse.edits.apply(partial(save, self.board))

    def _on_read(self, read: tuple[int, BoardStyle, Items, Items]) -> None:
        edits_saved, style, saved, unsaved = read
        self._stale = self.view.in_use
        if edits_saved == self._edits_made and not self._stale:
            first, known, self.loaded = not self.loaded, {item.id for item in self.canvas.items}, True
            self.view.images.expire()
            restyled, self.view.board_style = style != self.view.board_style, style
            self.canvas.show(saved, unsaved)
            if first or restyled:
                self.view.fit()
            elif arrived := [item for item in self.canvas.items if item.id not in known]:
                self.view.reveal(arrived)

    def _sync(self) -> None:
        empty = self.loaded and not self.canvas.items and self.view.field.item is None
        self._stack.setCurrentIndex(int(empty))
        if self._stale:
            self._stale = False
            self.refresh()
        if self.showing:
            shown = {item.photo: item.piece for item in self.canvas.selected if item.photo is not None}
            pieces = [piece and PieceRecord(photo, *piece, None) for photo, piece in shown.items()]
            self._browse.selection.set(np.array(list(shown), np.int64), pieces=pieces)
            self._browse.commands.update()


_EDGES: dict[Edge, str] = {
    "left": N_("Align left edges"),
    "centre": N_("Align centres"),
    "right": N_("Align right edges"),
    "top": N_("Align tops"),
    "middle": N_("Align middles"),
    "bottom": N_("Align bottoms"),
}


def item_commands(browse: BrowseContext, page: CanvasPage, cutouts: CutoutActions) -> Entries:
    """Returns the commands on the selected items. Those with an icon are also in the toolbar."""
    commands, canvas = browse.commands, page.canvas

    def selected() -> Items | None:
        return (page.showing and canvas.selected) or None

    def photos() -> Items | None:
        return [item for item in selected() or () if item.shape == "photo"] or None

    def edit(
        text: str,
        change: Callable[[Items], Items],
        key: str | None = None,
        icon: str | None = None,
        on: Callable[[], Items | None] = selected,
    ) -> QAction:
        return commands.on(on, text, lambda items: canvas.put(text, change(items)), key, icon)

    def swatch() -> CanvasItem | None:
        items = selected() or ()
        return items[0] if len(items) == 1 and items[0].shape == "swatch" else None

    cutouts.selected, cutouts.put = lambda: photos() or (), canvas.put

    def all_cut() -> bool:
        return all(item.cut_out for item in photos() or ()) and photos() is not None

    def toggle_cut(items: Items) -> None:
        if all_cut():
            canvas.put(_("Crop"), [replace(item, cut_out=False) for item in items])
        else:
            page.edit_in_background(_("Cut out"), lambda library: boards.cut_out(library, items))

    def resize(factor: float) -> Callable[[Items], Items]:
        return lambda items: arranging.scaled(items, factor, arranging.frame_of(items).centre)

    def stack(items: Items, on_top: bool = True) -> Items:
        return arranging.stacked(items, canvas.items, on_top=on_top)

    edges = [edit(_(text), partial(arranging.aligned, edge=edge)) for edge, text in _EDGES.items()]
    changes = [
        edit(_("Enlarge"), resize(1.1), "Ctrl+Up"),
        edit(_("Shrink"), resize(1 / 1.1), "Ctrl+Down"),
        edit(_("Rotate left"), partial(arranging.turned, degrees=-15), "Ctrl+Left"),
        edit(_("Rotate right"), partial(arranging.turned, degrees=15), "Ctrl+Right"),
        edit(_("Straighten"), lambda items: [replace(item, angle=0) for item in items]),
        edit(_("Flip upside down"), partial(arranging.flipped, upside_down=True), on=photos),
    ]
    return [
        commands.ticked(commands.on(photos, _("Cut out"), toggle_cut, None, "scissors"), all_cut),
        cutouts.mend,
        _piece_menu(browse, page, photos),
        edit(_("Flip"), arranging.flipped, None, "arrows-left-right", photos),
        commands.submenu(selected, _("Size and angle"), "arrow-clockwise", changes).menuAction(),
        commands.submenu(lambda: len(selected() or ()) > 1, _("Align"), "align-left", edges).menuAction(),
        None,
        edit(_("Bring to front"), stack, "Ctrl+]", "arrow-line-up"),
        edit(_("Send to back"), partial(stack, on_top=False), "Ctrl+["),
        None,
        commands.on(swatch, _("Rename the swatch"), page.type_in, "F2"),
        commands.on(swatch, _("Change the swatch's colour…"), partial(_recolour, page)),
        cutouts.copy,
        cutouts.save,
        commands.when(selected, _("Duplicate"), canvas.duplicate_selected, "Ctrl+J"),
        commands.when(selected, _("Remove from the board"), canvas.remove_selected),
    ]


def _piece_menu(browse: BrowseContext, page: CanvasPage, photos: Callable[[], Items | None]) -> QAction:
    """Returns the menu that switches an item between the whole photo and each of its pieces."""
    menu = browse.commands.submenu(lambda: len(photos() or ()) == 1, _("Show"), "t-shirt")
    worker, library = browse.context.worker(menu), browse.context.library

    def show(piece: PieceRef | None) -> None:
        items = photos() or ()
        page.edit_in_background(
            _("Show another piece"),
            lambda library: [boards.with_piece(library, item, piece) for item in items],
        )

    def fill(found: list[list[PieceRecord]]) -> None:
        menu.clear()
        menu.addAction(_("Whole photo"), partial(show, None))
        for piece in found[0] if found else ():
            menu.addAction(label_title(piece.kind), partial(show, PieceRef(piece.kind, piece.box)))

    def follow() -> None:
        if len(items := photos() or ()) == 1:
            worker.latest(lambda _task: library.pieces.of([items[0].photo or 0]), fill)

    page.view.settled.connect(follow)
    return menu.menuAction()


_LAYOUTS = {".pdf": N_("Board layout as PDF…"), ".png": N_("Board layout as PNG…")}


def add_canvas(browse: BrowseContext, cutouts: CutoutActions) -> None:
    """Adds the canvas view, with its menu entries and toolbar."""
    commands, page = browse.commands, CanvasPage(browse)
    canvas, view = page.canvas, page.view
    applies = partial(_has_canvas, browse, page)
    browse.views.add(ViewSpec(CANVAS, _("Canvas"), "stack", lambda: page, applies, switch=True, wide=True))

    def filled() -> bool:
        return page.showing and bool(canvas.items)

    def board_with_photos() -> Board | None:
        return board if (board := browse.overview.board) and (board.photos or filled()) else None

    def board_shown() -> Board | None:
        return browse.overview.board if filled() else None

    def adding(text: str, slot: Callable[[CanvasPage], object], icon: str) -> QAction:
        return commands.when(lambda: page.showing, text, partial(slot, page), None, icon)

    def tidy() -> None:
        whole = len(canvas.selected) < 2
        canvas.put(
            _("Tidy"), arranging.tidied(canvas.items if whole else canvas.selected, page_of(view.board_style))
        )
        if whole:
            view.fit()

    def present(board: Board) -> None:
        Presentation(
            browse.context.library, board.name, canvas.items, view.board_style, page
        ).showFullScreen()

    def find_more(board: Board) -> None:
        browse.navigator.start(like_board=board.id)

    def pop_up(point: QPoint) -> None:
        entries = on_items if canvas.selected else [*additions, None, *whole, None, *styling]
        add_entries(context_menu(page), enabled_entries(entries)).popup(point)

    additions = [
        adding(_("Add a heading"), _add_heading, "text-h"),
        adding(pgettext("on a canvas", "Add a note"), _add_note, "note"),
        adding(_("Add a swatch…"), _add_swatch, "drop"),
        commands.when(filled, _("Lay out the palette"), partial(_add_palette, page), None, "palette"),
    ]
    tidying = commands.when(filled, _("Tidy"), tidy, "Ctrl+Shift+T", "layout")
    select_all = commands.when(filled, _("Select everything"), canvas.select_all)
    whole = [tidying, select_all, commands.when(filled, _("Fit in the window"), view.fit)]
    styling = style_commands(browse, filled, lambda: view.board_style, page.restyle)
    on_items = item_commands(browse, page, cutouts)
    more = commands.on(board_with_photos, _("More like this board"), find_more, "Ctrl+L", "magnifying-glass")
    show = commands.on(board_shown, _("Present"), present, "Ctrl+Return", "presentation")
    layouts = [
        commands.on(board_with_photos, _(text), partial(_export, browse, suffix))
        for suffix, text in _LAYOUTS.items()
    ]
    layouts.append(
        commands.on(board_with_photos, _("Palette for Adobe's programs…"), partial(_export_palette, browse))
    )
    export = commands.submenu(board_with_photos, _("Export"), "export", layouts).menuAction()
    entries = [*additions, None, *whole, None, *styling, None, *on_items]
    menu = commands.submenu(lambda: page.showing, _("Canvas"), "stack", entries)
    commands.add("board/board", menu.menuAction(), show)
    commands.add("board/board board-row/share", more)
    commands.add("export/layout", *layouts)

    item_tools = [action for action in on_items if action and not action.icon().isNull()]
    for action in (*additions, tidying, *styling, *item_tools):
        page.tools.addWidget(action_button(action))
    page.tools.insertSpacing(len(additions) + 1 + len(styling), 14)
    page.tools.addStretch()
    for action in (more, show, export):
        page.tools.addWidget(tool := action_button(action))
        tool.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    view.menu_requested.connect(pop_up)
    view.dragged_out.connect(cutouts.drag_selected)
    view.images.stays_rough.connect(cutouts.tell_of_rough_outlines)
    view.activated.connect(partial(_activate, browse, page))


def _has_canvas(browse: BrowseContext, page: CanvasPage, state: BrowseState) -> bool:
    """Whether the state shows a whole board of a workable size. A search or a filter shows in the grid."""
    board, known = state.filters.board, browse.overview.latest.board_of(state)
    whole = board is not None and state.filters == Filters(board=board) and not state.is_search
    return whole and (known is None or known.photos <= boards.MOST_PHOTOS or page.board == board)


def _add_heading(page: CanvasPage) -> None:
    """Starts a heading: the first above the board, and later ones where the user is looking."""
    heading = with_text(CanvasItem("heading", PHOTO_HEIGHT, 0, text_size=30 / page.view.magnification), "")
    if any(item.shape == "heading" for item in page.canvas.items):
        page.type_in(_placed_in_view(page, heading))
    else:
        page.type_in(arranging.heading_over(heading, page.canvas.items))


def _add_note(page: CanvasPage) -> None:
    size = 13 / page.view.magnification
    page.type_in(_placed_in_view(page, with_text(CanvasItem("note", 15 * size, 0, text_size=size), "")))


def _add_swatch(page: CanvasPage) -> None:
    if colour := _choose_colour(page, "#b88a55"):
        page.canvas.add(_("Add a swatch"), [_placed_in_view(page, boards.swatch_item(colour))])


def _placed_in_view(page: CanvasPage, item: CanvasItem) -> CanvasItem:
    return arranging.in_free_place(item, page.canvas.items, box_of(page.view.visible_area))


def _add_palette(page: CanvasPage) -> None:
    items = page.canvas.items
    page.edit_in_background(
        _("Lay out the palette"), lambda library: boards.palette_items(library, items), new=True
    )


def _activate(browse: BrowseContext, page: CanvasPage, item: CanvasItem) -> None:
    if item.photo is not None:
        browse.navigator.search_photo(item.photo, piece=item.piece)
    else:
        _recolour(page, item)


def _recolour(page: CanvasPage, swatch: CanvasItem) -> None:
    if colour := _choose_colour(page, swatch.colour):
        page.canvas.put(_("Change the swatch"), [replace(swatch, colour=colour)])


def _choose_colour(page: CanvasPage, first: str) -> str | None:
    chosen = QColorDialog.getColor(QColor(first), page, _("Colour of the swatch"))
    return chosen.name() if chosen.isValid() else None


def _export(browse: BrowseContext, suffix: str, board: Board) -> None:
    if out := browse.exports.ask_path(_("Export the board's layout"), board.name, suffix):
        browse.exports.run(partial(export_layout, browse.context.library, board, out, force=True), out)


def _export_palette(browse: BrowseContext, board: Board) -> None:
    if out := browse.exports.ask_path(_("Export the board's palette"), board.name, ".ase"):
        browse.exports.run(
            lambda _progress: write_palette(browse.context.library, board, out, force=True), out
        )
