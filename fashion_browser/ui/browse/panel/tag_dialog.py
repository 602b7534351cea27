"""The tags of a selection, for when the panel shows the query."""

import numpy as np
from PySide6.QtWidgets import QPushButton, QWidget

from fashion_browser.ui.browse.edits import Edits
from fashion_browser.ui.browse.navigator import Navigator
from fashion_browser.ui.browse.panel.tags import TagEditor
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.dialogs import Dialog
from fashion_browser.ui.widgets import Label, column, container, counted, scrolling


class TagDialog(Dialog):
    def __init__(
        self, context: AppContext, parent: QWidget, navigator: Navigator, edits: Edits, ids: np.ndarray
    ) -> None:
        title, editor = f"Tags of {counted(len(ids), 'photo')}", TagEditor(context, navigator, edits)
        super().__init__(parent, title, Label(title, "heading"), scrolling(container(column(editor, None))))
        for close in self.findChildren(QPushButton):
            close.setAutoDefault(False)  # Enter adds a tag.
        self.resize(520, 320)
        editor.show_tags(ids, None)
        editor.field.setFocus()
        context.library_changed.connect(editor.reload)
