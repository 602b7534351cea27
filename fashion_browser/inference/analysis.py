"""A photo's analysis: its tags and features, as names and pixels."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.garments import (
    CLOTHES,
    LANDMARKS,
    PART_LANDMARKS,
    TYPE_LANDMARKS,
    Box,
    GarmentType,
    LabelSchema,
)
from fashion_browser.imaging.colours import Colour
from fashion_browser.inference.features import Features

if TYPE_CHECKING:
    from fashion_browser.inference.card import ModelCard
    from fashion_browser.inference.tags import Predictions

_LISTED_CATEGORIES = 5
_SURE_CATEGORY = 0.25
_SURE_LANDMARKS = 0.5
# Landmarks lie on a garment's edge, so a square centred on them is half backdrop.
_TOWARDS_THE_CLOTH = {"collar": 0.4, "sleeve": -0.3, "waistline": 0.3, "hem": -0.4}


@dataclass(frozen=True)
class Category:
    """One of the model's categories, and its probability."""

    name: str
    score: float


@dataclass(frozen=True)
class Attribute:
    name: str
    group: str
    score: float
    present: bool


@dataclass(frozen=True)
class Landmark:
    name: str
    x: float
    y: float
    score: float
    visible: bool


@dataclass(frozen=True, eq=False)
class Analysis:
    """What a model makes of a photo or a piece.

    Coordinates are pixels of the upright photo. Every list is filled, even where there is no garment.
    """

    width: int
    height: int
    crop: Box  # The part of the photo that the network saw, and that the heatmaps cover.
    garment: bool  # It shows clothes, and not an accessory or something else. Only clothes have landmarks.
    tagged: bool  # Its category and attributes apply. A model may tag things that aren't garments.
    unsure: bool  # The model is in doubt, so a box drawn round one garment would help.
    categories: tuple[Category, ...]  # The best five, best first.
    attributes: tuple[Attribute, ...]  # All, in the schema's order.
    shown_attributes: tuple[Attribute, ...]  # Those that are present and worth showing.
    landmarks: tuple[Landmark, ...]
    outfit: dict[str, Box]  # "top" and "bottom" where the photo shows both; otherwise empty.
    features: Features
    pieces: tuple["Piece", ...] = ()  # Most prominent first.
    swatch: bool = False  # It shows only cloth or a print, which a search then goes by.

    @property
    def heatmaps(self) -> np.ndarray:
        return self.features.heatmaps

    @property
    def colours(self) -> tuple[Colour, ...]:
        """The most prominent piece's colours, since its mask keeps skin out."""
        return self.features.main.colours

    def part_box(self, part: str) -> Box | None:
        """Returns a square round the part, for showing it enlarged, or None where the garment has none."""
        pair = [self.landmarks[index] for index in PART_LANDMARKS[part] if self.landmarks[index].visible]
        if not (self.garment and pair):
            return None
        if part == "sleeve":  # Cuffs lie far apart, with the whole garment between them.
            pair = [max(pair, key=lambda landmark: landmark.score)]
        points = np.array([(landmark.x, landmark.y) for landmark in pair])
        reach = max(0.65 * np.ptp(points, axis=0).max(), 0.16 * max(self.crop.width, self.crop.height))
        x, y = points.mean(axis=0) + np.array([0, reach * _TOWARDS_THE_CLOTH[part]])
        return Box(*(float(edge) for edge in (x - reach, y - reach, x + reach, y + reach))).clipped(
            self.width, self.height
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "width": self.width,
            "height": self.height,
            "garment": self.garment,
            "unsure": self.unsure,
            "swatch": self.swatch,
            **self.lists(),
            "outfit": {name: list(box) for name, box in self.outfit.items()},
            "pieces": [piece.to_json() for piece in self.pieces],
        }

    def lists(self) -> dict[str, list[dict[str, Any]]]:
        """Returns the lists of the JSON output."""
        return {
            "categories": [asdict(category) for category in self.categories],
            "attributes": [asdict(attribute) for attribute in self.attributes],
            "landmarks": [asdict(landmark) for landmark in self.landmarks],
            "colours": [{"name": c.family, "hex": c.hex, "share": c.share} for c in self.colours],
        }


