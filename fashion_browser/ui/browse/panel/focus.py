"""Which part or region of a photo to search for, and how much colour counts."""

from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QSlider, QWidget

from fashion_browser.garments import PARTS, Box
from fashion_browser.imaging.markers import PART_COLOURS
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.controls.chip import Chip
from fashion_browser.ui.controls.flow_layout import FlowLayout
from fashion_browser.ui.widgets import ElidedLabel, Label, column, container, named, row

OUTFIT = ("top", "bottom")
_SETTLE_MILLISECONDS = 60


class FocusControls(QWidget):
    def __init__(self, browse: Browse) -> None:
        super().__init__()
        navigator, subject, commands = browse.navigator, browse.photo, browse.commands
        self._navigator, self._subject = navigator, subject
        self._outfit: dict[str, Box] = {}  # Of the whole photo, so it stays on offer once one is chosen.
        self.chips = {"whole": Chip("Whole", self.search_whole, hint="Find garments like the whole photo")}
        for name in OUTFIT:
            hint = f"Search for just the {name} of this outfit"
            self.chips[name] = Chip(name.capitalize(), partial(self.search_outfit, name), hint=hint)
        for part in PARTS:
            hint, search = f"Find garments with a similar {part}", partial(self.search_part, part)
            self.chips[part] = Chip(part.capitalize(), search, swatch=PART_COLOURS[part], hint=hint)
        flow = FlowLayout(spacing=4)
        self.weight = named(QSlider(Qt.Orientation.Horizontal), "Cut against colour")
        self.weight.setToolTip("What counts more in the search")
        self.weight.setMaximum(20)
        self.weight.setPageStep(5)
        self._weighing = container(row(Label("Cut", "muted"), self.weight, Label("Colour", "muted")))
        self._hint = ElidedLabel("or drag a box on the photo", "caption")
        regions = (self.chips[name] for name in ("whole", *OUTFIT))
        first_line = row(Label("Find similar", "section"), 2, *regions, self._hint, None, spacing=4)
        self.setLayout(column(first_line, flow, self._weighing, spacing=6))
        for part in PARTS:
            flow.addWidget(self.chips[part])
        settle = QTimer(self, singleShot=True, interval=_SETTLE_MILLISECONDS)
        settle.timeout.connect(self._weigh)
        self.weight.valueChanged.connect(lambda: settle.start())
        subject.changed.connect(self._follow)
        navigator.changed.connect(self._follow_weight)
        self._follow_weight()
        for number, name in enumerate(("whole", *PARTS, *OUTFIT)):
            chip = self.chips[name]
            commands.add(
                "search/focus",
                commands.when(partial(self.offers, name), chip.label, chip.click, f"Alt+{number}"),
            )

    def offers(self, name: str) -> bool:
        analysis = self._subject.analysis
        if name in PARTS:
            return analysis is not None and analysis.part_box(name) is not None
        return name in self._outfit if name in OUTFIT else self._subject.source is not None

    def search_whole(self) -> None:
        self.search_box(None)

    def search_box(self, box: Box | None) -> None:
        if self._subject.source is not None:
            self._navigator.search_photo(self._subject.source, box)

    def search_outfit(self, name: str) -> None:
        self.search_box(self._outfit.get(name))

    def search_part(self, part: str) -> None:
        """Choosing the part again returns to the garment."""
        if self._subject.source is not None:
            chosen = None if part == self._navigator.place.part else part
            self._navigator.search_photo(self._subject.source, self._subject.box, chosen)

    def _weigh(self) -> None:
        self._navigator.amend(colour_weight=self.weight.value() / self.weight.maximum())

    def _follow_weight(self) -> None:
        self.weight.blockSignals(True)
        self.weight.setValue(round(self._navigator.place.colour_weight * self.weight.maximum()))
        self.weight.blockSignals(False)
        self._follow()

    def _follow(self) -> None:
        subject, place = self._subject, self._navigator.place
        if subject.box is None or subject.decoded is None:
            self._outfit = subject.analysis.outfit if subject.analysis and subject.box is None else {}
        chosen = {place.part, *(name for name, box in self._outfit.items() if box == place.box)}
        if place.photo is not None and not (place.part or place.box):
            chosen.add("whole")
        for name, chip in self.chips.items():
            chip.strong = name in chosen
            chip.setVisible(self.offers(name))
            chip.update()
        self._hint.setVisible(not self._outfit)
        self._weighing.setVisible(place.photo is not None)
        self._weighing.setEnabled(place.part is None)
