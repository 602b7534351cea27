"""Every expected value is worked out from the metric's definition."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from pytest import approx
from scipy.stats import binomtest

from fashion_browser.datasets import metrics
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.garments import AttributeGroup, LabelSchema, Visibility

SCHEMA = LabelSchema(
    ("Tee", "Skirt", "Cape"),
    (
        AttributeGroup("sleeve", ("long", "short", "none"), True),
        AttributeGroup("trim", ("lace", "bow"), False),
    ),
)
FLAGS = np.array([[1, 0, 0, 1, 1], [0, 1, 0, 0, UNKNOWN], [UNKNOWN] * 3 + [0, 0]])
SCORES = np.array([[0.4, 0.3, 0.3, 0.9, 0.2], [0.1, 0.2, 0.7, 0.6, 0.9], [0.8, 0.1, 0.1, 0.1, 0.1]])


def photos(count):
    return Dataset.unlabelled("", SCHEMA, [Path(f"/{row}.jpg") for row in range(count)])


def test_top_k_skips_unknown_labels_and_gives_no_credit_for_ties_or_nan():
    scores = np.array([[0.6, 0.3, 0.1], [0.5, 0.2, 0.3], [0.3, 0.3, 0.3], [np.nan] * 3, [1, 0, 0]])
    labels = np.array([0, 2, 2, 0, UNKNOWN])
    assert [metrics.top_k(scores, labels, k) for k in (1, 2, 3)] == [1 / 4, 2 / 4, 3 / 4]


def test_macro_scores_average_over_the_classes_that_are_present():
    truth = np.vstack([np.eye(3)[[0, 0, 0, 1]], [UNKNOWN] * 3])
    scores = metrics.flag_scores(truth, np.eye(3, dtype=bool)[[0, 1, 2, 1, 0]])
    assert scores.support.tolist() == [3, 1, 0]
    assert scores.macro() == approx(
        {"precision": (1 + 1 / 2) / 2, "recall": (1 / 3 + 1) / 2, "f1": (1 / 2 + 2 / 3) / 2}
    )


def test_f1s_interval_is_wilsons_on_the_share_that_is_right():
    bounds = metrics.f1_intervals(np.array([2 * 0.6 / 1.6, 1]), np.array([20, 1]))
    wilson = np.array([binomtest(*counts).proportion_ci(method="wilson") for counts in ((12, 20), (1, 1))])
    assert bounds == approx(2 * wilson / (1 + wilson), abs=1e-4)


def test_attribute_accuracy_counts_answered_groups_and_no_true_negatives():
    assert metrics.attribute_accuracy(SCHEMA, FLAGS, metrics.decide_attributes(SCHEMA, SCORES)) == 1 / 2


def test_an_unknown_flag_is_no_false_positive():
    present = metrics.decide_attributes(SCHEMA, SCORES)
    assert present.astype(int).tolist() == [[1, 0, 0, 1, 0], [0, 0, 1, 1, 1], [1, 0, 0, 0, 0]]
    assert metrics.flag_scores(FLAGS, present).f1.tolist() == approx([1, 0, 0, 2 / 3, 0])


def test_each_true_attribute_is_ranked_within_its_group():
    choices = metrics.choices(replace(photos(3), attributes=FLAGS), np.ones((3, 3)), SCORES)
    shares = {name: metrics.top_k(scores[rows], truth, 1) for name, rows, truth, scores in choices}
    assert shares == {"sleeve": 1 / 2, "trim": 1 / 2}


def test_landmark_error_is_in_box_units_by_landmark_first_and_only_where_visible():
    dataset = photos(3)
    dataset.boxes[:2], dataset.landmarks[:] = (10, 10, 110, 210), 0
    dataset.visibility[:, 0] = dataset.visibility[0, 1] = Visibility.VISIBLE
    dataset.visibility[1, 1] = Visibility.HIDDEN
    points = np.full((3, 8, 2), 999.0)
    points[0, 0], points[1, 0], points[0, 1] = (30, 80), (10, 0), (0, 180)
    assert metrics.headline_scores(dataset, points=points) == approx(
        {"landmark_ne_mean": ((0.5 + 0.1) / 2 + 0.9) / 2, "landmark_ne_median": 0.5}
    )


def test_calibration_error_weighs_each_bins_gap():
    error = metrics.calibration_error(np.array([0.9, 0.9, 0.9, 0.3]), np.array([True, True, False, True]))
    assert error == approx(3 / 4 * (0.9 - 2 / 3) + 1 / 4 * 0.7)


def test_recall_counts_a_query_once():
    matches = np.array([[1, 1, 0], [0, 0, 1], [0, 0, 0], [0, 1, 1]], bool)
    assert metrics.recall_at(matches, (1, 2, 20)) == {1: 1 / 4, 2: 2 / 4, 20: 3 / 4}


def test_no_labels_give_no_scores():
    assert metrics.headline_scores(photos(3), np.ones((3, 3)), SCORES, points=np.zeros((3, 8, 2))) == {}
    assert math.isnan(metrics.top_k(np.ones((1, 3)), np.array([UNKNOWN]), 1))
