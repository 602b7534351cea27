"""Each training photo as the app will ask about it: whole, and as the piece that its labels are for."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.garments import CLOTHES
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.model import Model
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.frozen.vector_file import VectorFile
from fashion_browser.training.release.vocabulary import piece_kind
from fashion_browser.training.tags.stage import VectorSet
from fashion_browser.workers import cores


def whole_and_piece(dataset: Dataset, model: Model, path: Path, run: Run) -> VectorSet:
    """Vectors of the whole photos, then of their pieces, with NaN where that piece isn't found."""
    rows, layout = np.flatnonzero(np.isin(dataset.splits, ("train", "val"))), model.card.layout
    file = VectorFile(path, len(rows), 2 * layout.learned.stop, resume=True)

    def vectors(row: int) -> np.ndarray:
        photo, category = load_photo(dataset.paths[row]), dataset.categories[row]
        features = model.extract(photo, background=True)
        wanted = (
            ("upper", "full") if category == UNKNOWN else (CLOTHES[piece_kind(dataset.schema, category)],)
        )
        pieces = [piece for piece in features.pieces if CLOTHES.get(piece.kind) in wanted]
        if box := dataset.box(row):
            shares = box.scaled(1 / photo.width, 1 / photo.height)
            pieces.sort(key=lambda piece: -piece.box.iou(shares))
        piece = pieces[0].features.vector if pieces else np.full(layout.size, np.nan)
        return np.concatenate([features.vector[layout.learned], piece[layout.learned]])

    with ThreadPoolExecutor(cores()) as pool:
        for places in file.missing(run.progress("Finding pieces")):
            file.vectors[list(places)] = list(pool.map(vectors, rows[list(places)].tolist()))
    return VectorSet(dataset, layout, np.vstack(np.hsplit(file.vectors, 2)), np.tile(rows, 2))
