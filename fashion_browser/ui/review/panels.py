"""The controls round a photo: its labels, boxes and landmarks, and the answers to a suspect."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QRectF, QSize, QStringListModel, Qt, Signal
from PySide6.QtGui import QColor, QFocusEvent, QIcon, QKeyEvent, QMouseEvent, QTransform
from PySide6.QtWidgets import QCompleter, QGridLayout, QLineEdit, QMenu, QPushButton, QSizePolicy, QWidget

from fashion_browser.curation.audit.findings import chance_text
from fashion_browser.curation.edits import changes
from fashion_browser.curation.edits.changes import BOX, CATEGORY, Annotation, Change, LabelledPoint
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.curation.review import open_photo
from fashion_browser.curation.review.overview import RowFilter
from fashion_browser.curation.review.search import text_columns
from fashion_browser.datasets.dataset import without_markup
from fashion_browser.garments import LANDMARKS, Visibility, label_key
from fashion_browser.inference.analysis import Analysis, Landmark
from fashion_browser.translation import _, pgettext
from fashion_browser.ui import theme, widgets
from fashion_browser.ui.painting import paint_markers, painted_icon
from fashion_browser.ui.review.editor import LabelEditor
from fashion_browser.ui.review.sources import box_title, class_colour
from fashion_browser.ui.review.state import OpenReview
from fashion_browser.ui.widgets import ENTER_KEYS, Slot, button, column, container, icon_button, named, row
from fashion_browser.wording import class_text, label_title

_LONGEST_LABEL = 200


class LabelField(QLineEdit):
    """A field for the label with a change `key` or, with None, for adding any attribute.

    Enter takes the highlighted completion, and leaving the field changes nothing.
    """

    entered = Signal(object)  # A Change, which may be empty.
    dismissed = Signal()

    def __init__(self, session: ReviewSession, key: str | None, name: str, placeholder: str) -> None:
        super().__init__(placeholderText=placeholder, maxLength=_LONGEST_LABEL)
        named(self, name)
        self._session, self._key = session, key
        self._value = ""
        self._offers = QStringListModel(self)
        self.completions = QCompleter(self._offers, self)
        self.completions.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        self.completions.setMaxVisibleItems(10)
        self.completions.setWidget(self)
        self.completions.activated.connect(self._choose)
        self.textEdited.connect(self._offer)

    def set_value(self, text: str) -> None:
        """Shows the label. Text that is being typed stays, unless the label itself has changed."""
        if text != self._value or not self.isModified():
            self._value = text
            self._reset()

    def begin(self) -> None:
        """Takes the keyboard, unless it is hidden because what is selected takes no labels."""
        if self.isVisible():
            self.setFocus()
            self.selectAll()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        popup, key = self.completions.popup(), event.key()
        listing = popup is not None and popup.isVisible()
        if key in ENTER_KEYS:
            self._choose(popup.currentIndex().data() or self.text() if popup and listing else self.text())
        elif key == Qt.Key.Key_Escape:
            self._reset()
            self.dismissed.emit()
        elif key == Qt.Key.Key_Down and not listing:
            self._offer("")
        else:
            super().keyPressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if not self.isModified():
            self.selectAll()
            self._offer("")

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() not in (Qt.FocusReason.PopupFocusReason, Qt.FocusReason.ActiveWindowFocusReason):
            self._reset()

    def _offer(self, text: str) -> None:
        """Lists the matching names, prefix matches first, and last the text itself as a new label."""
        typed, names = label_key(text), open_photo.completions(self._session.schema, self._key)
        keys = {name: key for name in names if typed in (key := label_key(name))}
        bare = {name: key.rpartition(": ")[2] for name, key in keys.items()}
        offers = sorted(keys, key=lambda name: (bare[name] != typed, not bare[name].startswith(typed)))
        if typed and typed not in (*keys.values(), *bare.values()):
            offers.append(text.strip())
        self._offers.setStringList(offers)
        self.completions.complete()
        if popup := self.completions.popup():
            popup.setCurrentIndex(self.completions.completionModel().index(0 if typed else -1, 0))

    def _choose(self, text: str) -> None:
        self._reset()
        self.entered.emit(open_photo.typed_change(text.strip(), self._session.schema, self._key))

    def _reset(self) -> None:
        if popup := self.completions.popup():
            popup.hide()
        self.setText(self._value)
        self.setCursorPosition(0)


_NAME_WIDTH, _PREDICTED_WIDTH = 66, 140


class LabelsPanel(QWidget):
    """The selected box's labels, beside the predicted ones."""

    changed = Signal(object)  # A Change.
    finished = Signal()  # The keyboard can go back to the photo.

    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self._session = session
        self._predicted: open_photo.Predicted = {}
        self.fields: dict[str, LabelField] = {}
        self.predictions: dict[str, QPushButton] = {}
        table = QGridLayout()
        table.setSpacing(5)
        table.setColumnStretch(1, 1)
        for position, heading in ((1, _("Given")), (2, _("Predicted"))):
            label = widgets.TextLabel(heading, "section")
            label.setIndent(7)
            table.addWidget(label, 0, position)
        titles = {CATEGORY: _("Category")}
        groups = (group.name for group in session.schema.groups if group.exclusive)
        titles |= {changes.choice_key(name): label_title(name) for name in groups}
        are_long = max(map(self.fontMetrics().horizontalAdvance, titles.values())) > _NAME_WIDTH
        for key, title in titles.items():
            self._add_line(table, key, title, title_above=are_long)
        self.tag_field = LabelField(session, None, _("Add an attribute"), _("Add an attribute…"))
        for field in (*self.fields.values(), self.tag_field):
            field.entered.connect(self._enter)
            field.dismissed.connect(self.finished)
        self._tags = widgets.FlowLayout()
        self.setLayout(column(table, self.tag_field, self._tags, spacing=6))

    def show_labels(self, labels: Annotation, predicted: open_photo.Predicted) -> None:
        self._predicted = predicted
        for key, field in self.fields.items():
            field.set_value(class_text(labels.value(key) or ""))
            self._show_prediction(key, labels.value(key))
        self._tags.clear()
        for group, names in labels.attributes.items():
            for name in names if changes.choice_key(group) not in self.fields else ():
                self._add_chip(changes.tag_key(group, name), holds=False)
        for key in predicted:
            if changes.split_key(key)[0] == "tag" and not labels.value(key):
                self._add_chip(key, holds=True)

    def _add_line(self, table: QGridLayout, key: str, title: str, *, title_above: bool) -> None:
        name = widgets.ElidedLabel(title, "caption" if title_above else "muted")
        name.setToolTip(widgets.plain_tooltip(title))
        field = self.fields[key] = LabelField(self._session, key, title, _("None"))
        prediction = button("", lambda: self.changed.emit({key: self._predicted[key][0].name}), "quiet")
        self.predictions[key] = prediction
        prediction.setFixedWidth(_PREDICTED_WIDTH)
        prediction.setStyleSheet("text-align: left; padding: 4px 6px;")
        line = table.rowCount() + title_above
        if title_above:
            table.addWidget(name, line - 1, 1, 1, 2)
        else:
            name.setFixedWidth(_NAME_WIDTH)
            table.addWidget(name, line, 0)
        table.addWidget(field, line, 1)
        table.addWidget(prediction, line, 2)

    def _show_prediction(self, key: str, given: str | None) -> None:
        guesses, shown = self._predicted.get(key, []), self.predictions[key]
        text = "–"
        if guesses:
            chance = f"  {chance_text(guesses[0].score)}"
            room = _PREDICTED_WIDTH - 16 - shown.fontMetrics().horizontalAdvance(chance)
            text = _elided(shown, class_text(guesses[0].name), room) + chance
        shown.setText(widgets.plain_caption(text))
        shown.setEnabled(bool(guesses))
        field = self.fields[key].accessibleName()
        named(shown, _("Use the prediction for {field}: {name}", field=field, name=text))
        lines = (f"{class_text(tag.name)}  {tag.score:.0%}" for tag in guesses)
        shown.setToolTip(widgets.plain_tooltip("\n".join(lines)))
        role = "link" if guesses and guesses[0].name != given else "quiet"
        if shown.property("role") != role:
            theme.set_role(shown, role)

    def _add_chip(self, key: str, *, holds: bool) -> None:
        title = changes.describe_change({key: holds})
        name = _elided(self, class_text(changes.split_key(key)[2]), 220)
        role, icon = ("link", "plus") if holds else ("chip", "x")
        chip = button(name, lambda: self.changed.emit({key: holds}), role, icon)
        hint = _("Predicted: {change}", change=title) if holds else title
        chip.setToolTip(widgets.plain_tooltip(hint))
        self._tags.addWidget(named(chip, title))

    def _enter(self, change: Change) -> None:
        self.finished.emit()
        if change:
            self.changed.emit(change)


