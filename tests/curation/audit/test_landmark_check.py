from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from fashion_browser.curation.audit.reasons import explain_all
from fashion_browser.curation.audit.run import audit_dataset
from fashion_browser.curation.edits.changes import Annotation
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.garments import LabelSchema, Visibility

SIZE = np.array([300, 400])
DRESS = np.array([(120, 60), (180, 60), (60, 150), (240, 150), (110, 200), (190, 200), (80, 350), (220, 350)])


@pytest.fixture
def dresses(clusters, tiny_model):
    """Five rightly labelled dresses, and a way to audit them against heatmaps that are right too."""
    _, table = clusters((5,))
    dataset = Dataset.unlabelled("Dresses", LabelSchema(), [Path(f"/photos/{row}.jpg") for row in range(5)])
    dataset.landmarks[:], dataset.visibility[:], dataset.boxes[:] = (
        DRESS,
        Visibility.VISIBLE,
        (55, 50, 245, 360),
    )
    cells = (np.stack(np.mgrid[:28, :20][::-1], axis=-1) + 0.5) / (20, 28) * SIZE
    heatmaps = 255 * np.exp(-(((cells - DRESS[:, None, None]) / 15) ** 2).sum(axis=-1) / 2)
    seen = SimpleNamespace(points=DRESS / SIZE, certainty=np.full(8, 0.8), heatmaps=heatmaps.astype(np.uint8))
    table.features = lambda row: seen

    def suspects():
        audit = audit_dataset(dataset, tiny_model, table)
        return [found for found in explain_all(audit, audit.suspects) if found.field == "landmarks"]

    return dataset, suspects


def mended(dataset, finding):
    return Annotation.of(dataset, finding.row).changed(finding.change)


def test_landmarks_near_their_heatmaps_are_left_alone(dresses):
    dataset, suspects = dresses
    dataset.landmarks[:] += np.random.default_rng(0).uniform(-6, 6, dataset.landmarks.shape)
    dataset.landmarks[1, 2], dataset.visibility[1, 2] = np.nan, Visibility.ABSENT
    assert suspects() == []


def test_a_displaced_landmark(dresses):
    dataset, suspects = dresses
    dataset.landmarks[2, 6] = (150, 260)
    (found,) = suspects()
    assert (found.row, found.reason) == (2, "the left hem lies far from the heatmap")
    assert mended(dataset, found) == Annotation.of(dataset, 0)


def test_swapped_sides_are_one_fault(dresses):
    dataset, suspects = dresses
    dataset.landmarks[3, :4] = DRESS[[1, 0, 3, 2]]
    (found,) = suspects()
    assert (found.row, found.reason) == (3, "left and right are swapped at the collar and sleeve")
    assert mended(dataset, found) == Annotation.of(dataset, 0)


def test_a_box_that_misses_its_landmarks_is_widened(dresses):
    dataset, suspects = dresses
    dataset.boxes[4, 3] = 280
    (found,) = suspects()
    assert found.reason == "the left hem and right hem lie outside the box"
    assert mended(dataset, found).box == (55, 50, 245, 350)


def test_a_stray_landmark_outside_the_box_is_moved_and_the_box_stays(dresses):
    dataset, suspects = dresses
    dataset.landmarks[1, 0] = (5, 5)
    (found,) = suspects()
    assert found.reason == "the left collar lies outside the box, and far from the heatmap"
    assert mended(dataset, found) == Annotation.of(dataset, 0)
