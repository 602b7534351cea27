"""The heatmap's opacity, and a switch for each landmark."""

from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QSlider, QWidget

from fashion_browser.garments import LANDMARKS
from fashion_browser.translation import _
from fashion_browser.ui.browse.shared.open_photo_view import OpenPhotoView
from fashion_browser.ui.widgets import Label, button, named, row
from fashion_browser.wording import label_title


class OverlayControls(QWidget):
    def __init__(self, view: OpenPhotoView) -> None:
        super().__init__()
        self._view = view
        self.opacity = named(QSlider(Qt.Orientation.Horizontal), _("Heatmap opacity"))
        self.opacity.setMaximum(100)
        self.opacity.setSingleStep(5)
        self.opacity.setValue(round(100 * view.heatmap_opacity))
        self.opacity.valueChanged.connect(lambda value: view.set_heatmap_opacity(value / 100))
        self.menu = QMenu(_("Landmarks"), self)
        self.names = self._switch(_("Show names"))
        self.outfit_names = self._switch(_("Show names on outfits too"), on=False)
        self.menu.addSeparator()
        self.switches = {name: self._switch(label_title(name)) for name in LANDMARKS}
        opener = button(_("Landmarks"), lambda: None, "quiet")
        opener.setMenu(self.menu)
        self.setLayout(row(Label(_("Heatmap"), "muted"), self.opacity, opener))
        view.photo.changed.connect(self._offer_switches)

    def save_state(self) -> dict[str, Any]:
        return {
            "opacity": self.opacity.value(),
            "names": self.names.isChecked(),
            "outfit_names": self.outfit_names.isChecked(),
            "hidden": [*self._view.hidden],
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        self.opacity.setValue(state.get("opacity", self.opacity.value()))
        self.names.setChecked(state.get("names", True))
        self.outfit_names.setChecked(state.get("outfit_names", False))
        for name, switch in self.switches.items():
            switch.setChecked(name not in state.get("hidden", ()))

    def _switch(self, text: str, *, on: bool = True) -> QAction:
        action = self.menu.addAction(text)
        action.setCheckable(True)
        action.setChecked(on)
        action.toggled.connect(self._apply)
        return action

    def _apply(self) -> None:
        self._show_names()
        self._view.hide_landmarks([name for name, switch in self.switches.items() if not switch.isChecked()])

    def _show_names(self) -> None:
        """On an outfit they would cover the other pieces."""
        in_the_way = len(self._view.photo.pieces) > 1 and not self.outfit_names.isChecked()
        self._view.set_names_shown(self.names.isChecked() and not in_the_way)

    def _offer_switches(self) -> None:
        self._show_names()
        if analysis := self._view.photo.shown:
            for landmark in analysis.landmarks:
                self.switches[landmark.name].setEnabled(analysis.garment and landmark.visible)
