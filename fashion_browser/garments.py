"""The terms that every package shares: kinds of piece, landmarks, parts, boxes and label schemas.

A piece is one garment or accessory in a photo, and a pair of shoes is one. Four words sort pieces:
its kind is one of a few fixed ones ("skirt"); its category is a model's finer label ("Pencil skirt"); its
garment type is the part of the body that it covers ("lower"); and a class is a category in a user's dataset.
"""

import re
import unicodedata
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

# "Left" is the left of the picture.
PARTS = ("collar", "sleeve", "waistline", "hem")
LANDMARKS = tuple(f"{side}_{part}" for part in PARTS for side in ("left", "right"))
PART_LANDMARKS = {part: (2 * index, 2 * index + 1) for index, part in enumerate(PARTS)}
MIRRORED_LANDMARKS = (1, 0, 3, 2, 5, 4, 7, 6)

GarmentType = Literal["upper", "lower", "full"]
TYPE_LANDMARKS: dict[GarmentType, tuple[int, ...]] = {
    "upper": (0, 1, 2, 3, 6, 7),
    "lower": (4, 5, 6, 7),
    "full": (0, 1, 2, 3, 4, 5, 6, 7),
}

# The kinds that are clothes, with their garment types.
CLOTHES: dict[str, GarmentType] = {
    "top": "upper",
    "outerwear": "upper",
    "dress": "full",
    "skirt": "lower",
    "trousers": "lower",
    "shorts": "lower",
    "jumpsuit": "full",
}
ACCESSORIES = ("shoes", "bag", "hat")
FOUND_CLOTHES = ("top", "outerwear", "dress", "skirt", "trousers", "shorts")
SMALL_KINDS = ("legwear", "belt", "scarf", "glasses", "jewellery")
FOUND_KINDS = (*FOUND_CLOTHES, *ACCESSORIES, *SMALL_KINDS)  # Those that the piece head outlines.
OTHER_KIND = "other"  # Of what a person has boxed, or their model has found, that is none of the rest.
# Only a piece's category tells jumpsuits, underwear and swimwear. Libraries store a kind's position here.
PIECE_KINDS = (*FOUND_CLOTHES, *ACCESSORIES, "jumpsuit", "underwear", "swimwear", *SMALL_KINDS, OTHER_KIND)


class Visibility(IntEnum):
    UNKNOWN = -1  # Not labelled, which is not the same as absent.
    ABSENT = 0
    HIDDEN = 1
    VISIBLE = 2


Point = tuple[float, float]


class Box(NamedTuple):
    """A rectangle, in pixels of the upright photo unless it is said to be in shares of the photo."""

    x1: float
    y1: float
    x2: float
    y2: float

    @property
    def width(self) -> float:
        return self.x2 - self.x1

    @property
    def height(self) -> float:
        return self.y2 - self.y1

    @property
    def area(self) -> float:
        return max(self.width, 0) * max(self.height, 0)

    @property
    def centre(self) -> Point:
        return (self.x1 + self.x2) / 2, (self.y1 + self.y2) / 2

    def intersection(self, other: "Box") -> "Box":
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def union(self, other: "Box") -> "Box":
        return Box(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

    def iou(self, other: "Box") -> float:
        shared = self.intersection(other).area
        return shared / (self.area + other.area - shared) if shared else 0.0

    def share_inside(self, outer: "Box") -> float:
        """Returns the share of this box's area that lies in the other."""
        return self.intersection(outer).area / max(self.area, 1e-9)

    def scaled(self, across: float, down: float) -> "Box":
        return Box(self.x1 * across, self.y1 * down, self.x2 * across, self.y2 * down)

    def placed_in(self, region: "Box") -> "Box":
        """Turns this box, which is in shares of the region, into the region's units."""
        x1, y1, x2, y2 = self.scaled(region.width, region.height)
        return Box(region.x1 + x1, region.y1 + y1, region.x1 + x2, region.y1 + y2)

    def relative_to(self, region: "Box") -> "Box":
        """Undoes `placed_in`."""
        moved = Box(self.x1 - region.x1, self.y1 - region.y1, self.x2 - region.x1, self.y2 - region.y1)
        return moved.scaled(1 / region.width, 1 / region.height)

    def padded(self, share: float) -> "Box":
        dx, dy = share * self.width, share * self.height
        return Box(self.x1 - dx, self.y1 - dy, self.x2 + dx, self.y2 + dy)

    def grown(self, share: float, least: float = 0) -> "Box":
        """Returns the box with one margin all round, which is a share of its long side."""
        margin = max(share * max(self.width, self.height), least)
        return Box(self.x1 - margin, self.y1 - margin, self.x2 + margin, self.y2 + margin)

    def clipped(self, width: float, height: float) -> "Box":
        return Box(max(self.x1, 0), max(self.y1, 0), min(self.x2, width), min(self.y2, height))


WHOLE_BOX = Box(0, 0, 1, 1)  # All of a photo, in shares.


@dataclass(frozen=True)
class AttributeGroup:
    name: str
    values: tuple[str, ...]
    exclusive: bool  # Exactly one value holds; otherwise any number do.


@dataclass(frozen=True)
class LabelSchema:
    """A model's or dataset's label names, in the order of every score and label array."""

    categories: tuple[str, ...] = ()
    groups: tuple[AttributeGroup, ...] = ()
    garment_types: dict[str, GarmentType] = field(default_factory=dict)  # By category, where known.

    # Stored files call that field "kinds".
    __pydantic_config__: ClassVar = {
        "alias_generator": lambda name: name.replace("garment_types", "kinds"),
        "validate_by_name": True,
        "serialize_by_alias": True,
    }

    @cached_property
    def attributes(self) -> tuple[str, ...]:
        return tuple(value for group in self.groups for value in group.values)

    @cached_property
    def attribute_groups(self) -> tuple[str, ...]:
        """The group's name for each of `attributes`."""
        return tuple(group.name for group in self.groups for _ in group.values)

    @cached_property
    def attribute_pairs(self) -> tuple[tuple[str, str], ...]:
        """The group's name and the value for each of `attributes`."""
        return tuple(zip(self.attribute_groups, self.attributes, strict=True))

    @cached_property
    def group_columns(self) -> tuple[slice, ...]:
        """Each group's columns in an attribute array."""
        columns, start = [], 0
        for group in self.groups:
            columns.append(slice(start, start + len(group.values)))
            start += len(group.values)
        return tuple(columns)

    def is_tag(self, attribute: str, category: str | None) -> bool:
        """Returns False for DeepFashion's ways of saying "does not apply"."""
        if attribute == "sleeveless":
            return self.garment_types.get(category or "") != "lower"
        return attribute not in ("no_dress", "no_neckline")


def display_name(label: str) -> str:
    return label.replace("_", " ")


_TYPOGRAPHY = str.maketrans("_‘’“”‐‑–", " ''\"\"---")


def tidy(text: str) -> str:
    """Returns the text without stray spaces, and with its accents composed."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\0", "").split())


def label_key(name: str) -> str:
    """Returns a key that is equal for spellings of one label, such as "V-neck", "v neck" and "V_Neck"."""
    plain = tidy(unicodedata.normalize("NFKC", name).translate(_TYPOGRAPHY)).casefold()
    return re.sub(r"(?<=\w)(?:[ -]+(?=\w)|\.$)", " ", plain).strip()
