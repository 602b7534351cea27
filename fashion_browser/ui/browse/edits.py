"""Changes to tags and boards: saved in order, off the UI thread, each with a way back."""

from collections.abc import Callable

import numpy as np
from PySide6.QtWidgets import QWidget

from fashion_browser.garments import display_name
from fashion_browser.library.records import Board, PhotoTag
from fashion_browser.ui import dialogs
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.widgets import counted


class Edits:
    def __init__(self, context: AppContext, parent: QWidget) -> None:
        self._context, self._parent = context, parent
        self._library = context.library
        self._worker = context.worker(parent)

    def undo(self) -> None:
        self._worker.queue(
            lambda _: self._library.history.undo(), lambda label: self._stepped("Undone", label)
        )

    def redo(self) -> None:
        self._worker.queue(
            lambda _: self._library.history.redo(), lambda label: self._stepped("Redone", label)
        )

    def add_tag(self, ids: np.ndarray, name: str) -> None:
        self._apply(lambda: self._library.tags.add(ids, name), f"Tagged {_photos(ids)} “{name}”.")

    def remove_tag(self, ids: np.ndarray, tag: PhotoTag) -> None:
        said = f"Removed “{display_name(tag.name)}” from {_photos(ids)}."
        self._apply(lambda: self._library.tags.remove(ids, tag.name, tag.kind), said)

    def correct_tag(self, ids: np.ndarray, tag: PhotoTag, name: str) -> None:
        said = f"Changed “{display_name(tag.name)}” to “{name}”."
        self._apply(lambda: self._library.tags.replace(ids, tag.name, name), said)

    def reset_tags(self, ids: np.ndarray) -> None:
        self._apply(lambda: self._library.tags.reset(ids), f"Restored the predicted tags of {_photos(ids)}.")

    def new_board(self, ids: np.ndarray) -> None:
        if name := dialogs.ask_text(self._parent, "New board", "Name of the board:"):
            filling = f" with {_photos(ids)}" if len(ids) else ". Drag photos onto it"
            self._apply(lambda: self._library.boards.create(name, ids), f"Made the board “{name}”{filling}.")

    def rename_board(self, board: Board) -> None:
        if name := dialogs.ask_text(self._parent, "Rename board", "Name of the board:", board.name):
            self._apply(
                lambda: self._library.boards.rename(board.id, name), f"Renamed the board to “{name}”."
            )

    def delete_board(self, board: Board) -> None:
        self._apply(lambda: self._library.boards.delete(board.id), f"Deleted the board “{board.name}”.")

    def add_to_board(self, board: Board, ids: np.ndarray) -> None:
        self._apply(
            lambda: self._library.boards.add(board.id, ids), f"Added {_photos(ids)} to “{board.name}”."
        )

    def remove_from_board(self, board: Board, ids: np.ndarray) -> None:
        said = f"Took {_photos(ids)} off “{board.name}”."
        self._apply(lambda: self._library.boards.remove(board.id, ids), said)

    def _apply(self, change: Callable[[], object], said: str) -> None:
        def done(_: object) -> None:
            self._context.library_changed.emit()
            self._context.notify(said, ("Undo", self.undo))

        self._worker.queue(lambda _: change(), done)

    def _stepped(self, verb: str, label: str | None) -> None:
        if label:
            self._context.library_changed.emit()
            self._context.notify(f"{verb}: {label}")


def _photos(ids: np.ndarray) -> str:
    return counted(len(ids), "photo")
