from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from fashion_browser.garments import WHOLE_BOX, Box
from fashion_browser.imaging.decode import Photo
from fashion_browser.imaging.silhouette import Silhouette
from fashion_browser.inference.sam import Segmenter
from fashion_browser.inference.tracing import Tracer, rough_figure, rough_outline
from tests.inference import scene
from tests.inference.scene import SIZE, found, iou

PIECES = found("skirt"), found("top")


@pytest.fixture
def tracer(segmenter):
    return Tracer(Photo(scene.picture(), *SIZE), PIECES)


def test_a_wearers_pieces_share_one_encoding_and_come_out_cleaner_than_their_masks(tracer, monkeypatch):
    assert (
        iou(rough_outline(PIECES[:1], SIZE), "skirt") < 0.9 and iou(tracer.piece(PIECES[0]), "skirt") > 0.97
    )
    monkeypatch.delattr(Segmenter, "encode")
    assert iou(tracer.piece(PIECES[1]), "top") > 0.97


def test_a_click_outlines_anything_and_further_ones_add_and_take_away(tracer):
    bag = tracer.clicked(Silhouette(), (0.88, 0.58), adds=True)
    assert iou(bag, "bag") > 0.93
    both = tracer.clicked(bag, (0.5, 0.7), adds=True)
    assert iou(both, "bag", "skirt") > 0.96
    joined = tracer.clicked(both, (0.5, 0.25), adds=True)
    assert iou(joined, "bag", "skirt", "top") > 0.96 and len(joined.rings) == 2
    assert iou(tracer.clicked(joined, (0.5, 0.7), adds=False), "bag", "top") > 0.94
    assert tracer.clicked(bag, (0.88, 0.58), adds=True) == bag


def test_what_a_click_adds_is_not_cut_off_where_the_encoded_view_ends(tracer):
    joined = tracer.clicked(tracer.boxed(scene.box_of("top")), (0.5, 0.55), adds=True)
    assert iou(joined, "top", "skirt") > 0.9


def test_a_box_gives_what_fills_it_and_a_figure_all_that_is_worn(tracer):
    assert iou(tracer.figure(), "skirt", "top") > iou(rough_figure(PIECES, SIZE), "skirt", "top") > 0.8
    assert iou(tracer.boxed(scene.box_of("top").padded(0.03)), "top") > 0.95
    assert not tracer.boxed(Box(700, 0, 900, 50))


def test_a_dress_keeps_its_belt_and_a_skirt_does_not(segmenter):
    def piece(kind, box):
        return SimpleNamespace(kind=kind, box=Box(*box), mask=np.full((4, 4), 255, np.uint8))

    image, belt = Image.new("RGB", SIZE, scene.BACKDROP), piece("belt", (200, 330, 400, 390))
    image.paste((20, 30, 110), (200, 100, 400, 700))
    image.paste((200, 140, 30), belt.box)
    dress, skirt = piece("dress", (200, 100, 400, 700)), piece("skirt", (200, 390, 400, 700))
    dress.mask = np.where((np.arange(60) < 23) | (np.arange(60) > 28), 255, 0).astype(np.uint8)[:, None]
    for garment, belted in ((dress, True), (skirt, False)):
        outline = Tracer(Photo(image, *SIZE), [garment, belt]).piece(garment)
        assert (outline.coverage(WHOLE_BOX, SIZE)[360, 300] > 0.5) == belted
