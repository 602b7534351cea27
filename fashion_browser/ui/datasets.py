"""Opening a dataset, setting how it is read, and showing its labelled photos."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from PySide6 import QtWidgets
from PySide6.QtCore import QAbstractItemModel, Qt, QTimer, Signal
from PySide6.QtGui import QPainter, QTransform
from PySide6.QtWidgets import QComboBox, QStyleOptionViewItem, QTableWidgetItem, QWidget

from fashion_browser.curation.edits.changes import Annotation
from fashion_browser.curation.opening import DatasetRequest, OpenedDataset, read_dataset
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.labels import NOTHING
from fashion_browser.datasets.options import ENCODINGS, FRAMES, role_title
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, theme, widgets
from fashion_browser.ui.page import AppContext, Entries, make_action
from fashion_browser.ui.painting import paint_box, paint_markers, rect_of
from fashion_browser.ui.tasks import sentence_for
from fashion_browser.ui.thumbnails import Caption, PathSource, Thumbnail
from fashion_browser.ui.widgets import EmptyState, ModelIndex, Slot, button, choice_box, choose, column, row
from fashion_browser.wording import class_text, comma_list, label_text, listed, photo_count, plural


class DatasetOpener(QtWidgets.QStackedWidget):
    """What a page shows until a dataset is open. After `opened` it says "Reading" until `reset`."""

    started = Signal()
    opened = Signal(object)  # An OpenedDataset.
    stopped = Signal(str)  # Why the dataset was refused; empty where the user cancelled.

    def __init__(self, context: AppContext, icon: str, title: str, invitation: str) -> None:
        super().__init__()
        self._context, self._worker, self._message = context, context.worker(self), (title, invitation)
        demo = context.demo
        buttons = [
            button(_("Open a folder…"), self.choose_folder, "" if demo else "primary", "folder-open"),
            button(_("Open a label file…"), self.choose_file, icon="file-text"),
        ]
        if demo:
            buttons.insert(0, button(_("Open the demo dataset"), lambda: self.open(demo.dataset), "primary"))
        else:
            buttons.append(button(_("Use my tags"), self.open_tags, icon="tag"))
        self.welcome = EmptyState(icon, title, invitation, *buttons)
        self._waiting = EmptyState("hourglass", _("Reading the dataset…"), "", button(_("Cancel"), self.stop))
        for screen in (self.welcome, self._waiting):
            self.addWidget(screen)

    def make_actions(self, tags_text: str) -> Entries:
        """Returns the File menu's entries. `tags_text` names the one that opens the library's tags."""
        return [
            make_action(self, _("Open a dataset folder…"), self.choose_folder, "Ctrl+Shift+O"),
            make_action(self, _("Open a label file…"), self.choose_file, "Ctrl+O"),
            make_action(self, tags_text, self.open_tags),
        ]

    def choose_folder(self) -> None:
        if folder := dialogs.choose_folder(self, _("Open a dataset")):
            self.open(folder)

    def choose_file(self) -> None:
        kinds = _("Label files (*.csv *.tsv *.xlsx *.json *.txt);;All files (*)")
        if file := dialogs.choose_file(self, _("Open a label file"), kinds):
            self.open(file)

    def open_tags(self) -> None:
        self.open(DatasetRequest())

    def open(self, subject: Path | DatasetRequest) -> None:
        request = DatasetRequest(subject) if isinstance(subject, Path) else subject
        self._waiting.text.setText(str(request.source or ""))
        self.setCurrentWidget(self._waiting)
        self.started.emit()
        self.read(request)

    def read(self, request: DatasetRequest) -> None:
        """Reads a dataset without emitting `started`, as when the open one is read with other options."""
        self._worker.latest(
            lambda task: read_dataset(request, self._context.library),
            self.opened.emit,
            failed=lambda error: self.stop(sentence_for(error)),
        )

    def stop(self, problem: str = "") -> None:
        self.reset()
        if problem:
            self.welcome.set_message(_("That dataset can't be opened"), problem)
        self.stopped.emit(problem)

    def reset(self) -> None:
        self._worker.cancel()
        self.welcome.set_message(*self._message)
        self.setCurrentWidget(self.welcome)


_ROLE = Qt.ItemDataRole.UserRole
_CHOICES = _ROLE + 1
_READ_AS = 1


class ReadingPanel(QWidget):
    """Shows what was guessed while reading a dataset, and lets the user change it."""

    changed = Signal()  # The opener is about to read the dataset again.

    def __init__(self, opener: DatasetOpener) -> None:
        super().__init__()
        self._opener, self._request = opener, DatasetRequest()
        self._headings: list[str] = []
        self.encoding = choice_box(_("Encoding"), _translated(ENCODINGS))
        self.frame = choice_box(_("On rotated photos, coordinates refer to"), _translated(FRAMES))
        self.group = choice_box(_("Keep together, when splitting"), {})
        self._form = widgets.form(self.encoding, self.frame, self.group)
        self._form.setFieldGrowthPolicy(QtWidgets.QFormLayout.FieldGrowthPolicy.FieldsStayAtSizeHint)
        self.placeholders = QtWidgets.QCheckBox(_("Make classes of labels such as “Other” and “Not sure”"))
        self.photos_button = button(_("The photos are in another folder…"), self._choose_photos, "link")
        headings = [_("Column"), _("Read as (click to change)"), _("First values")]
        self.columns = widgets.text_table(_("The sheet's columns"), headings, 210, stretched=2)
        self.columns.setItemDelegateForColumn(_READ_AS, _RoleEditor(self))
        self.columns.setWordWrap(False)
        layout = column(8, self._form, row(self.placeholders, None, self.photos_button), self.columns, None)
        layout.setStretchFactor(self.columns, 100)
        self.setLayout(layout)
        self.encoding.activated.connect(lambda: self._change(encoding=self.encoding.currentData()))
        self.frame.activated.connect(lambda: self._change(frame=self.frame.currentData()))
        self.group.activated.connect(lambda: self._change(group_by=self.group.currentData()))
        self.placeholders.clicked.connect(lambda keep: self._change(keep_placeholders=keep))
        self.columns.clicked.connect(lambda index: self.columns.edit(index.siblingAtColumn(_READ_AS)))
        self.columns.itemChanged.connect(
            lambda item: self.set_role(self._headings[item.row()], item.data(_ROLE))
        )

    def show_opened(self, opened: OpenedDataset) -> None:
        self._request, guesses, dataset = opened.request, opened.guesses, opened.dataset
        encoding, columns = (guesses.encoding, guesses.columns) if guesses else (None, ())
        has_coordinates = dataset and (dataset.has_landmarks or dataset.has_box.any())
        self._form.setRowVisible(self.encoding, encoding is not None)
        self._form.setRowVisible(self.frame, bool(guesses and has_coordinates))
        self._form.setRowVisible(self.group, bool(guesses and dataset and dataset.columns))
        if dataset and guesses:
            offer_groups(self.group, list(dataset.columns), guesses.group_by)
        choose(self.encoding, encoding or "utf_8")
        choose(self.frame, (dataset and dataset.options.frame) or "upright")
        options = dataset.options if dataset else opened.request.options
        self.placeholders.setChecked(options.keep_placeholders)
        self.photos_button.setVisible(guesses is not None and guesses.format != "folders")
        self._headings = [guess.heading for guess in columns]
        self.columns.setVisible(bool(columns))
        self.columns.blockSignals(True)
        self.columns.setRowCount(len(columns))
        for position, guess in enumerate(columns):
            texts = guess.heading, role_title(guess.role), ", ".join(guess.samples)
            for index, item in enumerate(map(QTableWidgetItem, texts)):
                if index == _READ_AS:
                    item.setData(_ROLE, guess.role)
                    item.setData(_CHOICES, list(guess.choices))
                    item.setIcon(theme.icon("caret-down", "accent_text"))
                else:
                    item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
                self.columns.setItem(position, index, item)
        self.columns.blockSignals(False)

    def set_role(self, heading: str, role: str) -> None:
        self._change(roles=self._request.options.roles | {heading: role})

    def set_options(self, **changes: Any) -> None:
        """Changes the options for the next reading, without starting one."""
        self._request = replace(self._request, options=replace(self._request.options, **changes))

    def _choose_photos(self) -> None:
        if folder := dialogs.choose_folder(self, _("The folder that the photos' paths start from")):
            self._change(photos=folder)

    def _change(self, **changes: Any) -> None:
        self.set_options(**changes)
        self.changed.emit()
        self._opener.read(self._request)


def offer_groups(box: QComboBox, columns: Sequence[str], chosen: str | None) -> None:
    """Lists the columns that a split may keep photos together by. The entry for none has "" as its data."""
    titles = {heading: _("Photos with the same “{heading}”", heading=heading) for heading in columns}
    widgets.fill_choices(box, {"": _("Only copies, and photos of one item"), **titles}, chosen)


def _translated(titles: Mapping[Any, str]) -> dict[str, str]:
    return {key: _(title) for key, title in titles.items()}


class _RoleEditor(QtWidgets.QStyledItemDelegate):
    """Makes a column's list of roles on demand, since a sheet may have a thousand columns."""

    def createEditor(self, parent: QWidget, option: QStyleOptionViewItem, index: ModelIndex) -> QWidget:
        box = choice_box(_("Read this column as"), {role: role_title(role) for role in index.data(_CHOICES)})
        box.setParent(parent)
        box.activated.connect(lambda: self._finish(box))
        QTimer.singleShot(0, box, box.showPopup)
        return box

    def setEditorData(self, editor: QWidget, index: ModelIndex) -> None:
        choose(cast(QComboBox, editor), index.data(_ROLE))

    def setModelData(self, editor: QWidget, model: QAbstractItemModel, index: ModelIndex) -> None:
        model.setData(index, cast(QComboBox, editor).currentData(), _ROLE)

    def _finish(self, editor: QWidget) -> None:
        self.commitData.emit(editor)
        self.closeEditor.emit(editor)


