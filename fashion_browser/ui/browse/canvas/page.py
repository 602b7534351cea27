"""The canvas as a view of a board: keeping it in step with the library, and its commands and tools."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QPoint, Signal
from PySide6.QtGui import QAction, QColor, QDragEnterEvent, QDropEvent, QFont, QKeySequence
from PySide6.QtWidgets import QColorDialog, QFontComboBox, QWidget

from fashion_browser.desk import boards
from fashion_browser.desk import canvas as arranging
from fashion_browser.desk.canvas import PAGE_SIZES, PHOTO_HEIGHT, Edge, Items, page_of
from fashion_browser.exports.palettes import write_palette
from fashion_browser.library.edits.boards import BoardStyle, CanvasItem
from fashion_browser.library.records import Board, PieceRecord, PieceRef
from fashion_browser.translation import N_, _, pgettext
from fashion_browser.ui import dialogs, widgets
from fashion_browser.ui.browse.canvas.painting import export_layout, refitted, with_text
from fashion_browser.ui.browse.canvas.view import CanvasView, Presentation
from fashion_browser.ui.browse.context import BrowseContext, CentralView
from fashion_browser.ui.browse.cutouts import CutoutCommands
from fashion_browser.ui.browse.drag_drop import IDS_FORMAT, dragged_selection
from fashion_browser.ui.browse.state import CANVAS, BrowseState, photos_or_pieces
from fashion_browser.ui.menus import add_entries, context_menu, enabled_entries
from fashion_browser.ui.page import Entries
from fashion_browser.ui.painting import box_of
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import EmptyState, action_button, column, row
from fashion_browser.wording import label_title

_EDGES: dict[Edge, str] = {
    "left": N_("Align left edges"),
    "centre": N_("Align centres"),
    "right": N_("Align right edges"),
    "top": N_("Align tops"),
    "middle": N_("Align middles"),
    "bottom": N_("Align bottoms"),
}


class CanvasPage(CentralView):
    """A board's canvas under its toolbar. An edit shows at once, and is saved and read back on workers."""

    _edit_ended = Signal()

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__(browse.page)
        self.hide()
        self._browse, self._library = browse, browse.library
        self._reader, self._editor = browse.app.worker(self), browse.app.worker(self)
        self._loaded = False
        self._edits_made = self._edits_saved = 0  # A read from before the last save is ignored.
        self._stale = False  # A read arrived during a drag, and has to be repeated.
        self.view = view = CanvasView(self._library, self._save)
        self.canvas = view.canvas
        self.cutouts = CutoutCommands(browse, self.canvas, self._selected_photos)
        self._toolbar = row(spacing=2, margin=(10, 2, 10, 2))
        hint = _("Drag photos onto its name in the sidebar, or drop pictures here.")
        self._stack = widgets.stack(view, EmptyState("bookmark-simple", _("This board is empty"), hint))
        self.setLayout(column(self._toolbar, self._stack, spacing=0))
        self.setFocusProxy(view)
        self.setAcceptDrops(True)
        self._edit_ended.connect(self.refresh)
        view.settled.connect(self._sync)
        view.activated.connect(self._activate)
        view.dragged_out.connect(self.cutouts.drag_selected)
        view.images.stays_rough.connect(self.cutouts.tell_of_rough_outlines)
        self._add_commands()

    def show_state(self, state: BrowseState) -> None:
        self.view.field.finish()
        if state.filters.board != self._browse.canvas_board:
            self._browse.canvas_board = state.filters.board
            self._loaded = False
            self.canvas.show(())
        self.canvas.select(())
        self.refresh()

    def refresh(self) -> None:
        def read(board: int, task: Task) -> None:
            edits_saved, style = self._edits_saved, self._library.canvases.style(board)
            task.post(self._on_read, edits_saved, style, *boards.read_canvas(self._library, board))

        if self._browse.canvas_board is not None:
            self._reader.latest(partial(read, self._browse.canvas_board))

    def shut_down(self) -> None:
        self.view.field.finish()
        self.view.images.close()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(self._loaded and event.mimeData().hasFormat(IDS_FORMAT))

    def dropEvent(self, event: QDropEvent) -> None:
        self.view.fitted = False
        dropped = photos_or_pieces(*dragged_selection(event.mimeData()))
        point = self.view.on_canvas(self.view.mapFrom(self, event.position()))

        def items() -> Items:
            in_rows = arranging.in_rows(boards.photo_items(self._library, dropped), 0j)
            return arranging.centred_on(in_rows, point)

        self._edit_in_background(_("Add to the board"), items, new=True)
        event.acceptProposedAction()

    def _is_showing(self) -> bool:
        return self._loaded and self._browse.view == CANVAS

    def _has_items(self) -> bool:
        return self._is_showing() and bool(self.canvas.items)

    def _selected(self) -> Items:
        return self.canvas.selected if self._is_showing() else []

    def _selected_photos(self) -> Items:
        return [item for item in self._selected() if item.shape == "photo"]

    def _edit_in_background(self, label: str, make_items: Callable[[], Items], *, new: bool = False) -> None:
        """Makes an edit whose items have to be computed from the library. `new` items are added."""
        board = self._browse.canvas_board

        def done(items: Items) -> None:
            if board != self._browse.canvas_board:
                return
            if new:
                self.canvas.add(label, items)
                self.view.reveal(items)
            else:
                self.canvas.put(label, items)

        self._editor.queue(lambda _task: make_items(), done)

    def _save(self, label: str, changed: Items, removed: Items, style: BoardStyle | None = None) -> None:
        board = self._browse.canvas_board
        assert board is not None

        def save() -> None:
            try:
                self._library.canvases.change(board, label, changed, removed, style)
            finally:  # After a failure too, so that the canvas shows what was really kept.
                self._edits_saved += 1
                self._edit_ended.emit()

        self._edits_made += 1
        self._browse.edits.apply(save)

    def _on_read(self, edits_saved: int, style: BoardStyle, saved: Items, unsaved: Items) -> None:
        self._stale = self.view.in_use
        if edits_saved != self._edits_made or self._stale:
            return
        needs_fit = not self._loaded or style != self.view.board_style
        known = {item.id for item in self.canvas.items}
        self._loaded = True
        self.view.images.expire()
        self.view.board_style = style
        self.canvas.show(saved, unsaved)
        if needs_fit:
            self.view.fit()
        elif arrivals := [item for item in self.canvas.items if item.id not in known]:
            self.view.reveal(arrivals)

    def _sync(self) -> None:
        empty = self._loaded and not self.canvas.items and self.view.field.item is None
        self._stack.setCurrentIndex(int(empty))
        if self._stale:
            self._stale = False
            self.refresh()
        if self._is_showing():
            photos = {item.photo: item.piece for item in self.canvas.selected if item.photo is not None}
            pieces = [piece and PieceRecord(photo, *piece, None) for photo, piece in photos.items()]
            self._browse.selection.set(np.array(list(photos), np.int64), pieces=pieces)
            self._browse.commands.update()

    def _add_commands(self) -> None:
        """Fills the Canvas menu, the context menu and the toolbar."""
        commands, when = self._browse.commands, self._browse.commands.when
        showing, has_items = self._is_showing, self._has_items

        def pop_up(point: QPoint) -> None:
            entries = on_items if self.canvas.selected else on_canvas
            add_entries(context_menu(self), enabled_entries(entries)).popup(point)

        additions = [
            when(showing, _("Add a heading"), self._add_heading, None, "text-h"),
            when(showing, pgettext("on a canvas", "Add a note"), self._add_note, None, "note"),
            when(showing, _("Add a swatch…"), self._add_swatch, None, "drop"),
            when(has_items, _("Lay out the palette"), self._add_palette, None, "palette"),
        ]
        tidy = when(has_items, _("Tidy"), self._tidy, "Ctrl+Shift+T", "layout")
        select_all = when(has_items, _("Select everything"), self.canvas.select_all)
        fit = when(has_items, _("Fit in the window"), self.view.fit)
        styling = [self._page_menu(), when(has_items, _("Font…"), self._choose_font, None, "text-aa")]
        on_canvas = [*additions, None, tidy, select_all, fit, None, *styling]
        on_items = self._item_commands()
        menu = commands.submenu(showing, _("Canvas"), "stack", [*on_canvas, None, *on_items])
        commands.add("board/board", menu.menuAction())
        self.view.menu_requested.connect(pop_up)

        for action in (*additions, tidy, *styling):
            self._toolbar.addWidget(action_button(action))
        self._toolbar.addSpacing(14)
        for entry in on_items:
            if entry and not entry.icon().isNull():
                self._toolbar.addWidget(action_button(entry))
        self._toolbar.addStretch()
        for action in self._board_commands():
            self._toolbar.addWidget(action_button(action, with_text=True))

    def _board_commands(self) -> list[QAction]:
        """Adds the commands on the whole board, and returns those for the toolbar."""
        browse, commands, on = self._browse, self._browse.commands, self._browse.commands.on

        def filled_board() -> Board | None:
            return browse.board if browse.board and (browse.board.photos or self._has_items()) else None

        def board_on_canvas() -> Board | None:
            return browse.board if self._has_items() else None

        def find_more(board: Board) -> None:
            browse.navigator.visit_new(like_board=board.id)

        def present(board: Board) -> None:
            items, style = self.canvas.items, self.view.board_style
            Presentation(self._library, board.name, items, style, self).showFullScreen()

        def save_layout(suffix: str, board: Board) -> None:
            write = partial(export_layout, self._library, board, force=True)
            browse.exports.save_as(_("Export the board's layout"), board.name, suffix, write)

        def save_palette(board: Board) -> None:
            write = partial(write_palette, self._library, board, force=True)
            title = _("Export the board's palette")
            browse.exports.save_as(title, board.name, ".ase", lambda out, _progress: write(out))

        more = on(filled_board, _("More like this board"), find_more, "Ctrl+L", "magnifying-glass")
        show = on(board_on_canvas, _("Present"), present, icon="presentation")
        show.setShortcuts([QKeySequence("Ctrl+Return"), QKeySequence("Ctrl+Enter")])
        exports = [
            on(filled_board, _("Board layout as PDF…"), partial(save_layout, ".pdf")),
            on(filled_board, _("Board layout as PNG…"), partial(save_layout, ".png")),
            on(filled_board, _("Palette for Adobe's programs…"), save_palette),
        ]
        commands.add("board/board", show)
        commands.add("board/board board-row/share", more)
        commands.add("export/layout", *exports)
        return [more, show, commands.submenu(filled_board, _("Export"), "export", exports).menuAction()]

    def _item_commands(self) -> Entries:
        """Returns the commands on the selected items. Those with an icon are also in the toolbar."""
        commands, canvas = self._browse.commands, self.canvas
        selected, photos = self._selected, self._selected_photos

        def edit(
            text: str,
            change: Callable[[Items], Items],
            key: str | None = None,
            icon: str | None = None,
            targets: Callable[[], Items] = selected,
        ) -> QAction:
            return commands.on(
                lambda: targets() or None, text, lambda items: canvas.put(text, change(items)), key, icon
            )

        def swatch() -> CanvasItem | None:
            items = selected()
            return items[0] if len(items) == 1 and items[0].shape == "swatch" else None

        def all_cut_out() -> bool:
            return bool(photos()) and all(item.cut_out for item in photos())

        def toggle_cut_out(items: Items) -> None:
            if all_cut_out():
                canvas.put(_("Crop"), [replace(item, cut_out=False) for item in items])
            else:
                self._edit_in_background(_("Cut out"), partial(boards.as_cut_outs, self._library, items))

        def resize(factor: float, items: Items) -> Items:
            return arranging.scaled(items, factor, arranging.frame_of(items).centre)

        def stack(items: Items, on_top: bool = True) -> Items:
            return arranging.stacked(items, canvas.items, on_top=on_top)

        cut_out = commands.on(lambda: photos() or None, _("Cut out"), toggle_cut_out, None, "scissors")
        edges = [edit(_(text), partial(arranging.aligned, edge=edge)) for edge, text in _EDGES.items()]
        changes = [
            edit(_("Enlarge"), partial(resize, 1.1), "Ctrl+Up"),
            edit(_("Shrink"), partial(resize, 1 / 1.1), "Ctrl+Down"),
            edit(_("Rotate left"), partial(arranging.turned, degrees=-15), "Ctrl+Left"),
            edit(_("Rotate right"), partial(arranging.turned, degrees=15), "Ctrl+Right"),
            edit(_("Straighten"), lambda items: [replace(item, angle=0) for item in items]),
            edit(_("Flip upside down"), partial(arranging.flipped, upside_down=True), targets=photos),
        ]
        return [
            commands.ticked(cut_out, all_cut_out),
            self.cutouts.mend,
            self._piece_menu(),
            edit(_("Flip"), arranging.flipped, None, "arrows-left-right", targets=photos),
            commands.submenu(selected, _("Size and angle"), "arrow-clockwise", changes).menuAction(),
            commands.submenu(lambda: len(selected()) > 1, _("Align"), "align-left", edges).menuAction(),
            None,
            edit(_("Bring to front"), stack, "Ctrl+]", "arrow-line-up"),
            edit(_("Send to back"), partial(stack, on_top=False), "Ctrl+["),
            None,
            commands.on(swatch, _("Rename the swatch"), self._type_in, "F2"),
            commands.on(swatch, _("Change the swatch's colour…"), self._recolour),
            self.cutouts.copy,
            self.cutouts.save,
            commands.when(selected, _("Duplicate"), canvas.duplicate_selected, "Ctrl+J"),
            commands.when(selected, _("Remove from the board"), canvas.remove_selected),
        ]

    def _piece_menu(self) -> QAction:
        """Returns the menu that switches an item between the whole photo and each of its pieces."""
        menu = self._browse.commands.submenu(lambda: len(self._selected_photos()) == 1, _("Show"), "t-shirt")
        worker, library = self._browse.app.worker(menu), self._library

        def show(piece: PieceRef | None) -> None:
            label, items = _("Show another piece"), self._selected_photos()
            self._edit_in_background(
                label, lambda: [boards.with_piece(library, item, piece) for item in items]
            )

        def fill(pieces: list[PieceRecord]) -> None:
            menu.clear()
            menu.addAction(_("Whole photo"), partial(show, None))
            for piece in pieces:
                menu.addAction(label_title(piece.kind), partial(show, piece.ref))

        def follow_selection() -> None:
            if len(items := self._selected_photos()) == 1:
                worker.latest(lambda _task: library.pieces.of([items[0].photo or 0])[0], fill)

        self.view.settled.connect(follow_selection)
        return menu.menuAction()

    def _page_menu(self) -> QAction:
        commands = self._browse.commands

        def choice(text: str, field: str, value: object, condition: Callable[[], object]) -> QAction:
            restyle = partial(self._restyle, _("Change the page"), **{field: value})
            action = commands.when(condition, text, restyle)
            return commands.ticked(action, lambda: getattr(self.view.board_style, field) == value)

        def has_page() -> bool:
            return self._has_items() and bool(self.view.board_style.page)

        choices = [
            choice(_("No page"), "page", "", self._has_items),
            *(choice(size, "page", size, self._has_items) for size in PAGE_SIZES),
            None,
            choice(_("Landscape"), "portrait", False, has_page),
            choice(_("Portrait"), "portrait", True, has_page),
        ]
        return commands.submenu(self._has_items, _("Page"), "file", choices).menuAction()

    def _choose_font(self) -> None:
        dialog = FontDialog(self._browse.page, self.view.board_style.font)
        dialog.accepted.connect(lambda: self._restyle(_("Change the font"), font=dialog.family))
        dialog.open()

    def _restyle(self, label: str, **changes: Any) -> None:
        """Changes the board's page or font, and fits its texts to that font."""
        old, style = self.view.board_style, self.view.board_style._replace(**changes)
        texts = refitted(self.canvas.items, old.font, style.font) if style.font != old.font else []
        self.view.board_style = style
        self.canvas.preview(texts)
        self._save(label, texts, (), style)
        self.view.fit()

    def _tidy(self) -> None:
        everything = len(self.canvas.selected) < 2
        items = self.canvas.items if everything else self.canvas.selected
        self.canvas.put(_("Tidy"), arranging.tidied(items, page_of(self.view.board_style)))
        if everything:
            self.view.fit()

    def _type_in(self, item: CanvasItem) -> None:
        self._stack.setCurrentWidget(self.view)
        self.view.type_in(item)

    def _add_heading(self) -> None:
        """Starts a heading: the first above the board, and later ones where the user is looking."""
        size = 30 / self.view.magnification
        heading = with_text(CanvasItem("heading", PHOTO_HEIGHT, 0, text_size=size), "")
        if any(item.shape == "heading" for item in self.canvas.items):
            self._type_in(self._placed_in_view(heading))
        else:
            self._type_in(arranging.heading_over(heading, self.canvas.items))

    def _add_note(self) -> None:
        size = 13 / self.view.magnification
        self._type_in(self._placed_in_view(with_text(CanvasItem("note", 15 * size, 0, text_size=size), "")))

    def _add_swatch(self) -> None:
        if colour := self._choose_colour("#b88a55"):
            self.canvas.add(_("Add a swatch"), [self._placed_in_view(boards.swatch_item(colour))])

    def _add_palette(self) -> None:
        make_swatches = partial(boards.palette_items, self._library, self.canvas.items)
        self._edit_in_background(_("Lay out the palette"), make_swatches, new=True)

    def _placed_in_view(self, item: CanvasItem) -> CanvasItem:
        return arranging.in_free_place(item, self.canvas.items, box_of(self.view.visible_area))

    def _activate(self, item: CanvasItem) -> None:
        if item.photo is not None:
            self._browse.navigator.search_photo(item.photo, piece=item.piece)
        else:
            self._recolour(item)

    def _recolour(self, swatch: CanvasItem) -> None:
        if colour := self._choose_colour(swatch.colour):
            self.canvas.put(_("Change the swatch"), [replace(swatch, colour=colour)])

    def _choose_colour(self, first: str) -> str | None:
        chosen = QColorDialog.getColor(QColor(first), self, _("Colour of the swatch"))
        return chosen.name() if chosen.isValid() else None


class FontDialog(dialogs.HeadedDialog):
    def __init__(self, parent: QWidget, family: str) -> None:
        scalable = QFontComboBox.FontFilter.ScalableFonts
        self.fonts = widgets.named(QFontComboBox(fontFilters=scalable), _("Font"))
        self.fonts.setCurrentFont(QFont())
        self._usual = self.fonts.currentFont()
        self.fonts.setCurrentFont(QFont(family) if family else self._usual)
        usual = widgets.button(_("The window's font"), lambda: self.fonts.setCurrentFont(self._usual), "link")
        content = row(self.fonts, usual, grow=self.fonts)
        super().__init__(parent, _("The board's font"), content, accept=_("Use it"))

    @property
    def family(self) -> str:
        chosen = self.fonts.currentFont().family()
        return "" if chosen == self._usual.family() else chosen
