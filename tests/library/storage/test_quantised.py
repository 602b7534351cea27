import numpy as np

from fashion_browser.library.storage.feature_rows import dequantised, quantised


def test_a_vector_comes_back_within_half_a_step_and_zeros_take_no_room():
    vector = np.random.default_rng(0).normal(size=1928).astype(np.float16)
    vector[:64] *= 50
    vector[768:1792] = 0
    data = quantised(vector)
    again, blank = dequantised([data, b""], len(vector))
    assert len(data) < 1050 and not blank.any() and not again[768:1792].any()
    assert np.abs(again - vector)[64:].max() < np.abs(vector[64:]).max() / 250
