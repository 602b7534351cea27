"""Messages that float over the foot of the window."""

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent
from PySide6.QtWidgets import QWidget

from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.context import Notice
from fashion_browser.ui.widgets import IconLabel, Label, button, icon_button, row

_SECONDS, _SECONDS_WITH_ACTION = 4, 9
_MOST_SHOWN = 3
_WIDEST = 720
_FROM_FOOT = 52


class Notices(QObject):
    """A passing message replaces the last one. Problems stay until they are dismissed."""

    def __init__(self, host: QWidget) -> None:
        super().__init__(host)
        self._host = host
        self._cards: dict[QWidget, Notice] = {}
        host.installEventFilter(self)

    @property
    def shown(self) -> list[Notice]:
        return list(self._cards.values())

    def show(self, notice: Notice) -> None:
        for card, earlier in list(self._cards.items()):
            if earlier.text == notice.text or not earlier.problem:
                self._dismiss(card)
        if len(self._cards) == _MOST_SHOWN:
            self._dismiss(next(iter(self._cards)))
        card = self._card(notice)
        self._cards[card] = notice
        if not notice.problem:
            seconds = _SECONDS_WITH_ACTION if notice.action else _SECONDS + len(notice.text) // 40
            QTimer.singleShot(1000 * seconds, card, lambda: self._dismiss(card))
        card.show()
        self._place()
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(card, notice.text))

    def clear(self) -> None:
        for card in list(self._cards):
            self._dismiss(card)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._place()
        return False

    def _card(self, notice: Notice) -> QWidget:
        card = QWidget(self._host)
        theme.set_role(card, "notice")
        layout = row(spacing=10)
        layout.setContentsMargins(16, 8, 8, 8)
        if notice.problem:
            layout.addWidget(IconLabel("warning-circle", colour="danger"))
        label = Label(notice.text, wrap=True)
        label.setFixedWidth(min(label.fontMetrics().horizontalAdvance(notice.text) + 4, _WIDEST - 200))
        layout.addWidget(label)
        if notice.action:
            text, slot = notice.action
            offer = button(text, lambda: self._dismiss(card), "link")
            offer.clicked.connect(lambda: slot())
            layout.addWidget(offer)
        layout.addWidget(icon_button("x", _("Dismiss"), lambda: self._dismiss(card)))
        card.setLayout(layout)
        return card

    def _dismiss(self, card: QWidget) -> None:
        if self._cards.pop(card, None):
            card.hide()
            card.deleteLater()
            self._place()

    def _place(self) -> None:
        foot = self._host.height() - _FROM_FOOT
        for card in reversed(self._cards):
            card.adjustSize()
            foot -= card.height() + 8
            card.move((self._host.width() - card.width()) // 2, foot)
            card.raise_()
