"""The settings that most users leave alone."""

from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFormLayout, QSpinBox, QWidget

from fashion_browser.jobs.job import BACKBONES, LOSSES, TrainingJob
from fashion_browser.ui.widgets import choice_box, choose, named, row

_TITLES = {
    "cost-sensitive": "Cost-sensitive (w1 + w2)",
    "bce": "Plain BCE",
    "weighted": "BCE, weighted by inverse frequency",
    "focal": "Focal",
    "w1": "w1 alone (rarity)",
    "w2": "w2 alone (difficulty)",
    "siglip": "SigLIP (searches by words too)",
    "resnet50": "ResNet-50",
    "resnet18": "ResNet-18",
    "vgg16": "VGG-16 (the paper's)",
    "tiny": "Tiny (random, only for a trial)",
}


class AdvancedSettings(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.loss, self.backbone = (
            choice_box("Loss", _titled(LOSSES)),
            choice_box("Backbone", _titled(BACKBONES)),
        )
        choose(self.loss, TrainingJob.model_fields["loss"].default)
        self.epochs, self.seed = _number("Epochs", 0, 10_000), _number("Seed", 0, 2**31 - 1)
        self.cache_limit = _number("Feature cache limit", 1, 100_000)
        self.epochs.setSpecialValueText("Automatic")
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

    def prefer_backbone(self, name: str) -> None:
        choose(self.backbone, name if name in BACKBONES else "siglip")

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
    return {name: _TITLES.get(name, name) for name in names}


def _number(name: str, least: int, most: int) -> QSpinBox:
    box = named(QSpinBox(), name)
    box.setRange(least, most)
    return box
