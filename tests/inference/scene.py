"""A drawn photo whose outlines are known: a top over a skirt, and a bag beside them that no model finds."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from PIL import Image, ImageDraw

from fashion_browser.garments import WHOLE_BOX, Box
from tests.library.outfits import BandModel

SIZE = 600, 800
BACKDROP = (225, 215, 190)
SHAPES = {
    "skirt": ((20, 30, 110), [(220, 360), (380, 360), (470, 730), (130, 730)]),
    "top": (
        (190, 30, 40),
        [(200, 90), (400, 90), (480, 240), (400, 260), (385, 360), (215, 360), (120, 240)],
    ),
    "bag": ((30, 120, 50), [(480, 400), (570, 400), (585, 520), (465, 520)]),
}


def mask_of(*kinds):
    image = Image.new("1", SIZE)
    for kind in kinds:
        ImageDraw.Draw(image).polygon(SHAPES[kind][1], 1)
    return np.asarray(image)


def picture():
    image = Image.new("RGB", (2 * SIZE[0], 2 * SIZE[1]), BACKDROP)
    for colour, corners in SHAPES.values():
        ImageDraw.Draw(image).polygon([(2 * x, 2 * y) for x, y in corners], colour)
    return image.reduce(2)


def box_of(kind):
    return Box(*Image.fromarray(mask_of(kind)).getbbox())


def found(kind):
    """The piece as a model would find it, with a mask that is coarse and a little off."""
    coarse = (
        Image.fromarray(mask_of(kind)).convert("L").crop(box_of(kind)).resize((6, 6), Image.Resampling.BOX)
    )
    return SimpleNamespace(kind=kind, box=Box(*np.add(box_of(kind), 14).tolist()), mask=np.asarray(coarse))


def iou(silhouette, *kinds):
    inside, true = silhouette.coverage(WHOLE_BOX, SIZE) > 0.5, mask_of(*kinds)
    return (inside & true).sum() / (inside | true).sum()


class SceneModel(BandModel):
    """Finds the skirt and the top in any photo."""

    def extract(self, photo, box=None, **options):
        pieces = [found("skirt"), found("top")]
        cut = self._cut(photo, [(piece.kind, piece.box) for piece in pieces])
        masked = (replace(features, mask=piece.mask) for features, piece in zip(cut, pieces, strict=True))
        return replace(super(BandModel, self).extract(photo, box, **options), pieces=tuple(masked))

    def extract_pieces(self, photo, wanted, **options):
        return self._cut(photo, [(kind or "bag", box) for kind, box in wanted])
