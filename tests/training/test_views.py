from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from fashion_browser.garments import LANDMARKS, Box, Visibility
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.training.landmarks.locator import peaks, roi_pool
from fashion_browser.training.views import View, landmark_labels


@pytest.fixture
def dotted(demo_dataset, tmp_path):
    """A black photo with a white dot on its only landmark, the left sleeve."""
    image = Image.new("RGB", (300, 400))
    ImageDraw.Draw(image).ellipse((85, 145, 94, 154), "white")
    image.save(tmp_path / "dot.png")
    dataset = replace(demo_dataset.take([0]), paths=[tmp_path / "dot.png"])
    dataset.categories[:], dataset.boxes[:], dataset.landmarks[:] = -1, (70, 100, 230, 330), np.nan
    dataset.visibility[:] = Visibility.ABSENT
    dataset.landmarks[0, 2], dataset.visibility[0, 2] = (90, 150), Visibility.VISIBLE
    return dataset


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_landmarks_move_with_the_pixels_and_a_flip_swaps_sides(dotted, seed, mirrored):
    view = View.closer(300, 400, dotted.box(0), np.random.default_rng(seed), mirrored)
    pixels = np.asarray(view.render(load_photo(dotted.paths[0]), Preprocessing()))[..., 0]
    dot = (np.argwhere(pixels > 128).mean(axis=0) + 0.5) / pixels.shape
    labels = landmark_labels(dotted, 0, view)
    (index,) = np.flatnonzero(labels.shown)
    assert LANDMARKS[index] == ("right_sleeve" if mirrored else "left_sleeve")
    assert labels.points[index] == pytest.approx(dot[::-1], abs=0.006)


def test_a_landmark_outside_the_crop_is_not_shown(dotted):
    labels = landmark_labels(dotted, 0, View(Box(150, 0, 300, 400)))
    assert not labels.shown.any()
    assert np.isnan(labels.points).all()


def test_patches_are_centred_on_their_landmarks():
    rows, columns = torch.meshgrid(
        (torch.arange(14) + 0.5) / 14, (torch.arange(10) + 0.5) / 10, indexing="ij"
    )
    points = 0.3 + 0.4 * torch.rand(1, 8, 2, generator=torch.Generator().manual_seed(0))
    patches = roi_pool(torch.stack([columns, rows], dim=-1)[None], points)
    assert torch.allclose(patches.mean((1, 2)).reshape(1, 8, 2), points, atol=1e-5)


def test_a_point_sits_on_the_stronger_of_two_peaks_not_between_them():
    heatmaps = torch.zeros(1, 1, 20, 20)
    heatmaps[0, 0, 4, 4], heatmaps[0, 0, 15, 15] = 0.7, 0.3
    point, certainty = peaks(heatmaps)
    assert point.flatten().tolist() == pytest.approx([0.225, 0.225], abs=0.01)
    assert certainty.item() == pytest.approx(0.7)
