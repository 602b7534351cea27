"""Finds a photo's pieces, and gives each the features that a photo of it alone would have."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from fashion_browser.arrays import unit
from fashion_browser.files import sha256_hex
from fashion_browser.garments import (
    CLOTHES,
    FOUND_KINDS,
    LANDMARKS,
    OTHER_KIND,
    PART_LANDMARKS,
    TYPE_LANDMARKS,
    Box,
)
from fashion_browser.imaging.colours import piece_colours
from fashion_browser.inference.backbone import BackboneOutput
from fashion_browser.inference.card import SUBJECTS_FILE, FoundClasses, ModelCard, VectorLayout
from fashion_browser.inference.features import Features, LandmarkFinder, PieceFeatures
from fashion_browser.inference.outlines import (
    GRAPH_OUTPUTS,
    SEGMENT_NAMES,
    PieceMaps,
    PieceOutline,
    best_guess,
    cells_of,
    coverage,
    find_outlines,
    outline_in_box,
)
from fashion_browser.inference.runtime import Graph
from fashion_browser.inference.siglip import weights
from fashion_browser.inference.siglip.backbone import POOL_GRAPH, cached_with_weights
from fashion_browser.inference.subjects import SubjectClassifier
from fashion_browser.locations import shipped_dir

DEFAULT_HEAD, COMMERCIAL_HEAD = "default", "commercial"
_METHOD = b"2"  # Raise it when the code makes other pieces from the same weights.
_CONTEXT_WEIGHT = 0.5  # Of the whole photo's vector, in a piece's.
_LEVEL_STEP = 17  # Masks and heatmaps are stored in sixteen levels this far apart, which compress well.
_LAYER_WIDTH = 768  # The channels that each of SigLIP's layers gives a token.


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
        self.search_checksum = sha256_hex(graph + arrays)
        self.checksum = sha256_hex(_METHOD + graph)
        self._graph, self._backbone_dir = graph, backbone_dir

    def maps(self, output: BackboneOutput) -> PieceMaps:
        pixels = output.rgb.astype(np.float32)
        outputs = self._head.run(tokens=output.tokens[None], pooled=output.pooled[None], pixels=pixels[None])
        return PieceMaps(*(outputs[name][0] for name in GRAPH_OUTPUTS))

    def pool(self, output: BackboneOutput, masks: np.ndarray) -> np.ndarray:
        """Returns a vector for each mask, by SigLIP's attention pooling, so that it still matches text.

        SigLIP keeps much of what it knows of a piece in tokens elsewhere, so the photo's vector is mixed in.
        """
        covers = masks.reshape(len(masks), -1).astype(np.float32)
        bias = np.log(covers / (covers.max(axis=1, keepdims=True) + 1e-12) + 1e-4)
        last = output.tokens.reshape(covers.shape[1], -1)[:, -_LAYER_WIDTH:]
        pooled = self._pool.run(tokens=np.ascontiguousarray(last), bias=bias)["pooled"]
        return unit(unit(pooled) + _CONTEXT_WEIGHT * unit(output.pooled)) * np.linalg.norm(output.pooled)

    @cached_property
    def _head(self) -> Graph:
        return Graph(self._graph)

    @cached_property
    def _pool(self) -> Graph:
        return Graph(cached_with_weights(POOL_GRAPH, self._backbone_dir))

    @cached_property
    def subjects(self) -> SubjectClassifier:
        """The shipped classifier, which knows accessories and swatches, as an older model's doesn't."""
        return SubjectClassifier(
            **np.load(shipped_dir("models") / "siglip" / SUBJECTS_FILE, allow_pickle=False)
        )


def masked_tokens(tokens: np.ndarray, piece: np.ndarray, body: np.ndarray) -> np.ndarray:
    """Replaces hanger and backdrop by the piece's mean in the last layer, which parts are pooled from."""
    last = tokens[..., -_LAYER_WIDTH:]
    piece_weights = piece**3 + 1e-9
    kept = (piece + body).clip(max=1)[..., None]
    mean = np.tensordot(piece_weights / piece_weights.sum(), last, 2)
    return np.concatenate(
        [tokens[..., :-_LAYER_WIDTH], mean + kept * (last - mean)], axis=2, dtype=np.float32
    )


def piece_head_for(card: ModelCard, backbone_dir: Path | None) -> PieceHead | None:
    """Returns the shipped piece head that a model may use, or None if it isn't on frozen SigLIP."""
    if not card.is_on_frozen_siglip:
        return None
    return _cached_head(head_name(card), weights.weights_dir(backbone_dir))


