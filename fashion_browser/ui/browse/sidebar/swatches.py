"""The colour families as a row of round switches, each with its count."""

from collections.abc import Mapping

from PySide6.QtCore import QPoint, QPointF, QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QContextMenuEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QGridLayout, QSizePolicy, QWidget

from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.library.query import Filters
from fashion_browser.ui import theme
from fashion_browser.ui.grid.painting import small_font
from fashion_browser.wording import label_text, label_title, photo_count

_COLUMNS = 6
_RADIUS = 9


class _Swatch(QAbstractButton):
    def __init__(self, family: str) -> None:
        super().__init__()
        self.family, self.count, self.excluded = family, 0, False
        self.setCheckable(True)
        self.setAccessibleName(label_text(family))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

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
    toggled = Signal(str)
    menu_requested = Signal(str, QPoint)

    def __init__(self) -> None:
        super().__init__()
        self.swatches = {family: _Swatch(family) for family in FAMILIES}
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(1)
        for index, (family, swatch) in enumerate(self.swatches.items()):
            layout.addWidget(swatch, *divmod(index, _COLUMNS))
            swatch.clicked.connect(lambda _checked=False, family=family: self.toggled.emit(family))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if isinstance(swatch := self.childAt(event.pos()), _Swatch):
            self.menu_requested.emit(swatch.family, event.globalPos())

    def show_counts(self, counts: Mapping[str, int], filters: Filters) -> None:
        for family, swatch in self.swatches.items():
            swatch.count, swatch.excluded = counts.get(family, 0), family in filters.without
            swatch.setChecked(family in filters.colours)
            swatch.setToolTip(f"{label_title(family)} · {photo_count(swatch.count)}")
            swatch.update()
