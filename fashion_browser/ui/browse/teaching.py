"""Teaching a tag: pages of guesses, answered yes or no."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QKeyEvent, QResizeEvent

from fashion_browser.errors import LibraryError
from fashion_browser.library.library import Library
from fashion_browser.library.teaching import Guess, Lesson
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, theme
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.navigation import CentralView, ViewSpec
from fashion_browser.ui.browse.state import BrowseState, ResultSet
from fashion_browser.ui.browse.tiles import LibraryTiles
from fashion_browser.ui.grid.thumbnails import Badge, Caption, PathSource, Thumbnail
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.widgets import ElidedLabel, TextLabel, button, column, row
from fashion_browser.wording import label_title, percent


@dataclass(frozen=True)
class AnswerPage:
    """A page of guesses, and the answers given to it so far."""

    guesses: list[Guess] = field(default_factory=list)
    yeses: int = 0  # From earlier pages and the first examples.
    noes: int = 0
    by_row: dict[int, bool] = field(default_factory=dict)

    def give(self, rows: list[int], answer: bool) -> int | None:
        """Records an answer, and returns the next unanswered row, or None if there is none."""
        self.by_row.update(dict.fromkeys(rows, answer))
        waiting = [row for row in range(len(self.guesses)) if row not in self.by_row]
        return min(waiting, key=lambda row: (row < max(rows, default=0), row), default=None)

    @property
    def given(self) -> list[tuple[Guess, bool]]:
        return [(self.guesses[row], answer) for row, answer in self.by_row.items()]

    @property
    def skipped(self) -> set[int]:
        return {guess.photo for row, guess in enumerate(self.guesses) if row not in self.by_row}


TEACH = "teach"

_COLUMNS, _ROWS = 6, 2
_TILE_MARGIN = 24


class _GuessTiles(LibraryTiles):
    def __init__(self, library: Library, answers: AnswerPage) -> None:
        ids = np.array([guess.photo for guess in answers.guesses], np.int64)
        pieces = tuple(guess.piece for guess in answers.guesses)
        super().__init__(library, ResultSet(BrowseState(), ids, pieces=pieces))
        self._answers = answers

    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        guess, answer = self._answers.guesses[row], self._answers.by_row.get(row)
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
        self._browse, self._library = browse, browse.context.library
        self._worker = browse.context.worker(self)
        self._name = ""  # The tag that is being taught.
        self._lesson: Lesson | None = None  # Used only on the worker's thread.
        self._skipped: set[int] = set()
        self._taught = False  # This lesson has had an answer.
        self.answers = AnswerPage()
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
            self.title.setText(_("Is it “{tag}”?").format(tag=state.topic))
            self._ask(lambda: self._begin(state.topic))
        self.grid.setFocus()

    def shut_down(self) -> None:
        self._end()
        self.grid.shut_down()

    def hideEvent(self, event: QHideEvent) -> None:
        if self._browse.view.name != TEACH:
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
        if rows := self.grid.selected.tolist():
            waiting = self.answers.give(rows, answer)
            if waiting is None:
                self._turn_page()
            else:
                self.grid.select([waiting])

    def _turn_page(self) -> None:
        self._skipped |= self.answers.skipped
        self._save()
        self._ask(lambda: None)

    def _begin(self, name: str) -> None:
        self._lesson = None
        self._lesson = self._library.teaching.lesson(name)

    def _ask(self, first: Callable[[], None]) -> None:
        name, skipped = self._name, frozenset(self._skipped)

        def ask(_task: object) -> AnswerPage:
            first()
            if not (lesson := self._lesson):
                return AnswerPage()
            return AnswerPage(lesson.ask(_COLUMNS * _ROWS, skipped), lesson.yeses, lesson.noes)

        self._show(AnswerPage(), _("Looking…"))
        self._worker.latest(
            ask,
            lambda answers: self._show(answers, self._advice(answers, name)),
            failed=lambda error: self._show(AnswerPage(), str(error)),
        )

    def _advice(self, answers: AnswerPage, name: str) -> str:
        self.tally.setText(_("{yes:,} yes, {no:,} no").format(yes=answers.yeses, no=answers.noes))
        if not answers.guesses:
            return _("There is nothing left to ask about.")
        advice = _("Press Y or N for each. After about four pages, Done predicts “{tag}” on every photo.")
        return advice.format(tag=name)

    def _show(self, answers: AnswerPage, status: str) -> None:
        self.answers = answers
        self.status.setText(status)
        self.grid.set_source(_GuessTiles(self._library, answers) if answers.guesses else PathSource())
        self.grid.select([0] if answers.guesses else [])
        for control in (self.yes, self.no, self.more):
            control.setEnabled(bool(answers.guesses))

    def _save(self) -> None:
        name, given, self.answers = self._name, self.answers.given, AnswerPage()
        if given:
            self._taught = True
            self._edit(lambda: self._library.teaching.answer(name, given))

    def _end(self) -> None:
        """Saves the answers and trains the tag, however the lesson was left."""
        self._worker.cancel()
        self._save()
        name, taught, self._name, self._taught = self._name, self._taught, "", False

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
            lambda filters: navigator.start(filters=filters),
            failed=lambda _error: navigator.back(),
        )

    def _edit(self, change: Callable[[], None]) -> None:
        changed = self._browse.context.library_changed
        self._worker.queue(lambda _task: change(), lambda _result: changed.emit())


def add_teaching(browse: BrowseContext) -> None:
    commands, navigator, library = browse.commands, browse.navigator, browse.context.library
    worker = browse.context.worker(browse.page)

    def open_lesson(name: str) -> None:
        navigator.start(view=TEACH, topic=name)

    def from_examples(ids: np.ndarray) -> None:
        def opened(name: str, _result: object) -> None:
            browse.context.library_changed.emit()
            open_lesson(name)

        pieces, prompt = browse.target_pieces(), _("Your word for what they share, such as “puff sleeve”:")
        suggestion = navigator.state.single_tag or ""
        if name := dialogs.ask_text(browse.page, _("Find more like these"), prompt, suggestion):
            worker.queue(lambda _task: library.tags.add(ids, name, pieces=pieces), partial(opened, name))

    def find_more() -> None:
        if (ids := browse.target_ids()) is not None:
            from_examples(ids)
        elif tag := navigator.state.single_tag:
            open_lesson(tag)

    def forget(name: str) -> None:
        message = _("“{tag}” is now only where you put it.").format(tag=name)
        browse.edits.apply(lambda: library.teaching.forget(name), message)

    def taught_tag() -> str | None:
        return commands.tag if commands.tag in browse.overview.latest.taught else None

    def has_lesson(state: BrowseState) -> object:
        return state.view == TEACH and state.topic and not state.is_search

    def has_examples() -> object:
        return browse.target_ids() is not None or navigator.state.single_tag

    title, icon, build = _("Lesson"), "graduation-cap", partial(LessonView, browse)
    browse.views.add(ViewSpec(TEACH, title, icon, build, has_lesson, listed=False, wide=True))
    stop = commands.on(taught_tag, _("Stop predicting it"), forget)
    more = commands.when(has_examples, _("Find more like these…"), find_more, "Ctrl+Shift+T", icon)
    commands.add("edit/tags photo/find", more)
    commands.add("tag", commands.on(lambda: commands.tag, _("Find more like these"), open_lesson), stop)
