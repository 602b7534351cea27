"""The tags and stars of one photo or of thousands, and a photo's note: showing and editing them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from PySide6 import QtGui, QtWidgets
from PySide6.QtCore import QEvent, QPoint, QRect, QSize, QStringListModel, Qt, Signal
from PySide6.QtGui import QAction, QFont, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QCompleter, QLineEdit, QPushButton, QWidget

from fashion_browser.inference.analysis import Analysis
from fashion_browser.library.edits.history import LONGEST_NAME
from fashion_browser.library.edits.tags import Subjects
from fashion_browser.library.library import Library
from fashion_browser.library.records import MOST_STARS, PhotoTag, TagKind
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs, theme, widgets
from fashion_browser.ui.browse import describe, labels
from fashion_browser.ui.browse.context import BrowseContext, ViewedPhoto
from fashion_browser.ui.browse.state import NO_IDS, Facet, MatchedPieces, photos_or_pieces
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import ENTER_KEYS, Chip, ElidedLabel, FlowLayout, column, container, row
from fashion_browser.wording import comma_list, label_text, percent, plural

_ADD = N_("Add a tag, or correct the category")
_HISTORY_KEYS = (QKeySequence.StandardKey.Undo, QKeySequence.StandardKey.Redo)


class _Completer(QCompleter):
    def splitPath(self, path: str) -> list[str]:
        return [""]  # Its list holds only what matches, which may be by a spelling that isn't shown.


class TagField(QLineEdit):
    """The field that a tag is typed into, with completion."""

    entered = Signal(str, object)  # The name, and the PhotoTag that it replaces, or None.

    def __init__(self) -> None:
        super().__init__(placeholderText=_(_ADD), maxLength=LONGEST_NAME)
        self.setAccessibleName(_(_ADD))
        self.setAcceptDrops(False)  # The window takes them.
        self._wrong: PhotoTag | None = None
        self.offered: list[str] = []  # The names that it completes.
        self._names: dict[str, str] = {}  # The label for each completion that is shown.
        self._completions = QStringListModel(self)
        self._completer = _Completer(self._completions, self)
        self._completer.setMaxVisibleItems(10)
        self.textEdited.connect(lambda typed: self._list(labels.completions(self.offered, typed)))
        # Queued, so that Enter on a completion enters the completion and not the letters typed.
        self.returnPressed.connect(self._enter, Qt.ConnectionType.QueuedConnection)
        self.setCompleter(self._completer)
        self._completer.activated.connect(self._enter, Qt.ConnectionType.QueuedConnection)

    def correct(self, wrong: PhotoTag | None, likely: Sequence[str] = ()) -> None:
        """Makes the next tag that is entered replace `wrong`, and lists the `likely` ones to pick from."""
        self._wrong = wrong
        hint = _("In place of “{tag}”", tag=label_text(wrong.name)) if wrong else _(_ADD)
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
        self._completions.setStringList([*self._names])

    def _enter(self) -> None:
        typed, wrong = self.text().strip(), self._wrong
        name = self._names.get(typed, typed)
        self.setText("")
        self.correct(None)
        if name:
            self.entered.emit(name, wrong)


_FACETS: dict[TagKind, Facet] = {"category": "categories", "attribute": "attributes", "tag": "tags"}
_SOURCES = {"model": N_("Predicted."), "user": N_("Your tag."), "file": N_("A keyword in the photo.")}
_ICONS = {"user": "user", "file": "file-text"}
_FIRST_SHOWN, _MORE_SHOWN = 5, 60  # On each line.
_WIDEST_TITLE = 110


@dataclass(frozen=True, eq=False)
class _Subject:
    """Whose tags show. Without `ids`, they are those that `analysis` predicts, and can't be edited."""

    ids: np.ndarray = field(default_factory=NO_IDS.copy)
    pieces: MatchedPieces = ()
    analysis: Analysis | None = None

    @property
    def photos_or_pieces(self) -> Subjects:
        return photos_or_pieces(self.ids, self.pieces) if any(self.pieces) else self.ids

    @property
    def kinds(self) -> set[str]:
        return {piece.kind for piece in self.pieces if piece}

    def same_as(self, other: "_Subject") -> bool:
        same_ids = self.ids is other.ids or np.array_equal(self.ids, other.ids)
        return same_ids and self.analysis is other.analysis and self.pieces == other.pieces

    def read(self, library: Library) -> list[PhotoTag]:
        """Returns the pieces' categories and attributes, and their photos' other tags."""
        of_photos = library.tags.of(self.ids)
        if self.analysis and not library.photos.record(int(self.ids[0])).analysed:
            return labels.predicted_tags(self.analysis) + of_photos
        of_pieces = library.tags.of(self.photos_or_pieces) if any(self.pieces) else of_photos
        user_tags = [tag for tag in of_photos if tag.kind == "tag"]
        return [tag for tag in of_pieces if tag.kind != "tag"] + user_tags


