"""Menu entries and keys. Each acts on whichever photo or selection is on show."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QKeySequence

from fashion_browser.translation import N_, _
from fashion_browser.ui.page import Menus, Shortcut, make_action
from fashion_browser.ui.review.photo.detail import DetailView
from fashion_browser.ui.review.views.photos import PhotosView
from fashion_browser.ui.review.workbench import VIEWS, Workbench, history_texts
from fashion_browser.ui.widgets import plain_caption

KEYS = (
    (N_("Arrows"), N_("Next or previous photo; with a landmark or a box chosen, move it")),
    (N_("Shift+Arrows"), N_("Move the landmark or the box further")),
    (N_("Ctrl+Arrows"), N_("Resize the chosen box")),
    (N_("Enter"), N_("Open the photo under the cursor in a grid")),
    (N_("Esc"), N_("Let go of the landmark or the box, or go back to the grid")),
)
_Standard = QKeySequence.StandardKey


class ReviewActions(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._bench: Workbench | None = None
        on_bench, on_photo = self._on_bench, self._on_photo
        self.undo = on_bench(_("Undo"), lambda bench: bench.review.undo(), _Standard.Undo)
        self.redo = on_bench(_("Redo"), lambda bench: bench.review.redo(), _Standard.Redo)
        category, attribute = (
            lambda view, is_it=is_it: view.type_label(category=is_it) for is_it in (True, False)
        )
        views = [
            on_bench(_(title), partial(Workbench.show_view, index=at), str(at + 1))
            for at, title in enumerate(VIEWS)
        ]
        self.menus: Menus = {
            "edit": [self.undo, self.redo],
            "view": views,
            "labels": [
                on_photo(_("Accept the suggestion"), DetailView.accept, "A"),
                on_photo(_("Accept all like this"), DetailView.accept_alike, "Shift+A"),
                on_photo(_("Keep the label"), DetailView.keep, "K"),
                on_photo(_("Confirm the model's labels"), DetailView.confirm, "C", PhotosView.confirm),
                on_photo(_("Exclude or include"), DetailView.exclude, "X", PhotosView.exclude),
                None,
                on_photo(_("Type the category"), category, "L", category),
                on_photo(_("Type an attribute"), attribute, "T", attribute),
                None,
                on_photo(_("Next photo"), lambda detail: detail.stepped.emit(1), "N"),
                on_photo(_("Previous photo"), lambda detail: detail.stepped.emit(-1), "P"),
                on_bench(_("Check the labels again"), lambda bench: bench.review.check(), "Ctrl+R"),
                None,
                on_photo(_("Choose the next box"), partial(DetailView.next_box, step=1), "G"),
                on_photo(_("Choose the previous box"), partial(DetailView.next_box, step=-1), "Shift+G"),
                on_photo(_("Add a box"), DetailView.add_box, "Shift+B"),
                on_photo(_("Redraw the box"), lambda detail: detail.editor.start_drawing(), "B"),
                remove := on_photo(
                    _("Delete the box or landmark"), DetailView.remove, None, PhotosView.delete_boxes
                ),
                None,
                on_photo(_("Choose the next landmark"), lambda detail: detail.landmarks.pick_next(1), "M"),
                on_photo(
                    _("Choose the previous landmark"),
                    lambda detail: detail.landmarks.pick_next(-1),
                    "Shift+M",
                ),
                on_photo(_("Mark it hidden or visible"), lambda detail: detail.editor.toggle_hidden(), "H"),
                on_photo(_("Use the predicted landmarks"), lambda detail: detail.landmarks.use_predicted()),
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
        texts = history_texts(self._bench.review.session if self._bench else None)
        for action, (text, possible) in zip((self.undo, self.redo), texts, strict=True):
            action.setText(plain_caption(text))
            action.setEnabled(possible)

    def _on_bench(
        self, text: str, act: Callable[[Workbench], object], shortcut: Shortcut | None = None
    ) -> QAction:
        action = make_action(self, text, lambda: self._bench and act(self._bench), shortcut)
        action.setAutoRepeat(False)  # A key held too long mustn't decide on photos that nobody has seen.
        return action

    def _on_photo(
        self,
        text: str,
        act: Callable[[DetailView], object],
        shortcut: Shortcut | None = None,
        on_selection: Callable[[PhotosView], object] | None = None,
    ) -> QAction:
        def trigger(bench: Workbench) -> None:
            if bench.detail:
                act(bench.detail)
            elif on_selection and bench.view is bench.photos:
                on_selection(bench.photos)

        return self._on_bench(text, trigger, shortcut)
