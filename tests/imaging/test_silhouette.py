import numpy as np
import pytest
from PIL import Image

from fashion_browser.garments import WHOLE_BOX, Box
from fashion_browser.imaging import masks
from fashion_browser.imaging.silhouette import Silhouette, cut_out
from tests.inference import scene

RADII = np.hypot(*(np.indices((100, 100)) + 0.5 - 50))
RING = Silhouette.from_field(np.minimum(40 - RADII, RADII - 15), WHOLE_BOX)


def area(silhouette, size=(100, 100)):
    return silhouette.coverage(WHOLE_BOX, size).mean() * 100**2


@pytest.mark.parametrize("size", [(50, 30), (1000, 1300)])
def test_it_keeps_its_shape_and_its_hole_at_any_resolution_and_when_mirrored(size):
    for silhouette in (RING, Silhouette(RING.data), RING.moved(lambda x, y: (1 - x, y))):
        assert area(silhouette, size) == pytest.approx(np.pi * (40**2 - 15**2), rel=0.01)
        assert silhouette.box == pytest.approx((0.1, 0.1, 0.9, 0.9), abs=0.003)
    assert not Silhouette() and not area(Silhouette())


def test_what_reaches_the_photos_edge_is_opaque_right_up_to_it():
    everything = Silhouette.from_field(np.ones((5, 5)), WHOLE_BOX)
    assert cut_out(Image.new("RGB", (60, 40)), WHOLE_BOX, everything).getextrema()[3] == (255, 255)


def test_polygons_have_few_corners_and_no_holes_and_may_run_either_way():
    (corners,) = RING.polygons(100, 100, 1)
    assert 8 < len(corners) < 33 and np.hypot(*(corners - 50).T) == pytest.approx(40, abs=0.3)
    square = np.array([(0.1, 0.1), (0.3, 0.1), (0.3, 0.3), (0.1, 0.3)])
    assert area(Silhouette.of_polygons([square, square[::-1] + 0.1])) == pytest.approx(700, rel=0.01)


def test_a_brush_is_round_on_a_photo_that_is_not_square_and_the_eraser_takes_it_back():
    stroke, radius = [(0.2, 0.5), (0.6, 0.5)], (0.05, 0.025)
    painted = Silhouette().painted(stroke, radius, erase=False)
    assert painted.box == pytest.approx((0.15, 0.475, 0.65, 0.525), abs=0.002)
    assert not painted.painted(stroke, (0.06, 0.03), erase=True)
    assert area(RING.painted([(0.5, 0.5)], (0.2, 0.2), erase=False)) == pytest.approx(np.pi * 40**2, rel=0.01)
    assert RING.painted([(3, 3)], radius, erase=True).box == pytest.approx(RING.box, abs=0.001)


def test_a_cut_has_a_soft_edge_with_none_of_the_backdrop_in_it_or_hidden_behind_it():
    colour, corners = scene.SHAPES["bag"]
    box = Box(440, 380, 600, 540)
    silhouette = Silhouette.of_polygons([np.divide(corners, scene.SIZE)])
    cut = np.asarray(cut_out(scene.picture().crop(box), box.scaled(1 / 600, 1 / 800), silhouette), int)
    alpha = cut[..., 3]
    assert ((alpha > 0) & (alpha < 255)).sum() > 400
    assert np.percentile(np.abs(cut[(alpha > 60) & (alpha < 255)][:, :3] - colour), 95) < 20
    assert cut[alpha == 0][:, 0].max() < 100


def test_specks_and_pinholes_go_and_a_second_shoe_and_a_real_gap_stay():
    mask = np.zeros((100, 100), bool)
    mask[10:90, 5:45] = mask[10:90, 55:95] = True
    mask[30:50, 15:30] = False
    noisy = mask.copy()
    noisy[2:5, 48:51], noisy[70:72, 70:72] = True, False
    assert np.array_equal(masks.despeckle(np.where(noisy, 3.0, -3.0)) > 0, mask)


def test_an_edge_moves_to_where_the_colours_change():
    picture = Image.new("RGB", (200, 80), "navy")
    picture.paste("beige", (103, 0, 200, 80))
    logits = np.tile(np.arange(25.0)[::-1] - 12, (10, 1)) * 4
    assert (masks.snap_to_edges(logits, picture)[40] > 0).sum() == pytest.approx(103, abs=1)
    assert (masks.snap_to_edges(logits, Image.new("RGB", (200, 80)))[40] > 0).sum() == pytest.approx(
        100, abs=1
    )
