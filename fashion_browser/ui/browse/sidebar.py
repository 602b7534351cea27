"""The sidebar: folders, boards and saved searches, over the filters with their live counts."""

from collections import ChainMap
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, cast

from PySide6 import QtGui, QtWidgets
from PySide6.QtCore import QDate, QPoint, QPointF, QRect, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QCursor, QPainter, QPen
from PySide6.QtWidgets import QSizePolicy, QTreeWidget, QTreeWidgetItem, QWidget

from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.library.edits.searches import SavedSearch
from fashion_browser.library.query import NO_FILTERS, DateRange, Filters
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, theme, widgets
from fashion_browser.ui.browse import describe
from fashion_browser.ui.browse.boards import BoardCommands
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.describe import LABEL_FACETS, Node
from fashion_browser.ui.browse.drag_drop import IDS_FORMAT, PhotoReceiver, dragged_selection, is_from_outside
from fashion_browser.ui.browse.indexing import FolderBar, MaintenanceBar
from fashion_browser.ui.browse.kept_aside import KeptAsideDialog
from fashion_browser.ui.browse.state import CANVAS, COMPARE, GRID, PHOTO_VIEWS, BrowseState, stable_choice
from fashion_browser.ui.page import accept_as_copy
from fashion_browser.ui.painting import paint_text, smooth_painter
from fashion_browser.ui.widgets import ENTER_KEYS, column, container, named, row
from fashion_browser.wording import label_text, label_title, photo_count

_INDENT, _ICON = 14, 15
_BATCH = 300  # Rows made in one turn of the event loop.
_ONE_LINE = int(Qt.AlignmentFlag.AlignVCenter) | int(Qt.TextFlag.TextSingleLine)


class _Item(QTreeWidgetItem):
    def __init__(self, node: Node) -> None:
        super().__init__([node.text])
        self.node = node
        self.setToolTip(0, widgets.plain_tooltip(node.tooltip))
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
        self.drop_target: Hashable = None  # The row under a drag.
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
            current, scrolled = _key(self.currentItem()), self.verticalScrollBar().value()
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

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        self._keyboard_focus = True
        if event.key() in (Qt.Key.Key_Space, *ENTER_KEYS):
            self._pick(self.currentItem())
        else:
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QtGui.QContextMenuEvent) -> None:
        item = self.itemAt(event.pos()) if event.reason() == event.Reason.Mouse else self.currentItem()
        self.menu_requested.emit(_key(item), event.globalPos())

    def focusInEvent(self, event: QtGui.QFocusEvent) -> None:
        self._keyboard_focus = widgets.focused_by_tab(event)
        super().focusInEvent(event)

    def drawRow(self, painter: QPainter, option: object, index: widgets.ModelIndex) -> None:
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
        if chosen or node.key in self.excluded:
            ink = "accent_text" if chosen else "danger"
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
            paint_text(
                painter, area, f"{count:,}", colours.muted, _ONE_LINE | int(Qt.AlignmentFlag.AlignRight)
            )
            area.setRight(area.right() - painter.fontMetrics().horizontalAdvance(f"{count:,}") - 8)
        font = painter.font()
        font.setWeight(font.Weight.DemiBold if node.look == "section" else font.Weight.Normal)
        painter.setFont(font)
        text = painter.fontMetrics().elidedText(node.text, Qt.TextElideMode.ElideRight, area.width())
        paint_text(painter, area, text, getattr(colours, ink), _ONE_LINE)
        painter.restore()

    def _paint_backdrop(self, painter: QPainter, item: _Item, area: QRect) -> None:
        colours, key = theme.colours(), item.node.key
        hovered = self.underMouse() and area.contains(self.viewport().mapFromGlobal(QCursor.pos()))
        filled = key == self.drop_target or (key in self.chosen and item.node.look != "check")
        focused = self._keyboard_focus and self.hasFocus() and item is self.currentItem()
        ringed = key == self.drop_target or focused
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
            before = self._items  # `show_nodes` replaces it, and then the rest is outdated.
            QTimer.singleShot(0, self, lambda: self._add(parent, rest) if self._items is before else None)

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


ALL, DUPLICATES, SKIPPED, ADD_FOLDER, NEW_BOARD = "all", "duplicates", "skipped", "add folder", "new board"
KEPT_ASIDE, NOT_DOWNLOADED = "kept aside", "not downloaded"
_SCROLL_MARGIN = 14


