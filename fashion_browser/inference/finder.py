"""Finds a photo's pieces, and gives each the features that a photo of it alone would have."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from fashion_browser.garments import (
    CLOTHES,
    LANDMARKS,
    OTHER_KIND,
    PART_LANDMARKS,
    TYPE_LANDMARKS,
    Box,
)
from fashion_browser.imaging.colours import piece_colours
from fashion_browser.inference.backbone import BackboneOutput
from fashion_browser.inference.card import GATE_FILE, ModelCard, VectorLayout
from fashion_browser.inference.classes import ClassFinder
from fashion_browser.inference.features import Features, Locator, PieceFeatures
from fashion_browser.inference.outlines import (
    CLASSES,
    PieceMaps,
    PieceOutline,
    best_guess,
    cells_of,
    coverage,
    outline_in_box,
    outlines,
)
from fashion_browser.inference.runtime import Graph
from fashion_browser.inference.siglip import weights
from fashion_browser.inference.siglip.backbone import POOL_GRAPH, cached_with_weights
from fashion_browser.inference.spaces import GarmentGate, unit
from fashion_browser.locations import shipped_dir

DEFAULT_HEAD, COMMERCIAL_HEAD = "default", "commercial"
_METHOD = b"2"  # Raise it when the code makes other pieces from the same weights.
_PHOTO_SHARE = 0.5
_WIDTH = 768  # Of each layer among the tokens.


def head_file(name: str) -> Path:
    return shipped_dir("models") / "pieces" / f"{name}.onnx"


def space_file(name: str) -> Path:
    """Returns the file of the arrays of a head's search space."""
    return head_file(name).with_suffix(".npz")


class PieceHead:
    """The network that outlines pieces, which every model on frozen SigLIP shares.

    Its graphs load when first needed, and run on one core, as they are small.
    """

    def __init__(self, graph: bytes, arrays: bytes = b"", backbone_dir: Path | None = None) -> None:
        self.search_arrays = dict(np.load(BytesIO(arrays), allow_pickle=False)) if arrays else {}
        self.search_checksum = hashlib.sha256(graph + arrays).hexdigest()
        self.checksum = hashlib.sha256(_METHOD + graph).hexdigest()
        self._graph, self._backbone_dir = graph, backbone_dir

    def maps(self, output: BackboneOutput) -> PieceMaps:
        pixels = output.rgb.astype(np.float32)
        outputs = self._head.run(tokens=output.tokens[None], pooled=output.pooled[None], pixels=pixels[None])
        return PieceMaps(*(outputs[name][0] for name in PieceMaps._fields))

    def pool(self, output: BackboneOutput, masks: np.ndarray) -> np.ndarray:
        """Returns a vector for each mask, by SigLIP's attention pooling, so that it still matches text.

        SigLIP keeps much of what it knows of a piece in tokens elsewhere, so the photo's vector is mixed in.
        """
        shares = masks.reshape(len(masks), -1).astype(np.float32)
        bias = np.log(shares / (shares.max(axis=1, keepdims=True) + 1e-12) + 1e-4)
        last = output.tokens.reshape(shares.shape[1], -1)[:, -_WIDTH:]
        pooled = self._pool.run(tokens=np.ascontiguousarray(last), bias=bias)["pooled"]
        return unit(unit(pooled) + _PHOTO_SHARE * unit(output.pooled)) * np.linalg.norm(output.pooled)

    @cached_property
    def _head(self) -> Graph:
        return Graph(self._graph)

    @cached_property
    def _pool(self) -> Graph:
        return Graph(cached_with_weights(POOL_GRAPH, self._backbone_dir))

    @cached_property
    def gate(self) -> GarmentGate:
        return GarmentGate(**np.load(shipped_dir("models") / "siglip" / GATE_FILE, allow_pickle=False))


def masked_tokens(tokens: np.ndarray, piece: np.ndarray, body: np.ndarray) -> np.ndarray:
    """Replaces hanger and backdrop by the piece's mean in the last layer, which parts are pooled from."""
    last, shares, kept = tokens[..., -_WIDTH:], piece**3 + 1e-9, (piece + body).clip(max=1)[..., None]
    mean = np.tensordot(shares / shares.sum(), last, 2)
    return np.concatenate([tokens[..., :-_WIDTH], mean + kept * (last - mean)], axis=2, dtype=np.float32)


def shared_head(card: ModelCard, backbone_dir: Path | None) -> PieceHead | None:
    """Returns a model's piece head, if it is on frozen SigLIP."""
    if not card.is_on_frozen_siglip:
        return None
    return _cached_head(head_name(card), weights.weights_dir(backbone_dir))


def head_name(card: ModelCard) -> str:
    return DEFAULT_HEAD if card.is_under_deepfashions_terms else COMMERCIAL_HEAD


@cache
def _cached_head(name: str, backbone_dir: Path) -> PieceHead:
    return PieceHead(head_file(name).read_bytes(), space_file(name).read_bytes(), backbone_dir)


_LEAST_WEARABLE = 0.1
_OTHER_TYPE_WEIGHT = 0.3
_FAINTEST = 0.25  # The probability under which a boxed accessory is only a guess.
# What the head outlines a piece of another kind as. In a box, None takes whatever fits it best.
_OUTLINED_AS: dict[str | None, str | None] = {"jumpsuit": "dress"}
_OUTLINED_AS |= dict.fromkeys(("underwear", "swimwear", OTHER_KIND))