class BoxesPanel(QWidget):
    """A chip for each annotation and proposal, and buttons to add, delete and confirm them."""

    picked = Signal(int)

    def __init__(self, add: Slot, redraw: Slot, outline: Slot, delete: Slot, confirm: Slot) -> None:
        super().__init__()
        self.chips: dict[int, QPushButton] = {}
        self._flow = widgets.FlowLayout()
        add_button = icon_button("plus", _("Add a box (Shift+B)"), add)
        outline_button = icon_button("polygon", _("Outline it (O)"), outline)
        self._redraw = icon_button("bounding-box", _("Redraw the box (B)"), redraw)
        self._delete = icon_button("trash", _("Delete the box (Delete)"), delete)
        tools = add_button, self._redraw, outline_button, self._delete
        self._heading = container(row(widgets.TextLabel(_("Boxes"), "section"), None, *tools, spacing=0))
        self._hint = widgets.TextLabel(role="caption", wrap=True)
        warning = widgets.TextLabel(_("Model-labelled"), "warning")
        self._unconfirmed = container(row(warning, None, button(_("Confirm  (C)"), confirm)))
        self.setLayout(column(self._heading, self._flow, self._hint, self._unconfirmed, 4, spacing=5))

    def show_photo(self, photo: open_photo.OpenPhoto, *, drawing: bool, moving: bool) -> None:
        boxes, selected = photo.boxes, photo.selected
        listed = photo.session.by_box or len(boxes) > 1 or bool(photo.proposals)
        self._flow.clear()
        self.chips = {}
        for key, labels in boxes.items() if listed else ():
            name = _elided(self, box_title(key, labels), 200)
            chip = self.chips[key] = button(name, partial(self.picked.emit, key), "chip")
            chip.setIcon(_swatch(class_colour(photo.session.schema.categories, labels.category)))
            chip.setCheckable(True)
            chip.setChecked(key == selected)
            self._flow.addWidget(chip)
        if drawing:
            self._hint.setText(_("Drag on the photo to draw the box, or move it with the arrows."))
        elif moving:
            self._hint.setText(_("Arrows move it, and Ctrl+Arrows resize it. L names it."))
        else:
            self._hint.setText(_("G chooses the next box.") if boxes else _("Shift+B adds a box."))
        for control in (self._redraw, self._delete):
            control.setEnabled(bool(boxes))
        unconfirmed = any(labels.model_labelled for labels in boxes.values())
        self._unconfirmed.setVisible(unconfirmed)
        for part in (self._heading, self._hint):
            part.setVisible(listed)
        self.setVisible(listed or unconfirmed)


