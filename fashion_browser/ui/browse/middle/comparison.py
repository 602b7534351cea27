"""Why it matched: the query and a result side by side."""

from PySide6.QtWidgets import QGridLayout, QProgressBar, QVBoxLayout, QWidget

from fashion_browser.library.query import Comparison
from fashion_browser.library.records import PieceRef
from fashion_browser.translation import N_, _
from fashion_browser.ui.browse.shared.open_photo import OpenPhoto
from fashion_browser.ui.browse.shared.open_photo_view import OpenPhotoView
from fashion_browser.ui.browse.state.place import Place
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.dialogs import Dialog
from fashion_browser.ui.widgets import ElidedLabel, Label, column, container, named, row
from fashion_browser.wording import comma_list, label_text, label_title, percent

_ASPECTS = {"overall": N_("Overall"), "cut": N_("Cut"), "colour": N_("Colour")}


class ComparisonDialog(Dialog):
    def __init__(
        self, context: AppContext, parent: QWidget, place: Place, result: int, piece: PieceRef | None
    ) -> None:
        sides, self._rows = row(spacing=16), QGridLayout()
        super().__init__(parent, _("Why it matched"), sides)
        self._context = context
        self._worker = context.worker(self)
        self.views = [
            OpenPhotoView(name, OpenPhoto(context, self)) for name in (_("Your photo"), _("The result"))
        ]
        self.similarities: dict[str, QProgressBar] = {}
        self.shared = Label(wrap=True)
        self._rows.setVerticalSpacing(10)
        self._rows.setColumnStretch(1, 1)
        middle = container(
            column(
                None,
                Label(_("Similarity"), "section"),
                self._rows,
                16,
                Label(_("Shared tags"), "section"),
                self.shared,
                None,
            )
        )
        middle.setFixedWidth(220)
        for view in self.views:
            sides.addLayout(self._side(view), 1)
        sides.insertWidget(1, middle)
        self.views[0].photo.show_query(place)
        self.views[1].photo.show(result, piece)
        self.resize(parent.window().size() * 0.88)
        self.buttons.setFocus()

    def _side(self, view: OpenPhotoView) -> QVBoxLayout:
        photo, name = view.photo, ElidedLabel(role="muted")
        photo.changed.connect(lambda: name.setText(photo.decoded.name if photo.decoded else ""))
        photo.analysed.connect(self._compare)
        photo.failed.connect(self._context.report)
        return column(row(Label(view.accessibleName(), "heading"), name, None), view)

    def _compare(self) -> None:
        first, second = (view.photo.shown for view in self.views)
        if first and second:
            self._worker.latest(lambda _task: self._context.library.compare(first, second), self._show)

    def _show(self, comparison: Comparison) -> None:
        scores = {"overall": comparison.overall, "cut": comparison.cut, "colour": comparison.colour}
        for line, (name, score) in enumerate((scores | comparison.parts).items()):
            title = _(_ASPECTS[name]) if name in _ASPECTS else label_title(name)
            bar = self.similarities[name] = named(QProgressBar(textVisible=False), title)
            bar.setValue(min(max(round(100 * score), 0), 100))
            role = "" if line else "section"
            for place, cell in enumerate((Label(title, role), bar, Label(percent(score), role))):
                self._rows.addWidget(cell, line, place)
        self.shared.setText(comma_list([*map(label_text, comparison.shared_tags)]) or _("None"))
