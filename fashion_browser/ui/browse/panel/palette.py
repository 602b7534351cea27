"""A garment's colours as one strip, each as wide as its share."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QSizePolicy, QWidget

from fashion_browser.imaging.colours import Colour
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.grid.painting import small_font
from fashion_browser.ui.widgets import row
from fashion_browser.wording import label_text, percent

_LIGHT = 60  # From this CIELAB lightness, black reads better on it than white.


class _Swatch(QAbstractButton):
    def __init__(self, colour: Colour) -> None:
        super().__init__()
        self._colour = colour
        self.setText(label_text(colour.name))
        hint = _("{colour}, {share} of the garment. Click to find this colour.")
        self.setToolTip(hint.format(colour=colour.hex, share=percent(colour.share)))
        self.setAccessibleDescription(self.toolTip())
        self.setFont(small_font(self.font()))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setSizePolicy(QSizePolicy.Policy.MinimumExpanding, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        side = self.fontMetrics().height() + 8
        return QSize(side, side)

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, colour, inset = theme.colours(), self._colour, 1 if self.hasFocus() else 0.5
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(
                QPen(QColor(colours.accent_text if self.hasFocus() else colours.strong_border), 2 * inset)
            )
            painter.setBrush(QColor(colour.hex))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(inset, inset, -inset, -inset), 6, 6)
            painter.setPen(QColor("black" if colour.lab[0] > _LIGHT else "white"))
            captions = (f"{self.text()} {percent(colour.share)}", self.text())
            fitting = (
                text for text in captions if self.fontMetrics().horizontalAdvance(text) < self.width() - 8
            )
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, next(fitting, ""))


class Palette(QWidget):
    picked = Signal(Colour)

    def __init__(self) -> None:
        super().__init__()
        self.swatches: list[_Swatch] = []
        self._colours: Sequence[Colour] = ()
        self._row = row(spacing=3)
        self.setLayout(self._row)
        self.hide()

    def show_colours(self, colours: Sequence[Colour]) -> None:
        if colours == self._colours:
            return
        for swatch in self.swatches:
            swatch.hide()
            swatch.deleteLater()
        self._colours, self.swatches = colours, [_Swatch(colour) for colour in colours]
        for colour, swatch in zip(colours, self.swatches, strict=True):
            swatch.clicked.connect(lambda _checked=False, lab=colour.lab: self.picked.emit(Colour(lab)))
            self._row.addWidget(swatch, round(100 * colour.share))
        self.setVisible(bool(colours))