_LONGEST_CELL = 600


class ColumnsPanel(QWidget):
    """The source's chosen columns. A click on a short value finds the rows that share it."""

    def __init__(self, review: OpenReview) -> None:
        super().__init__()
        self._review, self._row = review, 0
        self.columns = text_columns(review.session.source)
        self.menu = QMenu(self)
        for heading in self.columns:
            action = self.menu.addAction(widgets.plain_caption(heading), partial(self.toggle, heading))
            action.setCheckable(True)
        self._lines = column(spacing=2)
        chooser = named(widgets.menu_button(_("Choose…"), self.menu), _("Choose the columns"))
        heading_line = row(widgets.TextLabel(_("Columns"), "section"), None, chooser)
        self.setLayout(column(heading_line, self._lines, spacing=2))
        self.cells: dict[str, QWidget] = {}
        review.setup_changed.connect(lambda: self.show_row(self._row))

    @property
    def shown(self) -> Sequence[str]:
        chosen = self._review.setup.shown_columns
        return self._review.session.source.description_columns if chosen is None else chosen

    def toggle(self, heading: str) -> None:
        others = tuple(name for name in self.shown if name != heading)
        self._review.set_up(shown_columns=others if heading in self.shown else (*others, heading))

    def show_row(self, source_row: int) -> None:
        self._row = source_row
        widgets.discard(*self.cells.values())
        self.cells = {}
        for action, (heading, values) in zip(self.menu.actions(), self.columns.items(), strict=True):
            action.setChecked(heading in self.shown)
            if heading in self.shown:
                title = widgets.ElidedLabel(heading, "caption")
                lines = column(title, self._value(heading, values[source_row]), 4, spacing=0)
                self.cells[heading] = container(lines)
                self._lines.addWidget(self.cells[heading])

    def _value(self, heading: str, value: str) -> QWidget:
        if not value.strip() or heading in self._review.session.source.description_columns or len(value) > 40:
            text = widgets.shortened(without_markup(value), _LONGEST_CELL)
            label = widgets.TextLabel(text or "–", wrap=True)
            label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
            return label
        wanted = RowFilter(words=f"{heading}: {value}")
        link = button(value, partial(self._review.rows_chosen.emit, wanted), "link")
        link.setStyleSheet("padding: 0;")
        link.setToolTip(widgets.plain_tooltip(_("Show all with this value")))
        return link