def head_name(card: ModelCard) -> str:
    """The default head learned from data with a non-commercial licence, so other models get their own."""
    return DEFAULT_HEAD if card.is_under_deepfashions_terms else COMMERCIAL_HEAD


@cache
def _cached_head(name: str, backbone_dir: Path) -> PieceHead:
    return PieceHead(head_file(name).read_bytes(), space_file(name).read_bytes(), backbone_dir)


_SAME_PIECE = 0.5  # IoU.
_SURE_OUTLINE = 0.9
_MOST_CLASS_BOXES = 48


class ClassBoxes(NamedTuple):
    """The outputs of a model's own finder, under the names that its graph gives them. Surest first."""

    boxes: np.ndarray  # (n, 4) from 0 to 1.
    box_scores: np.ndarray  # (n,) probabilities.
    box_categories: np.ndarray  # (n, categories): each one's share of the score.


class ClassFinder:
    """Finds a user's classes: their model gives the boxes, and the piece head the kinds and masks."""

    def __init__(self, graph: bytes, classes: FoundClasses) -> None:
        self._graph, self._user_classes = Graph(graph), classes

    def outlines(
        self, output: BackboneOutput, maps: PieceMaps, head_outlines: Sequence[PieceOutline]
    ) -> list[PieceOutline]:
        """Returns the user's pieces, and those of the piece head's outlines that they don't replace.

        One of a kind that the dataset didn't box has no class. Any other stays only if it is sure, for the
        sake of photos unlike the dataset's.
        """
        pixels = output.rgb.astype(np.float32)
        results = self._graph.run(tokens=output.tokens[None], pooled=output.pooled[None], pixels=pixels[None])
        boxes, box_scores, class_scores = (results[name][:_MOST_CLASS_BOXES] for name in ClassBoxes._fields)
        found = []
        for box, score, scores in zip(boxes.tolist(), box_scores.tolist(), class_scores, strict=True):
            outline = self._outline(maps, Box(*box), scores)
            # Rounded as they are stored, so that a piece has the same name when it is read again.
            found.append(outline._replace(score=score, class_scores=scores.astype(np.float16)))
        others = []
        for outline in head_outlines:
            if any(_replaces(piece, outline) for piece in found):
                continue
            scores = np.array([outline.kind in kinds for kinds in self._user_classes.kinds], np.float16)
            if outline.kind not in self._user_classes.boxed_kinds:
                others.append(outline._replace(class_scores=0 * scores))
            elif outline.score >= _SURE_OUTLINE or (maps.single_piece > 0.5 and not found):
                others.append(outline._replace(class_scores=scores / scores.sum()))
        return found + others

    def _outline(self, maps: PieceMaps, box: Box, scores: np.ndarray) -> PieceOutline:
        cells = cells_of(box, *maps.segments.shape[1:])
        if kinds := self._user_classes.kinds[scores.argmax()]:
            coverages = [maps.segments[FOUND_KINDS.index(kind)][cells].mean() for kind in kinds]
            return outline_in_box(maps, box, kinds[np.argmax(coverages)])
        mask = np.zeros_like(maps.segments[-1])
        mask[cells] = 1 - 0.7 * maps.segments[-1][cells]
        return PieceOutline(OTHER_KIND, 1, box, mask / mask.max())


def _replaces(piece: PieceOutline, outline: PieceOutline) -> bool:
    """Returns whether both mark one thing. A user's box may be of one shoe, or hold a bag's strap too."""
    if piece.kind != outline.kind:
        return piece.kind != OTHER_KIND and piece.box.iou(outline.box) > 1.5 * _SAME_PIECE
    return piece.box.intersection(outline.box).area > _SAME_PIECE * min(piece.box.area, outline.box.area)


_LEAST_WEARABLE = 0.1
_OTHER_TYPE_WEIGHT = 0.3
_FAINTEST = 0.25  # The probability under which a boxed accessory is only a guess.
# What the head outlines a piece of another kind as. In a box, None takes whatever fits it best.
_OUTLINED_AS: dict[str | None, str | None] = {"jumpsuit": "dress"}
_OUTLINED_AS |= dict.fromkeys(("underwear", "swimwear", OTHER_KIND))