@dataclass(frozen=True)
class SearchKey:
    id: int


class PlacesTree(SideTree):
    """The top of the sidebar. A folder's key is its path, a board's its id, and any other row's a word."""

    def __init__(
        self,
        browse: BrowseContext,
        boards: BoardCommands,
        receiver: PhotoReceiver,
        folders: FolderBar,
        maintenance: MaintenanceBar,
    ) -> None:
        super().__init__(_("Folders and boards"))
        self._browse, self._boards, self._receiver = browse, boards, receiver
        self._board_view = CANVAS  # The view that the last board was shown in.
        rows: dict[str, Callable[[], object]] = {
            ALL: browse.navigator.visit_new,
            DUPLICATES: partial(browse.navigator.visit_new, duplicates=True),
            COMPARE: partial(browse.navigator.visit_new, view=COMPARE),
            KEPT_ASIDE: lambda: KeptAsideDialog(browse).open(),
            NOT_DOWNLOADED: maintenance.download_action.trigger,
            SKIPPED: folders.indexing.show_skipped,
            ADD_FOLDER: folders.choose,
            NEW_BOARD: boards.create,
        }
        self._row_commands = rows
        self.setAcceptDrops(True)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.itemExpanded.connect(self.updateGeometry)
        self.itemCollapsed.connect(self.updateGeometry)
        self.picked.connect(self._open)
        self.menu_requested.connect(self._pop_up_menu)
        browse.navigator.changed.connect(self._mark_current)
        browse.overview_changed.connect(self._show)
        browse.overview_changed.connect(self._mark_current)
        browse.counts_changed.connect(self._show)
        commands = browse.commands
        commands.add("view/places", commands.always(_("All photos"), rows[ALL], "Ctrl+0"))
        commands.add("view/places", commands.always(_("Duplicates"), rows[DUPLICATES], "Ctrl+D"))
        review = commands.when(lambda: browse.overview.kept_aside, _("Tags kept aside…"), rows[KEPT_ASIDE])
        commands.add("file/upkeep", review)

    def sizeHint(self) -> QSize:
        """Returns a size as tall as the rows."""
        height, item = 0, self.topLevelItem(0)
        while item and height < self.window().height():
            height, item = height + self.visualItemRect(item).height(), self.itemBelow(item)
        return QSize(super().sizeHint().width(), height + 2 * self.frameWidth())

    def dragEnterEvent(self, event: QtGui.QDragEnterEvent) -> None:
        event.setAccepted(event.mimeData().hasFormat(IDS_FORMAT) or is_from_outside(event.mimeData()))

    def dragMoveEvent(self, event: QtGui.QDragMoveEvent) -> None:
        point = event.position().toPoint()
        widgets.scroll_near_edge(self, point, _SCROLL_MARGIN)
        key, outside = _key(self.itemAt(point)), is_from_outside(event.mimeData())
        self._set_drop_target(key if isinstance(key, int) or (key == NEW_BOARD and not outside) else None)
        event.setDropAction(Qt.DropAction.CopyAction)
        event.setAccepted(self.drop_target is not None or outside)

    def dragLeaveEvent(self, event: QtGui.QDragLeaveEvent) -> None:
        self._set_drop_target(None)

    def dropEvent(self, event: QtGui.QDropEvent) -> None:
        key, mime = _key(self.itemAt(event.position().toPoint())), event.mimeData()
        board = self._browse.overview.boards.get(key) if isinstance(key, int) else None
        self._set_drop_target(None)
        accept_as_copy(event)
        if is_from_outside(mime):
            self._receiver.receive(mime, board)
        elif board:
            self._boards.add_to(board, *dragged_selection(mime))
        elif key == NEW_BOARD:  # It asks for a name, which has to wait for the drag to end.
            QTimer.singleShot(0, self, partial(self._boards.create, *dragged_selection(mime)))

    def _set_drop_target(self, key: Hashable) -> None:
        self.drop_target = key
        self.viewport().update()

    def _open(self, key: Hashable) -> None:
        browse, navigator = self._browse, self._browse.navigator
        if isinstance(key, Path):  # A folder narrows the current search.
            filters = replace(browse.state.filters, folders=frozenset({key}), board=None)
            view = browse.view if browse.view in PHOTO_VIEWS else GRID
            navigator.visit_with(filters=filters, duplicates=False, view=view, topic="")
        elif isinstance(key, int):
            navigator.visit_new(filters=Filters(board=key), view=self._board_view)
        elif isinstance(key, SearchKey):
            saved = next(saved for saved in browse.overview.searches if saved.id == key.id)
            navigator.visit(browse.state.with_saved_search(saved))
        else:
            self._row_commands[str(key)]()

    def _pop_up_menu(self, key: Hashable, point: QPoint) -> None:
        for key_type, menu in ((Path, "folder-row"), (int, "board-row"), (SearchKey, "search-row")):
            if isinstance(key, key_type):
                self._open(key)
                self._browse.commands.pop_up(menu, point)

    def _show(self) -> None:
        overview, compare = self._browse.overview, describe.VIEWS[COMPARE]
        boards = overview.boards.values()
        warnings = {
            Node(KEPT_ASIDE, _("Tags kept aside"), "tag", look="warning"): len(overview.kept_aside),
            Node(NOT_DOWNLOADED, _("Not downloaded"), "cloud"): overview.not_downloaded,
            Node(SKIPPED, _("Skipped files"), "warning-circle"): overview.skipped,
        }
        nodes = (
            Node(ALL, _("All photos"), "squares-four"),
            Node(DUPLICATES, _("Duplicates"), "copy-simple"),
            Node(COMPARE, _(compare.title), compare.icon),
            *(node for node, count in warnings.items() if count),
            *overview.folder_rows,
            Node(ADD_FOLDER, _("Add a folder…"), "plus", look="quiet"),
            *(Node(SearchKey(s.id), s.name, "magnifying-glass", tooltip=s.name) for s in overview.searches),
            *(Node(board.id, board.name, "bookmark-simple", tooltip=board.name) for board in boards),
            Node(NEW_BOARD, _("New board…"), "plus", look="quiet"),
        )
        counts: dict[Hashable, int] = {node.key: count for node, count in warnings.items()}
        counts[ALL] = overview.photos
        counts.update({board.id: board.photos for board in boards})
        self.show_nodes(nodes, ChainMap(counts, cast(dict, self._browse.counts.folders)))
        self.updateGeometry()

    def _mark_current(self) -> None:
        state, view = self._browse.state, self._browse.view
        if view not in PHOTO_VIEWS:
            self.choose({view})
            return
        if state.filters.board is not None:
            self._board_view = state.view
        if saved := self._browse.overview.search_of(state):
            self.choose({SearchKey(saved.id)})
        else:
            keys = {*state.filters.folders, state.filters.board, DUPLICATES if state.duplicates else None}
            self.choose(keys - {None} or {ALL})


