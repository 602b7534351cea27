"""Lines that grow as a run goes on."""

import math

import pyqtgraph
from PySide6.QtCore import Qt

from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.widgets import named


class Curves(pyqtgraph.PlotWidget):
    """Values against the epoch. The first line takes the accent colour, and the others are dashed."""

    def __init__(self, name: str, *, legend: bool = True) -> None:
        super().__init__(enableMenu=False)
        named(self, name)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.points: dict[str, dict[int, float]] = {}
        self._epochs, self._with_legend = 1, legend
        plot = self.getPlotItem()
        plot.setMouseEnabled(False, False)
        plot.hideButtons()
        plot.showGrid(y=True, alpha=0.25)
        plot.getAxis("left").enableAutoSIPrefix(False)
        self._legend = plot.addLegend(offset=(-8, 0.01))
        theme.signals().changed.connect(self._redraw)
        self._redraw()

    def add_point(self, line: str, epoch: int, epochs: int, value: float) -> None:
        if math.isfinite(value):
            self.points.setdefault(line, {})[epoch] = value
            self._epochs = max(self._epochs, epochs)
            said = _("{line}: {value:.3g} after epoch {epoch} of {epochs}")
            self.setAccessibleDescription(said.format(line=_(line), value=value, epoch=epoch, epochs=epochs))
            self._redraw()

    def reset(self) -> None:
        self.points, self._epochs = {}, 1
        self._redraw()

    def _redraw(self) -> None:
        colours, plot = theme.colours(), self.getPlotItem()
        self.setBackground(colours.raised)
        for side in ("left", "bottom"):
            plot.getAxis(side).setPen(colours.strong_border)
            plot.getAxis(side).setTextPen(colours.muted)
        plot.getAxis("bottom").setTickSpacing(levels=[(max(round(self._epochs / 5), 1), 0)])
        plot.setXRange(1, max(self._epochs, 2))
        plot.clear()
        self._legend.setLabelTextColor(colours.muted)
        self._legend.setVisible(self._with_legend and len(self.points) > 1)
        for number, (line, points) in enumerate(self.points.items()):
            ink = colours.muted if number else colours.accent_text
            pen = pyqtgraph.mkPen(
                ink, width=2, style=Qt.PenStyle.DashLine if number else Qt.PenStyle.SolidLine
            )
            epochs = sorted(points)
            dots = {"symbol": "o", "symbolSize": 5, "symbolPen": None, "symbolBrush": ink}
            values = [points[epoch] for epoch in epochs]
            plot.plot(
                epochs, values, name=_(line), pen=pen, antialias=True, **(dots if len(epochs) < 15 else {})
            )