@dataclass(frozen=True)
class PieceFinder:
    """Outlines pieces with the piece head, and runs the landmark finder on each for its features."""

    head: PieceHead
    landmark_finder: LandmarkFinder
    layout: VectorLayout
    class_finder: ClassFinder | None

    def find(
        self, output: BackboneOutput, photo_features: Features, box: Box | None = None
    ) -> tuple[PieceFeatures, ...]:
        """Returns the pieces, most prominent first: large, and of the type that the photo's landmarks fit.

        The first is the one that a search goes by, unless the user chooses another. If the user drew a `box`,
        from 0 to 1, the piece in it comes first.
        """
        subjects, pooled = self.head.subjects, output.pooled[None]
        wearable = subjects.wearable_probability(pooled)[0] >= _LEAST_WEARABLE
        wearable = wearable and not subjects.shows_swatch(pooled)[0]
        class_finder = None if box else self.class_finder  # What the user has boxed only needs its name.
        if not (wearable or class_finder):
            return ()
        presence = photo_features.vector[self.layout.presence]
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
        found = find_outlines(maps, box) if wearable else []
        if class_finder:  # A new class needn't be anything to wear.
            found = class_finder.outlines(output, maps, found)
            found = [outline for outline in found if wearable or outline.kind == OTHER_KIND]
        found = found if box else sorted(found, key=prominence, reverse=True)
        return self._pieces_of(output, maps, found)

    def accessory_in(self, output: BackboneOutput, box: Box) -> tuple[PieceFeatures, ...]:
        """Returns the piece that a box, from 0 to 1, is drawn round, unless that is clothes or nothing."""
        maps = self.head.maps(output)
        outline = outline_in_box(maps, box)
        is_there = maps.segments[SEGMENT_NAMES.index(outline.kind)][outline.mask > 0.9].mean() > _FAINTEST
        return self._pieces_of(output, maps, [outline] if is_there and outline.kind not in CLOTHES else [])

    def find_wanted(
        self, output: BackboneOutput, wanted: Sequence[tuple[str | None, Box | None]]
    ) -> tuple[PieceFeatures, ...]:
        """Returns one piece for each wanted kind, box (from 0 to 1), or both."""
        maps = self.head.maps(output)
        found = [
            outline_in_box(maps, box, kind) if box else best_guess(maps, kind or "top")
            for kind, box in ((_OUTLINED_AS.get(kind, kind), box) for kind, box in wanted)
        ]
        pieces = self._pieces_of(output, maps, found)
        return tuple(
            replace(piece, kind=kind or piece.kind)
            for piece, (kind, _box) in zip(pieces, wanted, strict=True)
        )

    def _pieces_of(
        self, output: BackboneOutput, maps: PieceMaps, found: Sequence[PieceOutline]
    ) -> tuple[PieceFeatures, ...]:
        if not found:
            return ()
        covers = np.stack([coverage(outline.mask) for outline in found])
        pooled = self.head.pool(output, covers)
        body = coverage(maps.segments[SEGMENT_NAMES.index("body")])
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
        layout, (rows, columns, _channels) = self.layout, output.tokens.shape
        colours, histogram = piece_colours(output.rgb, outline.mask)
        down, across = cells_of(outline.box.padded(0.1), rows, columns)
        crop = Box(across.start, down.start, across.stop, down.stop).scaled(1 / columns, 1 / rows)
        features = Features.blank(layout.size)
        features.vector[layout.pooled] = pooled
        if outline.kind in CLOTHES:
            tokens = masked_tokens(output.tokens[down, across], cover[down, across], body[down, across])
            cropped = BackboneOutput(output.rgb, tokens, pooled)
            features = self.landmark_finder.features(cropped, (colours, histogram))
            shown = np.isin(np.arange(len(LANDMARKS)), TYPE_LANDMARKS[CLOTHES[outline.kind]])
            features.vector[layout.presence] *= shown
            features.heatmaps[~shown] = 0
            for part, pair in PART_LANDMARKS.items():
                features.vector[layout.part(part)] *= shown[pair[0]]
        features.vector[layout.colour] = histogram
        features = replace(features, colours=colours, heatmaps=features.heatmaps // _LEVEL_STEP * _LEVEL_STEP)
        kind, score, box, _mask, class_scores = outline
        return PieceFeatures(kind, score, box, _boxed_mask(outline), crop, features, class_scores)


def _boxed_mask(outline: PieceOutline) -> np.ndarray:
    """Returns the mask within the piece's box, as it is stored."""
    box = outline.box.scaled(*outline.mask.shape[::-1])
    size = max(round(box.width), 1), max(round(box.height), 1)
    mask = Image.fromarray(outline.mask.astype(np.float32)).transform(
        size, Image.Transform.EXTENT, box, Image.Resampling.BILINEAR
    )
    return np.rint(np.asarray(mask).clip(0, 1) * 15).astype(np.uint8) * _LEVEL_STEP
