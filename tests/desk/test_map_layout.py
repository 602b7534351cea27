import numpy as np
import pytest
from scipy.spatial import KDTree

from fashion_browser.desk import map
from fashion_browser.desk.map import lay_out_points, name_areas, spread_out

GROUPS = np.arange(600) // 100
KEYS = np.random.default_rng(2).permutation(600) * 7919 - 10**6
_rng = np.random.default_rng(1)
VECTORS = _rng.normal(size=(6, 40))[GROUPS] + 0.7 * _rng.normal(size=(600, 40))
VECTORS /= np.linalg.norm(VECTORS, axis=1, keepdims=True)


def laid_out(rows, cache=None, **options):
    return lay_out_points(KEYS[rows], VECTORS[rows].__getitem__, cache, **options)


def among_their_own(places):
    return (GROUPS[KDTree(places).query(places, 6)[1]] == GROUPS[:, None]).mean()


@pytest.mark.parametrize("anchors", [8000, 120])
def test_similar_pieces_lie_together(monkeypatch, anchors):
    monkeypatch.setattr(map, "_ANCHORS", anchors)
    assert among_their_own(laid_out(slice(None))) > 0.98


@pytest.mark.parametrize(
    "first", [slice(0, 600, 2), slice(0, 300), slice(0, 1)], ids=["alike", "new kinds", "one"]
)
def test_places_stay_put_when_pieces_are_added(tmp_path, first):
    before = laid_out(first, tmp_path / "map")
    after = laid_out(slice(None), tmp_path / "map")
    np.testing.assert_array_equal(after[first], before)
    assert among_their_own(after) > 0.97


def test_a_kept_layout_reads_no_vectors_and_outlasts_pieces_being_away(tmp_path):
    before = laid_out(slice(0, 200), tmp_path / "map")
    laid_out(slice(150, 250), tmp_path / "map")
    again = lay_out_points(KEYS[:200], None, tmp_path / "map", wanted=np.arange(200)[::-1])
    np.testing.assert_array_equal(again[::-1], before)


@pytest.mark.parametrize("kept", [0, 30, 200])
def test_a_damaged_layout_is_made_again(tmp_path, kept):
    cache = tmp_path / "map"
    before = laid_out(slice(0, 50), cache)
    cache.write_bytes(cache.read_bytes()[:kept])
    np.testing.assert_array_equal(laid_out(slice(0, 50), cache), before)


@pytest.mark.parametrize("count", [0, 1, 2, 3, 12])
def test_a_few_pieces_have_places_even_when_they_are_alike(count):
    places = lay_out_points(np.arange(count), lambda rows: np.ones((len(rows), 4)) / 2)
    assert places.shape == (count, 2) and np.isfinite(places).all()


def test_regions_are_named_after_what_sets_them_apart():
    places = laid_out(slice(None))
    labels = {
        ("category", "Dress"): GROUPS < 2,
        ("kind", "dress"): GROUPS < 2,
        ("kind", "shoes"): GROUPS == 2,
        ("attribute", "floral"): GROUPS == 0,
        ("attribute", "cotton"): GROUPS >= 0,
    }
    found = {
        region.labels: GROUPS[KDTree(places).query(region[:2])[1]]
        for region in name_areas(places, labels)
        if region.level == 0
    }
    assert found == {("Dress", "floral"): 0, ("Dress",): 1, ("shoes",): 2}


def test_thumbnails_keep_clear_of_each_other():
    places = np.random.default_rng(0).uniform(0, 10, (500, 2))
    chosen = places[spread_out(places, np.arange(500), 1)]
    assert len(chosen) > 40 and KDTree(chosen).query(chosen, 2, p=np.inf)[0][:, 1].min() >= 1