class SetupScreen(QWidget):
    """Shows how a dataset was read, for a person to change and accept. Each change reads it again."""

    def __init__(self, opener: DatasetOpener, accept: Slot, cancel: Slot) -> None:
        super().__init__()
        self.opened = OpenedDataset(DatasetRequest(), None)
        self._title, self.summary = widgets.ElidedLabel(role="heading"), widgets.TextLabel(wrap=True)
        self.remarks, self.panel = widgets.StatusLabel(), ReadingPanel(opener)
        self.accept_button = button(_("Check the labels"), accept, "primary")
        note = _("This is kept with your edits, for Review, Train and the command line.")
        foot = row(widgets.ElidedLabel(note, "muted"), None, button(_("Cancel"), cancel), self.accept_button)
        content = column(
            self._title, self.summary, self.remarks, self.panel, foot, spacing=6, grow=self.panel
        )
        self.setLayout(column(widgets.centred(content, 960)))
        self.panel.changed.connect(self._wait)

    def show_opened(self, opened: OpenedDataset) -> None:
        self.opened, dataset, source = opened, opened.dataset, opened.request.source
        self._title.setText(_("How “{name}” is read", name=source.name if source else ""))
        self.summary.setText(_summary(dataset) if dataset else "")
        self.remarks.say(opened.problem, "warning" if dataset else "danger")
        self.panel.show_opened(opened)
        self.accept_button.setEnabled(dataset is not None)

    def _wait(self) -> None:
        self.accept_button.setEnabled(False)
        self.summary.setText(_("Reading the dataset…"))


