"""How Browse's commands are offered and run: in menus, as edits to undo, or as tasks with progress."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QPoint, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from fashion_browser.library.records import SkippedFile
from fashion_browser.progress import Progress
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs, theme
from fashion_browser.ui.menus import add_entries, context_menu, enabled_entries
from fashion_browser.ui.page import AppContext, Entries, Shortcut, TaskStrip, make_action
from fashion_browser.ui.widgets import action_button, plain_caption
from fashion_browser.wording import plural

Choices = Sequence[tuple[str, Callable[[], object]]]  # Menu entries, each as its text and what it does.
_Condition = Callable[[], object]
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
    "export": ("layout", "photos"),
    "board-row": ("share", "board"),
    "heading": (),
    "folder-row": (),
    "search-row": (),
    "tag": (),
}


class Commands(QObject):
    """Collects the actions that each part of the page adds, in menus, and enables those that apply."""

    updated = Signal()  # The state, the photo, the selection or the library may have changed.

    def __init__(self, owner: QWidget) -> None:
        super().__init__(owner)
        self._owner = owner
        self._enabled_when: dict[QAction, _Condition] = {}
        self._menus: dict[str, dict[object, list[QAction]]] = {
            menu: {section: [] for section in sections} for menu, sections in _SECTIONS.items()
        }

    def add(self, where: str, *actions: QAction) -> None:
        """Adds actions to "menu/section" paths, such as "edit/tags photo". A bare menu gets a new section."""
        for path in where.split():
            menu, _slash, section = path.partition("/")
            self._menus[menu].setdefault(section or object(), []).extend(actions)

    def entries(self, menu: str) -> Entries:
        """Returns a menu's actions, with a separator between sections."""
        sections = self._menus.get(menu, {}).values()
        return [entry for section in sections if section for entry in (None, *section)][1:]

    def buttons(self, menu: str) -> list[QToolButton]:
        return [action_button(action) for action in self.entries(menu) if action]

    def update(self) -> None:
        for action, condition in self._enabled_when.items():
            action.setEnabled(bool(condition()))
        self.updated.emit()

    def always(self, text: str, slot: Callable[[], object], key: Shortcut | None = None) -> QAction:
        return make_action(self._owner, text, slot, key)

    def when(
        self,
        condition: _Condition,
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

        def run() -> None:
            if (argument := target()) is not None:
                slot(argument)

        return self.when(lambda: target() is not None, text, run, key, icon)

    def ticked(self, action: QAction, condition: _Condition) -> QAction:
        """Makes an action show a tick while `condition` holds."""
        action.setCheckable(True)
        self.updated.connect(lambda: action.setChecked(bool(condition())))
        action.triggered.connect(self.update)  # The click alone must not change the tick.
        return action

    def submenu(self, condition: _Condition, title: str, icon: str, entries: Entries = ()) -> QMenu:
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
    """Saves changes to the library, in order and off the UI thread, and undoes them."""

    def __init__(self, app: AppContext, commands: Commands) -> None:
        self._app = app
        self._history = history = app.library.history
        self._worker = app.worker(commands)
        self._undo = commands.when(lambda: history.undo_label, "", self.undo, QKeySequence.StandardKey.Undo)
        self._redo = commands.when(lambda: history.redo_label, "", self.redo, QKeySequence.StandardKey.Redo)
        commands.add("edit/history", self._undo, self._redo)
        commands.updated.connect(self._label_undo_and_redo)

    def apply(
        self, change: Callable[[], Any], message: str = "", then: Callable[[Any], object] | None = None
    ) -> None:
        """Runs `change`, passes its result to `then`, and shows `message` with an offer to undo."""

        def done(result: object) -> None:
            self._app.library_changed.emit()
            if then:
                then(result)
            if message:
                self._app.notify(message, (_("Undo"), self.undo))

        self._worker.queue(lambda _task: change(), done)

    def undo(self) -> None:
        self.apply(self._history.undo, then=partial(self._announce, _("Undone: {edit}")))

    def redo(self) -> None:
        self.apply(self._history.redo, then=partial(self._announce, _("Redone: {edit}")))

    def _announce(self, message: str, edit: str | None) -> None:
        if edit:
            self._app.notify(message.format(edit=edit))

    def _label_undo_and_redo(self) -> None:
        undo, redo = self._history.undo_label, self._history.redo_label
        self._undo.setText(plain_caption(_("Undo {edit}", edit=undo) if undo else _("Undo")))
        self._redo.setText(plain_caption(_("Redo {edit}", edit=redo) if redo else _("Redo")))


class TaskBar(TaskStrip):
    """A progress strip under the grid. Commands may depend on whether it shows."""

    def __init__(self, app: AppContext, commands: Commands) -> None:
        super().__init__(app.worker(commands), _("Cancel"))
        self._app, self._commands = app, commands
        self.setContentsMargins(14, 6, 14, 2)
        self.cancelled.connect(self.end)
        self.ended.connect(commands.update)

    def perform(self, title: str, work: Callable[[Progress], Any], then: Callable[[Any], object]) -> None:
        """Runs `work`, and passes its result to `then`. An error becomes a notice."""
        self.run(title, lambda task: work(task.progress), then, self._fail)
        self._commands.update()

    def _fail(self, error: Exception) -> None:
        self._app.report(error)


_FILE_KINDS = {
    ".pdf": N_("PDF (*.pdf)"),
    ".png": N_("PNG picture (*.png)"),
    ".csv": N_("CSV sheet (*.csv)"),
    ".xlsx": N_("Excel workbook (*.xlsx)"),
    ".ase": N_("Adobe swatches (*.ase)"),
}
_Skipped = list[SkippedFile] | None  # What an export returns: the photos that it left out.


class ExportBar(TaskBar):
    def save_as(
        self, title: str, name: str, suffix: str, write: Callable[[Path, Progress], _Skipped]
    ) -> bool:
        """Asks where to save, and has `write` write there, over any file. False if the user cancelled."""
        if out := self.ask_path(title, name, suffix):
            self.save(out, write)
        return out is not None

    def ask_path(self, title: str, name: str, suffix: str) -> Path | None:
        suggestion = re.sub(r'[<>:"/\\|?*“”]', "", name) + suffix
        return dialogs.choose_output(self.window(), title, suggestion, _(_FILE_KINDS[suffix]))

    def save(self, out: Path, write: Callable[[Path, Progress], _Skipped]) -> None:
        self.export(partial(write, out), _("Saved {name}.", name=out.name), out)

    def export(self, write: Callable[[Progress], _Skipped], message: str, out: Path | None = None) -> None:
        """Runs an export, and then shows `message` with an offer to reveal `out`."""

        def done(skipped: _Skipped) -> None:
            self._app.notify(message, (_("Show"), partial(dialogs.reveal, out)) if out else None)
            if skipped:
                title = plural("{count} photo had a problem", "{count} photos had a problem", len(skipped))
                dialogs.show_skipped(self.window(), title, skipped)

        self.perform(_("Exporting"), write, done)
