"""Following a library that changes all the time."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

_PAUSE_MILLISECONDS = 1500


class Throttle(QTimer):
    """Refreshes at once after a quiet spell, and then at a pace that leaves the processor to indexing."""

    def __init__(self, parent: QObject, refresh: Callable[[], object], busy: Callable[[], bool]) -> None:
        super().__init__(parent, singleShot=True, interval=_PAUSE_MILLISECONDS)
        self._refresh, self._busy = refresh, busy
        self._behind = False
        self.timeout.connect(self._catch_up)

    def ask(self) -> None:
        self._behind = True
        if not self.isActive():
            self._catch_up()

    def _catch_up(self) -> None:
        if not self._behind:
            return
        self.start()
        if not self._busy():
            self._behind = False
            self._refresh()
