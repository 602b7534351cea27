"""A photo view that follows an open photo."""

from collections.abc import Collection

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent

from fashion_browser.ui.browse.shared.open_photo import DecodedPhoto, OpenPhoto
from fashion_browser.ui.photo.view import PhotoView


class OpenPhotoView(PhotoView):
    def __init__(self, name: str, photo: OpenPhoto) -> None:
        super().__init__(name)
        self.photo = photo
        self.hidden: Collection[str] = ()
        self._decoded: DecodedPhoto | None = None
        self._drawn: object = None
        photo.changed.connect(self._follow)

    def hide_landmarks(self, names: Collection[str]) -> None:
        self.hidden = names
        self._follow()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_0 and self.zoom > 1:
            event.accept()  # It fits a zoomed photo, and only then takes the stars off.
            if event.type() == QEvent.Type.ShortcutOverride:
                return True
        return super().event(event)

    def _follow(self) -> None:
        photo, decoded = self.photo, self.photo.decoded
        if decoded is not None and decoded is not self._decoded:
            self.set_photo(decoded.image, decoded.width, decoded.height)
        elif decoded is None and (photo.source is None or photo.error):
            self.set_photo(None)  # While the next one loads the last stays, which doesn't flicker.
        self._decoded = decoded
        if (pieces := photo.pieces if decoded else ()) is not self.outlines.pieces:
            self.set_pieces(pieces)
        self.set_chosen_piece(photo.chosen if decoded else None)
        if (
            drawn := (decoded, photo.shown, self.hidden)
        ) != self._drawn:  # Or each selection would redo the heatmap.
            self._drawn = drawn
            self.set_analysis(photo.shown if decoded else None, self.hidden)
        self.set_box(photo.box if decoded else None)