class LandmarksPanel(QWidget):
    """Buttons to choose, add, hide and remove the landmarks and the box."""

    def __init__(self, editor: LabelEditor) -> None:
        super().__init__()
        self._editor = editor
        self._analysis: Analysis | None = None
        self.buttons = {name: self._button(name) for name in (*LANDMARKS, BOX)}
        self._dots = {(name, shown): _dot(name, shown) for name in LANDMARKS for shown in (True, False)}
        self._plus, self._frame = theme.icon("plus", "muted"), theme.icon("bounding-box")
        self._predict = icon_button("magic-wand", _("Use the predicted landmarks"), self.use_predicted)
        self._hide = icon_button("eye-slash", _("Mark hidden or visible (H)"), editor.toggle_hidden)
        self._remove = icon_button("trash", _("Remove (Delete)"), editor.remove_chosen)
        self._hint = widgets.TextLabel(role="caption", wrap=True)
        heat = widgets.slider(_("Heatmap opacity"), maximum=100, value=round(100 * editor.heatmap_opacity))
        heat.valueChanged.connect(lambda value: editor.set_heatmap_opacity(value / 100))
        table = QGridLayout()
        table.setSpacing(1)
        for index, chooser in enumerate(self.buttons.values()):
            table.addWidget(chooser, *divmod(index, 2))
        table.addLayout(row(8, widgets.TextLabel(_("Heatmap"), "muted"), heat), len(LANDMARKS) // 2, 1)
        for side in (0, 1):
            table.setColumnStretch(side, 1)
        tools = self._predict, self._hide, self._remove
        heading = row(widgets.TextLabel(_("Landmarks"), "section"), None, *tools, spacing=0)
        self.setLayout(column(heading, table, self._hint, spacing=3))
        editor.chosen_changed.connect(self._refresh)

    def show_analysis(self, analysis: Analysis | None) -> None:
        self._analysis = analysis
        self._refresh()

    def pick(self, name: str) -> None:
        """Chooses a landmark or the box. A missing one is first added where the model expects it."""
        editor = self._editor
        if editor.image is None:
            return
        if name == BOX and not editor.box:
            points = editor.points or open_photo.predicted_points(self._analysis)
            box = open_photo.likely_box(points, *editor.content.size().toTuple())
            editor.changed.emit(changes.set_box(box))
        elif name != BOX and name not in editor.points:
            x, y = editor.content.center().x(), editor.content.center().y()
            if self._analysis:
                mark = self._analysis.landmarks[LANDMARKS.index(name)]
                x, y = mark.x, mark.y
            point = LabelledPoint(round(x), round(y), Visibility.VISIBLE)
            editor.changed.emit(changes.set_landmarks({name: point}))
        editor.choose(name)
        editor.take_keyboard()

    def step(self, by: int) -> None:
        """Chooses the next landmark or the previous one. The box comes after the last."""
        editor = self._editor
        if names := [name for name in LANDMARKS if name in editor.points] + [BOX] * bool(editor.box):
            index = names.index(editor.chosen) + by if editor.chosen in names else min(by, 0)
            self.pick(names[index % len(names)])

    def use_predicted(self) -> None:
        if points := open_photo.predicted_points(self._analysis):
            change = changes.set_landmarks(dict.fromkeys(self._editor.points) | points)
            self._editor.changed.emit(changes.by_model(change))

    def _button(self, name: str) -> QPushButton:
        title = _("Box") if name == BOX else label_title(name)
        chooser = button(f" {title}", lambda: self.pick(name), "quiet")
        chooser.setCheckable(True)
        chooser.setIconSize(QSize(14, 14))
        chooser.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        chooser.setStyleSheet("text-align: left; padding: 2px 6px;")
        return chooser

    def _refresh(self) -> None:
        editor = self._editor
        for name, chooser in self.buttons.items():
            if point := editor.points.get(name):
                icon = self._dots[name, point.visibility == Visibility.VISIBLE]
                hidden = point.visibility == Visibility.HIDDEN
                meaning = _("Choose the {name} (hidden)") if hidden else _("Choose the {name}")
            elif name == BOX and editor.box:
                icon, meaning = self._frame, _("Choose the box")
            else:
                icon, meaning = self._plus, _("Add a box") if name == BOX else _("Add the {name}")
            meaning = meaning.format(name=class_text(name))
            chooser.setIcon(icon)
            chooser.setChecked(name == editor.chosen)
            named(chooser, meaning).setToolTip(widgets.plain_tooltip(meaning))
        self.setEnabled(editor.image is not None)
        self._predict.setEnabled(bool(open_photo.predicted_points(self._analysis)))
        self._hide.setEnabled(editor.chosen in editor.points)
        self._remove.setEnabled(editor.chosen is not None)
        self._hint.setText(self._advice())

    def _advice(self) -> str:
        if self._editor.draws_boxes:
            return _("Drag on the photo to draw the box.")
        if self._editor.chosen == BOX:
            return _("Drag it, or use the arrows; Ctrl resizes.")
        if self._editor.chosen:
            return _("Drag it, or use the arrows.")
        if self._editor.points:
            return _("Drag a landmark or the box to move it.")
        return _("Click a name to add it.")


def _elided(widget: QWidget, text: str, width: int) -> str:
    return widget.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, width)


