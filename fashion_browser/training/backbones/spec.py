"""All that the trainer needs to know about a backbone."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from torch import nn

from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference.card import BackboneInfo
from fashion_browser.training.landmarks.locator import Locator
from fashion_browser.training.tags.classifier import ClassifierShape

IMAGENET = Preprocessing(
    cell=32, follow_shape=False, mean=(0.485, 0.456, 0.406), spread=(0.229, 0.224, 0.225)
)


@dataclass(frozen=True)
class SharedGraph:
    """A frozen backbone that the app has already, so that a model carries no graph of its own."""

    info: BackboneInfo
    preprocessing: Preprocessing
    files: tuple[Path, ...]  # What every model on it copies into its folder.


@dataclass(frozen=True)
class BackboneSpec:
    """`build` takes the published weights, or None for random ones.

    Its module takes pixels, and returns tokens as (photos, rows, columns, channels) and pooled vectors.
    """

    build: Callable[[Path | None], nn.Module]
    preprocessing: Preprocessing
    channels: int
    pooled_size: int
    part_channels: int
    fine_tuning_rate: float  # As a share of the heads' learning rate.
    landmark_epochs: int = 12
    shrink: int = 1
    int8: bool = False  # Whether it runs in eight bits when frozen.
    shared: SharedGraph | None = None
    classifier: ClassifierShape = field(default_factory=ClassifierShape)

    def new_locator(self) -> Locator:
        return Locator(self.channels, self.pooled_size, self.part_channels, self.shrink)
