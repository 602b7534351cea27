"""Changes to a person's work: saved in order, off the UI thread, each with a way back."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QWidget

from fashion_browser.desk.canvas.contents import add_pieces
from fashion_browser.library.records import Board, KeptAside, PhotoTag, TagKind
from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.shared.commands import Commands
from fashion_browser.ui.browse.shared.navigator import Navigator
from fashion_browser.ui.browse.shared.selection import Pieces, as_shown
from fashion_browser.ui.browse.state.found import NO_IDS
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.widgets import plain_caption
from fashion_browser.wording import label_text, plural


class Edits:
    def __init__(
        self, context: AppContext, navigator: Navigator, commands: Commands, parent: QWidget
    ) -> None:
        self._context, self._navigator, self._parent = context, navigator, parent
        self._library, history = context.library, context.library.history
        self._worker = context.worker(parent)
        self._undo = commands.when(lambda: history.undo_label, "", self.undo, QKeySequence.StandardKey.Undo)
        self._redo = commands.when(lambda: history.redo_label, "", self.redo, QKeySequence.StandardKey.Redo)
        commands.add("edit/history", self._undo, self._redo)
        commands.updated.connect(self._name_steps)

    def apply(
        self, change: Callable[[], Any], said: str = "", then: Callable[[Any], object] | None = None
    ) -> None:
        """`said` comes with an offer to undo."""

        def done(result: object) -> None:
            self._context.library_changed.emit()
            if then:
                then(result)
            if said:
                self._context.notify(said, (_("Undo"), self.undo))

        self._worker.queue(lambda _task: change(), done)

    def undo(self) -> None:
        self._step(self._library.history.undo, _("Undone: {edit}"))

    def redo(self) -> None:
        self._step(self._library.history.redo, _("Redone: {edit}"))

    def add_tag(self, ids: np.ndarray, name: str, kind: TagKind | None = None, pieces: Pieces = ()) -> None:
        said = plural(
            "Tagged {count} photo “{tag}”.", "Tagged {count} photos “{tag}”.", len(ids), tag=label_text(name)
        )
        self.apply(partial(self._library.tags.add, ids, name, kind, pieces), said)

    def remove_tag(self, ids: np.ndarray, tag: PhotoTag) -> None:
        said = plural(
            "Removed “{tag}” from {count} photo.",
            "Removed “{tag}” from {count} photos.",
            len(ids),
            tag=label_text(tag.name),
        )
        self.apply(partial(self._library.tags.remove, ids, tag.name, tag.kind), said)

    def correct_tag(self, ids: np.ndarray, tag: PhotoTag, name: str) -> None:
        said = _("Changed “{old}” to “{new}”.").format(old=label_text(tag.name), new=label_text(name))
        self.apply(partial(self._library.tags.replace, ids, tag.name, name), said)

    def reset_tags(self, ids: np.ndarray) -> None:
        said = plural(
            "Restored the predicted tags of {count} photo.",
            "Restored the predicted tags of {count} photos.",
            len(ids),
        )
        self.apply(partial(self._library.tags.reset, ids), said)

    def rename_tag(self, old: str) -> None:
        prompt = _("New name. The name of another tag merges the two.")
        if (new := dialogs.ask_text(self._parent, _("Rename or merge a tag"), prompt, old)) and new != old:
            said = _("“{old}” is now “{new}” on every photo.").format(old=old, new=new)
            self.apply(partial(self._library.tags.rename, old, new), said)
            if old in (filters := self._navigator.place.filters).tags:
                self._navigator.amend(filters=replace(filters, tags=filters.tags - {old} | {new}))

    def set_stars(self, ids: np.ndarray, stars: int) -> None:
        several = plural(
            "Changed the stars of {count} photo.", "Changed the stars of {count} photos.", len(ids)
        )
        self.apply(partial(self._library.stars.set, ids, stars), several if len(ids) > 1 else "")

    def give_back(self, kept: Sequence[KeptAside]) -> None:
        said = plural("Gave {count} photo its tags back.", "Gave {count} photos their tags back.", len(kept))
        self.apply(partial(self._library.kept_aside.give_back, *(one.former for one in kept)), said)

    def new_board(self, ids: np.ndarray, pieces: Pieces = ()) -> None:
        def create(name: str) -> None:
            board = self._library.boards.create(name, NO_IDS if any(pieces) else ids)
            if any(pieces):
                add_pieces(self._library, board.id, as_shown(ids, pieces))

        if name := dialogs.ask_text(self._parent, _("New board"), _("Name of the board:")):
            empty = _("Made the board “{board}”. Drag photos onto it.").format(board=name)
            filled = plural(
                "Made the board “{board}” with {count} photo.",
                "Made the board “{board}” with {count} photos.",
                len(ids),
                board=name,
            )
            self.apply(partial(create, name), filled if len(ids) else empty)

    def rename_board(self, board: Board) -> None:
        if name := dialogs.ask_text(self._parent, _("Rename board"), _("Name of the board:"), board.name):
            said = _("Renamed the board to “{board}”.").format(board=name)
            self.apply(partial(self._library.boards.rename, board.id, name), said)

    def delete_board(self, board: Board) -> None:
        said = _("Deleted the board “{board}”.").format(board=board.name)
        self.apply(partial(self._library.boards.delete, board.id), said)

    def add_to_board(self, board: Board, ids: np.ndarray, pieces: Pieces = ()) -> None:
        if any(pieces):
            said = plural(
                "Added {count} piece to “{board}”.",
                "Added {count} pieces to “{board}”.",
                len(ids),
                board=board.name,
            )
            self.apply(partial(add_pieces, self._library, board.id, as_shown(ids, pieces)), said)
            return
        said = plural(
            "Added {count} photo to “{board}”.",
            "Added {count} photos to “{board}”.",
            len(ids),
            board=board.name,
        )
        self.apply(partial(self._library.boards.add, board.id, ids), said)

    def remove_from_board(self, board: Board, ids: np.ndarray) -> None:
        said = plural(
            "Took {count} photo off “{board}”.",
            "Took {count} photos off “{board}”.",
            len(ids),
            board=board.name,
        )
        self.apply(partial(self._library.boards.remove, board.id, ids), said)

    def _step(self, step: Callable[[], str | None], said: str) -> None:
        def done(edit: str | None) -> None:
            if edit:
                self._context.library_changed.emit()
                self._context.notify(said.format(edit=edit))

        self._worker.queue(lambda _task: step(), done)

    def _name_steps(self) -> None:
        undo, redo = self._library.history.undo_label, self._library.history.redo_label
        self._undo.setText(plain_caption(_("Undo {edit}").format(edit=undo) if undo else _("Undo")))
        self._redo.setText(plain_caption(_("Redo {edit}").format(edit=redo) if redo else _("Redo")))
