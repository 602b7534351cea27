"""A photo's given labels, beside the predicted ones."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QGridLayout, QLayout, QPushButton, QWidget

from fashion_browser.curation.edits.annotation import (
    CATEGORY,
    Annotation,
    choice_key,
    set_attribute,
    split_key,
    tag_key,
)
from fashion_browser.curation.edits.edit import describe_change
from fashion_browser.curation.review.suggestions import (
    Predicted,
    attribute_completions,
    choices,
    own_spelling,
    typed_attribute,
)
from fashion_browser.garments import LabelSchema
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.controls.flow_layout import FlowLayout
from fashion_browser.ui.review.label_field import LabelField
from fashion_browser.ui.widgets import ElidedLabel, Label, button, column, named, plain_caption, plain_tooltip
from fashion_browser.wording import label_text, label_title, percent

_NAME_WIDTH, _PREDICTED_WIDTH = 62, 140


class LabelsPanel(QWidget):
    changed = Signal(object)  # A Change.
    finished = Signal()  # The keyboard can go back to the photo.

    def __init__(self, schema: LabelSchema) -> None:
        super().__init__()
        self._schema = schema
        self._predicted: Predicted = {}
        self.fields: dict[str, LabelField] = {}
        self.predictions: dict[str, QPushButton] = {}
        table = QGridLayout()
        table.setSpacing(5)
        table.setColumnStretch(1, 1)
        for at, heading in ((1, _("Given")), (2, _("Predicted"))):
            label = Label(heading, "section")
            label.setIndent(7)
            table.addWidget(label, 0, at)
        self._add_line(table, CATEGORY, _("Category"))
        for group in schema.groups:
            if group.exclusive:
                self._add_line(table, choice_key(group.name), label_title(group.name))
        self.tag_field = LabelField(_("Add an attribute"), _("Add an attribute…"))
        self.tag_field.entered.connect(self._add_attribute)
        self.tag_field.dismissed.connect(self.finished)
        self._tags = FlowLayout()
        self.setLayout(column(table, self.tag_field, self._tags, spacing=6))
        self._offer_names()

    def show_labels(self, labels: Annotation, schema: LabelSchema, predicted: Predicted) -> None:
        self._predicted = predicted
        if schema is not self._schema:
            self._schema = schema
            self._offer_names()
        for key, field in self.fields.items():
            field.set_value(label_text(labels.value(key) or ""))
            self._show_prediction(key, labels.value(key))
        empty_layout(self._tags)
        for group, names in labels.attributes.items():
            for name in names if choice_key(group) not in self.fields else ():
                self._add_chip(tag_key(group, name), holds=False)
        for key in predicted:
            if split_key(key)[0] == "tag" and not labels.value(key):
                self._add_chip(key, holds=True)

    def _add_line(self, table: QGridLayout, key: str, title: str) -> None:
        name = ElidedLabel(title, "muted")
        name.setFixedWidth(_NAME_WIDTH)
        name.setToolTip(plain_tooltip(title))
        field = self.fields[key] = LabelField(title, _("None"))
        field.entered.connect(partial(self._type, key))
        field.dismissed.connect(self.finished)
        prediction = self.predictions[key] = button(
            "", lambda: self._set(key, self._predicted[key][0].name), "quiet"
        )
        prediction.setFixedWidth(_PREDICTED_WIDTH)
        prediction.setStyleSheet("text-align: left; padding: 4px 6px;")
        line = table.rowCount()
        for at, widget in enumerate((name, field, prediction)):
            table.addWidget(widget, line, at)

    def _show_prediction(self, key: str, given: str | None) -> None:
        guesses, shown = self._predicted.get(key, []), self.predictions[key]
        text = "–"
        if guesses:
            chance = f"  {percent(min(guesses[0].score, 0.99))}"
            room = _PREDICTED_WIDTH - 16 - shown.fontMetrics().horizontalAdvance(chance)
            text = (
                shown.fontMetrics().elidedText(label_text(guesses[0].name), Qt.TextElideMode.ElideRight, room)
                + chance
            )
        shown.setText(plain_caption(text))
        shown.setEnabled(bool(guesses))
        named(
            shown,
            _("Use the prediction for {field}: {name}").format(
                field=self.fields[key].accessibleName(), name=text
            ),
        )
        shown.setToolTip(
            plain_tooltip("\n".join(f"{label_text(tag.name)}  {tag.score:.0%}" for tag in guesses))
        )
        role = "link" if guesses and guesses[0].name != given else "quiet"
        if shown.property("role") != role:
            theme.set_role(shown, role)

    def _add_chip(self, key: str, *, holds: bool) -> None:
        title = describe_change({key: holds})
        name = self.fontMetrics().elidedText(label_text(split_key(key)[2]), Qt.TextElideMode.ElideRight, 220)
        chip = button(
            name,
            lambda: self.changed.emit({key: holds}),
            "link" if holds else "chip",
            "plus" if holds else "x",
        )
        chip.setToolTip(plain_tooltip(_("Predicted: {change}").format(change=title) if holds else title))
        self._tags.addWidget(named(chip, title))

    def _offer_names(self) -> None:
        for key, field in self.fields.items():
            field.set_names([label_text(name) for name in choices(self._schema, key)])
        self.tag_field.set_names(attribute_completions(self._schema))

    def _type(self, key: str, text: str) -> None:
        self.finished.emit()
        self._set(key, own_spelling(text, choices(self._schema, key)) or None)

    def _set(self, key: str, name: str | None) -> None:
        self.changed.emit({key: name})

    def _add_attribute(self, text: str) -> None:
        self.finished.emit()
        if text:
            self.changed.emit(set_attribute(*typed_attribute(text, self._schema)))


def empty_layout(layout: QLayout) -> None:
    while item := layout.takeAt(0):
        if widget := item.widget():
            widget.hide()
            widget.deleteLater()
