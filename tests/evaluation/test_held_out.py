from dataclasses import replace

import pytest

from fashion_browser.curation.training_input import with_training_splits
from fashion_browser.errors import DatasetError
from fashion_browser.evaluation.held_out import choose_photos
from fashion_browser.inference.card import TrainingRecord


@pytest.fixture
def unsplit(demo_dataset):
    return replace(demo_dataset.take(range(40)), splits=[""] * 40, columns={"sender": [*"abcdefghij"] * 4})


@pytest.mark.parametrize(
    ("splits", "asked", "chosen", "photos"),
    [
        (["train", "val", "test", "test"], None, "test", 2),
        (["train", "val", "test", "test"], "all", "all", 4),
        (["train", "val", "train", ""], None, "val", 1),
        (["train", "query", "gallery", "gallery"], "test", "test", 3),
        ([""] * 4, "test", "all", 4),
    ],
)
def test_the_held_out_photos_are_scored(demo_dataset, scoring_store, splits, asked, chosen, photos):
    dataset = replace(demo_dataset.take(range(4)), splits=splits)
    scored, split, _ = choose_photos(dataset, TrainingRecord(), scoring_store, asked, None)
    assert (split, len(scored)) == (chosen, photos)


def test_a_missing_split_is_refused(unsplit, scoring_store):
    with pytest.raises(DatasetError, match="has no val split; choose all"):
        choose_photos(unsplit, TrainingRecord(), scoring_store, "val", None)


def test_the_split_made_for_training_is_made_again(unsplit, scoring_store):
    trained = with_training_splits(unsplit, scoring_store, 5, "sender")
    record = TrainingRecord(data=[unsplit.name], photos=len(trained.rows_in("train")), seed=5)
    assert (
        choose_photos(unsplit, record, scoring_store, None, None)[0].paths
        == trained.take(trained.rows_in("test")).paths
    )


def test_training_photos_are_never_scored_without_a_warning(unsplit, scoring_store):
    _, split, notes = choose_photos(
        unsplit, TrainingRecord(data=[unsplit.name], photos=3), scoring_store, None, None
    )
    assert split == "all"
    assert "photos that it has seen flatter it" in notes[-1]
