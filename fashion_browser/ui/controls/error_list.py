"""A batch's errors as one list."""

from collections.abc import Iterable

from PySide6.QtWidgets import QPlainTextEdit, QWidget

from fashion_browser.translation import _
from fashion_browser.ui.dialogs import Dialog
from fashion_browser.ui.widgets import Label, named

_MOST_SHOWN = 5000


class ErrorList(QPlainTextEdit):
    """Text, so that it can be selected and copied."""

    def __init__(self, name: str = "") -> None:
        super().__init__()
        named(self, name or _("Skipped files"))
        self.setReadOnly(True)
        self.setTabChangesFocus(True)

    def set_errors(self, errors: Iterable[tuple[object, str]]) -> None:
        """Each is a place, such as a path, and its cause."""
        entries = [f"{place}\n    {cause}" for place, cause in errors]
        if len(entries) > _MOST_SHOWN:
            entries[_MOST_SHOWN:] = [_("…and {count:,} more").format(count=len(entries) - _MOST_SHOWN)]
        self.setPlainText("\n".join(entries))


def show_errors(parent: QWidget, title: str, errors: Iterable[tuple[object, str]]) -> Dialog:
    listing = ErrorList(title)
    listing.set_errors(errors)
    dialog = Dialog(parent, title, Label(title, "heading", wrap=True), listing)
    dialog.resize(720, 440)
    dialog.open()
    return dialog
