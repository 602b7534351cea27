"""Forms, tables and panels, for the pages that work on datasets."""

from collections.abc import Callable
from typing import Any

from PySide6 import QtWidgets
from PySide6.QtCore import QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QWidget

from fashion_browser.ui.widgets import ProgressStrip, container, named

ModelIndex = QModelIndex | QPersistentModelIndex
Slot = Callable[[], object]


def form(*fields: QWidget) -> QtWidgets.QFormLayout:
    """Returns a form in which each field is titled with its accessible name."""
    layout = QtWidgets.QFormLayout()
    for field in fields:
        layout.addRow(field.accessibleName(), field)
    return layout


def number_box(name: str, **properties: Any) -> QtWidgets.QSpinBox:
    return named(QtWidgets.QSpinBox(**properties), name)


def tabbed(name: str, pages: dict[Any, str]) -> QtWidgets.QTabWidget:
    """Returns tabs of these widgets, each with its title."""
    tabs = named(QtWidgets.QTabWidget(), name)
    named(tabs.tabBar(), name)
    for page, title in pages.items():
        tabs.addTab(page, title)
    return tabs


def side_panel(layout: QtWidgets.QLayout, width: int, role: str = "panel") -> QWidget:
    panel = container(layout, role)
    panel.setFixedWidth(width)
    return panel


def set_up_table(table: QtWidgets.QTableView, name: str) -> None:
    """Names a table, and gives it one selection, no grid lines and no trap for the Tab key."""
    named(table, name)
    table.setSelectionMode(table.SelectionMode.SingleSelection)
    table.setShowGrid(False)
    table.setTabKeyNavigation(False)


def text_table(name: str, headings: list[str], width: int, *, stretched: int) -> QtWidgets.QTableWidget:
    """Returns an empty table whose columns are `width` wide, but for one that takes the spare room."""
    table = QtWidgets.QTableWidget(0, len(headings))
    set_up_table(table, name)
    table.setHorizontalHeaderLabels(headings)
    table.verticalHeader().hide()
    header = table.horizontalHeader()
    header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
    header.setDefaultSectionSize(width)
    header.setSectionResizeMode(stretched, header.ResizeMode.Stretch)
    return table


def log_view(name: str) -> QtWidgets.QPlainTextEdit:
    return named(QtWidgets.QPlainTextEdit(readOnly=True, tabChangesFocus=True, maximumBlockCount=5000), name)


def set_working(progress: ProgressStrip, title: str | None, *controls: QWidget) -> None:
    """Shows progress under `title` and disables the controls or, with None, does the reverse."""
    for control in controls:
        control.setEnabled(title is None)
    if title is None:
        progress.finish()
    else:
        progress.start(title)
