"""card.json: what a model is, what shaped it, and the checksums of its files."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError, model_validator

from fashion_browser import vocabulary
from fashion_browser.errors import ModelError
from fashion_browser.files import write_atomically
from fashion_browser.garments import FOUND_KINDS, LANDMARKS, PARTS, LabelSchema
from fashion_browser.imaging.colours import HISTOGRAM_SIZE
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.translation import _

FORMAT_VERSION = 1
CARD_FILE = "card.json"
BACKBONE_FILE = "backbone.onnx"  # Only where the model doesn't use the shared SigLIP.
LANDMARKS_FILE = "locator.onnx"
CLASSIFIER_FILE = "classifier.onnx"
SEARCH_FILE = "search.npz"
SUBJECTS_FILE = "gate.npz"  # Only where the model can tell garments from other things.
COLOURS_FILE = "colours.npz"  # Only beside the vocabulary's labels.
CLASS_FINDER_FILE = "finder.onnx"  # Only where the model finds a user's classes.
LEARNED_FILE = "learned.npz"  # Which photos it learned from. Format 1 lacks it.
MODEL_FILES = (
    BACKBONE_FILE,
    LANDMARKS_FILE,
    CLASSIFIER_FILE,
    SEARCH_FILE,
    SUBJECTS_FILE,
    COLOURS_FILE,
    CLASS_FINDER_FILE,
    LEARNED_FILE,
)


@dataclass(frozen=True)
class VectorLayout:
    """The blocks of a stored vector, in order.

    `pooled` is the backbone's own summary of the picture. `garment` is its tokens averaged under the
    garment's mask, and each `part` those at a pair of landmarks. Then come `presence` and `colour`.
    """

    pooled_size: int
    garment_size: int
    part_size: int

    @property
    def pooled(self) -> slice:
        return slice(0, self.pooled_size)

    @property
    def garment(self) -> slice:
        return slice(self.pooled.stop, self.pooled.stop + self.garment_size)

    def part(self, name: str) -> slice:
        start = self.garment.stop + PARTS.index(name) * self.part_size
        return slice(start, start + self.part_size)

    @property
    def parts(self) -> slice:
        return slice(self.garment.stop, self.part(PARTS[-1]).stop)

    @property
    def presence(self) -> slice:
        """The block that holds, for each landmark, the probability that the garment shows it."""
        return slice(self.parts.stop, self.parts.stop + len(LANDMARKS))

    @property
    def learned(self) -> slice:
        """The blocks that the network gives, which are all that a classifier reads."""
        return slice(0, self.presence.stop)

    @property
    def colour(self) -> slice:
        return slice(self.presence.stop, self.presence.stop + HISTOGRAM_SIZE)

    @property
    def size(self) -> int:
        return self.colour.stop


class BackboneInfo(BaseModel):
    name: str
    source: str = ""
    revision: str = ""
    checksum: str = ""
    has_text: bool = False  # The pooled vector lies in the text encoder's space.


class Calibration(BaseModel):
    """What was fitted on validation photos. The classifier graph already applies the temperatures."""

    temperatures: dict[str, float] = {}
    thresholds: list[float] = []  # For each attribute; unused in one-of-N groups.
    other_categories: list[str] = []  # Categories that aren't garments, such as a user's "Shoes".


class FoundClasses(BaseModel):
    """How the classes that a model finds relate to the kinds that the shipped piece head outlines."""

    # For each category, those that its boxes hold, commonest first. A new class has none.
    kinds: list[list[str]]
    boxed_kinds: list[str]  # Those whose pieces mostly had a box.


class TrainingRecord(BaseModel):
    data: list[str] = []
    photos: int = 0
    loss: str = ""
    seed: int = 0
    fine_tuned: bool = False
    fingerprint: str = ""  # Of the photos, labels and split.
    settings: dict[str, str | int | bool | None] = {}


class ModelCard(BaseModel):
    format_version: int = FORMAT_VERSION
    name: str
    description: str = ""
    backbone: BackboneInfo
    preprocessing: Preprocessing
    labels: LabelSchema
    vocabulary: bool = False  # Its labels are the vocabulary's, and follow its rules.
    layout: VectorLayout
    calibration: Calibration = Calibration()
    finding: FoundClasses | None = None  # Only where the model draws boxes round a user's classes.
    training: TrainingRecord = TrainingRecord()
    terms: list[str] = []  # Limits on use, inherited from everything that shaped the model.
    scores: dict[str, float] = {}
    files: dict[str, str] = {}  # SHA-256 by file name.

    @model_validator(mode="after")
    def _finding_fits(self) -> Self:
        if self.finding and (
            len(self.finding.kinds) != len(self.labels.categories)
            or set(self.finding.boxed_kinds) - (held := set().union(*self.finding.kinds))
            or held - set(FOUND_KINDS)
        ):
            raise ValueError("The finder's classes aren't the model's.")
        return self

    @property
    def is_on_frozen_siglip(self) -> bool:
        return BACKBONE_FILE not in self.files and self.preprocessing == Preprocessing()

    @property
    def is_under_deepfashions_terms(self) -> bool:
        """Only such a model may run the shipped heads that learned from non-commercial data."""
        return any("DeepFashion" in terms for terms in self.terms)

    def worth_showing(self, attributes: Collection[str]) -> list[str]:
        """Returns the attributes without those that others imply, and the vocabulary's that tell nothing."""
        labels, users = vocabulary.labels(), () if self.vocabulary else self.labels.attributes
        telling = [
            name for name in attributes if name in users or not (name in labels and labels[name].quiet)
        ]
        return vocabulary.narrowest(telling)


def read_card(folder: Path) -> ModelCard:
    try:
        fields = json.loads((folder / CARD_FILE).read_bytes())
        if fields["format_version"] > FORMAT_VERSION:
            raise ModelError(
                _("The model in {folder} needs a newer Fashion Browser; update the program.", folder=folder)
            )
        return ModelCard.model_validate(fields)
    except (FileNotFoundError, NotADirectoryError) as error:
        raise ModelError(
            _("{folder} is not a model; choose a folder that has a card.json.", folder=folder)
        ) from error
    except (OSError, ValueError, LookupError, TypeError, ValidationError) as error:
        raise damaged(folder, CARD_FILE) from error


def write_card(folder: Path, card: ModelCard) -> None:
    write_atomically(folder / CARD_FILE, card.model_dump_json(indent=1).encode() + b"\n")


def damaged(folder: Path, name: str) -> ModelError:
    """Returns the error for a model whose file is missing or changed."""
    return ModelError(
        _(
            "The model in {folder} is damaged ({name} is missing or changed); "
            "copy or train it again, or choose another model.",
            folder=folder,
            name=name,
        )
    )