def _summary(dataset: Dataset) -> str:
    classes, groups = len(dataset.schema.categories), [group.name for group in dataset.schema.groups]
    facts = (
        photo_count(len(dataset.photos)),
        plural("{count} category", "{count} categories", classes) if classes else _("No category"),
        groups and _("attributes: {groups}", groups=listed(groups)),
    )
    return " · ".join(fact for fact in facts if fact)


def name_text(dataset: Dataset, name: str) -> str:
    """Returns a label as its owner wrote it, or in the vocabulary's word if a description gave it."""
    if name == NOTHING:
        return _("(none)")
    return label_text(name) if name in dataset.described_attributes else class_text(name)


class LabelledPhotos(PathSource):
    """A dataset's photos for a grid, with their labels drawn on."""

    def __init__(
        self, dataset: Dataset, rows: np.ndarray, detail: Callable[[int], str] | None = None
    ) -> None:
        """`detail` returns a row's second caption line, in place of its attributes."""
        super().__init__([dataset.paths[row] for row in rows.tolist()])
        self._dataset, self._rows, self._detail = dataset, rows, detail

    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        dataset, schema, dataset_row = self._dataset, self._dataset.schema, self._rows[row]
        category = dataset.category(dataset_row)
        present = [schema.attributes[index] for index in np.flatnonzero(dataset.attributes[dataset_row] == 1)]
        tags = comma_list([name_text(dataset, name) for name in present if schema.is_tag(name, category)])
        tags = (self._detail and self._detail(dataset_row)) or tags
        title, path = class_text(category) if category else _("No category"), dataset.paths[dataset_row]
        return Caption(title, tags or path.name, tooltip="\n".join(filter(None, (title, tags, str(path)))))

    def decorate(self, painter: QPainter, row: int, to_screen: QTransform) -> None:
        labels = Annotation.of(self._dataset, self._rows[row])
        if labels.box:
            paint_box(painter, to_screen.mapRect(rect_of(labels.box)))
        paint_markers(painter, labels.markers, to_screen, radius=3)