class TagEditor(QWidget):
    """The tags of a piece, a photo or a selection, as a product description over a field to add more."""

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__()
        self._browse, self._library = browse, browse.library
        self._worker = browse.app.worker(self)
        self._subject = _Subject()
        self._worn_with: ViewedPhoto | None = None  # The photo whose other pieces are listed.
        self._tags: list[PhotoTag] | None = None
        self._limit = _FIRST_SHOWN
        self.lines: dict[str, list[Chip]] = {}  # By title.
        self._text = QWidget()
        self.field = TagField()
        self.field.entered.connect(self._add)
        self._column = column(self._text, self.field, spacing=6)
        self.setLayout(self._column)
        self.field.hide()
        browse.refreshed.connect(self._reload)

    def show_selection(self, ids: np.ndarray, pieces: MatchedPieces = ()) -> None:
        self._show(_Subject(ids, pieces))

    def show_photo(self, photo: ViewedPhoto) -> None:
        """Describes the photo's piece, its box, or else the whole of it."""
        index = photo.described_index
        # Until indexing has reached the photo, the library knows none of its pieces.
        piece = photo.piece_record(index) if photo.record and photo.record.analysed else None
        analysis = photo.shown_analysis if index is None else photo.pieces[index].analysis
        if photo.decoded is None or not (analysis or photo.error):
            self._show(_Subject())
            return
        # A box's predicted tags aren't the photo's, so they can't be edited.
        ids = photo.decoded.ids if photo.box is None else NO_IDS
        # In a search, the chips under the photo lead to its other pieces.
        self._show(_Subject(ids, [piece], analysis), None if self._browse.state.photo else photo)

    def _reload(self) -> None:
        subject, library, model_labels = self._subject, self._library, self._browse.labels

        def load(task: Task) -> None:
            tags = subject.read(library)
            task.post(self._fill, tags, model_labels.offered(library.tags.names(), subject.kinds))

        if len(subject.ids):
            self._worker.latest(load)
        else:
            self._worker.cancel()
            self._fill(labels.predicted_tags(subject.analysis), [])

    def _show(self, subject: _Subject, worn_with: ViewedPhoto | None = None) -> None:
        if not subject.same_as(self._subject) or worn_with is not self._worn_with:
            self._subject, self._worn_with = subject, worn_with
            self._tags, self._limit = None, _FIRST_SHOWN
            self.field.correct(None)
            self.field.setVisible(bool(len(subject.ids)))
            self._reload()

    def _fill(self, tags: list[PhotoTag], offered: list[str]) -> None:
        self.field.offered = offered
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
        category = next((tag for tag in self._tags or [] if tag.kind == "category"), None)
        self.lines = {}
        heading = []
        if category and len(self._subject.ids) <= 1:  # It stands in for the first line.
            heading.append(self._heading(category))
            del description[0]
        for title, tags in description:
            chips = self.lines[title] = [*map(self._chip, labels.surest(tags, self._limit))]
            if rest := len(tags) - len(chips):
                chips.append(Chip(_("{count:,} more…", count=rest), self._show_more, flat=True))
        if others := self._other_pieces():
            self.lines[_("Worn with")] = others
        text = container(column(*heading, *self._titled_rows(), spacing=1))
        self._column.replaceWidget(self._text, text)
        widgets.discard(self._text)
        self._text = text

    def _heading(self, category: PhotoTag) -> QWidget:
        chip, font = self._chip(category), self.font()
        font.setWeight(QFont.Weight.DemiBold)
        chip.setFont(font)
        others = ElidedLabel(labels.runners_up(category, self._subject.analysis), "caption")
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
        if not photo:
            return []
        return [
            Chip(
                labels.piece_title(piece),
                partial(photo.show, photo.source, photo.piece_ref(index)),
                flat=True,
                hint=comma_list([label_text(tag.name) for tag in piece.analysis.shown_attributes]),
            )
            for index, piece in enumerate(photo.pieces)
            if index != photo.described_index
        ]

    def _chip(self, tag: PhotoTag) -> Chip:
        photos = len(self._subject.ids)
        use = _("Click to filter by it.")
        if photos:
            use = _("Click to filter by it, right-click to correct it.")
        score = "" if tag.score is None else percent(tag.score)
        chip = Chip(
            describe.facet_text(_FACETS[tag.kind], tag.name),
            partial(self._browse.navigator.click_filter, _FACETS[tag.kind], tag.name),
            note=f"{tag.photos:,}" if photos > 1 else score,
            icon="graduation-cap" if (tag.kind, tag.source) == ("tag", "model") else _ICONS.get(tag.source),
            strong=tag.source == "user",
            flat=True,
            remove=partial(self._remove, tag) if photos else None,
            hint=f"{_(_SOURCES[tag.source])} {use}",
        )
        chip.menu_requested.connect(partial(self._menu, tag))
        return chip

    def _add(self, name: str, wrong: PhotoTag | None) -> None:
        """Adds a tag, in place of `wrong` if that is given."""
        subjects, tags, text = self._subject.photos_or_pieces, self._library.tags, label_text(name)
        if wrong:
            message = _("Changed “{old}” to “{new}”.", old=label_text(wrong.name), new=text)
            self._browse.edits.apply(partial(tags.replace, subjects, wrong.name, name), message)
        else:
            count = len(subjects)
            message = plural(
                "Tagged {count} photo “{tag}”.", "Tagged {count} photos “{tag}”.", count, tag=text
            )
            self._browse.edits.apply(partial(tags.add, subjects, name), message)

    def _remove(self, tag: PhotoTag) -> None:
        subjects = self._subject.photos_or_pieces
        count, text = len(subjects), label_text(tag.name)
        message = plural(
            "Removed “{tag}” from {count} photo.", "Removed “{tag}” from {count} photos.", count, tag=text
        )
        self._browse.edits.apply(partial(self._library.tags.remove, subjects, tag.name, tag.kind), message)

    def _menu(self, tag: PhotoTag, point: QPoint) -> None:
        likely = self._browse.labels.in_place_of(tag, self._subject.kinds)
        correct, remove = partial(self.field.correct, tag, likely), partial(self._remove, tag)
        edits = [(_("Correct…"), correct), (_("Remove"), remove)] if len(self._subject.ids) else []
        self._browse.pop_up_filter_menu(_FACETS[tag.kind], tag.name, point, edits)


