import numpy as np
import pytest

from fashion_browser.research.studies.baseline_scores import resamplings, search_figures


def test_an_interval_is_as_wide_as_the_binomials():
    right = np.arange(400) < 300
    recall = search_figures(right[:, None], np.arange(400), np.zeros(400, bool))["R@1"]
    assert recall[0] == 0.75
    assert recall[1:].std() == pytest.approx((0.75 * 0.25 / 400) ** 0.5, rel=0.1)


def test_the_queries_of_one_item_are_drawn_together():
    weights = resamplings(np.array([7, 7, 3, 9]))
    assert (weights[:, 0] == weights[:, 1]).all()
    assert (weights[:, 1:].sum(axis=1) == 3).all()
    assert (weights[:, 0] != weights[:, 2]).any()
