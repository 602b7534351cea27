"""Teaching a tag: pages of guesses, answered yes or no."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QKeyEvent, QResizeEvent

from fashion_browser.errors import LibraryError
from fashion_browser.library.library import Library
from fashion_browser.library.teaching import Guess, Lesson
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, theme
from fashion_browser.ui.browse.context import BrowseContext, CentralView
from fashion_browser.ui.browse.result_set import ResultSet
from fashion_browser.ui.browse.state import CANVAS, TEACH, BrowseState
from fashion_browser.ui.browse.tiles import LibraryTiles
from fashion_browser.ui.grid import ThumbnailGrid
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.thumbnails import Badge, Caption, Thumbnail
from fashion_browser.ui.widgets import ElidedLabel, TextLabel, button, column, row
from fashion_browser.wording import label_title, percent

_COLUMNS, _ROWS = 6, 2
_TILE_MARGIN = 24


class _GuessTiles(LibraryTiles):
    def __init__(self, library: Library, guesses: list[Guess], answers: dict[int, bool]) -> None:
        ids = np.array([guess.photo for guess in guesses], np.int64)
        super().__init__(library, ResultSet(BrowseState(), ids, pieces=[guess.piece for guess in guesses]))
        self._guesses, self._answers = guesses, answers

    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        guess, answer = self._guesses[row], self._answers.get(row)
        badge = Badge(_("Yes"), theme.LIGHT.success) if answer else Badge(_("No"), theme.LIGHT.danger)
        badges = () if answer is None else (badge,)
        tooltip = super().caption(row, thumbnail).tooltip
        title = label_title(guess.piece.kind) if guess.piece else ""
        return Caption(title, percent(guess.chance), badges, tooltip, dimmed=answer is False)


class LessonView(CentralView):
    """Asks about a tag, a page at a time.

    One worker saves and asks in turn, so each page is chosen from all the answers before it.
    """

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__()
        self._browse, self._library = browse, browse.library
        self._worker = browse.app.worker(self)
        self._name = ""  # The tag that is being taught.
        self._lesson: Lesson | None = None  # Used only on the worker's thread.
        self._skipped: set[int] = set()  # The photos that were left unanswered.
        self._taught = False  # This lesson has had an answer.
        self.guesses: list[Guess] = []  # Those on this page.
        self._answers: dict[int, bool] = {}  # By row.
        self.title = ElidedLabel(role="heading")
        self.tally, self.status = TextLabel(role="muted"), TextLabel(role="muted", wrap=True)
        self.grid = ThumbnailGrid(_("Guesses"))
        self.grid.activated.connect(lambda _row: self._turn_page())
        self.yes = button(_("Yes (Y)"), lambda: self._answer(True), icon="check")
        self.no = button(_("No (N)"), lambda: self._answer(False), icon="x")
        self.more = button(_("Next guesses (Enter)"), self._turn_page, "quiet")
        self.done = button(_("Done"), self._finish, "primary")
        head = column(self.title, self.status, spacing=4, margin=14)
        foot = row(self.yes, self.no, self.more, None, self.tally, self.done, margin=14)
        self.setLayout(column(head, self.grid, foot, spacing=0))
        self.setFocusProxy(self.grid)

    def show_state(self, state: BrowseState) -> None:
        if state.topic != self._name:
            self._end()
            self._name, self._skipped = state.topic, set()
            self.title.setText(_("Is it “{tag}”?", tag=state.topic))
            self._ask()
        self.grid.setFocus()

    def shut_down(self) -> None:
        self._end()
        self.grid.shut_down()

    def hideEvent(self, event: QHideEvent) -> None:
        if self._browse.view != TEACH:
            self._end()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Sizes the tiles so that the whole page fits without scrolling."""
        across = self.grid.viewport().width() // _COLUMNS - _TILE_MARGIN
        down = (self.grid.viewport().height() // _ROWS - 2 * _TILE_MARGIN) * 3 // 4
        self.grid.set_thumbnail_size(min(across, down))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        plain = not event.modifiers() & ~Qt.KeyboardModifier.ShiftModifier
        if plain and event.key() in (Qt.Key.Key_Y, Qt.Key.Key_N):
            self._answer(event.key() == Qt.Key.Key_Y)
        else:
            event.ignore()

    def _answer(self, answer: bool) -> None:
        """Answers for the selected guesses, and goes on to the next that has no answer."""
        if rows := self.grid.selected.tolist():
            self._answers.update(dict.fromkeys(rows, answer))
            if unanswered := [row for row in range(len(self.guesses)) if row not in self._answers]:
                self.grid.select([next((row for row in unanswered if row > rows[-1]), unanswered[0])])
            else:
                self._turn_page()

    def _turn_page(self) -> None:
        self._skipped |= {guess.photo for row, guess in enumerate(self.guesses) if row not in self._answers}
        self._save()
        self._ask()

    def _ask(self) -> None:
        name, skipped = self._name, frozenset(self._skipped)

        def ask(task: Task) -> None:
            if self._lesson is None:
                self._lesson = self._library.teaching.lesson(name)
            guesses = self._lesson.ask(_COLUMNS * _ROWS, skipped)
            task.post(show, guesses, self._lesson.yeses, self._lesson.noes)

        def show(guesses: list[Guess], yeses: int, noes: int) -> None:
            self.tally.setText(_("{yes:,} yes, {no:,} no", yes=yeses, no=noes))
            advice = _("Press Y or N for each. After about four pages, Done predicts “{tag}” on every photo.")
            status = advice.format(tag=name) if guesses else _("There is nothing left to ask about.")
            self._show(guesses, status)

        self._show([], _("Looking…"))
        self._worker.latest(ask, failed=lambda error: self._show([], str(error)))

    def _show(self, guesses: list[Guess], status: str) -> None:
        self.guesses, self._answers = guesses, {}
        self.status.setText(status)
        self.grid.set_source(_GuessTiles(self._library, guesses, self._answers))
        self.grid.select([0] if guesses else [])
        for control in (self.yes, self.no, self.more):
            control.setEnabled(bool(guesses))

    def _save(self) -> None:
        answers = [(self.guesses[row], answer) for row, answer in self._answers.items()]
        self.guesses, self._answers = [], {}
        if answers:
            self._taught = True
            self._edit(partial(self._library.teaching.answer, self._name, answers))

    def _end(self) -> None:
        """Saves the answers and trains the tag, however the lesson was left."""
        self._worker.cancel()
        self._save()
        name, taught = self._name, self._taught
        self._name, self._taught = "", False

        def teach() -> None:
            self._lesson = None
            with suppress(LibraryError):  # A tag with no yes, or one of the model's, isn't trained.
                if taught:
                    self._library.teaching.teach(name)

        if name:
            self._edit(teach)

    def _finish(self) -> None:
        name, navigator = self._name, self._browse.navigator
        self._taught = True
        self._end()
        self._worker.latest(
            lambda _task: self._library.photos.filters_for([name]),
            lambda filters: navigator.visit_new(filters=filters),
            failed=lambda _error: navigator.back(),
        )

    def _edit(self, change: Callable[[], None]) -> None:
        changed = self._browse.app.library_changed
        self._worker.queue(lambda _task: change(), lambda _result: changed.emit())


def add_teaching(browse: BrowseContext) -> None:
    """Adds the commands that start a lesson, and the one that stops predicting a tag."""
    commands, library = browse.commands, browse.library

    def open_lesson(name: str) -> None:
        browse.navigator.visit_new(view=TEACH, topic=name)

    def has_examples() -> object:
        return browse.target_ids() is not None or browse.state.single_tag

    def find_more() -> None:
        """Starts a lesson on a new word for the selected photos, or else on the filter's tag."""
        ids, pieces, tag = browse.target_ids(), browse.target_pieces(), browse.state.single_tag
        prompt = _("Your word for what they share, such as “puff sleeve”:")
        if ids is None:
            if tag:
                open_lesson(tag)
        elif name := dialogs.ask_text(browse.page, _("Find more like these"), prompt, tag or ""):
            add = partial(library.tags.add, ids, name, pieces=pieces)
            browse.edits.apply(add, then=lambda _result: open_lesson(name))

    def taught_tag() -> str | None:
        return browse.menu_tag if browse.menu_tag in browse.overview.taught else None

    def forget(name: str) -> None:
        message = _("“{tag}” is now only where you put it.", tag=name)
        browse.edits.apply(partial(library.teaching.forget, name), message)

    key = "Ctrl+Shift+T"
    more = commands.when(has_examples, _("Find more like these…"), find_more, key, "graduation-cap")
    # On a canvas this key is Tidy's, and Qt would give a shared key to neither.
    commands.updated.connect(lambda: more.setShortcut("" if browse.view == CANVAS else key))
    commands.add("edit/tags photo/find", more)
    more_with_tag = commands.on(lambda: browse.menu_tag, _("Find more like these"), open_lesson)
    commands.add("tag", more_with_tag, commands.on(taught_tag, _("Stop predicting it"), forget))
