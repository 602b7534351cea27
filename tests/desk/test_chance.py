import numpy as np
import pytest
from scipy.stats import fisher_exact

from fashion_browser.desk.comparison import beyond_chance, count_label


def counted(flags, copies=1):
    flags = np.repeat(flags, copies)
    return count_label(
        flags, np.ones(len(flags), bool), np.arange(len(flags)) // copies, np.full(len(flags), copies)
    )


def notable(first, second, copies=1):
    pair = [counted(np.arange(total) < having, copies) for having, total in (first, second)]
    return bool(beyond_chance([pair])[0])


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ((16, 20), (4, 20), True),
        ((6, 6), (0, 6), True),
        ((2, 2), (0, 2), False),
        ((12, 20), (8, 20), False),
        ((600, 1000), (400, 1000), True),
        ((50_000, 100_000), (51_000, 100_000), False),
        ((0, 0), (5, 5), False),
    ],
)
def test_a_difference_needs_both_evidence_and_size(first, second, expected):
    assert notable(first, second) == notable(second, first) == expected


@pytest.mark.parametrize(("first", "second"), [((7, 10), (3, 10)), ((2, 2), (0, 2))])
def test_copies_of_a_picture_are_no_further_evidence(first, second):
    assert not notable(first, second, copies=20)


def test_two_halves_of_one_archive_seldom_differ_in_any_of_many_labels():
    rng = np.random.default_rng(0)
    rates = rng.uniform(0.02, 0.6, 40)
    alarms = [
        beyond_chance([[counted(rng.random(80) < rate) for _ in "ab"] for rate in rates]).any()
        for _ in range(60)
    ]
    assert np.mean(alarms) <= 0.05


def test_one_label_differs_where_fishers_exact_test_says_so():
    for having in range(31):
        table = [[having, 30 - having], [20, 25]]
        p_value = 2 * min(fisher_exact(table, side).pvalue for side in ("less", "greater"))
        assert notable((having, 30), (20, 45)) == (p_value <= 0.05)
