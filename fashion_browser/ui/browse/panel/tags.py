"""The tags of one photo or of thousands, to read, filter by and edit."""

from functools import partial

import numpy as np
from PySide6.QtCore import QPoint, QStringListModel, Qt
from PySide6.QtWidgets import QCompleter, QLineEdit, QMenu, QPushButton, QWidget

from fashion_browser.garments import display_name
from fashion_browser.inference.analysis import Analysis
from fashion_browser.library.records import PhotoTag, TagKind
from fashion_browser.ui.browse.chip import Chip
from fashion_browser.ui.browse.edits import Edits
from fashion_browser.ui.browse.found import NO_IDS
from fashion_browser.ui.browse.navigator import Navigator
from fashion_browser.ui.browse.place import Facet
from fashion_browser.ui.browse.tiles import percent
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.dialogs import Dialog
from fashion_browser.ui.flow_layout import FlowLayout
from fashion_browser.ui.widgets import Label, column, counted, named

_FACETS: dict[TagKind, Facet] = {"category": "categories", "attribute": "attributes", "tag": "tags"}
_SOURCES = {"model": "Predicted", "user": "Your tag", "file": "A keyword in the photo"}
_ICONS = {"user": "user", "file": "file-text"}
_MOST_SHOWN = 60
_PLAUSIBLE = 0.05
_ADD = "Add a tag, or the right category"


class TagEditor(QWidget):
    def __init__(
        self, context: AppContext, navigator: Navigator, edits: Edits, *above_field: QWidget
    ) -> None:
        super().__init__()
        self._library, self._navigator, self._edits = context.library, navigator, edits
        self._worker = context.worker(self)
        self._ids = NO_IDS
        self._analysis: Analysis | None = None
        self._correcting: PhotoTag | None = None
        self.chips: list[Chip] = []
        self._flow = FlowLayout(spacing=5)
        self._others = Label(role="caption", wrap=True)
        self.field = named(QLineEdit(placeholderText=_ADD, maxLength=200), _ADD)
        self.field.setAcceptDrops(False)
        self._names = QStringListModel(self)
        completer = QCompleter(self._names, self)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        # Queued, so that Enter on a completion enters the completion and not the letters typed.
        self.field.returnPressed.connect(self._enter, Qt.ConnectionType.QueuedConnection)
        self.field.setCompleter(completer)
        self.setLayout(column(self._flow, *above_field, self._others, self.field, spacing=5))
        self._others.hide()
        self.field.hide()

    def show_tags(self, ids: np.ndarray, analysis: Analysis | None) -> None:
        """Those of photos in the library, or with no `ids` those of the analysis alone."""
        if analysis is not self._analysis or not np.array_equal(ids, self._ids):
            self._ids, self._analysis = ids, analysis
            self._correct(None)
            self.field.setVisible(bool(len(ids)))
            self.reload()

    def reload(self) -> None:
        ids, tags = self._ids, self._library.tags
        if len(ids):
            self._worker.latest(lambda _: (tags.of(ids), tags.names()), lambda loaded: self._fill(*loaded))
        else:
            self._worker.cancel()
            self._fill(_predicted(self._analysis), [])

    def _fill(self, tags: list[PhotoTag], names: list[str]) -> None:
        analysis = self._analysis
        scores = {tag.name: tag.score for tag in analysis.attributes} if analysis else {}
        scores |= {tag.name: tag.score for tag in analysis.categories} if analysis else {}
        tags = sorted(tags, key=lambda t: (list(_FACETS).index(t.kind), -t.photos, -scores.get(t.name, 1)))
        if any(chip.hasFocus() for chip in self.chips):
            self.field.setFocus()
        self._flow.clear()
        self.chips = [self._chip(tag, scores.get(tag.name)) for tag in tags[:_MOST_SHOWN]]
        for chip in self.chips:
            self._flow.addWidget(chip)
        others = ""
        if analysis and any(tag.kind == "category" and tag.source == "model" for tag in tags):
            rivals = [tag for tag in analysis.categories[1:3] if tag.score >= _PLAUSIBLE]
            others = ", or ".join(f"{display_name(tag.name)} {percent(tag.score)}" for tag in rivals)
        self._others.setText(f"Could also be {others}")
        self._others.setVisible(bool(others))
        self._names.setStringList([display_name(name) for name in names])

    def _chip(self, tag: PhotoTag, score: float | None) -> Chip:
        note = percent(score) if score is not None and tag.source == "model" else ""
        editable = bool(len(self._ids))
        chip = Chip(
            tag.name if tag.kind == "tag" else display_name(tag.name),
            partial(self._filter, tag),
            note=f"{tag.photos:,}" if len(self._ids) > 1 else note,
            icon=_ICONS.get(tag.source),
            strong=tag.source == "user",
            remove=partial(self._edits.remove_tag, self._ids, tag) if editable else None,
            hint=f"{_SOURCES[tag.source]}. Click to filter by it{', right-click to correct it' * editable}.",
        )
        if editable:
            chip.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
            chip.customContextMenuRequested.connect(lambda point: self._menu(tag, chip.mapToGlobal(point)))
        return chip

    def _filter(self, tag: PhotoTag) -> None:
        self._navigator.toggle(_FACETS[tag.kind], tag.name)

    def _menu(self, tag: PhotoTag, point: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Filter by this tag", lambda: self._filter(tag))
        menu.addAction("Correct…", lambda: self._correct(tag))
        menu.addAction("Remove", partial(self._edits.remove_tag, self._ids, tag))
        menu.popup(point)

    def _correct(self, tag: PhotoTag | None) -> None:
        self._correcting = tag
        self.field.setPlaceholderText(f"In place of “{display_name(tag.name)}”" if tag else _ADD)
        if tag:
            self.field.setFocus()

    def _enter(self) -> None:
        name, wrong = self.field.text().strip(), self._correcting
        self.field.clear()
        self._correct(None)
        if name and wrong:
            self._edits.correct_tag(self._ids, wrong, name)
        elif name:
            self._edits.add_tag(self._ids, name)


class TagDialog(Dialog):
    def __init__(
        self, context: AppContext, parent: QWidget, navigator: Navigator, edits: Edits, ids: np.ndarray
    ) -> None:
        title, editor = f"Tags of {counted(len(ids), 'photo')}", TagEditor(context, navigator, edits)
        super().__init__(parent, title, Label(title, "heading"), editor, None)
        for close in self.findChildren(QPushButton):
            close.setAutoDefault(False)  # Enter adds a tag.
        self.resize(480, 280)
        editor.show_tags(ids, None)
        editor.field.setFocus()
        context.library_changed.connect(editor.reload)


def _predicted(analysis: Analysis | None) -> list[PhotoTag]:
    if analysis is None or not analysis.tagged:
        return []
    category = [PhotoTag(tag.name, "category", "model") for tag in analysis.categories[:1]]
    return category + [PhotoTag(tag.name, "attribute", "model") for tag in analysis.tags]
