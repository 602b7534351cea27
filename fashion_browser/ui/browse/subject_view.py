"""A photo view that follows a subject."""

from collections.abc import Collection

from fashion_browser.ui.browse.subject import Picture, Subject
from fashion_browser.ui.photo.view import PhotoView


class SubjectView(PhotoView):
    def __init__(self, name: str, subject: Subject) -> None:
        super().__init__(name)
        self.subject = subject
        self.hidden: Collection[str] = ()
        self._picture: Picture | None = None
        subject.changed.connect(self._follow)

    def hide_landmarks(self, names: Collection[str]) -> None:
        self.hidden = names
        self._follow()

    def _follow(self) -> None:
        subject, picture = self.subject, self.subject.picture
        if picture is not None and picture is not self._picture:
            self.set_photo(picture.image, picture.width, picture.height)
        elif picture is None and (subject.source is None or subject.error):
            self.set_photo(None)  # While the next one loads the last stays, which doesn't flicker.
        self._picture = picture
        self.set_analysis(subject.analysis if picture else None, self.hidden)
        self.set_box(subject.box if picture else None)
