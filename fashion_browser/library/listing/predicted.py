"""The labels and colours that a model gives to photos and their pieces, from stored features."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from fashion_browser.garments import CLOTHES
from fashion_browser.imaging.colours import Colour
from fashion_browser.inference.features import Features, PieceFeatures
from fashion_browser.inference.model import Model
from fashion_browser.library.listing import swatches
from fashion_browser.library.records import PieceRef
from fashion_browser.library.storage.feature_rows import PhotoFeatures, found_key
from fashion_browser.library.storage.labels import ATTRIBUTE, CATEGORY, COLOUR, Label
from fashion_browser.library.storage.region_rows import Tagged, TaggedPiece


def tagged_photos(
    model: Model, photos: dict[int, PhotoFeatures], *, with_pieces: bool = True
) -> dict[int, Tagged]:
    """By content. `with_pieces` is false where the photos are yet to be looked at for theirs."""
    found = {
        found_key(model, content, ordinal): piece
        for content, stored in photos.items()
        for ordinal, piece in enumerate(stored.features.pieces)
    }
    pieces = iter(tagged_pieces(model, found))
    predicted = _predicted(model, [stored.features for stored in photos.values()])
    tagged = {}
    for (content, stored), labels in zip(photos.items(), predicted, strict=True):
        features, own = stored.features, [next(pieces) for _ in stored.features.pieces]
        _share_out(model, labels, own)
        palette, families = _colours((features.pieces[0].features if own else features).colours)
        known = model.has_pieces and with_pieces
        tagged[content] = Tagged(
            content, stored.width, stored.height, palette, labels + families, own if known else None
        )
    return tagged


def tagged_pieces(model: Model, pieces: dict[int, PieceFeatures]) -> list[TaggedPiece]:
    """By their keys."""
    predicted = _predicted(model, [p.features for p in pieces.values()], [p.kind for p in pieces.values()])
    tagged = []
    for (key, piece), labels in zip(pieces.items(), predicted, strict=True):
        palette, families = _colours(piece.features.colours)
        tagged.append(TaggedPiece(key, PieceRef(piece.kind, piece.box), palette, labels + families))
    return tagged


def _share_out(model: Model, labels: list[Label], pieces: list[TaggedPiece]) -> None:
    """Filters look at pieces, so a photo's tag that none of them has goes to the garment described."""
    shown = {label for piece in pieces for label in piece.labels}
    if pieces and (lacking := [label for label in labels if label not in shown]):
        garment_type = model.schema.garment_types.get(labels[0].name)
        fitting = max(
            pieces, key=lambda own: (own.piece.kind in CLOTHES, CLOTHES.get(own.piece.kind) == garment_type)
        )
        fitting.labels.extend(lacking)


@lru_cache(16_384)
def _colours(colours: tuple[Colour, ...]) -> tuple[int, list[Label]]:
    return swatches.pack(colours), [Label(COLOUR, name) for name in swatches.families(colours)]


def _predicted(
    model: Model, features: Sequence[Features], kinds: Sequence[str] | None = None
) -> list[list[Label]]:
    """Each one's category comes first."""
    if not features:
        return []
    predictions, schema = model.predict(np.array([own.vector for own in features]), kinds), model.schema
    categories = [Label(CATEGORY, name) for name in schema.categories]
    attributes = [Label(ATTRIBUTE, name) for name in schema.attributes]
    labels: list[list[Label]] = [[] for _ in features]
    if categories:
        best = predictions.categories.argmax(axis=1).tolist()
        for row in np.flatnonzero(predictions.tagged).tolist():
            labels[row].append(categories[best[row]])
    for row, column in np.argwhere(predictions.shown).tolist():
        labels[row].append(attributes[column])
    return labels
