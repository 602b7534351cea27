"""The tags of one photo or of thousands, to read, filter by and edit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QStringListModel, Qt, Signal
from PySide6.QtGui import QAction, QFont, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QCompleter, QLineEdit, QPushButton, QWidget

from fashion_browser.inference.analysis import Analysis
from fashion_browser.library.edits.history import LONGEST_NAME
from fashion_browser.library.edits.remarks import MOST_STARS
from fashion_browser.library.edits.tags import Subjects
from fashion_browser.library.library import Library
from fashion_browser.library.records import PhotoTag, TagKind
from fashion_browser.translation import N_, _
from fashion_browser.ui import widgets
from fashion_browser.ui.browse import describe, labels
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.navigation import Pieces, photos_or_pieces
from fashion_browser.ui.browse.open_photo import ViewedPhoto
from fashion_browser.ui.browse.state import NO_IDS, Facet, piece_ref
from fashion_browser.ui.dialogs import HeadedDialog
from fashion_browser.ui.widgets import Chip, ElidedLabel, FlowLayout, column, container, row
from fashion_browser.wording import comma_list, label_text, percent, plural

_ADD = N_("Add a tag, or correct the category")
_HISTORY_KEYS = (QKeySequence.StandardKey.Undo, QKeySequence.StandardKey.Redo)


class _Completer(QCompleter):
    def splitPath(self, path: str) -> list[str]:
        return [""]  # Its list holds only what matches, which may be by a spelling that isn't shown.


class TagField(QLineEdit):
    """The field that a tag is typed into, with completion."""

    added = Signal(str)
    corrected = Signal(PhotoTag, str)

    def __init__(self) -> None:
        super().__init__(placeholderText=_(_ADD), maxLength=LONGEST_NAME)
        self.setAccessibleName(_(_ADD))
        self.setAcceptDrops(False)  # The window takes them.
        self._wrong: PhotoTag | None = None
        self._offered: list[str] = []
        self._names: dict[str, str] = {}  # The label for each completion that is shown.
        self._shown = QStringListModel(self)
        self._completer = _Completer(self._shown, self)
        self._completer.setMaxVisibleItems(10)
        self.textEdited.connect(lambda typed: self._list(labels.completions(self._offered, typed)))
        # Queued, so that Enter on a completion enters the completion and not the letters typed.
        self.returnPressed.connect(self._enter, Qt.ConnectionType.QueuedConnection)
        self.setCompleter(self._completer)
        self._completer.activated.connect(self._enter, Qt.ConnectionType.QueuedConnection)

    def complete_with(self, names: list[str]) -> None:
        self._offered = names

    def correct(self, wrong: PhotoTag | None, likely: Sequence[str] = ()) -> None:
        """Makes the next tag that is entered replace `wrong`, and lists the `likely` ones to pick from."""
        self._wrong = wrong
        hint = _("In place of “{tag}”").format(tag=label_text(wrong.name)) if wrong else _(_ADD)
        self.setPlaceholderText(hint)
        if wrong:
            self.setFocus()
            self._list(sorted(likely, key=label_text))
            self._completer.complete()

    def event(self, event: QEvent) -> bool:
        undoing = isinstance(event, QKeyEvent) and any(map(event.matches, _HISTORY_KEYS))
        if undoing and not self.text():
            event.ignore()  # So Undo takes back the tag just entered, and not its typing.
            return False
        return super().event(event)

    def _list(self, names: list[str]) -> None:
        self._names = {label_text(name): name for name in names}
        self._shown.setStringList([*self._names])

    def _enter(self) -> None:
        typed, wrong = self.text().strip(), self._wrong
        name = self._names.get(typed, typed)
        self.setText("")
        self.correct(None)
        if name and wrong:
            self.corrected.emit(wrong, name)
        elif name:
            self.added.emit(name)


_FACETS: dict[TagKind, Facet] = {"category": "categories", "attribute": "attributes", "tag": "tags"}
_SOURCES = {"model": N_("Predicted."), "user": N_("Your tag."), "file": N_("A keyword in the photo.")}
_ICONS = {"user": "user", "file": "file-text"}
_FIRST_SHOWN, _MORE_SHOWN = 5, 60  # On each line.
_WIDEST_TITLE = 110


@dataclass(frozen=True, eq=False)
class _Tagged:
    """Whose tags show. Without `ids`, they are those that `analysis` predicts, and can't be edited."""

    ids: np.ndarray = field(default_factory=NO_IDS.copy)
    pieces: Pieces = ()
    analysis: Analysis | None = None

    @property
    def subjects(self) -> Subjects:
        return photos_or_pieces(self.ids, self.pieces) if any(self.pieces) else self.ids

    @property
    def kinds(self) -> set[str]:
        return {piece.kind for piece in self.pieces if piece}

    def same_as(self, other: "_Tagged") -> bool:
        same_ids = self.ids is other.ids or np.array_equal(self.ids, other.ids)
        return same_ids and self.analysis is other.analysis and self.pieces == other.pieces

    def read(self, library: Library) -> list[PhotoTag]:
        """Returns the pieces' categories and attributes, and their photos' other tags."""
        of_photos = library.tags.of(self.ids)
        if self.analysis and not library.photos.record(int(self.ids[0])).analysed:
            return labels.predicted_tags(self.analysis) + of_photos
        of_pieces = library.tags.of(self.subjects) if any(self.pieces) else of_photos
        return [tag for tag in of_pieces if tag.kind != "tag"] + [x for x in of_photos if x.kind == "tag"]


