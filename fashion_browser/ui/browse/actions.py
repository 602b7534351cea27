"""Browse's menu entries, the edits that they make, and the progress of an export."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PySide6.QtCore import QObject, QPoint, QRect, Qt, Signal
from PySide6.QtGui import QAction, QKeySequence, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractSlider, QMenu, QWidget

from fashion_browser.desk.boards import add_pieces
from fashion_browser.library.edits.remarks import MOST_STARS
from fashion_browser.library.edits.tags import Subjects
from fashion_browser.library.records import Board, PhotoTag, SkippedFile
from fashion_browser.progress import Progress
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs, theme
from fashion_browser.ui.browse.navigation import Navigator, Pieces, photos_or_pieces
from fashion_browser.ui.browse.state import NO_IDS
from fashion_browser.ui.menus import MENU_TITLES, add_entries, context_menu, enabled_entries
from fashion_browser.ui.page import AppContext, Entries, Menus, Shortcut, make_action
from fashion_browser.ui.widgets import ProgressStrip, plain_caption
from fashion_browser.wording import label_text, plural

Choices = Sequence[tuple[str, Callable[[], object]]]
_Predicate = Callable[[], object]
_Target = TypeVar("_Target")

# Each menu's sections, in order. A menu that isn't in the menu bar is a context menu or a row of buttons.
_SECTIONS = {
    "file": ("open", "inbox", "folders", "indexing", "upkeep", "share"),
    "edit": ("history", "clipboard", "select", "tags", "pieces"),
    "view": ("places", "views", "grid", "panel"),
    "search": ("ask", "focus", "parts", "filters", "saved"),
    "board": ("photos", "order", "board"),
    "photo": ("find", "keep", "share"),
    "footer": ("find", "keep", "share"),
    "heading": (),
    "panel": (),
    "export": ("layout", "photos"),
    "board-row": ("share", "board"),
    "folder-row": (),
    "search-row": (),
    "tag": (),
}


class Commands(QObject):
    """Collects the actions that each region adds, files them into menus, and enables those that apply."""

    updated = Signal()  # For actions whose text or tick changes.

    def __init__(self, owner: QWidget) -> None:
        super().__init__(owner)
        self._owner = owner
        self._enabled_when: dict[QAction, _Predicate] = {}
        self._menus: dict[str, dict[object, list[QAction | None]]] = {
            menu: {section: [] for section in sections} for menu, sections in _SECTIONS.items()
        }
        self.tag: str | None = None  # The tag that the "tag" menu is open on.

    @property
    def menus(self) -> Menus:
        return {menu: self.entries(menu) for menu in self._menus if menu in MENU_TITLES}

    def add(self, where: str, *entries: QAction | None) -> None:
        """Adds entries to "menu/section" paths, such as "edit/tags photo". A bare menu gets a new section."""
        for menu, _slash, section in (path.partition("/") for path in where.split()):
            self._menus[menu].setdefault(section or object(), []).extend(entries)

    def entries(self, menu: str) -> Entries:
        return [entry for section in self._menus[menu].values() if section for entry in (None, *section)][1:]

    def update(self) -> None:
        for action, condition in self._enabled_when.items():
            action.setEnabled(bool(condition()))
        self.updated.emit()

    def always(self, text: str, slot: Callable[[], object], key: Shortcut | None = None) -> QAction:
        return make_action(self._owner, text, slot, key)

    def when(
        self,
        condition: _Predicate,
        text: str,
        slot: Callable[[], object],
        key: Shortcut | None = None,
        icon: str | None = None,
    ) -> QAction:
        """Returns an action that is enabled while `condition` holds."""
        action = make_action(self._owner, text, slot, key, icon)
        self._enabled_when[action] = condition
        return action

    def on(
        self,
        target: Callable[[], _Target | None],
        text: str,
        slot: Callable[[_Target], object],
        key: Shortcut | None = None,
        icon: str | None = None,
    ) -> QAction:
        """Returns an action that is enabled while `target` returns something, which it passes to `slot`."""
        return self.when(
            lambda: target() is not None, text, lambda: (found := target()) is None or slot(found), key, icon
        )

    def ticked(self, action: QAction, condition: _Predicate) -> QAction:
        """Makes an action show a tick while `condition` holds."""
        action.setCheckable(True)
        self.updated.connect(lambda: action.setChecked(bool(condition())))
        action.triggered.connect(self.update)  # The click alone must not change the tick.
        return action

    def submenu(self, condition: _Predicate, title: str, icon: str, entries: Entries = ()) -> QMenu:
        menu = add_entries(QMenu(title, self._owner), entries)
        menu.setIcon(theme.icon(icon))
        menu.menuAction().setIconVisibleInMenu(False)
        self._enabled_when[menu.menuAction()] = condition
        return menu

    def pop_up(self, menu: str, point: QPoint, first: Choices = ()) -> None:
        """Shows a context menu of the entries that apply, after the choices in `first`."""
        self.update()
        popup = context_menu(self._owner)
        for text, slot in first:
            popup.addAction(make_action(popup, text, slot))
        add_entries(popup, [None, *enabled_entries(self.entries(menu))]).popup(point)


class Edits:
    """Saves changes to tags, stars and boards, in order and off the UI thread."""

    def __init__(
        self, context: AppContext, navigator: Navigator, commands: Commands, parent: QWidget
    ) -> None:
        self._context, self._navigator, self._parent = context, navigator, parent
        self._library, history = context.library, context.library.history
        self._worker = context.worker(parent)
        self._undo = commands.when(lambda: history.undo_label, "", self.undo, QKeySequence.StandardKey.Undo)
        self._redo = commands.when(lambda: history.redo_label, "", self.redo, QKeySequence.StandardKey.Redo)
        commands.add("edit/history", self._undo, self._redo)
        commands.updated.connect(self._label_undo_and_redo)

    def apply(
        self, change: Callable[[], Any], message: str = "", then: Callable[[Any], object] | None = None
    ) -> None:
        """Runs `change`, passes its result to `then`, and shows `message` with an offer to undo."""

        def done(result: object) -> None:
            self._context.library_changed.emit()
            if then:
                then(result)
            if message:
                self._context.notify(message, (_("Undo"), self.undo))

        self._worker.queue(lambda _task: change(), done)

    def undo(self) -> None:
        self._step(self._library.history.undo, _("Undone: {edit}"))

    def redo(self) -> None:
        self._step(self._library.history.redo, _("Redone: {edit}"))

    def add_tag(self, subjects: Subjects, name: str) -> None:
        count, tag = len(subjects), label_text(name)
        message = plural("Tagged {count} photo “{tag}”.", "Tagged {count} photos “{tag}”.", count, tag=tag)
        self.apply(partial(self._library.tags.add, subjects, name), message)

    def remove_tag(self, subjects: Subjects, tag: PhotoTag) -> None:
        count, name = len(subjects), label_text(tag.name)
        message = plural(
            "Removed “{tag}” from {count} photo.", "Removed “{tag}” from {count} photos.", count, tag=name
        )
        self.apply(partial(self._library.tags.remove, subjects, tag.name, tag.kind), message)

    def correct_tag(self, subjects: Subjects, tag: PhotoTag, name: str) -> None:
        message = _("Changed “{old}” to “{new}”.").format(old=label_text(tag.name), new=label_text(name))
        self.apply(partial(self._library.tags.replace, subjects, tag.name, name), message)

    def reset_tags(self, ids: np.ndarray) -> None:
        message = plural(
            "Restored the predicted tags of {count} photo.",
            "Restored the predicted tags of {count} photos.",
            len(ids),
        )
        self.apply(partial(self._library.tags.reset, ids), message)

    def rename_tag(self, old: str) -> None:
        prompt = _("New name. The name of another tag merges the two.")
        if (new := dialogs.ask_text(self._parent, _("Rename or merge a tag"), prompt, old)) and new != old:
            message = _("“{old}” is now “{new}” on every photo.").format(old=old, new=new)
            self.apply(partial(self._library.tags.rename, old, new), message)
            if old in (filters := self._navigator.state.filters).tags:
                self._navigator.replace_with(filters=replace(filters, tags=filters.tags - {old} | {new}))

    def set_stars(self, ids: np.ndarray, stars: int) -> None:
        several = plural(
            "Changed the stars of {count} photo.", "Changed the stars of {count} photos.", len(ids)
        )
        self.apply(partial(self._library.stars.set, ids, stars), several if len(ids) > 1 else "")

    def give_back(self, files: dict[int, int]) -> None:
        """Gives waiting work to photos, by the ids of those that had it."""
        message = plural(
            "Gave {count} photo its tags back.", "Gave {count} photos their tags back.", len(files)
        )
        self.apply(partial(self._library.kept_aside.give_to, files), message)

    def new_board(self, ids: np.ndarray, pieces: Pieces = ()) -> None:
        def create(name: str) -> None:
            board = self._library.boards.create(name, NO_IDS if any(pieces) else ids)
            if any(pieces):
                add_pieces(self._library, board.id, photos_or_pieces(ids, pieces))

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
            message = _("Renamed the board to “{board}”.").format(board=name)
            self.apply(partial(self._library.boards.rename, board.id, name), message)

    def delete_board(self, board: Board) -> None:
        message = _("Deleted the board “{board}”.").format(board=board.name)
        self.apply(partial(self._library.boards.delete, board.id), message)

    def add_to_board(self, board: Board, ids: np.ndarray, pieces: Pieces = ()) -> None:
        if any(pieces):
            message = plural(
                "Added {count} piece to “{board}”.",
                "Added {count} pieces to “{board}”.",
                len(ids),
                board=board.name,
            )
            self.apply(partial(add_pieces, self._library, board.id, photos_or_pieces(ids, pieces)), message)
        else:
            self.apply(partial(self._library.boards.add, board.id, ids), added_to_board(board, len(ids)))

    def remove_from_board(self, board: Board, ids: np.ndarray) -> None:
        message = plural(
            "Took {count} photo off “{board}”.",
            "Took {count} photos off “{board}”.",
            len(ids),
            board=board.name,
        )
        self.apply(partial(self._library.boards.remove, board.id, ids), message)

    def _step(self, step: Callable[[], str | None], message: str) -> None:
        def done(edit: str | None) -> None:
            if edit:
                self._context.library_changed.emit()
                self._context.notify(message.format(edit=edit))

        self._worker.queue(lambda _task: step(), done)

    def _label_undo_and_redo(self) -> None:
        undo, redo = self._library.history.undo_label, self._library.history.redo_label
        self._undo.setText(plain_caption(_("Undo {edit}").format(edit=undo) if undo else _("Undo")))
        self._redo.setText(plain_caption(_("Redo {edit}").format(edit=redo) if redo else _("Redo")))


def added_to_board(board: Board, count: int) -> str:
    return plural(
        "Added {count} photo to “{board}”.", "Added {count} photos to “{board}”.", count, board=board.name
    )


class TaskBar(ProgressStrip):
    """A progress strip under the grid that runs one task at a time, and shows only meanwhile."""

    running_changed = Signal()

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context, self._worker = context, context.worker(self)
        self.setContentsMargins(14, 6, 14, 2)
        self.cancelled.connect(self._worker.cancel)
        self.cancelled.connect(self.finish)

    def run_task(self, title: str, work: Callable[[Progress], Any], then: Callable[[Any], object]) -> None:
        def end(step: Callable[[Any], object], outcome: object) -> None:
            self.finish()
            step(outcome)

        self.start(title)
        self.running_changed.emit()
        done, failed = partial(end, then), partial(end, self._context.report)
        self._worker.latest(lambda task: work(task.progress), done, failed=failed, progress=self.advance)

    def finish(self) -> None:
        super().finish()
        self.running_changed.emit()


_FILE_KINDS = {
    ".pdf": N_("PDF (*.pdf)"),
    ".png": N_("PNG picture (*.png)"),
    ".csv": N_("CSV sheet (*.csv)"),
    ".xlsx": N_("Excel workbook (*.xlsx)"),
    ".ase": N_("Adobe swatches (*.ase)"),
}


class ExportBar(TaskBar):
    def ask_path(self, title: str, name: str, suffix: str) -> Path | None:
        """Asks where to save. If the file exists, the user has agreed to replace it."""
        suggestion = re.sub(r'[<>:"/\\|?*“”]', "", name) + suffix
        return dialogs.choose_output(self.window(), title, suggestion, _(_FILE_KINDS[suffix]))

    def run(
        self, write: Callable[[Progress], list[SkippedFile] | None], out: Path | None, message: str = ""
    ) -> None:
        """Runs an export, which returns the photos that it skipped. `message` replaces “Saved NAME.”"""

        def done(skipped: list[SkippedFile] | None) -> None:
            text = message or _("Saved {name}.").format(name=out and out.name)
            self._context.notify(text, (_("Show"), partial(dialogs.reveal, out)) if out else None)
            if skipped:
                title = plural("{count} photo had a problem", "{count} photos had a problem", len(skipped))
                dialogs.show_skipped(self.window(), title, skipped)

        self.run_task(_("Exporting"), write, done)


_STAR_SIZE = 16
_STAR_PITCH = 18
_MAX_READ = 5000


class StarRating(QAbstractSlider):
    """The stars of a photo or a selection. A click on the last lit star clears them."""

    def __init__(self, context: AppContext, edits: Edits) -> None:
        super().__init__(orientation=Qt.Orientation.Horizontal, maximum=MOST_STARS)
        self._library, self._edits = context.library, edits
        self._worker = context.worker(self)
        self._ids = NO_IDS
        self.setAccessibleName(_("Stars"))
        self.setToolTip(_("Stars. Keys 0 to 5 give them to the selection."))
        self.setFixedSize(MOST_STARS * _STAR_PITCH, _STAR_PITCH + 4)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.hide()
        self.actionTriggered.connect(lambda: edits.set_stars(self._ids, self.sliderPosition()))
        context.library_changed.connect(self._load)

    def show_photos(self, ids: np.ndarray) -> None:
        if ids is not self._ids:
            self._ids = ids
            self.setVisible(len(ids) > 0)
            self._load()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        stars = min(int(event.position().x()) // _STAR_PITCH + 1, MOST_STARS)
        self._edits.set_stars(self._ids, 0 if stars == self.value() else stars)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling past must not rate a photo.

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            for star in range(MOST_STARS):
                unlit = "star", "accent_text" if self.hasFocus() else "disabled"
                look = ("star-fill", "accent_text") if star < self.value() else unlit
                theme.paint_icon(painter, QRect(star * _STAR_PITCH + 1, 3, _STAR_SIZE, _STAR_SIZE), *look)

    def _load(self) -> None:
        """Shows the stars that all of the photos have."""
        ids = self._ids[:_MAX_READ]
        self._worker.latest(lambda _task: min(self._library.stars.of(ids), default=0), self.setValue)