@dataclass(frozen=True, eq=False)
class Piece:
    kind: str
    score: float
    box: Box
    mask: np.ndarray  # uint8, covering the box.
    analysis: Analysis  # The tags, landmarks, heatmaps and colours of this piece alone.
    has_class: bool = False  # It was found as one of a user's classes.

    @property
    def name(self) -> str:
        """The user's class that it was found as, or else its kind."""
        return self.analysis.categories[0].name if self.has_class and self.analysis.categories else self.kind

    def to_json(self) -> dict[str, Any]:
        """Returns the piece's JSON. With none of a user's categories, it lists the vocabulary's."""
        tagged, garment = self.analysis.tagged, self.analysis.garment
        kept = {"categories": tagged, "attributes": tagged, "landmarks": garment, "colours": True}
        lists = {name: values if kept[name] else [] for name, values in self.analysis.lists().items()}
        if tagged and not lists["categories"]:
            words, likeliest = vocabulary.labels(), sorted(self.analysis.attributes, key=lambda x: -x.score)
            types = [x for x in likeliest if x.name in words and words[x.name].group == vocabulary.CATEGORY]
            lists["categories"] = [
                asdict(Category(x.name, x.score)) for x in types[:_LISTED_CATEGORIES] if x.score
            ]
        return {"kind": self.kind, "box": list(self.box), "score": self.score, **lists}


def build_analysis(
    card: "ModelCard",
    schema: LabelSchema,
    features: Features,
    predictions: "Predictions",
    width: int,
    height: int,
    crop: Box,
    *,
    crowded: bool = False,
) -> Analysis:
    """Returns a photo's analysis. `predictions` has a row for the photo, and then one for each piece."""
    pieces = []
    for row, piece in enumerate(features.pieces, 1):
        around = piece.crop.placed_in(crop)
        analysis = _analyse_row(
            card, schema, piece.features, predictions, row, (width, height), around, CLOTHES.get(piece.kind)
        )
        analysis = replace(analysis, unsure=False, outfit={})
        box = piece.box.placed_in(crop)
        pieces.append(Piece(piece.kind, piece.score, box, piece.mask, analysis, piece.has_class))
    photo = _analyse_row(card, schema, features, predictions, 0, (width, height), crop)
    photo = replace(photo, unsure=photo.garment and (crowded or photo.unsure))
    return replace(photo, pieces=tuple(pieces), outfit=_outfit(pieces)) if pieces else photo


def _outfit(pieces: Sequence[Piece]) -> dict[str, Box]:
    """Returns the boxes of the most prominent top and bottom, where the photo has both."""
    top, bottom = (
        next((piece.box for piece in pieces if CLOTHES.get(piece.kind) == half), None)
        for half in ("upper", "lower")
    )
    return {"top": top, "bottom": bottom} if top and bottom else {}


def _analyse_row(
    card: "ModelCard",
    schema: LabelSchema,
    features: Features,
    predictions: "Predictions",
    row: int,
    size: tuple[int, int],
    crop: Box,
    garment_type: GarmentType | None = None,
) -> Analysis:
    scores = predictions.categories[row]
    categories = tuple(
        Category(schema.categories[index], float(scores[index]))
        for index in np.argsort(-scores, kind="stable")[:_LISTED_CATEGORIES]
        if scores[index] > 0 and (predictions.categorised[row] or not predictions.tagged[row])
    )
    attributes = tuple(
        Attribute(name, group, float(score), bool(present))
        for name, group, score, present in zip(
            schema.attributes,
            schema.attribute_groups,
            predictions.attributes[row],
            predictions.present[row],
            strict=True,
        )
    )
    shown = {attributes[column].name: attributes[column] for column in np.flatnonzero(predictions.shown[row])}
    origin, extent = np.array(crop[:2], float), np.array([crop.width, crop.height], float)
    garment_type = garment_type or schema.garment_types.get(categories[0].name if categories else "", "full")
    presence = features.vector[card.layout.presence].astype(float)
    visible = (presence >= 0.5) & np.isin(np.arange(len(LANDMARKS)), TYPE_LANDMARKS[garment_type])
    points = origin + features.points * extent
    landmarks = tuple(
        Landmark(name, x, y, float(score), bool(is_visible))
        for name, (x, y), score, is_visible in zip(LANDMARKS, points.tolist(), presence, visible, strict=True)
    )
    garment = bool(predictions.garment[row])
    boxes = (origin + features.outfit.reshape(2, 2, 2) * extent).reshape(2, 4)
    two_piece = garment and garment_type != "full" if schema.garment_types else garment
    vague_category = bool(categories) and categories[0].score < _SURE_CATEGORY
    vague_landmarks = not visible.any() or float(features.certainty[visible].mean()) < _SURE_LANDMARKS
    return Analysis(
        width=size[0],
        height=size[1],
        crop=crop,
        garment=garment,
        tagged=bool(predictions.tagged[row]),
        unsure=garment and (vague_category or vague_landmarks),
        categories=categories,
        attributes=attributes,
        shown_attributes=tuple(shown[name] for name in card.worth_showing(shown)),
        landmarks=landmarks,
        outfit={
            name: Box(*box.tolist())
            for name, box in zip(("top", "bottom"), boxes, strict=True)
            if two_piece and not np.isnan(box).any()
        },
        features=features,
    )
