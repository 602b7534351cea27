"""Menu entries and keys. Each acts on whichever photo or selection is on show."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QKeySequence

from fashion_browser.curation.edits.annotation import CATEGORY
from fashion_browser.ui.page import Menus, Shortcut, make_action
from fashion_browser.ui.review.photo.detail import DetailView
from fashion_browser.ui.review.workbench import VIEWS, Workbench
from fashion_browser.ui.widgets import plain_caption

KEYS = (
    ("Arrows", "Next or previous photo; with a landmark or the box chosen, move it"),
    ("Shift+Arrows", "Move the landmark or the box further"),
    ("Ctrl+Arrows", "Resize the chosen box"),
    ("Enter", "Open the photo under the cursor in a grid"),
    ("Esc", "Let go of the landmark, or go back to the photos"),
)
_Standard = QKeySequence.StandardKey


class ReviewActions(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._bench: Workbench | None = None
        self.undo = self._on_bench("Undo", lambda bench: bench.review.undo(), _Standard.Undo)
        self.redo = self._on_bench("Redo", lambda bench: bench.review.redo(), _Standard.Redo)
        views = [
            self._on_bench(title, partial(Workbench.show_view, index=at), str(at + 1))
            for at, title in enumerate(VIEWS)
        ]
        self.menus: Menus = {
            "edit": [self.undo, self.redo],
            "view": views,
            "labels": [
                self._on_photo("Accept the suggestion", DetailView.accept, "A"),
                self._on_photo("Accept all like this", DetailView.accept_pair, "Shift+A"),
                self._on_photo("Keep the label", DetailView.keep, "K"),
                self._on_bench("Exclude or include", _exclude, "X"),
                None,
                self._on_bench("Type the category", partial(_type, category=True), "L"),
                self._on_bench("Type an attribute", partial(_type, category=False), "T"),
                None,
                self._on_photo("Next photo", lambda detail: detail.stepped.emit(1), "N"),
                self._on_photo("Previous photo", lambda detail: detail.stepped.emit(-1), "P"),
                None,
                self._on_bench("Check the labels again", lambda bench: bench.review.check(), "Ctrl+R"),
                None,
                self._on_photo("Choose the next landmark", lambda detail: detail.landmarks.pick_next(1), "M"),
                self._on_photo(
                    "Choose the previous landmark", lambda detail: detail.landmarks.pick_next(-1), "Shift+M"
                ),
                self._on_photo(
                    "Mark it hidden or visible", lambda detail: detail.editor.toggle_hidden(), "H"
                ),
                remove := self._on_photo("Remove it", lambda detail: detail.editor.remove_chosen()),
                self._on_photo(
                    "Use the predicted landmarks", lambda detail: detail.landmarks.use_predicted()
                ),
                self._on_photo("Draw the box", lambda detail: detail.landmarks.draw_box(), "B"),
            ],
        }
        remove.setShortcuts([QKeySequence("Del"), QKeySequence("Backspace")])

    def attach(self, bench: Workbench | None) -> None:
        if self._bench:
            self._bench.review.edited.disconnect(self._name_history)
        self._bench = bench
        if bench:
            bench.review.edited.connect(self._name_history)
        for action in self.findChildren(QAction):
            action.setEnabled(bench is not None)
        self._name_history()

    def _name_history(self) -> None:
        session = self._bench.review.session if self._bench else None
        titles = (session.undo_title, session.redo_title) if session else (None, None)
        for action, verb, title in zip((self.undo, self.redo), ("Undo", "Redo"), titles, strict=True):
            action.setText(f"{verb}: {plain_caption(title)}" if title else verb)
            action.setEnabled(title is not None)

    def _on_bench(
        self, text: str, act: Callable[[Workbench], object], shortcut: Shortcut | None = None
    ) -> QAction:
        action = make_action(self, text, lambda: self._bench and act(self._bench), shortcut)
        action.setAutoRepeat(False)  # A key held too long mustn't decide on photos that nobody has seen.
        return action

    def _on_photo(
        self, text: str, act: Callable[[DetailView], object], shortcut: Shortcut | None = None
    ) -> QAction:
        return self._on_bench(text, lambda bench: bench.detail and act(bench.detail), shortcut)


def _exclude(bench: Workbench) -> None:
    if bench.detail:
        bench.detail.exclude()
    elif bench.view is bench.photos:
        bench.photos.exclude()


def _type(bench: Workbench, *, category: bool) -> None:
    if detail := bench.detail:
        in_question = detail.labels.fields.get(detail.finding.topic if detail.finding else "")
        attribute = in_question if in_question and in_question is not detail.labels.fields[CATEGORY] else None
        (detail.labels.fields[CATEGORY] if category else attribute or detail.labels.tag_field).begin()
    elif bench.view is bench.photos:
        (bench.photos.category if category else bench.photos.attribute).begin()