class TagEditor(QWidget):
    """The tags of a piece, a photo or a selection, as a product description over a field to add more."""

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__()
        self._browse, self._library, edits = browse, browse.context.library, browse.edits
        self._worker = browse.context.worker(self)
        self._tagged = _Tagged()
        self._worn_with: ViewedPhoto | None = None  # The photo whose other pieces are listed.
        self._tags: list[PhotoTag] | None = None
        self._limit = _FIRST_SHOWN
        self.lines: dict[str, list[Chip]] = {}  # By title.
        self.chips: list[Chip] = []  # Those that are tags.
        self._text = QWidget()
        self.field = TagField()
        self.field.added.connect(lambda name: edits.add_tag(self._tagged.subjects, name))
        self.field.corrected.connect(
            lambda wrong, name: edits.correct_tag(self._tagged.subjects, wrong, name)
        )
        self._column = column(self._text, self.field, spacing=6)
        self.setLayout(self._column)
        self.field.hide()
        browse.refreshed.connect(self.reload)

    def show_selection(self, ids: np.ndarray, pieces: Pieces = ()) -> None:
        self._show(_Tagged(ids, pieces))

    def show_photo(self, photo: ViewedPhoto) -> None:
        """Describes the photo's piece, its box, or else the whole of it."""
        index = photo.described
        # Until indexing has reached the photo, the library knows none of its pieces.
        piece = photo.record_of_piece(index) if photo.record and photo.record.analysed else None
        analysis = photo.shown if index is None else photo.pieces[index].analysis
        if photo.decoded is None or not (analysis or photo.error):
            self._show(_Tagged())
            return
        # A box's predicted tags aren't the photo's, so they can't be edited.
        ids = photo.decoded.ids if photo.box is None else NO_IDS
        # In a search, the chips under the photo lead to its other pieces.
        self._show(_Tagged(ids, [piece], analysis), None if self._browse.navigator.state.photo else photo)

    def reload(self) -> None:
        tagged, library, known = self._tagged, self._library, self._browse.labels
        if len(tagged.ids):
            self._worker.latest(
                lambda _task: (tagged.read(library), known.offered(library.tags.names(), tagged.kinds)),
                lambda loaded: self._fill(*loaded),
            )
        else:
            self._worker.cancel()
            self._fill(labels.predicted_tags(tagged.analysis), [])

    def _show(self, tagged: _Tagged, worn_with: ViewedPhoto | None = None) -> None:
        if not tagged.same_as(self._tagged) or worn_with is not self._worn_with:
            self._tagged, self._worn_with, self._tags, self._limit = tagged, worn_with, None, _FIRST_SHOWN
            self.field.correct(None)
            self.field.setVisible(bool(len(tagged.ids)))
            self.reload()

    def _fill(self, tags: list[PhotoTag], offered: list[str]) -> None:
        self.field.complete_with(offered)
        if tags != self._tags:  # Indexing reloads them often, which must not disturb the user.
            self._tags = tags
            self._lay_out()

    def _show_more(self) -> None:
        self._limit += _MORE_SHOWN
        self._lay_out()

    def _lay_out(self) -> None:
        if any(chip.hasFocus() for chips in self.lines.values() for chip in chips):
            self.field.setFocus()
        description = self._browse.labels.description(self._tags or [])
        self.lines, self.chips, heading = {}, [], []
        if len(self._tagged.ids) <= 1 and description and description[0].tags[0].kind == "category":
            heading.append(self._heading(description.pop(0).tags[0]))
        for title, tags in description:
            chips = self.lines[title] = [*map(self._chip, labels.surest(tags, self._limit))]
            self.chips += chips
            if rest := len(tags) - len(chips):
                chips.append(Chip(_("{count:,} more…").format(count=rest), self._show_more, flat=True))
        if others := self._other_pieces():
            self.lines[_("Worn with")] = others
        text = container(column(*heading, *self._titled_rows(), spacing=1))
        self._column.replaceWidget(self._text, text)
        self._text.hide()
        self._text.deleteLater()
        self._text = text

    def _heading(self, category: PhotoTag) -> QWidget:
        chip, font = self._chip(category), self.font()
        font.setWeight(QFont.Weight.DemiBold)
        chip.setFont(font)
        self.chips.append(chip)
        others = ElidedLabel(labels.runners_up(category, self._tagged.analysis), "caption")
        return container(row(chip, others, spacing=0, grow=others))

    def _titled_rows(self) -> list[QWidget]:
        titles, rows = [ElidedLabel(title, "caption") for title in self.lines], []
        width = min(max((title.sizeHint().width() for title in titles), default=0), _WIDEST_TITLE)
        for title, chips in zip(titles, self.lines.values(), strict=True):
            title.setFixedSize(width + 2, chips[0].sizeHint().height())
            flow = FlowLayout(*chips, spacing=1)
            line = row(title, flow, spacing=4, margin=(widgets.CHIP_PADDING, 0, 0, 0), grow=flow)
            line.setAlignment(title, Qt.AlignmentFlag.AlignTop)
            rows.append(container(line))
        return rows

    def _other_pieces(self) -> list[Chip]:
        """Returns a chip for each of the photo's other pieces, which describes it without a search."""
        photo = self._worn_with
        if not (photo and photo.whole):
            return []
        return [
            Chip(
                labels.piece_title(piece.kind, piece.analysis),
                partial(photo.show, photo.source, piece_ref(photo.whole, index)),
                flat=True,
                hint=comma_list([label_text(tag.name) for tag in piece.analysis.tags]),
            )
            for index, piece in enumerate(photo.pieces)
            if index != photo.described
        ]

    def _chip(self, tag: PhotoTag) -> Chip:
        photos = len(self._tagged.ids)
        use = (
            _("Click to filter by it, right-click to correct it.") if photos else _("Click to filter by it.")
        )
        chip = Chip(
            describe.facet_text(_FACETS[tag.kind], tag.name),
            partial(self._browse.navigator.pick, _FACETS[tag.kind], tag.name),
            note=f"{tag.photos:,}" if photos > 1 else "" if tag.score is None else percent(tag.score),
            icon="graduation-cap" if (tag.kind, tag.source) == ("tag", "model") else _ICONS.get(tag.source),
            strong=tag.source == "user",
            flat=True,
            remove=partial(self._remove, tag) if photos else None,
            hint=f"{_(_SOURCES[tag.source])} {use}",
        )
        chip.menu_requested.connect(partial(self._menu, tag))
        return chip

    def _remove(self, tag: PhotoTag) -> None:
        self._browse.edits.remove_tag(self._tagged.subjects, tag)

    def _menu(self, tag: PhotoTag, point: QPoint) -> None:
        edits: list[tuple[str, Callable[[], object]]] = []
        if len(self._tagged.ids):
            likely = self._browse.labels.in_place_of(tag, self._tagged.kinds)
            edits.append((_("Correct…"), partial(self.field.correct, tag, likely)))
            edits.append((_("Remove"), partial(self._remove, tag)))
        self._browse.pop_up_filter_menu(_FACETS[tag.kind], tag.name, point, edits)


class TagDialog(HeadedDialog):
    """Edits the selection's tags while the panel shows the query."""

    def __init__(self, browse: BrowseContext, ids: np.ndarray) -> None:
        editor = TagEditor(browse)
        content = widgets.scrolling(container(column(editor, None)))
        super().__init__(browse.page, describe.tags_title(len(ids)), content)
        for close in self.findChildren(QPushButton):
            close.setAutoDefault(False)  # Enter adds a tag.
        self.resize(560, 420)
        editor.show_selection(ids, browse.target_pieces())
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
