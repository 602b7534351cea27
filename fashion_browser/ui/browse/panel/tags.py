"""The tags of one photo or of thousands, to read, filter by and edit."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QStringListModel, Qt, Signal
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QCompleter, QLineEdit, QPushButton, QWidget

from fashion_browser.garments import display_name
from fashion_browser.inference.analysis import Analysis
from fashion_browser.library.edits.history import LONGEST_NAME
from fashion_browser.library.edits.remarks import MOST_STARS
from fashion_browser.library.records import PhotoTag, TagKind
from fashion_browser.translation import N_, _
from fashion_browser.ui import widgets
from fashion_browser.ui.browse import describe
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.describe import TagOwner
from fashion_browser.ui.browse.state import NO_IDS, Facet
from fashion_browser.ui.dialogs import HeadedDialog
from fashion_browser.ui.widgets import button, column, container, row
from fashion_browser.wording import label_text, percent, plural

_ADD = N_("Add a tag or a category")
_HISTORY_KEYS = (QKeySequence.StandardKey.Undo, QKeySequence.StandardKey.Redo)


class TagField(QLineEdit):
    """The field that a tag is typed into, with completion."""

    added = Signal(str)
    corrected = Signal(PhotoTag, str)

    def __init__(self) -> None:
        super().__init__(placeholderText=_(_ADD), maxLength=LONGEST_NAME)
        self.setAccessibleName(_(_ADD))
        self.setAcceptDrops(False)  # The window takes them.
        self._wrong: PhotoTag | None = None
        self._labels: dict[str, str] = {}  # The label for each translated completion.
        self._names = QStringListModel(self)
        completer = QCompleter(self._names, self)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        # Queued, so that Enter on a completion enters the completion and not the letters typed.
        self.returnPressed.connect(self._enter, Qt.ConnectionType.QueuedConnection)
        self.setCompleter(completer)

    def complete_with(self, names: list[str]) -> None:
        self._labels = {label_text(name): display_name(name) for name in names}
        self._names.setStringList([*self._labels])

    def correct(self, wrong: PhotoTag | None) -> None:
        """Makes the next tag that is entered replace `wrong`."""
        self._wrong = wrong
        hint = _("In place of “{tag}”").format(tag=label_text(wrong.name)) if wrong else _(_ADD)
        self.setPlaceholderText(hint)
        if wrong:
            self.setFocus()

    def event(self, event: QEvent) -> bool:
        undoing = isinstance(event, QKeyEvent) and any(map(event.matches, _HISTORY_KEYS))
        if undoing and not self.text():
            event.ignore()  # So Undo takes back the tag just entered, and not its typing.
            return False
        return super().event(event)

    def _enter(self) -> None:
        typed, wrong = self.text().strip(), self._wrong
        name = self._labels.get(typed, typed)
        self.setText("")
        self.correct(None)
        if name and wrong:
            self.corrected.emit(wrong, name)
        elif name:
            self.added.emit(name)


_FACETS: dict[TagKind, Facet] = {"category": "categories", "attribute": "attributes", "tag": "tags"}
_SOURCES = {"model": N_("Predicted."), "user": N_("Your tag."), "file": N_("A keyword in the photo.")}
_ICONS = {"user": "user", "file": "file-text"}
_FIRST_SHOWN, _MORE_SHOWN = 14, 60


class TagEditor(QWidget):
    """The tags of one photo or of a selection, as chips, over a field to add more."""

    def __init__(self, browse: BrowseContext, title: QWidget | None = None) -> None:
        super().__init__()
        self._browse, self._library, edits = browse, browse.context.library, browse.edits
        self._worker = browse.context.worker(self)
        self._ids = NO_IDS
        self._analysis: Analysis | None = None
        self._owner: TagOwner = "photo"
        self._filled: tuple[list[PhotoTag], list[str]] | None = None
        self._limit = _FIRST_SHOWN
        self.chips: list[widgets.Chip] = []
        self._flow = widgets.FlowLayout(spacing=4)
        self.more = button("", self._show_more, "link")
        self._others = widgets.StatusLabel()
        self.field = TagField()
        self.field.added.connect(self._add)
        self.field.corrected.connect(lambda wrong, name: edits.correct_tag(self._ids, wrong, name))
        first_line = row(title, self.field, spacing=10) if title else self.field
        self.setLayout(column(first_line, self._flow, self.more, self._others, spacing=5))
        self.more.hide()
        self.field.hide()
        browse.refreshed.connect(self.reload)

    def show_tags(self, ids: np.ndarray, analysis: Analysis | None, owner: TagOwner = "photo") -> None:
        """Shows the tags of these library photos or, with no `ids`, those that `analysis` predicts."""
        if analysis is not self._analysis or not (ids is self._ids or np.array_equal(ids, self._ids)):
            self._ids, self._analysis, self._owner = ids, analysis, owner
            self._filled, self._limit = None, _FIRST_SHOWN
            self.field.correct(None)
            self.field.setVisible(bool(len(ids)))
            self.reload()

    def reload(self) -> None:
        ids, analysis, owner, tags = self._ids, self._analysis, self._owner, self._library.tags

        def load() -> list[PhotoTag]:
            if owner == "photo" or analysis is None:
                return tags.of(ids)
            return [
                tag
                for _id, photo_tags, removed in tags.each(ids)
                for tag in describe.piece_tags(analysis, photo_tags, removed, main=owner == "main")
            ]

        if len(ids):
            self._worker.latest(lambda _task: (load(), tags.names()), lambda loaded: self._fill(*loaded))
        else:
            self._worker.cancel()
            self._fill(describe.predicted_tags(self._analysis), [])

    def _fill(self, tags: list[PhotoTag], names: list[str]) -> None:
        if (tags, names) != self._filled:  # Indexing reloads them often, which must not disturb the user.
            self._filled = tags, names
            self.field.complete_with(names)
            self._lay_out(tags)

    def _show_more(self) -> None:
        self._limit += _MORE_SHOWN
        self._lay_out(self._filled[0] if self._filled else [])

    def _lay_out(self, tags: list[PhotoTag]) -> None:
        if any(chip.hasFocus() for chip in self.chips):
            self.field.setFocus()
        self.chips = [
            self._chip(*scored) for scored in describe.ranked_tags(tags, self._analysis)[: self._limit]
        ]
        self._flow.set_widgets(self.chips)
        self.more.setText(_("{count:,} more…").format(count=len(tags) - len(self.chips)))
        self.more.setVisible(len(tags) > len(self.chips))
        self._others.say(describe.runners_up(tags, self._analysis), "caption")

    def _add(self, name: str) -> None:
        """Adds a tag. On a piece other than the main garment, it is always one of the user's tags."""
        browse = self._browse
        pieces = browse.target_pieces() if self._owner == "photo" else [browse.photo.piece_record]
        meant = [piece for piece in pieces if piece and piece.photo in self._ids]
        browse.edits.add_tag(self._ids, name, "tag" if self._owner == "other" else None, meant)

    def _chip(self, tag: PhotoTag, score: float | None) -> widgets.Chip:
        editable, use = len(self._ids) > 0, _("Click to filter by it, right-click for more.")
        chip = widgets.Chip(
            describe.facet_text(_FACETS[tag.kind], tag.name),
            partial(self._browse.navigator.pick, _FACETS[tag.kind], tag.name),
            note=f"{tag.photos:,}" if len(self._ids) > 1 else "" if score is None else percent(score),
            icon="graduation-cap" if (tag.kind, tag.source) == ("tag", "model") else _ICONS.get(tag.source),
            strong=tag.source == "user",
            remove=partial(self._browse.edits.remove_tag, self._ids, tag) if editable else None,
            hint=f"{_(_SOURCES[tag.source])} {use}",
        )
        chip.menu_requested.connect(partial(self._menu, tag))
        return chip

    def _menu(self, tag: PhotoTag, point: QPoint) -> None:
        edits: list[tuple[str, Callable[[], object]]] = []
        if len(self._ids):
            if self._owner != "other":
                edits.append((_("Correct…"), partial(self.field.correct, tag)))
            edits.append((_("Remove"), partial(self._browse.edits.remove_tag, self._ids, tag)))
        self._browse.pop_up_filter_menu(_FACETS[tag.kind], tag.name, point, edits)


