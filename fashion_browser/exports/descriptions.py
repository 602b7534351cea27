"""What a sheet says about a photo or a piece, with a person's corrections."""

from typing import NamedTuple

from fashion_browser.imaging.colours import Colour
from fashion_browser.library.library import Library
from fashion_browser.library.listing import swatches
from fashion_browser.library.storage.labels import ATTRIBUTE, CATEGORY, FROM_FILE, TAG
from fashion_browser.library.storage.regions import Region


class PieceDescription(NamedTuple):
    """A score is the model's confidence from 0 to 1, and is 1 for what a person said."""

    category: str
    score: float | None
    attributes: dict[str, float]  # The surest first, and without those that tell a reader nothing.
    tags: list[str]  # The photo's other tags and keywords.
    colours: list[Colour]


def describe_region(library: Library, region: Region, whole: Region) -> PieceDescription:
    """Describes one of `library.pieces.regions`. `whole` is the first of its photo's."""

    def scores(among: Region, kind: str) -> dict[str, int]:
        ranked = sorted(among.labels.items(), key=lambda label: -label[1])
        return {label.name: score for label, score in ranked if label.kind == kind}

    category, score = next(iter(scores(region, CATEGORY).items()), ("", None))
    attributes = scores(region, ATTRIBUTE)
    telling = library.required_model().card.worth_showing(attributes)
    return PieceDescription(
        category,
        None if score is None else min(score / 100, 1),
        {name: min(x / 100, 1) for name, x in attributes.items() if name in telling or x >= FROM_FILE},
        list(scores(whole, TAG)),
        swatches.unpack(region.palette),
    )
