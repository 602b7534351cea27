from dataclasses import replace

import numpy as np
import pytest

from fashion_browser.errors import DatasetError
from fashion_browser.evaluation.comparison import compare_reports
from fashion_browser.garments import LabelSchema


def compared(answers, wrong_before, wrong_after):
    """Two runs that are right about every category but in these rows."""
    dataset, count = answers.dataset, len(answers.model.schema.categories)

    def report(wrong):
        said = (dataset.categories + np.isin(np.arange(len(dataset)), wrong)) % count
        scripted = replace(answers.predictions, categories=np.eye(count)[said])
        return replace(answers, predictions=scripted).report()

    return compare_reports((answers.model, answers.model), (report(wrong_before), report(wrong_after)), [])


def test_mended_and_broken_photos_are_named_class_by_class(answers):
    comparison = compared(answers, [0, 1, 2, 9], [9, 30])
    assert (comparison.mended.tolist(), comparison.broken.tolist()) == ([0, 1, 2], [30])
    assert comparison.right == (136 / 140, 138 / 140)
    own = next(label for label in comparison.labels if label.name == answers.dataset.category(30))
    assert own.broken.tolist() == [30]
    assert sum(len(label.mended) for label in comparison.labels) == 3
    (broken,) = comparison.to_json()["broken"]
    assert broken["path"] == str(answers.dataset.paths[30])
    assert broken["label"] == broken["before"] != broken["after"]


@pytest.mark.parametrize(
    ("before", "after", "verdict", "p_value"),
    [
        ([], [], "noise", 1),
        (range(5), [], "noise", 2 / 32),
        (range(6), [], "better", 2 / 64),
        ([50], range(9), "worse", 2 * 11 / 1024),
    ],
)
def test_the_verdict_is_a_sign_tests(answers, before, after, verdict, p_value):
    comparison = compared(answers, before, after)
    assert (comparison.verdict, comparison.p_value) == (verdict, pytest.approx(p_value))
    assert verdict in comparison.sentence


def test_the_boxes_of_one_photo_count_once(answers):
    paths = [answers.dataset.paths[0]] * 10 + answers.dataset.paths[10:]
    comparison = compared(replace(answers, dataset=replace(answers.dataset, paths=paths)), range(10), [])
    assert (len(comparison.mended), comparison.verdict) == (10, "noise")


def test_without_categories_attributes_decide(answers):
    dataset = replace(answers.dataset, categories=answers.dataset.categories * 0 - 1)
    right, report = dataset.attributes == 1, replace(answers, dataset=dataset).report()
    reports = [replace(report, present=said) for said in (np.vstack([~right[:8], right[8:]]), right)]
    comparison = compare_reports((answers.model, answers.model), reports, [])
    assert (comparison.mended.tolist(), comparison.verdict) == (list(range(8)), "better")


def test_runs_with_no_label_in_common_are_refused(answers):
    names = tuple(f"other {name}" for name in answers.dataset.schema.categories)
    dataset = replace(
        answers.dataset, schema=LabelSchema(names), attributes=answers.dataset.attributes[:, :0]
    )
    with pytest.raises(DatasetError, match="no label that both models know"):
        compared(replace(answers, dataset=dataset), [], [])
