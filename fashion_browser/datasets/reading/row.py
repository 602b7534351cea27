"""One annotation as a reader finds it, with its labels by name."""

from dataclasses import dataclass, field
from pathlib import Path

from fashion_browser.datasets.answers import Answer
from fashion_browser.datasets.dataset import UNKNOWN, Keypoints
from fashion_browser.datasets.outline import Outline
from fashion_browser.garments import Box

Landmarks = dict[int, tuple[float, float, int]]  # By slot: x, y and Visibility.


@dataclass(slots=True)
class Row:
    path: Path
    record: tuple[int, int, int] = (0, 0, UNKNOWN)  # As in `Dataset.records`.
    file: Path | None = None  # With `line`, where to send the user for a problem.
    line: int | None = None
    split: str = ""
    id: str = ""
    category: str = ""
    answers: dict[str, Answer] = field(default_factory=dict)  # A group that is left out is unknown.
    box: Box | None = None
    outline: Outline | None = None
    landmarks: Landmarks | None = None
    keypoints: Keypoints | None = None
    model_labelled: bool = False
    item: str = ""
    columns: dict[str, str] = field(default_factory=dict)