class TagDialog(HeadedDialog):
    """Edits the selection's tags while the panel shows the query."""

    def __init__(self, browse: BrowseContext, ids: np.ndarray) -> None:
        editor = TagEditor(browse)
        content = widgets.scrolling(container(column(editor, None)))
        super().__init__(browse.page, describe.tags_title(len(ids)), content)
        for close in self.findChildren(QPushButton):
            close.setAutoDefault(False)  # Enter adds a tag.
        self.resize(520, 320)
        editor.show_tags(ids, None)
        editor.field.setFocus()


def add_tag_commands(browse: BrowseContext) -> None:
    on, add, edits, targets = browse.commands.on, browse.commands.add, browse.edits, browse.target_ids

    def rate(stars: int) -> QAction:
        text = plural("{count} star", "{count} stars", stars) if stars else _("No stars")
        return on(targets, text, lambda ids: edits.set_stars(ids, stars), str(stars))

    tags = on(targets, _("Tags…"), lambda ids: TagDialog(browse, ids).open(), "Ctrl+T", "tag")
    stars = [rate(stars) for stars in range(MOST_STARS + 1)]
    rating = browse.commands.submenu(lambda: targets() is not None, _("Stars"), "star", stars)
    rename = on(lambda: browse.navigator.state.single_tag, _("Rename or merge this tag…"), edits.rename_tag)
    add("edit/tags photo/keep footer/keep", tags)
    add("edit/tags photo/keep", rating.menuAction())
    add("edit/tags", rename, on(targets, _("Restore predicted tags"), edits.reset_tags))
    add("tag", on(lambda: browse.commands.tag, _("Rename or merge…"), edits.rename_tag))
