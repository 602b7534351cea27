from collections import Counter

import numpy as np
import pytest

from fashion_browser.demo.designs import choose_design
from fashion_browser.demo.folders import write_demo_archive
from fashion_browser.demo.outfits import choose_accessory, choose_outfit, draw_accessory, draw_outfit
from fashion_browser.demo.scenes import draw_flat, draw_scene
from fashion_browser.demo.sketch import SEGMENTS
from fashion_browser.garments import ACCESSORIES, FOUND_CLOTHES, Box


def shown(picture):
    assert picture.segments.shape == picture.image.size[::-1]
    return {SEGMENTS[number] for number in np.unique(picture.segments)}


def test_an_outfit_shows_its_own_pieces_and_every_kind_occurs():
    seen = set()
    for seed in range(12):
        rng = np.random.default_rng(seed)
        outfit = choose_outfit(rng)
        worn = {piece.kind for piece in (*outfit.clothes, *outfit.accessories)}
        picture = draw_outfit(outfit, rng, 160, snapshot=seed % 2 == 1)
        assert shown(picture) == worn | {"backdrop", "skin", "hair"}
        seen |= worn
    assert seen == {*FOUND_CLOTHES, *ACCESSORIES}


@pytest.mark.parametrize("draw", [draw_flat, draw_scene])
def test_a_garment_is_mapped_where_its_box_is(draw):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        design = choose_design(rng)
        drawing = draw(design, rng, 160)
        ys, xs = np.nonzero(drawing.segments == SEGMENTS.index(design.kind))
        assert Box(xs.min(), ys.min(), xs.max() + 1, ys.max() + 1).iou(drawing.box) > 0.8


@pytest.mark.parametrize("kind", ACCESSORIES)
def test_a_shop_photo_shows_one_accessory_in_its_colour(kind):
    rng = np.random.default_rng(0)
    accessory = choose_accessory(rng, kind)
    picture = draw_accessory(accessory, rng, 160)
    assert shown(picture) == {"backdrop", kind}
    colour = np.median(np.asarray(picture.image)[picture.segments > 0], axis=0)
    assert colour == pytest.approx(accessory.colour, abs=25)


def test_the_archive_has_outfits_and_accessories_and_only_photos(tmp_path):
    steps = []
    write_demo_archive(tmp_path, 6, lambda done, total: steps.append((done, total)))
    folders = Counter(path.parent.name for path in tmp_path.rglob("*.*"))
    assert (folders["Lookbook"], folders["Shoes, bags and hats"], folders.total()) == (1, 1, 6)
    assert steps == [(done, 6) for done in range(1, 7)]
