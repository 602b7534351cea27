import numpy as np

from fashion_browser.datasets.dataset import load_snapshot, save_snapshot
from tests.datasets.helpers import annotations


def test_a_snapshot_keeps_every_annotation(outfits, tmp_path):
    save_snapshot(outfits, tmp_path / "dataset.npz")
    again = load_snapshot(tmp_path / "dataset.npz")
    assert (annotations(again), again.ids) == (annotations(outfits), outfits.ids)
    assert np.array_equal(again.outlines[1].mask(60, 80), outfits.outlines[1].mask(60, 80))
