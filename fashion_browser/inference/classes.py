"""Finds a user's classes: the model's finder gives the boxes, and the shipped head the kinds and masks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fashion_browser.garments import FOUND_KINDS, OTHER_KIND, Box
from fashion_browser.inference.backbone import BackboneOutput
from fashion_browser.inference.card import FoundClasses
from fashion_browser.inference.outlines import PieceMaps, PieceOutline, box_of, cells_of, outline_in_box
from fashion_browser.inference.runtime import Graph

_SAME_PIECE = 0.5  # IoU.
_SURE_OUTLINE = 0.9
_MOST_PIECES = 48


class ClassBoxes(NamedTuple):
    """The outputs of a model's own finder, under the names that its graph gives them. Surest first."""

    boxes: np.ndarray  # (n, 4) from 0 to 1.
    box_scores: np.ndarray  # (n,) probabilities.
    box_categories: np.ndarray  # (n, categories): each one's share of the score.


class ClassFinder:
    def __init__(self, graph: bytes, classes: FoundClasses) -> None:
        self._graph, self._classes = Graph(graph), classes

    def outlines(
        self, output: BackboneOutput, maps: PieceMaps, shipped: Sequence[PieceOutline]
    ) -> list[PieceOutline]:
        """Returns the user's pieces, and those of the `shipped` outlines that they don't replace.

        One of a kind that the dataset didn't box has no class. Any other stays only if it is sure, for the
        sake of photos unlike the dataset's.
        """
        pixels = output.rgb.astype(np.float32)
        results = self._graph.run(tokens=output.tokens[None], pooled=output.pooled[None], pixels=pixels[None])
        boxes, scores, classes = (results[name][:_MOST_PIECES] for name in ClassBoxes._fields)
        # Rounded as they are stored, so that a piece has the same name when it is read again.
        found = [
            self._outline(maps, Box(*box), shares)._replace(score=score, classes=shares.astype(np.float16))
            for box, score, shares in zip(boxes.tolist(), scores.tolist(), classes, strict=True)
        ]
        others = []
        for outline in shipped:
            if any(_replaces(piece, outline) for piece in found):
                continue
            shares = np.array([outline.kind in kinds for kinds in self._classes.kinds], np.float16)
            if outline.kind not in self._classes.boxed_kinds:
                others.append(outline._replace(classes=0 * shares))
            elif outline.score >= _SURE_OUTLINE or (maps.alone > 0.5 and not found):
                others.append(outline._replace(classes=shares / shares.sum()))
        return found + others

    def _outline(self, maps: PieceMaps, box: Box, shares: np.ndarray) -> PieceOutline:
        cells = cells_of(box, *maps.classes.shape[1:])
        if kinds := self._classes.kinds[shares.argmax()]:
            seen = [maps.classes[FOUND_KINDS.index(kind)][cells].mean() for kind in kinds]
            return outline_in_box(maps, box, kinds[np.argmax(seen)])
        mask = np.zeros_like(maps.classes[-1])
        mask[cells] = 1 - 0.7 * maps.classes[-1][cells]
        return PieceOutline(OTHER_KIND, 1, box, mask / mask.max())


def _replaces(piece: PieceOutline, shipped: PieceOutline) -> bool:
    """Returns whether both mark one thing. A user's box may be of one shoe, or hold a bag's strap too."""
    if piece.kind != shipped.kind:
        return piece.kind != OTHER_KIND and piece.box.iou(shipped.box) > 1.5 * _SAME_PIECE
    return piece.box.intersection(shipped.box).area > _SAME_PIECE * min(piece.box.area, shipped.box.area)


def kind_fits(maps: PieceMaps, box: Box) -> np.ndarray:
    """Returns, for each kind, the IoU of a box with that kind's pixels round it.

    So one shoe of a pair fits, and a pocket doesn't. Both boxes get a margin, or glasses never would.
    """
    height, width = maps.classes.shape[1:]
    near, margin = np.zeros((height, width), bool), np.array([-1, -1, 1, 1]) * 1.5 / (2 * (width, height))
    near[cells_of(box.padded(0.5), height, width)] = True
    likely = (maps.classes[: len(FOUND_KINDS)] > 0.3) & near
    return np.array([Box(*margin + box_of(x)).iou(Box(*margin + box)) if x.any() else 0 for x in likely])