def add_tag_commands(browse: BrowseContext) -> None:
    commands, on, targets = browse.commands, browse.commands.on, browse.target_ids

    def edit_in_dialog(ids: np.ndarray) -> None:
        """Edits the selection's tags while the panel shows the query."""
        editor = TagEditor(browse)
        content = widgets.scrolling(container(column(editor, None)))
        dialog = dialogs.HeadedDialog(browse.page, describe.tags_title(len(ids)), content)
        for close in dialog.findChildren(QPushButton):
            close.setAutoDefault(False)  # Enter adds a tag.
        dialog.resize(560, 420)
        editor.show_selection(ids, browse.target_pieces())
        editor.field.setFocus()
        dialog.open()

    def rename(old: str) -> None:
        prompt = _("New name. The name of another tag merges the two.")
        if (new := dialogs.ask_text(browse.page, _("Rename or merge a tag"), prompt, old)) and new != old:
            message = _("“{old}” is now “{new}” on every photo.", old=old, new=new)
            browse.edits.apply(partial(browse.library.tags.rename, old, new), message)
            if old in (filters := browse.state.filters).tags:
                browse.navigator.adjust(filters=replace(filters, tags=filters.tags - {old} | {new}))

    def restore(ids: np.ndarray) -> None:
        message = plural(
            "Restored the predicted tags of {count} photo.",
            "Restored the predicted tags of {count} photos.",
            len(ids),
        )
        browse.edits.apply(partial(browse.library.tags.reset, ids), message)

    def rating(stars: int) -> QAction:
        text = plural("{count} star", "{count} stars", stars) if stars else _("No stars")
        return on(targets, text, lambda ids: _set_stars(browse, ids, stars), str(stars))

    ratings = [rating(stars) for stars in range(MOST_STARS + 1)]
    stars_menu = commands.submenu(lambda: targets() is not None, _("Stars"), "star", ratings)
    commands.add("edit/tags photo/keep footer/keep", on(targets, _("Tags…"), edit_in_dialog, "Ctrl+T", "tag"))
    commands.add("edit/tags photo/keep", stars_menu.menuAction())
    commands.add("edit/tags", on(lambda: browse.state.single_tag, _("Rename or merge this tag…"), rename))
    commands.add("edit/tags", on(targets, _("Restore predicted tags"), restore))
    commands.add("tag", on(lambda: browse.menu_tag, _("Rename or merge…"), rename))


def _set_stars(browse: BrowseContext, ids: np.ndarray, stars: int) -> None:
    message = plural("Changed the stars of {count} photo.", "Changed the stars of {count} photos.", len(ids))
    browse.edits.apply(partial(browse.library.stars.set, ids, stars), message if len(ids) > 1 else "")


