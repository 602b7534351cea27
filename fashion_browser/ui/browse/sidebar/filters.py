"""The sidebar's filters, with live counts: labels, colour families and dates."""

from collections.abc import Callable, Hashable, Mapping
from datetime import date
from functools import partial
from typing import Any, cast

from PySide6 import QtWidgets
from PySide6.QtCore import QDate, QPoint, QPointF, QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QContextMenuEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.library.query import NO_FILTERS, DateRange, Filters
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.browse import describe
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.sidebar.tree import SideTree
from fashion_browser.ui.dialogs import HeadedDialog
from fashion_browser.ui.forms import form
from fashion_browser.ui.theme import small_font
from fashion_browser.ui.widgets import TextLabel, column, container, icon_button, named, row
from fashion_browser.wording import label_text, label_title, photo_count

_MORE_SHOWN = 100


class FilterPanel(QWidget):
    def __init__(self, browse: BrowseContext) -> None:
        super().__init__()
        self._browse, self._navigator = browse, browse.navigator
        navigator, commands = browse.navigator, browse.commands
        self._counts_by_key: dict[Hashable, int] = {}
        self._limits: dict[Hashable, int] = {}
        self.finder = named(QtWidgets.QLineEdit(placeholderText=_("Find a filter")), _("Find a filter"))
        self.finder.addAction(theme.icon("funnel", "muted"), self.finder.ActionPosition.LeadingPosition)
        self.finder.setAcceptDrops(False)
        self.colours = ColourFilter()
        dates = date_menu(browse)
        self._dates = icon_button("calendar-blank", dates.title(), lambda: None)
        self._dates.setMenu(dates)
        self._dates.setPopupMode(QtWidgets.QToolButton.ToolButtonPopupMode.InstantPopup)
        self._tools = container(row(self.finder, self._dates, spacing=2))
        self.tree = SideTree(_("Filters"))
        self._empty_note = TextLabel(role="muted", wrap=True)
        self._empty_note.setMargin(6)
        self.setLayout(column(self.colours, self._tools, self._empty_note, self.tree, spacing=6))
        self.finder.textChanged.connect(self._show)
        self.colours.toggled.connect(partial(navigator.pick, "colours"))
        self.colours.menu_requested.connect(partial(browse.pop_up_filter_menu, "colours"))
        self.tree.menu_requested.connect(self._pop_up_menu)
        browse.overview.counted.connect(self._on_counted)
        self.tree.picked.connect(self._pick)
        navigator.changed.connect(self._show)
        browse.photo.analysed.connect(self._show)
        find = commands.always(_("Find a filter"), self.finder.setFocus, "Ctrl+Shift+F")
        clear = commands.when(
            lambda: navigator.state.filters != NO_FILTERS, _("Clear filters"), navigator.clear_filters
        )
        commands.add("search/filters", find, dates.menuAction(), clear)

    def _on_counted(self) -> None:
        counts = self._browse.overview.counts
        self._counts_by_key = {
            (facet, name): n for facet in describe.FILTER_FACETS for name, n in getattr(counts, facet).items()
        }
        self._counts_by_key.update({("stars", minimum): n for minimum, n in counts.stars.items()})
        self._show()

    def _pick(self, key: Any) -> None:
        if isinstance(key, describe.More):
            self._limits[key.section] = self._limits.get(key.section, describe.FIRST_SHOWN) + _MORE_SHOWN
            self._show()
        elif key[0] == "stars":
            state = self._navigator.state
            self._navigator.visit(state.filtered(stars=0 if state.filters.stars == key[1] else key[1]))
        else:
            self._navigator.pick(*key)

    def _pop_up_menu(self, key: Any, point: QPoint) -> None:
        match key:
            case (facet, str(name)):
                self._browse.pop_up_filter_menu(facet, name, point)

    def _show(self) -> None:
        counts, filters = self._browse.overview.counts, self._navigator.state.filters
        wanted, piece = self.finder.text(), self._browse.photo.piece
        sought = describe.kinds_sought(self._navigator.state, piece.kind if piece else None)
        nodes = describe.filter_rows(counts, filters, self._browse.labels, sought, wanted, self._limits)
        self.tree.show_nodes(nodes, self._counts_by_key)
        chosen = {(facet, name) for facet in describe.FILTER_FACETS for name in getattr(filters, facet)}
        excluded = {(facet, name) for facet in describe.FILTER_FACETS for name in filters.without}
        self.tree.choose({*chosen, ("stars", filters.stars)}, excluded)
        self.colours.show_counts(counts.colours, filters)
        self.colours.setVisible(bool(counts.colours))
        self._tools.setVisible(bool(nodes or wanted))
        note = _("No filter has this name.") if wanted else _("Filters appear as photos are analysed.")
        self._empty_note.setText(note)
        self._empty_note.setVisible(not nodes)