def add_search_commands(browse: BrowseContext) -> None:
    """Adds the commands that save, rename and delete a search."""
    commands, searches = browse.commands, browse.library.searches

    def saved_search() -> SavedSearch | None:
        return browse.overview.search_of(browse.state)

    def unsaved_search() -> BrowseState | None:
        state = browse.state
        can_save = (state.is_search or state.is_filtered) and not (state.duplicates or state.like_board)
        return state if can_save and not saved_search() else None

    def save(state: BrowseState) -> None:
        suggestion = describe.suggested_name(state, browse.overview, browse.counts, browse.title)
        if name := dialogs.ask_text(browse.page, _("Save this search"), _("Name of the search:"), suggestion):
            message = _("Saved the search “{name}”. It stays current as photos are added.", name=name)
            analysis, index = browse.viewed.analysis, browse.viewed.chosen_index
            piece = None
            if state.piece is not None and analysis is not None and index is not None:
                piece = stable_choice(analysis, index)
            query = replace(state.query(), piece=piece)
            browse.edits.apply(partial(searches.save, name, query, state.filters), message)
            browse.navigator.adjust(piece=piece)

    def rename(saved: SavedSearch) -> None:
        if name := dialogs.ask_text(browse.page, _("Rename search"), _("Name of the search:"), saved.name):
            message = _("Renamed the search to “{name}”.", name=name)
            browse.edits.apply(partial(searches.rename, saved.id, name), message)

    def delete(saved: SavedSearch) -> None:
        message = _("Deleted the search “{name}”.", name=saved.name)
        browse.edits.apply(partial(searches.delete, saved.id), message)

    saving = commands.on(unsaved_search, _("Save this search…"), save, "Ctrl+S", "push-pin")
    commands.add("search/saved heading", saving)
    renaming = commands.on(saved_search, _("Rename search…"), rename)
    commands.add("search/saved search-row", renaming, commands.on(saved_search, _("Delete search"), delete))


