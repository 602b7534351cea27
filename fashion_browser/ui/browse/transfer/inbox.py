"""Keeping a picture that was pasted or dragged in, as a file in the inbox."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fashion_browser.library.records import Board, PhotoRecord
from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.file_manager import reveal
from fashion_browser.wording import plural


class Inbox:
    def __init__(self, browse: Browse) -> None:
        self._browse, self._library, commands = browse, browse.context.library, browse.commands
        self._addresses: dict[int, str] = {}  # By the picture's hash, so that no picture is held for it.
        keep = commands.on(self._unkept, _("Keep in the inbox"), self._keep_query, "Ctrl+Shift+K", "tray")
        keep.setIconText(_("Keep"))
        commands.add("file/inbox panel", keep)
        commands.add("file/inbox", commands.always(_("Choose the inbox's folder…"), self._choose_folder))

    def note_address(self, picture: Path | bytes, address: str) -> None:
        self._addresses[hash(picture)] = address

    def keep_on(self, board: Board, pictures: Sequence[Path | bytes]) -> None:
        def keep() -> None:
            self._library.boards.add(board.id, [*map(self._keep, pictures)])

        said = plural(
            "Added {count} photo to “{board}”.",
            "Added {count} photos to “{board}”.",
            len(pictures),
            board=board.name,
        )
        self._browse.edits.apply(keep, said, lambda _result: self._browse.files_changed.emit())

    def _unkept(self) -> Path | bytes | None:
        source, decoded = self._browse.navigator.place.photo, self._browse.photo.decoded
        return None if isinstance(source, int) or decoded is None or decoded.record else source

    def _keep(self, picture: Path | bytes) -> int:
        """Off the UI thread. A file that the library already has is not copied."""
        address = self._addresses.get(hash(picture), "")
        if isinstance(picture, bytes):
            return self._library.inbox.keep(picture, address)
        return self._library.photos.find(picture) or self._library.inbox.keep(
            picture.read_bytes(), address, picture.name
        )

    def _keep_query(self, picture: Path | bytes) -> None:
        def kept(record: PhotoRecord) -> None:
            browse = self._browse
            browse.files_changed.emit()
            if browse.navigator.place.photo == picture:
                browse.navigator.amend(photo=record.id)
            said = _("Kept as {name} in “{folder}”.").format(
                name=record.path.name, folder=record.path.parent.name
            )
            browse.context.notify(said, (_("Show"), partial(reveal, record.path)))

        self._browse.edits.apply(lambda: self._library.photos.record(self._keep(picture)), then=kept)

    def _choose_folder(self) -> None:
        if folder := dialogs.choose_folder(self._browse.page, _("Choose the inbox's folder")):
            said = _("Pictures that you keep now go into “{folder}”.").format(folder=folder.name)
            choose = partial(self._library.inbox.choose_folder, folder)
            self._browse.edits.apply(choose, then=lambda _result: self._browse.context.notify(said))
