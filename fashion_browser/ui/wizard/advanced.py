"""The settings that most users leave alone."""

from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFormLayout, QSpinBox, QWidget

from fashion_browser.jobs.job import AS_IN_THE_PAPER, BACKBONES, LOSSES, TrainingJob
from fashion_browser.translation import N_, _
from fashion_browser.ui.widgets import choice_box, choose, named, row

_TITLES = {
    "cost-sensitive": N_("Cost-sensitive (w1 + w2)"),
    "bce": N_("Plain BCE"),
    "weighted": N_("BCE, weighted by inverse frequency"),
    "focal": N_("Focal"),
    "w1": N_("w1 alone (rarity)"),
    "w2": N_("w2 alone (difficulty)"),
    "siglip": N_("SigLIP (searches by words too)"),
    "resnet50": N_("ResNet-50"),
    "resnet18": N_("ResNet-18"),
    "vgg16": N_("VGG-16 (the paper's)"),
    "tiny": N_("Tiny (random, only for a trial)"),
}


class AdvancedSettings(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.loss, self.backbone = (
            choice_box(_("Loss"), _titled(LOSSES)),
            choice_box(_("Backbone"), _titled(BACKBONES)),
        )
        choose(self.loss, TrainingJob.model_fields["loss"].default)
        self.epochs, self.seed = _number(_("Epochs"), 0, 10_000), _number(_("Seed"), 0, 2**31 - 1)
        self.cache_limit = _number(_("Feature cache limit"), 1, 100_000)
        self.epochs.setSpecialValueText(_("Automatic"))
        self.cache_limit.setSuffix(" GB")
        self.cache_limit.setValue(TrainingJob.model_fields["cache_limit_gb"].default)
        left, right = QFormLayout(), QFormLayout()
        for box in (self.loss, self.backbone):
            left.addRow(box.accessibleName(), box)
            box.currentIndexChanged.connect(self.changed)
        for number in (self.epochs, self.seed, self.cache_limit):
            right.addRow(number.accessibleName(), number)
            number.valueChanged.connect(self.changed)
        self.setLayout(row(left, right, spacing=24))

    def prefer(self, backbone: str, *, as_in_paper: bool) -> None:
        choose(
            self.backbone, backbone if backbone in BACKBONES else TrainingJob.model_fields["backbone"].default
        )
        for name, box in (("backbone", self.backbone), ("loss", self.loss)):
            box.setEnabled(not as_in_paper)
            if as_in_paper:
                choose(box, AS_IN_THE_PAPER[name])

    def values(self) -> dict[str, Any]:
        """Fields of TrainingJob."""
        return {
            "loss": self.loss.currentData(),
            "backbone": self.backbone.currentData(),
            "epochs": self.epochs.value() or None,
            "seed": self.seed.value(),
            "cache_limit_gb": self.cache_limit.value(),
        }


def _titled(names: tuple[str, ...]) -> dict[str, str]:
    return {name: _(_TITLES.get(name, name)) for name in names}


def _number(name: str, least: int, most: int) -> QSpinBox:
    box = named(QSpinBox(), name)
    box.setRange(least, most)
    return box
