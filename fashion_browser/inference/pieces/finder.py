"""Finds a photo's pieces, and gives each the features that a photo of it alone would have."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from fashion_browser.garments import CLOTHES, LANDMARKS, PART_LANDMARKS, TYPE_LANDMARKS, Box
from fashion_browser.imaging.colours import piece_colours
from fashion_browser.inference.backbone import Seen
from fashion_browser.inference.card import VectorLayout
from fashion_browser.inference.features import Features, PieceFeatures
from fashion_browser.inference.locator import Locator
from fashion_browser.inference.pieces.maps import CLASSES, PieceMaps, coverage
from fashion_browser.inference.pieces.outlines import PieceOutline, best_guess, cells_of, outlines, within
from fashion_browser.inference.siglip.pieces import PieceHead, only_own

_WEARABLE = 0.1
_UNMEANT = 0.3


class PieceFinder:
    def __init__(self, head: PieceHead, locator: Locator, layout: VectorLayout) -> None:
        self.head, self._locator, self._layout = head, locator, layout

    def find(self, seen: Seen, photo: Features) -> tuple[PieceFeatures, ...]:
        """Most prominent first: large, and of the garment type that the photo's own landmarks are for."""
        if self.head.wearable(seen.pooled) < _WEARABLE:
            return ()
        presence = photo.vector[self._layout.presence]
        collar, waistline = (
            float(presence[list(PART_LANDMARKS[part])].max()) for part in ("collar", "waistline")
        )
        meant = {
            "upper": collar * (1 - waistline),
            "lower": waistline * (1 - collar),
            "full": collar * waistline,
        }

        def prominence(outline: PieceOutline) -> float:
            return float(outline.mask.sum()) * (_UNMEANT + meant.get(CLOTHES.get(outline.kind, ""), 0))

        maps = self.head.maps(seen)
        return self._described(seen, maps, sorted(outlines(maps), key=prominence, reverse=True))

    def chosen(
        self, seen: Seen, wanted: Sequence[tuple[str | None, Box | None]]
    ) -> tuple[PieceFeatures, ...]:
        """One piece for each kind, box from 0 to 1, or both."""
        maps = self.head.maps(seen)
        found = [within(maps, box, kind) if box else best_guess(maps, kind or "top") for kind, box in wanted]
        return self._described(seen, maps, found)

    def _described(
        self, seen: Seen, maps: PieceMaps, found: Sequence[PieceOutline]
    ) -> tuple[PieceFeatures, ...]:
        if not found:
            return ()
        covers = np.stack([coverage(outline.mask) for outline in found])
        pooled = self.head.pool(seen, covers)
        body = coverage(maps.classes[CLASSES.index("body")])
        return tuple(self._piece(seen, body, *each) for each in zip(found, covers, pooled, strict=True))

    def _piece(
        self, seen: Seen, body: np.ndarray, outline: PieceOutline, cover: np.ndarray, pooled: np.ndarray
    ) -> PieceFeatures:
        """Landmarks are found among the tokens round the piece, as if the photo had been cut there."""
        layout, (rows, columns, _channels) = self._layout, seen.tokens.shape
        colours, histogram = piece_colours(seen.rgb, outline.mask)
        down, across = cells_of(outline.box.padded(0.1), rows, columns)
        region = Box(across.start, down.start, across.stop, down.stop).scaled(1 / columns, 1 / rows)
        features = Features.blank(layout.size)
        features.vector[layout.pooled] = pooled
        if outline.kind in CLOTHES:
            tokens = only_own(seen.tokens[down, across], cover[down, across], body[down, across])
            cut = Seen(seen.rgb, tokens, pooled)
            features = self._locator.features(cut, (colours, histogram), background=True)
            shown = np.isin(np.arange(len(LANDMARKS)), TYPE_LANDMARKS[CLOTHES[outline.kind]])
            features.vector[layout.presence] *= shown
            features.heatmaps[~shown] = 0
            for part, pair in PART_LANDMARKS.items():
                features.vector[layout.part(part)] *= shown[pair[0]]
        features.vector[layout.colour] = histogram
        features = replace(features, colours=colours, heatmaps=features.heatmaps // 17 * 17)
        return PieceFeatures(outline.kind, outline.score, outline.box, _boxed_mask(outline), region, features)


def _boxed_mask(outline: PieceOutline) -> np.ndarray:
    """In sixteen levels, which compress well."""
    box = outline.box.scaled(*outline.mask.shape[::-1])
    size = max(round(box.width), 1), max(round(box.height), 1)
    mask = Image.fromarray(outline.mask.astype(np.float32)).transform(
        size, Image.Transform.EXTENT, box, Image.Resampling.BILINEAR
    )
    return np.rint(np.asarray(mask).clip(0, 1) * 15).astype(np.uint8) * 17
