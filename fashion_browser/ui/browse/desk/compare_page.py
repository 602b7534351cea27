"""Season against season: choosing the two, and their sheet."""

from PySide6.QtWidgets import QComboBox, QStackedLayout

from fashion_browser.desk.comparison.comparison import Contrast, contrast
from fashion_browser.desk.comparison.sheet import Mark
from fashion_browser.desk.comparison.sides import Side, all_sides
from fashion_browser.library.query import Filters
from fashion_browser.library.records import SkippedFile
from fashion_browser.progress import Progress
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.shared.views import MiddleView
from fashion_browser.ui.browse.state.place import Place
from fashion_browser.ui.comparison.painting import export_contrast
from fashion_browser.ui.comparison.sheet_view import SheetView
from fashion_browser.ui.context import sentence_for
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import (
    EmptyState,
    Label,
    button,
    choice_box,
    column,
    icon_button,
    row,
    scrolling,
)

_ICONS = {"folder": "folder", "board": "bookmark-simple", "search": "magnifying-glass"}


class ComparePage(MiddleView):
    def __init__(self, browse: Browse) -> None:
        super().__init__()
        self._browse, self._library = browse, browse.context.library
        self._worker = browse.context.worker(self)
        self._listing: Task | None = None
        self._sides: dict[str, Side] = {}
        self._chosen = ["", ""]  # Keys.
        self.choices = [self._choice(_("First")), self._choice(_("Second"))]
        self.sheet, self.progress = SheetView(self._library), ProgressStrip()
        self.progress.setContentsMargins(24, 4, 24, 4)
        self.empty, self._scroll = EmptyState("scales", ""), scrolling(self.sheet)
        self.export_button = button(_("Export as PDF…"), self.export, "quiet", "export")
        swap = icon_button("arrows-left-right", _("Swap the two"), lambda: self.choose(self._chosen[::-1]))
        bar = row(
            Label(_("Compare"), "heading"),
            8,
            self.choices[0],
            swap,
            self.choices[1],
            None,
            self.export_button,
        )
        bar.setContentsMargins(24, 10, 14, 6)
        self._middle = QStackedLayout()
        self._middle.addWidget(self.empty)
        self._middle.addWidget(self._scroll)
        self.setLayout(column(bar, self.progress, self._middle, spacing=0))
        self.setFocusProxy(self.sheet)
        self.progress.cancelled.connect(lambda: self.choose([self._chosen[0], ""]))
        self.sheet.opened.connect(self._open)
        self.sheet.reached.connect(lambda at: self._scroll.ensureVisible(round(at.x()), round(at.y())))
        self._show(None)

    def show_place(self, place: Place) -> None:
        self.refresh()

    def refresh(self) -> None:
        """After a comparison in hand, or none would end while photos keep arriving."""
        if self._listing:
            self._listing.cancel()
        self._listing = self._worker.queue(lambda _task: all_sides(self._library), self._list)

    def save_state(self) -> dict[str, list[str]]:
        return {"sides": self._chosen}

    def restore_state(self, state: dict[str, list[str]]) -> None:
        self._chosen = [*state.get("sides", ()), "", ""][:2]

    def shut_down(self) -> None:
        self.sheet.loader.close()

    def export(self) -> None:
        exports, shown = self._browse.exports, self.sheet.contrast
        if shown and (out := exports.ask_path(_("Export the comparison"), shown.title, ".pdf")):

            def write(_progress: Progress) -> list[SkippedFile]:
                export_contrast(self._library, shown, out, force=True)
                return []

            exports.run(write, _("Saved {name}.").format(name=out.name), out)

    def _choice(self, name: str) -> QComboBox:
        box = choice_box(name, {})
        box.setPlaceholderText(_("Choose…"))
        box.setSizeAdjustPolicy(box.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.setMinimumContentsLength(24)
        box.activated.connect(lambda: self.choose([one.currentData() or "" for one in self.choices]))
        return box

    def _list(self, sides: list[Side]) -> None:
        if [side.key for side in sides] != list(self._sides):
            for box in self.choices:
                box.clear()
                for side in sides:
                    box.addItem(theme.icon(_ICONS[side.source], "muted"), side.full_name, side.key)
        self._sides = {side.key: side for side in sides}
        self._compare()

    def choose(self, keys: list[str]) -> None:
        self._chosen = keys
        self._show(None)
        self._compare()

    def _compare(self) -> None:
        for box, key in zip(self.choices, self._chosen, strict=True):
            box.setCurrentIndex(box.findData(key))
        first, second = map(self._sides.get, self._chosen)
        if not (first and second):
            self._worker.cancel()
            self._show(None)
            return
        if self.sheet.contrast is None:
            self.progress.start(_("Comparing"))
        self._worker.latest(
            lambda task: contrast(self._library, first, second, task.progress),
            self._show,
            failed=self._fail,
            progress=self.progress.advance,
        )

    def _show(self, found: Contrast | None) -> None:
        self.progress.finish()
        self.sheet.show_contrast(found)
        self.export_button.setEnabled(found is not None)
        self.empty.set_message(
            _("Season against season"),
            _("Choose two folders, boards or saved searches above, and see what sets them apart."),
        )
        self._middle.setCurrentWidget(self._scroll if found else self.empty)

    def _fail(self, error: Exception) -> None:
        self._show(None)
        self.empty.set_message(_("These can't be compared yet"), sentence_for(error))

    def _open(self, link: Mark) -> None:
        assert link.photos is not None
        navigator = self._browse.navigator
        navigator.visit(navigator.place.afresh(filters=Filters(photos=frozenset(link.photos.tolist()))))
