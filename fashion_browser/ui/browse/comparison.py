"""Why it matched: the query and a result side by side."""

from PySide6.QtWidgets import QGridLayout, QProgressBar, QVBoxLayout, QWidget

from fashion_browser.garments import display_name
from fashion_browser.library.query import Comparison
from fashion_browser.ui.browse.place import Place
from fashion_browser.ui.browse.subject import Subject
from fashion_browser.ui.browse.subject_view import SubjectView
from fashion_browser.ui.browse.tiles import percent
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.dialogs import Dialog
from fashion_browser.ui.widgets import ElidedLabel, Label, column, container, named, row


class ComparisonDialog(Dialog):
    def __init__(self, context: AppContext, parent: QWidget, place: Place, result: int) -> None:
        sides, self._rows = row(spacing=16), QGridLayout()
        super().__init__(parent, "Why it matched", sides)
        self._context = context
        self._worker = context.worker(self)
        self.views = [SubjectView(name, Subject(context, self)) for name in ("Your photo", "The result")]
        self.similarities: dict[str, QProgressBar] = {}
        self.shared = Label(wrap=True)
        self._rows.setVerticalSpacing(10)
        self._rows.setColumnStretch(1, 1)
        middle = container(
            column(
                None,
                Label("Similarity", "section"),
                self._rows,
                16,
                Label("Shared tags", "section"),
                self.shared,
                None,
            )
        )
        middle.setFixedWidth(220)
        for view in self.views:
            sides.addLayout(self._side(view), 1)
        sides.insertWidget(1, middle)
        self.views[0].subject.show(place.photo, place.box)
        self.views[1].subject.show(result)
        self.resize(parent.window().size() * 0.88)
        self.buttons.setFocus()

    def _side(self, view: SubjectView) -> QVBoxLayout:
        subject, name = view.subject, ElidedLabel(role="muted")
        subject.changed.connect(lambda: name.setText(subject.picture.name if subject.picture else ""))
        subject.analysed.connect(self._compare)
        subject.failed.connect(self._context.report)
        return column(row(Label(view.accessibleName(), "heading"), name, None), view)

    def _compare(self) -> None:
        first, second = (view.subject.analysis for view in self.views)
        if first and second:
            self._worker.latest(lambda _: self._context.library.compare(first, second), self._show)

    def _show(self, comparison: Comparison) -> None:
        scores = {"overall": comparison.overall, "cut": comparison.cut, "colour": comparison.colour}
        for line, (name, score) in enumerate((scores | comparison.parts).items()):
            bar = self.similarities[name] = named(QProgressBar(textVisible=False), f"Similarity: {name}")
            bar.setValue(min(max(round(100 * score), 0), 100))
            role = "" if line else "section"
            for place, cell in enumerate((Label(name.capitalize(), role), bar, Label(percent(score), role))):
                self._rows.addWidget(cell, line, place)
        self.shared.setText(", ".join(map(display_name, comparison.shared_tags)) or "None")
