"""The lists that narrow the Photos tab."""

from collections.abc import Iterable
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QWidget

from fashion_browser.curation.review.overview import STATES, Filter
from fashion_browser.curation.review.suggestions import attribute_completions
from fashion_browser.garments import LabelSchema
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.widgets import button, named, plain_caption, row
from fashion_browser.wording import label_text, label_title


class FilterBar(QWidget):
    """A list with nothing to choose from is hidden."""

    changed = Signal(object)  # A Filter.

    def __init__(self) -> None:
        super().__init__()
        self._filter = Filter()
        names = {
            "split": _("Split"),
            "category": _("Category"),
            "attribute": _("Attribute"),
            "state": _("State"),
        }
        self.lists = {key: named(QComboBox(), name) for key, name in names.items()}
        self._values: dict[str, list[Any]] = {}
        for box in self.lists.values():
            box.setMaxVisibleItems(20)
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
            box.setMaximumWidth(170)
            box.activated.connect(lambda: self._choose(self._filter))
        self.chosen = button("", lambda: self._choose(Filter()), "chip")
        self.chosen.setIcon(theme.icon("x"))
        self.chosen.setMaximumWidth(300)
        self.setLayout(row(*self.lists.values(), self.chosen, spacing=6))

    def show_filter(self, shown: Filter, schema: LabelSchema, splits: list[str]) -> None:
        self._filter = shown
        attributes = zip(schema.attribute_groups, schema.attributes, strict=True)
        used = ((split, label_title(split) or _("No split")) for split in splits if any(splits))
        self._fill("split", [(None, _("All splits")), *used])
        self._fill(
            "category", [(None, _("All categories")), *((n, label_text(n)) for n in schema.categories)]
        )
        self._fill(
            "attribute",
            [(None, _("Any attribute")), *zip(attributes, attribute_completions(schema), strict=True)],
        )
        self._fill("state", ((state, _(title)) for state, title in STATES.items()))
        self.chosen.setText(plain_caption(shown.title))
        self.chosen.setVisible(shown.among is not None)

    def _fill(self, key: str, entries: Iterable[tuple[Any, str]]) -> None:
        box, titles, wanted = self.lists[key], dict(entries), getattr(self._filter, key)
        if self._values.get(key) != (values := list(titles)):
            self._values[key] = values
            box.clear()
            box.addItems(list(titles.values()))
        box.setCurrentIndex(values.index(wanted) if wanted in titles else 0)
        box.setVisible(len(titles) > 1)

    def _choose(self, rows_from: Filter) -> None:
        chosen = {key: self._values[key][box.currentIndex()] for key, box in self.lists.items()}
        self.changed.emit(Filter(**chosen, among=rows_from.among, title=rows_from.title))
