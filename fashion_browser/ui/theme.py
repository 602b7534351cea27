"""The look: one accent colour, quiet chrome, light and dark."""

from dataclasses import asdict, dataclass
from functools import cache
from string import Template
from typing import cast

import qtawesome
from PySide6.QtCore import QObject, QPoint, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QFont, QIcon, QPainter, QPalette, QPen, QPixmap, QPixmapCache
from PySide6.QtWidgets import QApplication, QWidget

from fashion_browser.locations import shipped_dir
from fashion_browser.translation import language_in_use

# A system set to another language may fall back on the Japanese shapes of the same characters.
_FONTS_BY_LANGUAGE = {"zh_CN": ("PingFang SC", "Microsoft YaHei UI", "Noto Sans CJK SC")}


@dataclass(frozen=True)
class Colours:
    """The colours of one look. The defaults are the light one's."""

    canvas: str = "#fcfcfb"  # Behind photos and the main content.
    panel: str = "#f4f4f2"  # Side panels and bars.
    raised: str = "#ffffff"  # Cards, fields, menus.
    hover: str = "#e9e9e6"
    border: str = "#e0e0dd"
    strong_border: str = "#c2c2be"
    text: str = "#1e1e22"
    muted: str = "#66666d"
    disabled: str = "#a7a7ab"
    accent: str = "#4450c4"  # As a fill, under `on_accent`.
    accent_hover: str = "#3742ad"
    accent_text: str = "#3f4abb"  # As text or a line on the surfaces above.
    accent_soft: str = "#e2e5fa"  # A selection's background, under `text`.
    on_accent: str = "#ffffff"
    danger: str = "#bd2c2c"
    warning: str = "#96600a"
    success: str = "#1f7a47"


LIGHT = Colours()
DARK = Colours(
    canvas="#17171a",
    panel="#1f1f23",
    raised="#29292e",
    hover="#35353b",
    border="#34343a",
    strong_border="#54545c",
    text="#ececee",
    muted="#a1a1a9",
    disabled="#63636b",
    accent="#5865dc",
    accent_hover="#6672e6",
    accent_text="#a3acfa",
    accent_soft="#31355c",
    on_accent="#ffffff",
    danger="#f58a84",
    warning="#e6b55e",
    success="#6fd09a",
)

_Role = QPalette.ColorRole
_PALETTE = {
    "canvas": (_Role.Window, _Role.Base),
    "panel": (_Role.AlternateBase,),
    "raised": (_Role.Button, _Role.ToolTipBase, _Role.Light),
    "border": (_Role.Mid, _Role.Midlight),
    "strong_border": (_Role.Dark,),
    "text": (_Role.WindowText, _Role.Text, _Role.ButtonText, _Role.ToolTipText),
    "muted": (_Role.PlaceholderText,),
    "accent": (_Role.Highlight, _Role.Accent),
    "accent_text": (_Role.Link, _Role.LinkVisited),
    "on_accent": (_Role.HighlightedText,),
}
_SCHEMES = {"system": Qt.ColorScheme.Unknown, "light": Qt.ColorScheme.Light, "dark": Qt.ColorScheme.Dark}
# Icons hold these very objects, so changing them recolours every icon.
_INKS = {name: QColor(value) for name, value in asdict(LIGHT).items()}


class _Theme(QObject):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.mode = "system"
        self.colours = LIGHT
        self._app = cast(QApplication, QApplication.instance())
        self._app.setStyle("Fusion")
        font = _font(self._app.font())
        font.setFamilies([*font.families(), *_FONTS_BY_LANGUAGE.get(language_in_use(), ())])
        self._app.setFont(font)
        self._app.styleHints().colorSchemeChanged.connect(self.refresh)

    def refresh(self) -> None:
        scheme = self._app.styleHints().colorScheme() if self.mode == "system" else _SCHEMES[self.mode]
        chosen = DARK if scheme == Qt.ColorScheme.Dark else LIGHT
        if chosen is self.colours and self._app.styleSheet():
            return
        self.colours = chosen
        values = asdict(chosen)
        for name, ink in _INKS.items():
            ink.setRgba(QColor(values[name]).rgba())
        self._app.setPalette(_palette())
        styles = shipped_dir("resources") / "styles"
        sheet = Template((styles / "window.qss").read_text(encoding="utf-8"))
        self._app.setStyleSheet(sheet.substitute(values, styles=styles.as_posix()))
        self.changed.emit()


@cache
def current() -> _Theme:
    """Returns the theme. Widgets that cache its colours follow its `changed`."""
    return _Theme()


def apply(mode: str) -> None:
    """Switches to the "light" or "dark" look, or follows the "system"."""
    current().mode = mode
    QApplication.styleHints().setColorScheme(_SCHEMES[mode])  # For title bars and native dialogs.
    current().refresh()


def colours() -> Colours:
    return current().colours


def icon(name: str, colour: str = "text") -> QIcon:
    """Returns a Phosphor icon, such as "folder-plus", in the field of `Colours` that `colour` names."""
    return qtawesome.icon(f"ph.{name}", color=_INKS[colour], color_disabled=_INKS["disabled"])


def paint_icon(painter: QPainter, area: QRect, name: str, colour: str = "text") -> None:
    """Paints an icon from a cache, as drawing each glyph would add milliseconds to every frame."""
    ink, ratio = getattr(colours(), colour), painter.device().devicePixelRatioF()
    key = f"{name} {ink} {area.width()} {area.height()} {ratio}"
    if not QPixmapCache.find(key, pixmap := QPixmap()):
        pixmap = QPixmap(area.size() * ratio)
        pixmap.setDevicePixelRatio(ratio)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as pixmap_painter:
            icon(name, colour).paint(pixmap_painter, QRect(QPoint(), area.size()))
        QPixmapCache.insert(key, pixmap)
    painter.drawPixmap(area.topLeft(), pixmap)


def paint_rounded(
    painter: QPainter, area: QRect | QRectF, radius: float, fill: QColor | QBrush, edge: QColor | QPen | None
) -> None:
    painter.setPen(Qt.PenStyle.NoPen if edge is None else edge)
    painter.setBrush(fill)
    painter.drawRoundedRect(area, radius, radius)


def small_font(font: QFont) -> QFont:
    small = QFont(font)
    if font.pointSizeF() > 0:
        small.setPointSizeF(font.pointSizeF() * 0.9)
    else:
        small.setPixelSize(font.pixelSize() - 1)
    return small


def set_role(widget: QWidget, role: str) -> None:
    """Gives a widget one of the stylesheet's looks.

    Labels: title, heading, section, muted, caption, danger, warning, success.
    Buttons: primary, quiet, link, chip, segment. Containers: panel, card, banner.
    Lists, trees and scroll areas: flat. Line edits: search.
    """
    widget.setProperty("role", role)
    widget.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
    if widget.testAttribute(Qt.WidgetAttribute.WA_WState_Polished):
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def _font(system: QFont) -> QFont:
    """Returns the desktop's font, unless it has chosen none."""
    if system.family() != "Sans Serif":
        return system
    font = QFont(["Inter", "Noto Sans", "Cantarell", system.family()])
    font.setPointSizeF(9.75)
    return font


def _palette() -> QPalette:
    palette = QPalette()
    for name, roles in _PALETTE.items():
        for role in roles:
            palette.setColor(role, _INKS[name])
    for role in _PALETTE["text"]:
        palette.setColor(QPalette.ColorGroup.Disabled, role, _INKS["disabled"])
    return palette