_RADIUS = 9


class _ColourSwitch(QtWidgets.QAbstractButton):
    """The round switch that filters by a colour family, over its count of photos."""

    def __init__(self, browse: BrowseContext, family: str) -> None:
        super().__init__()
        self._browse, self._family = browse, family
        self.count = 0
        self.clicked.connect(lambda: browse.navigator.click_filter("colours", family))
        self.setCheckable(True)
        self.setAccessibleName(label_text(family))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def sync(self) -> None:
        self.count = self._browse.counts.colours.get(self._family, 0)
        self.setChecked(self._family in self._browse.state.filters.colours)
        self.setToolTip(f"{label_title(self._family)} · {photo_count(self.count)}")
        self.update()

    def contextMenuEvent(self, event: QtGui.QContextMenuEvent) -> None:
        self._browse.pop_up_filter_menu("colours", self._family, event.globalPos())

    def sizeHint(self) -> QSize:
        return QSize(2 * _RADIUS + 10, 2 * _RADIUS + 21)

    def paintEvent(self, event: QtGui.QPaintEvent) -> None:
        colours, centre = theme.colours(), QPointF(self.width() / 2, _RADIUS + 4)
        with smooth_painter(self) as painter:
            if self.isChecked() or self.hasFocus() or self.underMouse():
                ring = colours.accent_text if self.isChecked() or self.hasFocus() else colours.strong_border
                style = Qt.PenStyle.DotLine if self.hasFocus() else Qt.PenStyle.SolidLine
                painter.setPen(QPen(QColor(ring), 2, style))
                painter.drawEllipse(centre, _RADIUS + 3, _RADIUS + 3)
            radius = _RADIUS if self.count else _RADIUS // 2
            painter.setPen(QColor(colours.strong_border))
            painter.setBrush(QColor(FAMILIES[self._family][0]))
            painter.drawEllipse(centre, radius, radius)
            if self._family in self._browse.state.filters.without:
                reach = _RADIUS + 4
                mark = QRect(centre.toPoint() - QPoint(reach, reach), QSize(2 * reach, 2 * reach))
                theme.paint_icon(painter, mark.adjusted(-3, -3, 3, 3), "prohibit", "danger")
            painter.setFont(theme.small_font(theme.small_font(self.font())))
            painter.setPen(QColor(colours.muted))
            text = f"{self.count / 1000:.0f}k" if self.count >= 1000 else str(self.count)
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom, text)


_COLOUR_COLUMNS = 6
_MORE_SHOWN = 100


