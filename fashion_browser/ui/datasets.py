"""Opening a dataset, for Review and the training wizard alike."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from PySide6 import QtWidgets
from PySide6.QtCore import QAbstractItemModel, Qt, QTimer, Signal
from PySide6.QtWidgets import QComboBox, QStyleOptionViewItem, QTableWidgetItem, QWidget

from fashion_browser.curation.opening import DatasetRequest, OpenedDataset, read_dataset
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.options import ENCODINGS, FRAMES, Guesses, ReadOptions, role_title
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, theme, widgets
from fashion_browser.ui.forms import ModelIndex, Slot, form, set_up_table
from fashion_browser.ui.page import AppContext, sentence_for
from fashion_browser.ui.widgets import EmptyState, button, choice_box, choose, column, row
from fashion_browser.wording import listed, photo_count, plural


class DatasetOpener(QtWidgets.QStackedWidget):
    """What a page shows until a dataset is open. After `opened` it says "Reading" until `reset`."""

    started = Signal()
    opened = Signal(object)  # An OpenedDataset.
    stopped = Signal(str)  # Why the dataset was refused; empty where the user cancelled.

    def __init__(self, context: AppContext, icon: str, title: str, invitation: str) -> None:
        super().__init__()
        self._context, self._worker, self._message = context, context.worker(self), (title, invitation)
        self.welcome = EmptyState(icon, title, invitation, *self._open_buttons())
        self._waiting = EmptyState("hourglass", _("Reading the dataset…"), "", button(_("Cancel"), self.stop))
        for screen in (self.welcome, self._waiting):
            self.addWidget(screen)

    def choose_folder(self) -> None:
        if folder := dialogs.choose_folder(self, _("Open a dataset")):
            self.open(folder)

    def choose_file(self) -> None:
        if file := dialogs.choose_label_file(self):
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

    def _open_buttons(self) -> list[QtWidgets.QPushButton]:
        demo = self._context.demo
        buttons = [
            button(_("Open a folder…"), self.choose_folder, "" if demo else "primary", "folder-open"),
            button(_("Open a label file…"), self.choose_file, icon="file-text"),
        ]
        if demo:
            return [button(_("Open the demo dataset"), lambda: self.open(demo.dataset), "primary"), *buttons]
        return [*buttons, button(_("Use my tags"), self.open_tags, icon="tag")]


_ROLE = Qt.ItemDataRole.UserRole
_CHOICES = _ROLE + 1
_READ_AS = 1


class ReadingPanel(QWidget):
    """Shows what was guessed while reading a dataset, and lets the user change it."""

    changed = Signal(ReadOptions)

    def __init__(self) -> None:
        super().__init__()
        self.options = ReadOptions()
        self._headings: list[str] = []
        self.encoding = choice_box(_("Encoding"), _translated(ENCODINGS))
        self.frame = choice_box(_("On rotated photos, coordinates refer to"), _translated(FRAMES))
        self.group = choice_box(_("Keep together, when splitting"), {})
        self._form = form(self.encoding, self.frame, self.group)
        self._form.setFieldGrowthPolicy(QtWidgets.QFormLayout.FieldGrowthPolicy.FieldsStayAtSizeHint)
        self.placeholders = QtWidgets.QCheckBox(_("Make classes of labels such as “Other” and “Not sure”"))
        self.photos_button = button(_("The photos are in another folder…"), self._choose_photos, "link")
        self.columns = QtWidgets.QTableWidget(0, 3)
        set_up_table(self.columns, _("The sheet's columns"))
        headings = [_("Column"), _("Read as (click to change)"), _("First values")]
        self.columns.setHorizontalHeaderLabels(headings)
        self.columns.setItemDelegateForColumn(_READ_AS, _RoleEditor(self))
        self.columns.setWordWrap(False)
        self.columns.verticalHeader().hide()
        header = self.columns.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setDefaultSectionSize(210)
        header.setSectionResizeMode(2, QtWidgets.QHeaderView.ResizeMode.Stretch)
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

    def show_guesses(self, guesses: Guesses | None, dataset: Dataset | None) -> None:
        encoding, columns = (guesses.encoding, guesses.columns) if guesses else (None, ())
        has_coordinates = dataset and (dataset.has_landmarks or not np.isnan(dataset.boxes).all())
        self._form.setRowVisible(self.encoding, encoding is not None)
        self._form.setRowVisible(self.frame, bool(guesses and has_coordinates))
        self._form.setRowVisible(self.group, bool(guesses and dataset and dataset.columns))
        if dataset and guesses:
            offer_groups(self.group, list(dataset.columns), guesses.group_by)
        choose(self.encoding, encoding or "utf_8")
        choose(self.frame, (dataset and dataset.options.frame) or "upright")
        self.placeholders.setChecked((dataset.options if dataset else self.options).keep_placeholders)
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
        self._change(roles=self.options.roles | {heading: role})

    def _choose_photos(self) -> None:
        if folder := dialogs.choose_folder(self, _("The folder that the photos' paths start from")):
            self._change(photos=folder)

    def _change(self, **changes: Any) -> None:
        self.changed.emit(replace(self.options, **changes))


def offer_groups(box: QComboBox, columns: Sequence[str], chosen: str | None) -> None:
    """Lists the columns that a split may keep photos together by. The entry for none has "" as its data."""
    box.clear()
    box.addItem(_("Only copies, and photos of one item"), "")
    for heading in columns:
        box.addItem(_("Photos with the same “{heading}”").format(heading=heading), heading)
    box.setCurrentIndex(max(box.findData(chosen), 0))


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
        self.opened, self._opener = OpenedDataset(DatasetRequest(), None), opener
        self._title, self.summary = widgets.ElidedLabel(role="heading"), widgets.TextLabel(wrap=True)
        self.remarks, self.panel = widgets.StatusLabel(), ReadingPanel()
        self.accept_button = button(_("Check the labels"), accept, "primary")
        kept = _("This is kept with your edits, for Review, Train and the command line.")
        ends = row(widgets.ElidedLabel(kept, "muted"), None, button(_("Cancel"), cancel), self.accept_button)
        content = column(
            self._title, self.summary, self.remarks, self.panel, ends, spacing=6, grow=self.panel
        )
        self.setLayout(column(widgets.centred(content, 960)))
        self.panel.changed.connect(self._read_again)

    def show_opened(self, opened: OpenedDataset) -> None:
        self.opened, dataset, source = opened, opened.dataset, opened.request.source
        self._title.setText(_("How “{name}” is read").format(name=source.name if source else ""))
        self.summary.setText(_summary(dataset) if dataset else "")
        self.remarks.say(opened.problem, "warning" if dataset else "danger")
        self.panel.options = opened.request.options
        self.panel.show_guesses(opened.guesses, dataset)
        self.accept_button.setEnabled(dataset is not None)

    def _read_again(self, options: ReadOptions) -> None:
        self.panel.options = options
        self.accept_button.setEnabled(False)
        self.summary.setText(_("Reading the dataset…"))
        self._opener.read(replace(self.opened.request, options=options))


def _summary(dataset: Dataset) -> str:
    classes, groups = len(dataset.schema.categories), [group.name for group in dataset.schema.groups]
    facts = (
        photo_count(len(dataset.photos)),
        plural("{count} category", "{count} categories", classes) if classes else _("No category"),
        groups and _("attributes: {groups}").format(groups=listed(groups)),
    )
    return " · ".join(fact for fact in facts if fact)
