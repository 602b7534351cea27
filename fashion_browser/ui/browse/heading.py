"""What the grid shows, in words, and the filters in force."""

from functools import partial

from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QMenu, QWidget

from fashion_browser.garments import display_name
from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.library.query import Sort
from fashion_browser.library.records import Board
from fashion_browser.ui.browse.found import Found
from fashion_browser.ui.browse.navigator import Navigator
from fashion_browser.ui.browse.place import Facet, Place
from fashion_browser.ui.controls.chip import Chip
from fashion_browser.ui.controls.flow_layout import FlowLayout
from fashion_browser.ui.widgets import ElidedLabel, Label, button, column, container, counted, named, row

SORTS: dict[Sort, str] = {
    "folder": "Folder order",
    "name": "Name",
    "newest": "Newest first",
    "oldest": "Oldest first",
    "added": "Recently added",
    "largest": "Largest first",
    "colour": "Colour",
}
_LISTED: tuple[Facet, ...] = ("categories", "attributes", "tags", "colours")


class Heading(QWidget):
    def __init__(self, navigator: Navigator) -> None:
        super().__init__()
        self._navigator = navigator
        self.title, self.count = ElidedLabel(role="heading"), Label(role="muted")
        self.sort_menu = QMenu("Sort by", self)
        group = QActionGroup(self)
        self.sorts = {sort: self.sort_menu.addAction(text) for sort, text in SORTS.items()}
        for sort, action in self.sorts.items():
            action.setCheckable(True)
            action.triggered.connect(lambda _=False, sort=sort: navigator.amend(sort=sort))
            group.addAction(action)
        self._sort = named(button("", lambda: None, "quiet", "sort-ascending"), "Sort by")
        self._sort.setMenu(self.sort_menu)
        self._shown: tuple[Place, Board | None] | None = None
        self.chips: list[Chip] = []
        self._flow = FlowLayout(spacing=5)
        self._filters = container(self._flow)
        line = container(row(self.title, self.count, None, self._sort, spacing=10))
        line.setFixedHeight(self._sort.sizeHint().height())
        self.setLayout(column(line, self._filters, spacing=4))

    def show_place(self, board: Board | None) -> None:
        place = self._navigator.place
        if (place, board) == self._shown:
            return
        self._shown = place, board
        self.title.setText(_title(place, board))
        self._sort.setVisible(not (place.is_search or place.duplicates))
        self._sort.setText("Board order" if board and place.sort == "folder" else SORTS[place.sort])
        self.sort_menu.setEnabled(not self._sort.isHidden())
        self.sorts[place.sort].setChecked(True)
        self._flow.clear()
        self.chips = self._chips(place, board)
        for chip in self.chips:
            self._flow.addWidget(chip)
        if len(self.chips) > 1:
            self._flow.addWidget(button("Clear filters", self._navigator.clear_filters, "link"))
        self._filters.setVisible(bool(self.chips))

    def show_found(self, found: Found) -> None:
        if not (len(found.ids) or found.total):
            self.count.clear()
        elif found.groups is not None:
            self.count.setText(f"{counted(len(found.ids), 'photo')} in {counted(len(found.exact), 'group')}")
        elif not found.place.is_search:
            self.count.setText(counted(len(found.ids), "photo"))
        elif found.searched < found.total:
            self.count.setText(f"searched {found.searched:,} of {found.total:,}")
        else:
            self.count.setText(f"searched {counted(found.total, 'photo')}")

    def _chips(self, place: Place, board: Board | None) -> list[Chip]:
        navigator, filters, chips = self._navigator, place.filters, []

        def add(
            label: str, remove: partial[None], icon: str | None = None, swatch: str | None = None
        ) -> None:
            chips.append(
                Chip(label, remove, icon=icon, swatch=swatch, strong=True, remove=remove, hint="Remove")
            )

        if place.colour:
            add(f"like {place.colour.hex}", partial(navigator.go, colour=None), swatch=place.colour.hex)
        if place.is_search:  # Otherwise the title names them.
            for folder in filters.folders:
                add(folder.name, partial(navigator.toggle, "folders", folder), "folder")
            if board:
                add(board.name, partial(navigator.filter, board=None), "bookmark-simple")
        for facet in _LISTED:
            for name in sorted(getattr(filters, facet)):
                label, swatch = name if facet == "tags" else display_name(name), FAMILIES.get(name, [None])[0]
                add(
                    label,
                    partial(navigator.toggle, facet, name),
                    swatch=swatch if facet == "colours" else None,
                )
        return chips


def _title(place: Place, board: Board | None) -> str:
    if place.photo is not None:
        title = (
            f"Similar {place.part}s"
            if place.part
            else "Similar to the box"
            if place.box
            else "Similar garments"
        )
        return f"{title}, but “{place.words}”" if place.words else title
    if place.words:
        return f"“{place.words}”"
    if place.colour:
        return f"Garments in this {place.colour.family}"
    if place.duplicates or board:
        return board.name if board else "Duplicates"
    return ", ".join(folder.name or str(folder) for folder in place.filters.folders) or "All photos"
