"""The release's step for the pieces' search space, on made-up vectors and on drawings."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from fashion_browser.arrays import unit
from fashion_browser.garments import Box
from fashion_browser.inference.card import read_card
from fashion_browser.inference.spaces import PIECE, SearchSpaces
from fashion_browser.inference.store import default_model_dir
from fashion_browser.research.release import piece_spaces
from fashion_browser.research.release.piece_spaces import PRINTS, Setting, View
from fashion_browser.research.release.scenes import BACKDROP, Scene, class_bits
from fashion_browser.research.vocabulary_data import COLUMN

DESIGNS, CLOTHS, SIZE = 100, 3, 768
RED, BLUE = (200, 0, 0), (0, 0, 200)


@pytest.fixture(scope="module")
def learned():
    """The spaces, and a new view's stored vector for each design and cloth. Cloth outweighs cut in them."""
    rng, layout = np.random.default_rng(0), read_card(default_model_dir()).layout
    cuts, cloths = (unit(rng.normal(size=(count, SIZE))) for count in (DESIGNS, CLOTHS))
    histograms = np.eye(CLOTHS, layout.size - layout.colour.start)

    def view(design, cloth):
        pooled = unit(cuts[design] + 2 * cloths[cloth] + rng.normal(0, 0.01, SIZE)).astype(np.float32)
        names, prints = (f"{design} {cloth}", str(design)), np.arange(len(PRINTS)) == cloth
        return View(pooled, histograms[cloth], "dress", Setting.PHOTO, *names, prints)

    pieces = list(product(range(DESIGNS), range(CLOTHS)))
    with pytest.MonkeyPatch.context() as patch:  # Encoding the whole vocabulary's prompts takes minutes.
        patch.setattr(piece_spaces, "attribute_vectors", lambda: np.zeros((len(COLUMN), SIZE), "f4"))
        arrays = piece_spaces.space_arrays([view(*piece) for piece in 2 * pieces])
    stored = np.zeros((len(pieces), layout.size), np.float32)
    for row, piece in zip(stored, pieces, strict=True):
        row[layout.pooled], row[layout.colour] = view(*piece)[:2]
    arrays |= np.load(default_model_dir() / "search.npz")
    return SearchSpaces(layout, arrays, has_text=False), stored


def nearest(spaces, stored, query, count):
    """Returns the designs and the cloths of the best matches."""
    return np.divmod(np.argsort(-spaces.vectors(PIECE, stored) @ query)[:count], CLOTHS)


def test_the_cut_finds_a_design_in_every_colourway(learned):
    spaces, stored = learned
    assert unit(stored)[0] @ unit(stored)[1] < unit(stored)[0] @ unit(stored)[CLOTHS]
    for design in range(0, DESIGNS, 10):
        query = spaces.query_vector(PIECE, stored[design * CLOTHS], colour_weight=0)
        assert set(nearest(spaces, stored, query, CLOTHS)[0]) == {design}


def test_the_print_finds_a_cloth_in_every_design(learned):
    spaces, stored = learned
    for cloth in range(CLOTHS):
        assert set(nearest(spaces, stored, spaces.print_query_vector(stored[cloth]), DESIGNS)[1]) == {cloth}


def test_a_swatch_is_cut_from_within_its_piece_unless_that_is_too_small():
    photo, rng = Image.new("RGB", (300, 300), BLUE), np.random.default_rng(0)
    photo.paste(RED, (60, 90, 210, 270))
    piece = SimpleNamespace(box=Box(0.2, 0.3, 0.7, 0.9), mask=np.full((6, 5), 255, np.uint8))
    for _ in range(5):
        assert np.abs(np.asarray(piece_spaces._cloth(photo, piece, rng)) - np.array(RED)).max() < 40
    assert piece_spaces._cloth(photo.resize((60, 60)), piece, rng) is None


def test_a_product_takes_the_place_of_the_worn_piece():
    rgb, allowed = np.zeros((100, 100, 3), np.uint8), np.full((100, 100), BACKDROP)
    rgb[20:60, 30:70], allowed[20:60, 30:70] = BLUE, class_bits("top")
    shop_photo = np.full((50, 50, 3), 255, np.uint8)
    shop_photo[10:40, 15:35] = RED
    dressed = piece_spaces._wearing(Scene.outlined(rgb, allowed, 0), "top", Box(30, 20, 70, 60), shop_photo)
    assert np.abs(dressed.rgb[23:57, 33:67] - np.array(RED)).max() < 10
    assert dressed.box("top").iou(Box(30, 20, 70, 60)) > 0.8 and not dressed.rgb[70:].any()
