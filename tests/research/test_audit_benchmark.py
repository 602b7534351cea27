from typing import get_args

import numpy as np
import pytest

from fashion_browser.demo.folders import write_demo_dataset
from fashion_browser.research.benchmarks import audit


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    return write_demo_dataset(
        tmp_path_factory.mktemp("drawn"), 60, height=160, categories=("Tee", "Skirt", "Jeans")
    )


@pytest.mark.parametrize("swap", get_args(audit.Swap))
def test_exactly_a_tenth_of_the_categories_change(drawn, swap):
    random = np.random.default_rng(0)
    spoilt, planted = audit.swap_categories(drawn, swap, random.normal(size=(60, 8)), random)
    assert planted.sum() == 6 and np.array_equal(planted, spoilt.categories != drawn.categories)
    assert set(spoilt.categories) <= set(drawn.categories)


def test_one_landmark_moves_in_a_tenth_of_the_photos(drawn):
    spoilt, planted = audit.displace_landmarks(drawn, np.tile((120, 160), (60, 1)), np.random.default_rng(0))
    moved = (np.linalg.norm(spoilt.landmarks - drawn.landmarks, axis=2) > 0).sum(axis=1)
    assert planted.sum() == 6 and np.array_equal(moved, planted)


@pytest.mark.parametrize("fault", get_args(audit.BoxFault))
def test_a_tenth_of_the_boxes_are_spoilt(drawn, fault):
    spoilt, planted = audit.spoil_boxes(drawn, fault, np.tile((120, 160), (60, 1)), np.random.default_rng(0))
    before, after = (
        {(each.photo_of[row], each.box(row)) for row in range(len(each))} for each in (drawn, spoilt)
    )
    changed = before - after if fault == "missing" else after - before
    assert len(planted) == 6 and {photo for photo, _ in changed} == {photo for photo, _ in planted}


def test_each_spoilt_cell_is_reported(drawn):
    spoilt, planted = audit.spoil_cells(drawn, 20, np.random.default_rng(0), range(len(drawn.schema.groups)))
    changed = {(row, "category") for row in np.flatnonzero(spoilt.categories != drawn.categories)}
    cells = np.argwhere(spoilt.attributes != drawn.attributes)
    assert len(planted) == 20 and planted == changed | {
        (r, drawn.schema.attribute_groups[c]) for r, c in cells
    }


def test_every_kind_of_error_is_measured_beside_a_baseline(drawn, bench, monkeypatch):
    monkeypatch.setattr(audit, "SEEDS", [0])
    figures = list(audit.measure_audit(bench, drawn))
    shares = {figure.measure: figure for figure in figures if figure.unit == "%"}
    assert [figure.unit for figure in figures[:2]] == ["s", "×"] and len(shares) == 7
    assert all(figure.baseline.startswith(("cleanlab: ", "plain distance: ")) for figure in shares.values())
    assert shares["categories swapped for another photo's"].value >= 50
