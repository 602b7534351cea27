"""The Board menu."""

from functools import partial

from fashion_browser.translation import _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.state.found import NO_IDS
from fashion_browser.ui.widgets import plain_caption


def add_board_commands(browse: Browse) -> None:
    commands, edits, outline, selection = browse.commands, browse.edits, browse.outline, browse.selection
    boards = commands.submenu(lambda: browse.target_ids() is not None, _("Add to board"), "bookmark-simple")

    def list_boards() -> None:
        boards.clear()
        if (ids := browse.target_ids()) is not None:
            pieces = browse.target_pieces()
            for board in outline.boards.values():
                boards.addAction(plain_caption(board.name), partial(edits.add_to_board, board, ids, pieces))
            boards.addSeparator()
            boards.addAction(_("New board…"), partial(edits.new_board, ids, pieces))

    boards.aboutToShow.connect(list_boards)
    take_off = commands.on(
        lambda: outline.board if len(selection.ids) else None,
        _("Take off this board"),
        lambda board: edits.remove_from_board(board, selection.ids),
        "Del",
    )
    commands.add("board/photos", commands.always(_("New board…"), partial(edits.new_board, NO_IDS), "Ctrl+N"))
    commands.add("board/photos photo/keep footer/keep", boards.menuAction())
    commands.add("board/photos photo/keep", take_off)
    commands.add(
        "board/board board-row/board",
        commands.on(lambda: outline.board, _("Rename board…"), edits.rename_board),
        commands.on(lambda: outline.board, _("Delete board"), edits.delete_board),
    )
