"""`python -m fashion_browser.research.results.outlines` scores cut-outs against `outfits`' masks."""

import argparse
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from fashion_browser.errors import FashionBrowserError
from fashion_browser.garments import CLOTHES
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.edges import deep_cells
from fashion_browser.imaging.silhouette import WHOLE_PHOTO, Silhouette
from fashion_browser.inference.model import Model
from fashion_browser.inference.sam import weights
from fashion_browser.inference.sam.tracing import Tracer, rough_outline
from fashion_browser.inference.siglip import weights as siglip_weights
from fashion_browser.inference.store import default_model_dir
from fashion_browser.research.data import Outfits
from fashion_browser.research.markdown import markdown_table

_EDGE_REACH = 3  # Pixels.
_FOUND = 0.5  # The IoU of our own mask from which a piece counts as found.
_LABELLED_AS = {"jumpsuit": "dress"}


class Score(NamedTuple):
    iou: float
    edge_f1: float


def score(outlined: np.ndarray, true: np.ndarray) -> Score:
    """Compares two masks. An edge's pixel is right if the other's edge lies within three pixels."""
    ours, theirs = (
        np.argwhere(mask & ~ndimage.binary_erosion(mask, border_value=1)) for mask in (outlined, true)
    )
    if not (len(ours) and len(theirs)):
        return Score(0, 0)
    precision, recall = (
        float((KDTree(target).query(edge, distance_upper_bound=_EDGE_REACH + 1)[0] <= _EDGE_REACH).mean())
        for edge, target in ((ours, theirs), (theirs, ours))
    )
    return Score(
        (outlined & true).sum() / (outlined | true).sum(), 2 * precision * recall / (precision + recall or 1)
    )


class Scorer:
    def __init__(self) -> None:
        self.outfits, self._model = Outfits(), Model(default_model_dir())
        self.seconds: dict[str, list[float]] = defaultdict(list)  # Of processor time, on all cores together.
        self.clothes = 0  # Those that are labelled, found or not.

    def scores(self, path: Path) -> Iterator[tuple[str, str, Score]]:
        """Yields the kind, the method and the score for each of a photo's clothes that was found."""
        photo, kinds = (
            load_photo(path, None),
            np.array(self.outfits.kinds)[self.outfits.pixels_and_mask(path)[1]],
        )
        pieces = self._model.analyze(load_photo(path)).pieces
        tracer, step = Tracer(photo, pieces), "a photo's first outline"
        self.clothes += len(CLOTHES.keys() & set(np.unique(kinds).tolist()))

        def mask_of(silhouette: Silhouette) -> np.ndarray:
            return silhouette.coverage(WHOLE_PHOTO, tracer.size) > 0.5

        for piece in (piece for piece in pieces if piece.kind in CLOTHES):
            true = kinds == _LABELLED_AS.get(piece.kind, piece.kind)
            if (rough := score(mask_of(rough_outline([piece], tracer.size)), true)).iou < _FOUND:
                continue
            yield piece.kind, "our own mask", rough
            started = time.process_time()
            silhouette = tracer.piece(piece)
            self.seconds[step].append(time.process_time() - started)
            step = "each further piece"
            yield piece.kind, "Segment Anything, with no click", score(traced := mask_of(silhouette), true)
            for row, column in deep_cells(traced != true, 1):
                point, started = (
                    ((column + 0.5) / photo.width, (row + 0.5) / photo.height),
                    time.process_time(),
                )
                silhouette = tracer.clicked(silhouette, point, adds=bool(true[row, column]))
                self.seconds["a click"].append(time.process_time() - started)
            yield piece.kind, "after a click on the worst error", score(mask_of(silhouette), true)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Score the outlines of the clothes in outfits' photos.")
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--photos", type=int, help="score only the first so many")
    options = parser.parse_args(arguments)
    scores: dict[str, list[tuple[str, Score]]] = defaultdict(list)
    try:
        scorer = Scorer()
        siglip_weights.download()
        weights.download()
        paths = scorer.outfits.photos(options.split)[: options.photos]
        for done, path in enumerate(paths, 1):
            for kind, method, result in scorer.scores(path):
                scores[method].append((kind, result))
            print(f"{done} of {len(paths)} photos", file=sys.stderr, flush=True)
    except FashionBrowserError as error:
        sys.exit(str(error))
    rows: list[Sequence[object]] = [
        ["outline", "pieces", "IoU / edge F1", "pieces but outerwear", "IoU / edge F1"]
    ]
    for method, results in scores.items():
        groups = (
            [result for _kind, result in results],
            [result for kind, result in results if kind != "outerwear"],
        )
        cells = ((len(group), "{:.1f} / {:.1f}".format(*100 * np.mean(group, axis=0))) for group in groups)
        rows.append([method, *(cell for pair in cells for cell in pair)])
    times = [[step, f"{np.median(seconds):.2f}"] for step, seconds in scorer.seconds.items()]
    print(f"{len(paths)} photos, with {scorer.clothes} labelled clothes\n\n{markdown_table(rows)}\n")
    print(markdown_table([["step", "median seconds of processor time"], *times]))


if __name__ == "__main__":
    main()
