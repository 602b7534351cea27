"""The tags of one photo or of thousands, to read, filter by and edit."""

from functools import partial

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QMenu, QWidget

from fashion_browser.garments import display_name
from fashion_browser.inference.analysis import Analysis
from fashion_browser.library.records import PhotoTag, TagKind
from fashion_browser.ui.browse.edits import Edits
from fashion_browser.ui.browse.found import NO_IDS
from fashion_browser.ui.browse.navigator import Navigator
from fashion_browser.ui.browse.panel.tag_field import TagField
from fashion_browser.ui.browse.place import Facet
from fashion_browser.ui.browse.tiles import percent
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.controls.chip import Chip
from fashion_browser.ui.controls.flow_layout import FlowLayout
from fashion_browser.ui.widgets import StatusLabel, button, column, row

_FACETS: dict[TagKind, Facet] = {"category": "categories", "attribute": "attributes", "tag": "tags"}
_SOURCES = {"model": "Predicted", "user": "Your tag", "file": "A keyword in the photo"}
_ICONS = {"user": "user", "file": "file-text"}
_FIRST_SHOWN, _MORE_SHOWN = 14, 60
_PLAUSIBLE = 0.05


class TagEditor(QWidget):
    def __init__(
        self, context: AppContext, navigator: Navigator, edits: Edits, title: QWidget | None = None
    ) -> None:
        super().__init__()
        self._library, self._navigator, self._edits = context.library, navigator, edits
        self._worker = context.worker(self)
        self._ids = NO_IDS
        self._analysis: Analysis | None = None
        self._filled: tuple[list[PhotoTag], list[str]] | None = None
        self._limit = _FIRST_SHOWN
        self.chips: list[Chip] = []
        self._flow = FlowLayout(spacing=4)
        self.more = button("", self._show_more, "link")
        self._others = StatusLabel()
        self.field = TagField()
        self.field.added.connect(lambda name: edits.add_tag(self._ids, name))
        self.field.corrected.connect(lambda wrong, name: edits.correct_tag(self._ids, wrong, name))
        first_line = row(title, self.field, spacing=10) if title else self.field
        self.setLayout(column(first_line, self._flow, self.more, self._others, spacing=5))
        self.more.hide()
        self.field.hide()

    def show_tags(self, ids: np.ndarray, analysis: Analysis | None) -> None:
        """Those of photos in the library, or with no `ids` those of the analysis alone."""
        if analysis is not self._analysis or not np.array_equal(ids, self._ids):
            self._ids, self._analysis = ids, analysis
            self._filled, self._limit = None, _FIRST_SHOWN
            self.field.correct(None)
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
        if (tags, names) != self._filled:  # Indexing reloads them all the time, under the user's hand.
            self._filled = tags, names
            self.field.complete_with(names)
            self._lay_out(tags)

    def _show_more(self) -> None:
        self._limit += _MORE_SHOWN
        self._lay_out(self._filled[0] if self._filled else [])

    def _lay_out(self, tags: list[PhotoTag]) -> None:
        analysis = self._analysis
        scores = {tag.name: tag.score for tag in analysis.attributes} if analysis else {}
        scores |= {tag.name: tag.score for tag in analysis.categories} if analysis else {}
        tags = sorted(
            tags, key=lambda t: (t.source == "model", t.kind != "category", -t.photos, -scores.get(t.name, 1))
        )
        if any(chip.hasFocus() for chip in self.chips):
            self.field.setFocus()
        self._flow.clear()
        self.chips = [self._chip(tag, scores.get(tag.name)) for tag in tags[: self._limit]]
        for chip in self.chips:
            self._flow.addWidget(chip)
        self.more.setText(f"{len(tags) - len(self.chips):,} more…")
        self.more.setVisible(len(tags) > len(self.chips))
        predicted = any(tag.kind == "category" and tag.source == "model" for tag in tags)
        self._others.say(_rivals(analysis) if analysis and predicted else "", "caption")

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
        menu.addAction("Correct…", lambda: self.field.correct(tag))
        menu.addAction("Remove", partial(self._edits.remove_tag, self._ids, tag))
        menu.popup(point)


def _rivals(analysis: Analysis) -> str:
    rivals = [tag for tag in analysis.categories[1:3] if tag.score >= _PLAUSIBLE]
    listed = " or ".join(f"{display_name(tag.name)} {percent(tag.score)}" for tag in rivals)
    return listed and f"Could also be {listed}"


def _predicted(analysis: Analysis | None) -> list[PhotoTag]:
    if analysis is None or not analysis.tagged:
        return []
    category = [PhotoTag(tag.name, "category", "model") for tag in analysis.categories[:1]]
    return category + [PhotoTag(tag.name, "attribute", "model") for tag in analysis.tags]
