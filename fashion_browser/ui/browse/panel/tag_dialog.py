"""The tags of a selection, for when the panel shows the query."""

import numpy as np
from PySide6.QtWidgets import QPushButton

from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.panel.tags import TagEditor
from fashion_browser.ui.browse.state.tag_list import tags_title
from fashion_browser.ui.dialogs import Dialog
from fashion_browser.ui.widgets import Label, column, container, scrolling


class TagDialog(Dialog):
    def __init__(self, browse: Browse, ids: np.ndarray) -> None:
        title, editor = tags_title(len(ids)), TagEditor(browse)
        super().__init__(
            browse.page, title, Label(title, "heading"), scrolling(container(column(editor, None)))
        )
        for close in self.findChildren(QPushButton):
            close.setAutoDefault(False)  # Enter adds a tag.
        self.resize(520, 320)
        editor.show_tags(ids, None)
        editor.field.setFocus()
