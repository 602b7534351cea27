"""What can be done to the items that are selected on a canvas."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtGui import QAction

from fashion_browser.desk.canvas.arranging import Edge, aligned, stacked
from fashion_browser.desk.canvas.contents import cut_out, showing
from fashion_browser.desk.canvas.geometry import Items, flipped, frame_of, scaled, turned
from fashion_browser.library.records import PieceRecord, PieceRef
from fashion_browser.translation import N_, _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.desk.canvas_page import CanvasPage
from fashion_browser.ui.page import Entries
from fashion_browser.wording import label_title

_EDGES: dict[Edge, str] = {
    "left": N_("Align left edges"),
    "centre": N_("Align centres"),
    "right": N_("Align right edges"),
    "top": N_("Align tops"),
    "middle": N_("Align middles"),
    "bottom": N_("Align bottoms"),
}


def item_commands(browse: Browse, page: CanvasPage) -> Entries:
    """Those with an icon are tools too."""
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

    def all_cut() -> bool:
        return all(item.cut_out for item in photos() or ()) and photos() is not None

    def toggle_cut(items: Items) -> None:
        if all_cut():
            canvas.put(_("Crop"), [replace(item, cut_out=False) for item in items])
        else:
            page.work_out(_("Cut out"), lambda library: cut_out(library, items))

    def resize(factor: float) -> Callable[[Items], Items]:
        return lambda items: scaled(items, factor, frame_of(items).centre)

    edges = [edit(_(text), partial(aligned, edge=edge)) for edge, text in _EDGES.items()]
    changes = [
        edit(_("Enlarge"), resize(1.1), "Ctrl+Up"),
        edit(_("Shrink"), resize(1 / 1.1), "Ctrl+Down"),
        edit(_("Rotate left"), partial(turned, degrees=-15), "Ctrl+Left"),
        edit(_("Rotate right"), partial(turned, degrees=15), "Ctrl+Right"),
        edit(_("Straighten"), lambda items: [replace(item, angle=0) for item in items]),
        edit(_("Flip upside down"), partial(flipped, upside_down=True), on=photos),
    ]
    return [
        commands.ticked(commands.on(photos, _("Cut out"), toggle_cut, None, "scissors"), all_cut),
        _piece_menu(browse, page, photos),
        edit(_("Flip"), flipped, None, "arrows-left-right", photos),
        commands.submenu(selected, _("Size and angle"), "arrow-clockwise", changes).menuAction(),
        commands.submenu(lambda: len(selected() or ()) > 1, _("Align"), "align-left", edges).menuAction(),
        None,
        edit(_("Bring to front"), lambda items: stacked(items, canvas.items), "Ctrl+]", "arrow-line-up"),
        edit(_("Send to back"), lambda items: stacked(items, canvas.items, on_top=False), "Ctrl+["),
        None,
        commands.when(selected, _("Duplicate"), canvas.duplicate_selected, "Ctrl+J"),
        commands.when(selected, _("Remove from the board"), canvas.remove_selected),
    ]


def _piece_menu(browse: Browse, page: CanvasPage, photos: Callable[[], Items | None]) -> QAction:
    """The whole photo, or any of its pieces."""
    menu = browse.commands.submenu(lambda: len(photos() or ()) == 1, _("Show"), "t-shirt")
    worker, library = browse.context.worker(menu), browse.context.library

    def show(piece: PieceRef | None) -> None:
        items = photos() or ()
        page.work_out(
            _("Show another piece"), lambda library: [showing(library, item, piece) for item in items]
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
