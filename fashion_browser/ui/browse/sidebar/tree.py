"""The sidebar's lists: rows with a count, which stay quick with thousands of entries."""

from collections.abc import Collection, Hashable, Mapping

from PySide6 import QtGui
from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QPoint, QRect, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QCursor, QPainter
from PySide6.QtWidgets import QStyleOptionViewItem, QTreeWidget, QTreeWidgetItem

from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.browse.describe import Node
from fashion_browser.ui.widgets import focused_by_tab, plain_tooltip

_INDENT, _ICON = 14, 15
_BATCH = 300  # Rows made in one turn of the event loop.
_ONE_LINE = int(Qt.AlignmentFlag.AlignVCenter) | int(Qt.TextFlag.TextSingleLine)


class _Item(QTreeWidgetItem):
    def __init__(self, node: Node) -> None:
        super().__init__([node.text])
        self.node = node
        self.setToolTip(0, plain_tooltip(node.tooltip))
        if node.children:
            self.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)


class SideTree(QTreeWidget):
    """A tree of `Node`s with counts and ticks. A row's children are made when it opens."""

    picked = Signal(object)  # A node's key.
    menu_requested = Signal(object, QPoint)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setHeaderHidden(True)
        self.setIndentation(_INDENT)
        self.setUniformRowHeights(True)
        self.setExpandsOnDoubleClick(False)
        self.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)
        self.setVerticalScrollMode(QTreeWidget.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMouseTracking(True)
        theme.set_role(self, "flat")
        self.counts: Mapping[Hashable, int] = {}
        self.chosen: Collection[Hashable] = ()
        self.excluded: Collection[Hashable] = ()
        self.target: Hashable = None  # The row under a drag.
        self._nodes: tuple[Node, ...] = ()
        self._items: dict[Hashable, _Item] = {}
        self._opened: dict[Hashable, bool] = {}
        self._keyboard_focus = False
        self.itemExpanded.connect(lambda item: self._set_open(item, True))
        self.itemCollapsed.connect(lambda item: self._set_open(item, False))
        self.itemClicked.connect(self._pick)

    def show_nodes(self, nodes: tuple[Node, ...], counts: Mapping[Hashable, int]) -> None:
        self.viewport().update()
        self.counts = counts
        if nodes != self._nodes:
            current, scrolled = self.current_key, self.verticalScrollBar().value()
            self._nodes, self._items = nodes, {}
            self.clear()
            self._add(self.invisibleRootItem(), nodes)
            if current in self._items:
                self.setCurrentItem(self._items[current])
            self.doItemsLayout()
            self.verticalScrollBar().setValue(scrolled)
        self.choose(self.chosen, self.excluded)

    def choose(self, keys: Collection[Hashable], excluded: Collection[Hashable] = ()) -> None:
        """Marks these rows as chosen and those as excluded."""
        for key in {*self.chosen, *self.excluded, *keys, *excluded} & self._items.keys():
            state = _("chosen") if key in keys else _("excluded") if key in excluded else ""
            self._items[key].setData(0, Qt.ItemDataRole.AccessibleDescriptionRole, state)
        if (keys, excluded) != (self.chosen, self.excluded):
            self.chosen, self.excluded = keys, excluded
            self.viewport().update()

    @property
    def current_key(self) -> Hashable:
        return _key(self.currentItem())

    def key_at(self, point: QPoint) -> Hashable:
        return _key(self.itemAt(point))

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        self._keyboard_focus = True
        if event.key() in (Qt.Key.Key_Space, Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._pick(self.currentItem())
        else:
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QtGui.QContextMenuEvent) -> None:
        key = self.key_at(event.pos()) if event.reason() == event.Reason.Mouse else self.current_key
        self.menu_requested.emit(key, event.globalPos())

    def focusInEvent(self, event: QtGui.QFocusEvent) -> None:
        self._keyboard_focus = focused_by_tab(event)
        super().focusInEvent(event)

    def drawRow(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        item = self.itemFromIndex(index)
        assert isinstance(item, _Item)
        node, colours, area = item.node, theme.colours(), self.visualRect(index)
        chosen, count = node.key in self.chosen, self.counts.get(node.key)
        painter.save()
        self._paint_backdrop(painter, item, QRect(1, area.top() + 1, area.right() - 2, area.height() - 2))
        mark = QRect(area.left() + 2, area.center().y() - _ICON // 2, _ICON, _ICON)
        if node.children:
            caret = "caret-down" if item.isExpanded() else "caret-right"
            theme.paint_icon(painter, mark.translated(-_INDENT, 0).adjusted(2, 2, -2, -2), caret, "muted")
        ink = {"quiet": "muted", "warning": "warning"}.get(node.look, "muted" if count == 0 else "text")
        ink = "accent_text" if chosen else "danger" if node.key in self.excluded else ink
        mark.translate(-_INDENT + 1 if node.look == "check" else 0, 0)
        if node.key in self.excluded:
            theme.paint_icon(painter, mark, "prohibit", "danger")
        elif node.look == "check":
            _paint_check(painter, mark.adjusted(1, 1, -1, -1), chosen)
        elif node.icon:
            theme.paint_icon(painter, mark, node.icon, "muted" if ink == "text" else ink)
        area.setLeft(mark.right() + 7 if node.icon or node.look == "check" else mark.left())
        area.setRight(area.right() - 8)
        if count is not None:
            painter.setPen(QColor(colours.muted))
            painter.drawText(area, _ONE_LINE | int(Qt.AlignmentFlag.AlignRight), f"{count:,}")
            area.setRight(area.right() - painter.fontMetrics().horizontalAdvance(f"{count:,}") - 8)
        font = painter.font()
        font.setWeight(font.Weight.DemiBold if node.look == "section" else font.Weight.Normal)
        painter.setFont(font)
        painter.setPen(QColor(getattr(colours, ink)))
        text = painter.fontMetrics().elidedText(node.text, Qt.TextElideMode.ElideRight, area.width())
        painter.drawText(area, _ONE_LINE, text)
        painter.restore()

    def _paint_backdrop(self, painter: QPainter, item: _Item, area: QRect) -> None:
        colours, key = theme.colours(), item.node.key
        hovered = self.underMouse() and area.contains(self.viewport().mapFromGlobal(QCursor.pos()))
        filled = key == self.target or (key in self.chosen and item.node.look != "check")
        focused = self._keyboard_focus and self.hasFocus() and item is self.currentItem()
        ringed = key == self.target or focused
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if hovered or filled or ringed:
            fill = QColor(colours.accent_soft if filled else colours.hover if hovered else "transparent")
            edge = QColor(colours.accent_text if ringed else "transparent")
            theme.paint_rounded(painter, area, 6, fill, edge)

    def _add(self, parent: QTreeWidgetItem, nodes: tuple[Node, ...]) -> None:
        items = [_Item(node) for node in nodes[:_BATCH]]
        parent.addChildren(items)
        for item in items:
            self._items[item.node.key] = item
            if item.node.children and self._opened.get(item.node.key, item.node.open):
                item.setExpanded(True)
        if rest := nodes[_BATCH:]:
            made = self._items
            QTimer.singleShot(0, self, lambda: self._add(parent, rest) if self._items is made else None)

    def _set_open(self, item: _Item, opened: bool) -> None:
        if opened != self._opened.get(item.node.key, item.node.open):
            self._opened[item.node.key] = opened
        if opened and not item.childCount():
            self._add(item, item.node.children)

    def _pick(self, item: QTreeWidgetItem | None) -> None:
        if isinstance(item, _Item) and item.node.look == "section":
            item.setExpanded(not item.isExpanded())
        elif isinstance(item, _Item):
            self.picked.emit(item.node.key)


def _key(item: QTreeWidgetItem | None) -> Hashable:
    return item.node.key if isinstance(item, _Item) else None


def _paint_check(painter: QPainter, area: QRect, checked: bool) -> None:
    colours = theme.colours()
    fill, edge = (colours.accent, colours.accent) if checked else (colours.raised, colours.strong_border)
    square = area.toRectF().adjusted(0.5, 0.5, -0.5, -0.5)
    theme.paint_rounded(painter, square, 3.5, QColor(fill), QColor(edge))
    if checked:
        theme.paint_icon(painter, area.adjusted(2, 2, -2, -2), "check-bold", "on_accent")
