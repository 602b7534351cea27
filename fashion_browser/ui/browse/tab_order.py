"""A Tab order that follows the layout. Qt's own follows creation, which puts each new tag last."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QSplitter, QWidget


def order_tab_stops(page: QWidget) -> None:
    stops = [widget for widget in _inside(page) if widget.focusPolicy() & Qt.FocusPolicy.TabFocus]
    for first, second in pairwise(widget for widget in stops if not widget.focusProxy()):
        QWidget.setTabOrder(first, second)


def _inside(parent: QWidget) -> Iterator[QWidget]:
    for child in _children(parent):
        if child and not child.isWindow():
            yield child
            yield from _inside(child)


def _children(parent: QWidget) -> Iterable[QWidget | None]:
    if isinstance(parent, QSplitter):
        return map(parent.widget, range(parent.count()))
    if layout := parent.layout():
        return _laid_out(layout)
    return parent.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)


def _laid_out(layout: QLayout) -> Iterator[QWidget]:
    for item in filter(None, map(layout.itemAt, range(layout.count()))):
        if widget := item.widget():
            yield widget
        elif inner := item.layout():
            yield from _laid_out(inner)
