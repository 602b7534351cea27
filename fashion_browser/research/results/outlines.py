"""`python -m fashion_browser.research.results.outlines` scores cut-outs against `outfits`' masks."""

import argparse
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from fashion_browser.errors import FashionBrowserError
from fashion_browser.garments import CLOTHES, WHOLE_BOX
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.masks import deep_cells
from fashion_browser.imaging.silhouette import Silhouette
from fashion_browser.inference import sam
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip import weights as siglip_weights
from fashion_browser.inference.store import default_model_dir
from fashion_browser.inference.tracing import Tracer, rough_outline
from fashion_browser.research.data import Outfits
from fashion_browser.research.markdown import markdown_table

_EDGE_REACH = 3  # Pixels.
_FOUND = 0.5  # The IoU of our own mask from which a piece counts as found.
_LABELLED_AS = {"jumpsuit": "dress"}


def _score(outlined: np.ndarray, true: np.ndarray) -> tuple[float, float]:
    """Returns two masks' IoU and edge F1. An edge's pixel is right if the other's is within three pixels."""
    ours, theirs = (
        np.argwhere(mask & ~ndimage.binary_erosion(mask, border_value=1)) for mask in (outlined, true)
    )
    if not (len(ours) and len(theirs)):
        return 0, 0
    precision, recall = (
        float((KDTree(target).query(edge, distance_upper_bound=_EDGE_REACH + 1)[0] <= _EDGE_REACH).mean())
        for edge, target in ((ours, theirs), (theirs, ours))
    )
    iou = (outlined & true).sum() / (outlined | true).sum()
    return iou, 2 * precision * recall / (precision + recall or 1)


class _Tally:
    """Outlines the clothes in photos by each method, and collects the scores and times."""

    def __init__(self) -> None:
        self.outfits, self._model = Outfits(), Model(default_model_dir())
        self.scores: dict[str, list[tuple[float, float]]] = defaultdict(list)  # By method.
        self.kinds: list[str] = []  # Of the clothes that were found, and so scored.
        self.clothes = 0  # Those that are labelled, found or not.
        self.seconds: dict[str, list[float]] = defaultdict(list)  # Of processor time, on all cores together.

    def add(self, path: Path) -> None:
        photo, kinds = load_photo(path, None), self.outfits.kind_mask(path)
        pieces = self._model.analyze(load_photo(path)).pieces
        tracer, step = Tracer(photo, pieces), "a photo's first outline"
        self.clothes += len(CLOTHES.keys() & set(np.unique(kinds).tolist()))

        def mask_of(silhouette: Silhouette) -> np.ndarray:
            return silhouette.coverage(WHOLE_BOX, tracer.size) > 0.5

        for piece in (piece for piece in pieces if piece.kind in CLOTHES):
            true = kinds == _LABELLED_AS.get(piece.kind, piece.kind)
            if (rough := _score(mask_of(rough_outline([piece], tracer.size)), true))[0] < _FOUND:
                continue
            self.kinds.append(piece.kind)
            self.scores["our own mask"].append(rough)
            started = time.process_time()
            silhouette = tracer.piece(piece)
            self.seconds[step].append(time.process_time() - started)
            step, traced = "each further piece", mask_of(silhouette)
            self.scores["Segment Anything, with no click"].append(_score(traced, true))
            for row, column in deep_cells(traced != true, 1):
                point = (column + 0.5) / photo.width, (row + 0.5) / photo.height
                started = time.process_time()
                silhouette = tracer.clicked(silhouette, point, adds=bool(true[row, column]))
                self.seconds["a click"].append(time.process_time() - started)
            self.scores["after a click on the worst error"].append(_score(mask_of(silhouette), true))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Score the outlines of the clothes in outfits' photos.")
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--photos", type=int, help="score only the first so many")
    options = parser.parse_args(arguments)
    try:
        tally = _Tally()
        siglip_weights.download()
        sam.download()
        paths = tally.outfits.photos(options.split)[: options.photos]
        for done, path in enumerate(paths, 1):
            tally.add(path)
            print(f"{done} of {len(paths)} photos", file=sys.stderr, flush=True)
    except FashionBrowserError as error:
        sys.exit(str(error))

    def cells(scores: np.ndarray) -> tuple[int, str]:
        return len(scores), "{:.1f} / {:.1f}".format(*100 * scores.mean(axis=0))

    rows: list[Sequence[object]] = [
        ["outline", "pieces", "IoU / edge F1", "pieces but outerwear", "IoU / edge F1"]
    ]
    for method, results in tally.scores.items():
        scores = np.array(results)
        rows.append([method, *cells(scores), *cells(scores[np.array(tally.kinds) != "outerwear"])])
    times = [[step, f"{np.median(seconds):.2f}"] for step, seconds in tally.seconds.items()]
    print(f"{len(paths)} photos, with {tally.clothes} labelled clothes\n\n{markdown_table(rows)}\n")
    print(markdown_table([["step", "median seconds of processor time"], *times]))


if __name__ == "__main__":
    main()
