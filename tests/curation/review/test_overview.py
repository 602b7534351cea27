from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from fashion_browser.curation.audit.run import audit_dataset
from fashion_browser.curation.edits.changes import DatasetEdits
from fashion_browser.curation.review.overview import BOXES_CHART, SIZES_CHART, Overview, RowFilter
from fashion_browser.curation.review.queue import ReviewQueue
from fashion_browser.curation.review.search import PictureSearch, TextIndex


@pytest.fixture
def boxes(clusters):
    """Sixty boxes, two on a photo, each larger than the last. The first thirty are skirts."""
    dataset, table = clusters((30, 30))
    texts = {"Shop": ["North", "North East"] * 30, "text": ["Tapered leg"] * 59 + ["A red one (new)"]}
    paths = [Path(f"/photos/IMG_{row % 30:03}.jpg") for row in range(60)]
    dataset = replace(dataset, paths=paths, columns=texts, items=[f"S-{row}" for row in range(60)])
    dataset.boxes[:] = [(0, 0, side, side) for side in range(1, 61)]
    return dataset, table


def listed(dataset, pictures=None, queue=None, **wanted):
    overview = Overview(DatasetEdits(dataset), queue)
    return overview.listing(RowFilter(**wanted), TextIndex(dataset), pictures, boxes=True).tolist()


@pytest.mark.parametrize(
    ("words", "rows"),
    [
        ("shop: NORTH", range(0, 60, 2)),
        ("Shop:east", range(1, 60, 2)),
        ("shop: south", []),
        ("s-1", [1]),
        ("img_007", [7, 37]),
        ("red", [59]),
        ("(new)", [59]),
    ],
)
def test_rows_are_found_by_a_column_an_id_or_whole_words(boxes, words, rows):
    assert listed(boxes[0], words=words) == list(rows)


def test_a_box_finds_its_like_among_those_that_pass_the_filters(boxes, tiny_model, library):
    dataset, table = boxes
    pictures = PictureSearch(
        SimpleNamespace(dataset=dataset, table=table, pieces={}), tiny_model, library.features
    )
    found = listed(dataset, pictures, example=40)
    assert found[0] == 40 and min(found[:10]) >= 30
    assert sorted(listed(dataset, pictures, example=40, category="Skirt")) == list(range(30))
    assert sorted(listed(dataset, pictures, example=40, words="shop: north")) == list(range(0, 60, 2))


def test_sorting_by_confidence_and_by_size(boxes, tiny_model):
    dataset, table = boxes
    dataset.categories[20] = 1
    queue = ReviewQueue(audit_dataset(dataset, tiny_model, table))
    assert listed(dataset, queue=queue, sort="confidence")[0] == 20
    assert listed(dataset, sort="largest") == list(range(59, -1, -1))


def test_charts_count_boxes_sizes_and_attributes_as_edited(boxes):
    dataset, _ = boxes
    overview = Overview(DatasetEdits(dataset, {0: {"deleted": True}, 1: {"excluded": True}}))
    per_photo, sizes, pattern = map(overview.bars, (BOXES_CHART, SIZES_CHART, 0))
    assert (per_photo.counts.tolist(), per_photo.rows_of(1).tolist()) == ([0, 1, 28], [0])
    assert dict(zip(sizes.names, sizes.counts, strict=True)) == {
        "0–16 px": 13,
        "16–32 px": 16,
        "32–64 px": 28,
    }
    assert pattern.counts.sum() == 57 and np.all(dataset.attributes[pattern.rows_of(1), 1] == 1)
    assert listed(dataset, among=np.array([0]), whole_photos=True) == [0, 30]