class FilterPanel(QWidget):
    """The filters by colour, date, kind, stars and labels. A tree row's key is its facet and its value."""

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__()
        self._browse = browse
        navigator, commands = browse.navigator, browse.commands
        self._counts_by_key: dict[Hashable, int] = {}
        self._limits: dict[Hashable, int] = {}  # The rows that each expanded section may show.
        self.finder = named(QtWidgets.QLineEdit(placeholderText=_("Find a filter")), _("Find a filter"))
        self.finder.addAction(theme.icon("funnel", "muted"), self.finder.ActionPosition.LeadingPosition)
        self.finder.setAcceptDrops(False)
        self.colours = {family: _ColourSwitch(browse, family) for family in FAMILIES}
        switches = QtWidgets.QGridLayout()
        switches.setContentsMargins(0, 0, 0, 0)
        switches.setSpacing(1)
        for index, switch in enumerate(self.colours.values()):
            switches.addWidget(switch, *divmod(index, _COLOUR_COLUMNS))
        self._switches = container(switches)
        dates = QtWidgets.QMenu(_("Filter by date"), browse.page)
        for field, title in (("taken", _("Date taken")), ("added", _("Date added"))):
            menu = dates.addMenu(title)
            menu.aboutToShow.connect(partial(self._list_dates, field, menu))
        dates_button = widgets.icon_button("calendar-blank", dates.title(), lambda: None)
        dates_button.setMenu(dates)
        dates_button.setPopupMode(QtWidgets.QToolButton.ToolButtonPopupMode.InstantPopup)
        self._tools = container(row(self.finder, dates_button, spacing=2))
        self.tree = SideTree(_("Filters"))
        self._empty_note = widgets.TextLabel(role="muted", wrap=True)
        self._empty_note.setMargin(6)
        self.setLayout(column(self._switches, self._tools, self._empty_note, self.tree, spacing=6))
        self.tree.picked.connect(self._pick)
        self.tree.menu_requested.connect(self._pop_up_menu)
        browse.counts_changed.connect(self._on_counted)
        for signal in (self.finder.textChanged, navigator.changed, browse.viewed.analysed):
            signal.connect(self._show)
        find = commands.always(_("Find a filter"), self.finder.setFocus, "Ctrl+Shift+F")
        clear = commands.when(
            lambda: browse.state.filters != NO_FILTERS, _("Clear filters"), navigator.clear_filters
        )
        commands.add("search/filters", find, dates.menuAction(), clear)

    def _on_counted(self) -> None:
        self._counts_by_key = {
            (facet, value): count
            for facet in (*LABEL_FACETS, "stars")
            for value, count in getattr(self._browse.counts, facet).items()
        }
        self._show()

    def _pick(self, key: Any) -> None:
        if isinstance(key, describe.More):
            self._limits[key.section] = self._limits.get(key.section, describe.FIRST_SHOWN) + _MORE_SHOWN
            self._show()
        elif key[0] == "stars":
            self._filter("stars", 0 if self._browse.state.filters.stars == key[1] else key[1])
        else:
            self._browse.navigator.click_filter(*key)

    def _filter(self, field: str, value: object) -> None:
        self._browse.navigator.visit(self._browse.state.with_filters(**{field: value}))

    def _pop_up_menu(self, key: Any, point: QPoint) -> None:
        match key:
            case (facet, str(name)):
                self._browse.pop_up_filter_menu(facet, name, point)

    def _show(self) -> None:
        browse, filters = self._browse, self._browse.state.filters
        typed, piece = self.finder.text(), browse.viewed.chosen_piece
        kinds = describe.kinds_sought(browse.state, piece.kind if piece else None)
        nodes = describe.filter_rows(browse.counts, filters, browse.labels, kinds, typed, self._limits)
        self.tree.show_nodes(nodes, self._counts_by_key)
        chosen = {(facet, name) for facet in LABEL_FACETS for name in getattr(filters, facet)}
        excluded = {(facet, name) for facet in LABEL_FACETS for name in filters.without}
        self.tree.choose({*chosen, ("stars", filters.stars)}, excluded)
        for switch in self.colours.values():
            switch.sync()
        self._switches.setVisible(bool(browse.counts.colours))
        self._tools.setVisible(bool(nodes or typed))
        note = _("No filter has this name.") if typed else _("Filters appear as photos are analysed.")
        self._empty_note.setText(note)
        self._empty_note.setVisible(not nodes)

    def _list_dates(self, field: str, menu: QtWidgets.QMenu) -> None:
        """Fills the menu each time that it opens, since the window may stay open overnight."""
        current: DateRange = getattr(self._browse.state.filters, field)
        menu.clear()
        for text, dates in describe.date_choices(date.today()).items():
            action = menu.addAction(text, partial(self._filter, field, dates))
            action.setCheckable(True)
            action.setChecked(dates == current)
        menu.addSeparator()
        menu.addAction(_("Between…"), partial(self._ask_dates, field, menu.title(), current))

    def _ask_dates(self, field: str, title: str, current: DateRange) -> None:
        def accepted() -> None:
            self._filter(field, DateRange(*sorted(cast(date, edit.date().toPython()) for edit in edits)))

        today = date.today()
        days = {_("From"): current.first or today.replace(month=1, day=1), _("To"): current.last or today}
        edits = [
            named(QtWidgets.QDateEdit(QDate(day.year, day.month, day.day)), name)
            for name, day in days.items()
        ]
        for edit in edits:
            edit.setDisplayFormat("yyyy-MM-dd")
        dialog = dialogs.HeadedDialog(self._browse.page, title, widgets.form(*edits), accept=_("Filter"))
        dialog.accepted.connect(accepted)
        dialog.open()


_MAX_PLACES_SHARE = 0.45  # Of the sidebar's height. The filters get the rest.


class Sidebar(QWidget):
    def __init__(self, places: PlacesTree, filters: FilterPanel) -> None:
        super().__init__()
        self.places, self.filters = places, filters
        self.setLayout(column(places, filters, spacing=12, margin=8))
        theme.set_role(self, "panel")
        self.setMinimumWidth(200)

    def resizeEvent(self, event: QtGui.QResizeEvent) -> None:
        self.places.setMaximumHeight(round(_MAX_PLACES_SHARE * self.height()))