def _swatch(colour: QColor) -> QIcon:
    area = QRectF(7, 7, 28, 28)
    return painted_icon(42, lambda painter: theme.paint_rounded(painter, area, 14, colour, None))


def _dot(name: str, visible: bool) -> QIcon:
    marker = Landmark(name, 21, 21, 1, visible)
    return painted_icon(42, lambda painter: paint_markers(painter, [marker], QTransform(), radius=15))


_LONGEST_REMEDY = 190


class VerdictBar(QWidget):
    """The answers to a suspect: accept, keep and exclude."""

    def __init__(self, accept: Slot, keep: Slot, exclude: Slot, accept_alike: Slot) -> None:
        super().__init__()
        self.accept, self.keep = button("", accept, "primary"), button("", keep)
        self.exclude, self.alike = button("", exclude), button("", accept_alike, "link")
        self.setLayout(row(self.accept, self.keep, self.exclude, None, self.alike, 8, spacing=6))

    def show_photo(self, photo: open_photo.OpenPhoto) -> None:
        offer, question, alike = photo.offer, photo.question, len(photo.alike)
        _label(self.accept, offer.title if offer else "", "A")
        keep = _("Skip") if question and (question.adds or question.is_blank) else pgettext("a label", "Keep")
        _label(self.keep, keep if question else _("Next"), "K")
        _label(self.exclude, _("Include again") if photo.labels.excluded else _("Exclude"), "X")
        self.accept.setVisible(offer is not None)
        self.exclude.setVisible(not (offer and changes.EXCLUDED in offer.change))
        self.alike.setVisible(alike > 0)
        if question and alike:
            self.alike.setText(_("All {count:,} like this", count=alike))
            meaning = _("{remedy}, for all {count:,} with this given and suggested label (Shift+A)")
            meaning = meaning.format(remedy=question.remedy, count=alike)
            named(self.alike, meaning).setToolTip(widgets.plain_tooltip(meaning))


def _label(control: QPushButton, text: str, key: str) -> None:
    control.setText(widgets.plain_caption(f"{_elided(control, text, _LONGEST_REMEDY)}  ({key})"))
    named(control, text)