_COLUMNS = 6
_RADIUS = 9


class _FamilySwatch(QtWidgets.QAbstractButton):
    def __init__(self, family: str) -> None:
        super().__init__()
        self.family, self.count, self.excluded = family, 0, False
        self.setCheckable(True)
        self.setAccessibleName(label_text(family))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setSizePolicy(QtWidgets.QSizePolicy.Policy.Expanding, QtWidgets.QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        return QSize(2 * _RADIUS + 10, 2 * _RADIUS + 21)

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, centre = theme.colours(), QPointF(self.width() / 2, _RADIUS + 4)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.isChecked() or self.hasFocus() or self.underMouse():
                ring = colours.accent_text if self.isChecked() or self.hasFocus() else colours.strong_border
                style = Qt.PenStyle.DotLine if self.hasFocus() else Qt.PenStyle.SolidLine
                painter.setPen(QPen(QColor(ring), 2, style))
                painter.drawEllipse(centre, _RADIUS + 3, _RADIUS + 3)
            radius = _RADIUS if self.count else _RADIUS // 2
            painter.setPen(QColor(colours.strong_border))
            painter.setBrush(QColor(FAMILIES[self.family][0]))
            painter.drawEllipse(centre, radius, radius)
            if self.excluded:
                reach = _RADIUS + 4
                mark = QRect(centre.toPoint() - QPoint(reach, reach), QSize(2 * reach, 2 * reach))
                theme.paint_icon(painter, mark.adjusted(-3, -3, 3, 3), "prohibit", "danger")
            painter.setFont(small_font(small_font(self.font())))
            painter.setPen(QColor(colours.muted))
            text = f"{self.count / 1000:.0f}k" if self.count >= 1000 else str(self.count)
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom, text)


class ColourFilter(QWidget):
    """The colour families as round switches, each with its count."""

    toggled = Signal(str)
    menu_requested = Signal(str, QPoint)

    def __init__(self) -> None:
        super().__init__()
        self.swatches = {family: _FamilySwatch(family) for family in FAMILIES}
        layout = QtWidgets.QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(1)
        for index, (family, swatch) in enumerate(self.swatches.items()):
            layout.addWidget(swatch, *divmod(index, _COLUMNS))
            swatch.clicked.connect(lambda _checked=False, family=family: self.toggled.emit(family))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if isinstance(swatch := self.childAt(event.pos()), _FamilySwatch):
            self.menu_requested.emit(swatch.family, event.globalPos())

    def show_counts(self, counts: Mapping[str, int], filters: Filters) -> None:
        for family, swatch in self.swatches.items():
            swatch.count, swatch.excluded = counts.get(family, 0), family in filters.without
            swatch.setChecked(family in filters.colours)
            swatch.setToolTip(f"{label_title(family)} · {photo_count(swatch.count)}")
            swatch.update()


def date_menu(browse: BrowseContext) -> QtWidgets.QMenu:
    menu = QtWidgets.QMenu(_("Filter by date"), browse.page)
    titles: dict[describe.DateField, str] = {"taken": _("Date taken"), "added": _("Date added")}
    for field, title in titles.items():
        choices = menu.addMenu(title)
        choices.aboutToShow.connect(partial(_list_choices, browse, field, choices))
    return menu


def _list_choices(browse: BrowseContext, field: describe.DateField, menu: QtWidgets.QMenu) -> None:
    """Fills the menu each time that it opens, since the window may stay open overnight."""
    navigator = browse.navigator
    current: DateRange = getattr(navigator.state.filters, field)

    def choose(dates: DateRange) -> None:
        navigator.visit(navigator.state.filtered(**{field: dates}))

    menu.clear()
    for text, dates in describe.date_choices(date.today()).items():
        action = menu.addAction(text, partial(choose, dates))
        action.setCheckable(True)
        action.setChecked(dates == current)
    menu.addSeparator()
    menu.addAction(_("Between…"), lambda: _ask_range(browse.page, menu.title(), current, choose))


def _ask_range(parent: QWidget, title: str, start: DateRange, choose: Callable[[DateRange], None]) -> None:
    today = date.today()
    days = {_("From"): start.first or today.replace(month=1, day=1), _("To"): start.last or today}
    fields = [
        named(QtWidgets.QDateEdit(QDate(day.year, day.month, day.day)), name) for name, day in days.items()
    ]
    for field in fields:
        field.setDisplayFormat("yyyy-MM-dd")
    dialog = HeadedDialog(parent, title, form(*fields), accept=_("Filter"))
    dialog.accepted.connect(
        lambda: choose(DateRange(*sorted(cast(date, edit.date().toPython()) for edit in fields)))
    )
    dialog.open()
