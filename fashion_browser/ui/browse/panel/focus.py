"""Which part of a garment to search for, and how much colour counts."""

from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QSlider, QWidget

from fashion_browser.garments import PARTS
from fashion_browser.imaging.overlay import PART_COLOURS
from fashion_browser.translation import N_, _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.state.pieces import piece_ref, piece_with_part
from fashion_browser.ui.controls.chip import Chip
from fashion_browser.ui.controls.flow_layout import FlowLayout
from fashion_browser.ui.widgets import Label, column, container, named, row
from fashion_browser.wording import label_title

_PARTS = {
    "collar": N_("The collar"),
    "sleeve": N_("The sleeve"),
    "waistline": N_("The waistline"),
    "hem": N_("The hem"),
}
_SETTLE_MILLISECONDS = 60


class FocusControls(QWidget):
    def __init__(self, browse: Browse) -> None:
        super().__init__()
        self._navigator, self._photo, commands = browse.navigator, browse.photo, browse.commands
        self.chips: dict[str, Chip] = {}
        flow = FlowLayout(spacing=4)
        line = row(Label(_("Part"), "muted"), flow)
        line.setStretch(1, 1)
        self._parts = container(line)
        for number, part in enumerate(PARTS, 1):
            search, hint = partial(self.search_part, part), _("Find garments in which this part is alike")
            self.chips[part] = Chip(label_title(part), search, swatch=PART_COLOURS[part], hint=hint)
            flow.addWidget(self.chips[part])
            commands.add(
                "search/parts",
                commands.when(partial(self._offers, part), _(_PARTS[part]), search, f"Alt+{number}"),
            )
        self.weight = named(QSlider(Qt.Orientation.Horizontal), _("Cut against colour"))
        self.weight.setToolTip(_("What counts more in the search"))
        self.weight.setMaximum(20)
        self.weight.setPageStep(5)
        self._weighing = container(row(Label(_("Cut"), "muted"), self.weight, Label(_("Colour"), "muted")))
        self.setLayout(column(self._parts, self._weighing, spacing=6))
        settle = QTimer(self, singleShot=True, interval=_SETTLE_MILLISECONDS)
        settle.timeout.connect(self._weigh)
        self.weight.valueChanged.connect(lambda: settle.start())
        browse.photo.changed.connect(self._follow)
        browse.navigator.changed.connect(self._follow_weight)

    def search_part(self, part: str) -> None:
        """Choosing the part again returns to the garment."""
        photo = self._photo
        if photo.source is not None and photo.whole:
            index = (
                piece_with_part(photo.whole, part) if photo.chosen is None and not photo.box else photo.chosen
            )
            piece = None if index is None else piece_ref(photo.whole, index)
            whole = bool(photo.pieces) and not (piece or photo.box)
            chosen = None if part == self._navigator.place.part else part
            self._navigator.search_photo(
                photo.source, box=photo.box, piece=piece, whole_look=whole, part=chosen
            )

    def _offers(self, part: str) -> bool:
        return self._photo.shown is not None and self._photo.shown.part_box(part) is not None

    def _weigh(self) -> None:
        self._navigator.amend(colour_weight=self.weight.value() / self.weight.maximum())

    def _follow_weight(self) -> None:
        self.weight.blockSignals(True)
        self.weight.setValue(round(self._navigator.place.colour_weight * self.weight.maximum()))
        self.weight.blockSignals(False)

    def _follow(self) -> None:
        place, offered = self._navigator.place, [*filter(self._offers, PARTS)]
        for part, chip in self.chips.items():
            chip.strong = part == place.part
            chip.setVisible(part in offered)
            chip.update()
        self._parts.setVisible(bool(offered))
        self._weighing.setVisible(place.photo is not None)
        self._weighing.setEnabled(place.part is None)
        self.setVisible(bool(offered) or place.photo is not None)
