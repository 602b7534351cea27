"""Photos whose pieces are known without a trained head: bands of cloth, one above another."""

from dataclasses import replace
from io import BytesIO

import numpy as np
from PIL import Image

from fashion_browser import vocabulary
from fashion_browser.garments import PIECE_KINDS, Box
from fashion_browser.imaging.colours import COLOUR_NAMES
from fashion_browser.imaging.decode import Photo
from fashion_browser.inference.features import PieceFeatures
from fashion_browser.inference.spaces import BLOCKS, PIECE, SearchSpaces
from fashion_browser.inference.tags import Predictions
from tests.library.helpers import CountingModel

SIDE = 64


def outfit(*pieces, seed=0):
    """From "red top" and the like, as a PNG. A band's first pixel gives its kind; "green lawn" has none."""
    bands = []
    for place, piece in enumerate(pieces):
        colour, kind = piece.rsplit(" ", 1)
        weave = np.random.default_rng([seed, place]).integers(-6, 7, (8, 8, 1)).repeat(8, 0).repeat(8, 1)
        bands.append((np.array(Image.new("RGB", (SIDE, SIDE), COLOUR_NAMES[colour])) + weave).clip(0, 255))
        bands[-1][0, 0] = PIECE_KINDS.index(kind) if kind in PIECE_KINDS else 255
    buffer = BytesIO()
    Image.fromarray(np.vstack(bands).astype(np.uint8)).save(buffer, "PNG")
    return buffer.getvalue()


class BandModel(CountingModel):
    """The tiny model, run on each band. It shares its features with the plain one, which finds no pieces."""

    def __init__(self, folder, pieces_key="bands"):
        super().__init__(folder)
        self.pieces_key, self.search_key = pieces_key, self.search_key[::-1]
        size = self.card.layout.pooled_size
        arrays = dict(np.load(folder / "search.npz"))
        arrays |= {f"piece_{name}": values for name, values in arrays.items() if name.startswith("colour_")}
        for name in BLOCKS[PIECE][:-1]:
            arrays |= {f"{name}_mean": np.zeros(size), f"{name}_axes": np.eye(size)}
        arrays["piece_shares"] = np.append(
            np.full(3, (1 - arrays["colour_share"]) / 3), arrays["colour_share"]
        )
        self.spaces = SearchSpaces(self.card.layout, arrays, has_text=False)

    def extract(self, photo, box=None, **options):
        whole, pixels = super().extract(photo, box, **options), np.asarray(photo.image)
        tops = [
            top
            for top in range(0, photo.height, SIDE)
            if box is None and pixels[top, 0, 0] < len(PIECE_KINDS)
        ]
        bands = [(PIECE_KINDS[pixels[top, 0, 0]], Box(0, top, SIDE, top + SIDE)) for top in tops]
        return replace(whole, pieces=self._cut(photo, bands))

    def extract_pieces(self, photo, wanted, **options):
        self.passes += 1
        last_band = Box(0, photo.height - SIDE, SIDE, photo.height)
        return self._cut(photo, [(kind, box or last_band) for kind, box in wanted])

    def _cut(self, photo, wanted):
        pieces = []
        for kind, box in wanted:
            band = photo.image.crop(box.scaled(*[photo.image.width / photo.width] * 2))
            output = self.backbone.encode(Photo(band, *band.size), self.card.preprocessing, background=True)
            features = self.landmark_finder.features(output)
            shares = box.scaled(1 / photo.width, 1 / photo.height)
            pieces.append(PieceFeatures(kind, 1.0, shares, np.full((2, 2), 255, np.uint8), shares, features))
        return tuple(pieces)


class VocabularyModel(BandModel):
    """It has the vocabulary's labels, and gives each kind the scores in `scores`, which a test may change."""

    def __init__(self, folder, scores):
        super().__init__(folder)
        self.card = self.card.model_copy(update={"vocabulary": True, "labels": vocabulary.schema_of()})
        self.schema, self.scores, self.tags_key = self.card.labels, scores, str(scores)

    def predict(self, vectors, kinds=None, pieces=()):
        given = [self.scores.get(kind, {}) for kind in kinds or [None] * len(vectors)]
        categories, attributes = (
            np.array([[row.get(name, 0) for name in names] for row in given], np.float32)
            for names in (self.schema.categories, self.schema.attributes)
        )
        known = categories.any(axis=1)
        return Predictions(categories, attributes, attributes >= 0.5, attributes >= 0.5, known, known, known)