class PieceFinder:
    def __init__(
        self, head: PieceHead, locator: Locator, layout: VectorLayout, class_finder: ClassFinder | None = None
    ) -> None:
        self.head, self._locator, self._layout, self._class_finder = head, locator, layout, class_finder

    def find(
        self, output: BackboneOutput, photo: Features, box: Box | None = None
    ) -> tuple[PieceFeatures, ...]:
        """Returns the pieces, most prominent first: large, and of the type that the photo's landmarks fit.

        Given a person's box, from 0 to 1, the piece that it is drawn round comes first.
        """
        gate, pooled = self.head.gate, output.pooled[None]
        wearable = gate.wearable(pooled)[0] >= _LEAST_WEARABLE and not gate.is_swatch(pooled)[0]
        class_finder = None if box else self._class_finder  # What a person has boxed only needs its name.
        if not (wearable or class_finder):
            return ()
        presence = photo.vector[self._layout.presence]
        collar, waistline = (
            float(presence[list(PART_LANDMARKS[part])].max()) for part in ("collar", "waistline")
        )
        type_fit = {
            "upper": collar * (1 - waistline),
            "lower": waistline * (1 - collar),
            "full": collar * waistline,
        }

        def prominence(outline: PieceOutline) -> float:
            return float(outline.mask.sum()) * (
                _OTHER_TYPE_WEIGHT + type_fit.get(CLOTHES.get(outline.kind, ""), 0)
            )

        maps = self.head.maps(output)
        found = outlines(maps, box) if wearable else []
        if class_finder:  # A new class needn't be anything to wear.
            found = class_finder.outlines(output, maps, found)
            found = [x for x in found if wearable or x.kind == OTHER_KIND]
        found = found if box else sorted(found, key=prominence, reverse=True)
        return self._with_features(output, maps, found)

    def accessory_in(self, output: BackboneOutput, box: Box) -> tuple[PieceFeatures, ...]:
        """Returns the piece that a box, from 0 to 1, is drawn round, unless that is clothes or nothing."""
        maps = self.head.maps(output)
        outline = outline_in_box(maps, box)
        is_there = maps.classes[CLASSES.index(outline.kind)][outline.mask > 0.9].mean() > _FAINTEST
        return self._with_features(
            output, maps, [outline] if is_there and outline.kind not in CLOTHES else []
        )

    def chosen(
        self, output: BackboneOutput, wanted: Sequence[tuple[str | None, Box | None]]
    ) -> tuple[PieceFeatures, ...]:
        """Returns one piece for each wanted kind, box (from 0 to 1), or both."""
        maps = self.head.maps(output)
        found = [
            outline_in_box(maps, box, kind) if box else best_guess(maps, kind or "top")
            for kind, box in ((_OUTLINED_AS.get(kind, kind), box) for kind, box in wanted)
        ]
        pieces = self._with_features(output, maps, found)
        return tuple(replace(x, kind=kind or x.kind) for x, (kind, _box) in zip(pieces, wanted, strict=True))

    def _with_features(
        self, output: BackboneOutput, maps: PieceMaps, found: Sequence[PieceOutline]
    ) -> tuple[PieceFeatures, ...]:
        if not found:
            return ()
        covers = np.stack([coverage(outline.mask) for outline in found])
        pooled = self.head.pool(output, covers)
        body = coverage(maps.classes[CLASSES.index("body")])
        return tuple(self._piece(output, body, *each) for each in zip(found, covers, pooled, strict=True))

    def _piece(
        self,
        output: BackboneOutput,
        body: np.ndarray,
        outline: PieceOutline,
        cover: np.ndarray,
        pooled: np.ndarray,
    ) -> PieceFeatures:
        """Returns a piece's features. Its landmarks are found as if the photo had been cut round it."""
        layout, (rows, columns, _channels) = self._layout, output.tokens.shape
        colours, histogram = piece_colours(output.rgb, outline.mask)
        down, across = cells_of(outline.box.padded(0.1), rows, columns)
        region = Box(across.start, down.start, across.stop, down.stop).scaled(1 / columns, 1 / rows)
        features = Features.blank(layout.size)
        features.vector[layout.pooled] = pooled
        if outline.kind in CLOTHES:
            tokens = masked_tokens(output.tokens[down, across], cover[down, across], body[down, across])
            cut = BackboneOutput(output.rgb, tokens, pooled)
            features = self._locator.features(cut, (colours, histogram))
            shown = np.isin(np.arange(len(LANDMARKS)), TYPE_LANDMARKS[CLOTHES[outline.kind]])
            features.vector[layout.presence] *= shown
            features.heatmaps[~shown] = 0
            for part, pair in PART_LANDMARKS.items():
                features.vector[layout.part(part)] *= shown[pair[0]]
        features.vector[layout.colour] = histogram
        features = replace(features, colours=colours, heatmaps=features.heatmaps // 17 * 17)
        kind, score, box, _mask, classes = outline
        return PieceFeatures(kind, score, box, _boxed_mask(outline), region, features, classes)


def _boxed_mask(outline: PieceOutline) -> np.ndarray:
    """Returns the mask within the piece's box, in sixteen levels, which compress well."""
    box = outline.box.scaled(*outline.mask.shape[::-1])
    size = max(round(box.width), 1), max(round(box.height), 1)
    mask = Image.fromarray(outline.mask.astype(np.float32)).transform(
        size, Image.Transform.EXTENT, box, Image.Resampling.BILINEAR
    )
    return np.rint(np.asarray(mask).clip(0, 1) * 15).astype(np.uint8) * 17