_STAR_SIZE = 16
_STAR_PITCH = 18
_MAX_READ = 5000


class StarRating(QtWidgets.QAbstractSlider):
    """The stars of a photo or a selection. A click on the last lit star clears them."""

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__(orientation=Qt.Orientation.Horizontal, maximum=MOST_STARS)
        self._browse = browse
        self._worker = browse.app.worker(self)
        self._ids = NO_IDS
        self.setAccessibleName(_("Stars"))
        self.setToolTip(_("Stars. Keys 0 to 5 give them to the selection."))
        self.setFixedSize(MOST_STARS * _STAR_PITCH, _STAR_PITCH + 4)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.hide()
        self.actionTriggered.connect(lambda: _set_stars(browse, self._ids, self.sliderPosition()))
        browse.app.library_changed.connect(self._load)

    def show_photos(self, ids: np.ndarray) -> None:
        if ids is not self._ids:
            self._ids = ids
            self.setVisible(len(ids) > 0)
            self._load()

    def mousePressEvent(self, event: QtGui.QMouseEvent) -> None:
        stars = min(int(event.position().x()) // _STAR_PITCH + 1, MOST_STARS)
        _set_stars(self._browse, self._ids, 0 if stars == self.value() else stars)

    def wheelEvent(self, event: QtGui.QWheelEvent) -> None:
        event.ignore()  # Scrolling past must not rate a photo.

    def paintEvent(self, event: QtGui.QPaintEvent) -> None:
        with QtGui.QPainter(self) as painter:
            for star in range(MOST_STARS):
                unlit = "star", "accent_text" if self.hasFocus() else "disabled"
                look = ("star-fill", "accent_text") if star < self.value() else unlit
                theme.paint_icon(painter, QRect(star * _STAR_PITCH + 1, 3, _STAR_SIZE, _STAR_SIZE), *look)

    def _load(self) -> None:
        """Shows the stars that all of the photos have."""
        ids, stars = self._ids[:_MAX_READ], self._browse.library.stars
        self._worker.latest(lambda _task: min(stars.of(ids), default=0), self.setValue)


_MAX_NOTE_LINES = 5
_SHIFT = Qt.KeyboardModifier.ShiftModifier


class NoteField(QtWidgets.QPlainTextEdit):
    """A photo's note, saved on Enter or when the focus leaves."""

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__(placeholderText=_("Add a note"), tabChangesFocus=True)
        self._browse, self._notes = browse, browse.library.notes
        self._worker = browse.app.worker(self)
        self._photo: int | None = None
        self._saved = ""
        self.setAccessibleName(_("Note"))
        self.viewport().setAcceptDrops(False)  # The window takes them.
        self.setAcceptDrops(False)
        self.document().setDocumentMargin(1)
        self.document().documentLayout().documentSizeChanged.connect(self.updateGeometry)
        self.setSizePolicy(QtWidgets.QSizePolicy.Policy.Preferred, QtWidgets.QSizePolicy.Policy.Fixed)
        self.hide()
        browse.app.library_changed.connect(self._load)

    def show_photo(self, photo: int | None) -> None:
        if photo != self._photo:
            self.save()
            self._photo = photo
            self._set_text("")
            self.setReadOnly(True)  # Until the note has loaded, or typing would replace it.
            self.setVisible(photo is not None)
            self._load()

    def save(self) -> None:
        if self._photo is not None and (text := self.toPlainText().strip()) != self._saved:
            self._saved = text
            self._worker.cancel()
            self._browse.edits.apply(partial(self._notes.set, [self._photo], text))

    def sizeHint(self) -> QSize:
        lines = min(max(round(self.document().size().height()), 1), _MAX_NOTE_LINES)
        margins = self.contentsMargins()
        return QSize(100, lines * self.fontMetrics().lineSpacing() + margins.top() + margins.bottom() + 4)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        if event.key() in ENTER_KEYS and not event.modifiers() & _SHIFT:
            self.save()
        else:
            super().keyPressEvent(event)

    def focusOutEvent(self, event: QtGui.QFocusEvent) -> None:
        self.save()
        super().focusOutEvent(event)

    def _load(self) -> None:
        self._worker.cancel()
        if (photo := self._photo) is not None:
            self._worker.latest(lambda _task: self._notes.of([photo])[0], self._on_loaded)

    def _on_loaded(self, text: str) -> None:
        self.setReadOnly(False)
        if text != self._saved == self.toPlainText().strip():  # Never over what is being typed.
            self._set_text(text)

    def _set_text(self, text: str) -> None:
        self._saved = text
        self.setPlainText(text)
