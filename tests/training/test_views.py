from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from fashion_browser.datasets.dataset import main_rows
from fashion_browser.garments import LANDMARKS, Box, Visibility
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.training.examples import Crop
from fashion_browser.training.fine_tuning import PhotoLoader
from fashion_browser.training.frozen import TokenSet
from fashion_browser.training.landmarks import LandmarkTargets, peaks, roi_pool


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
    crop = Crop.closer(300, 400, dotted.box(0), np.random.default_rng(seed), mirrored)
    pixels = np.asarray(crop.render(load_photo(dotted.paths[0]), Preprocessing()))[..., 0]
    dot = (np.argwhere(pixels > 128).mean(axis=0) + 0.5) / pixels.shape
    labels = LandmarkTargets.of(dotted, [0], [crop])
    (index,) = np.flatnonzero(labels.shown)
    assert LANDMARKS[index] == ("right_sleeve" if mirrored else "left_sleeve")
    assert labels.points[0, index].numpy() == pytest.approx(dot[::-1], abs=0.006)


def test_a_landmark_outside_the_crop_is_not_shown(dotted):
    labels = LandmarkTargets.of(dotted, [0], [Crop(Box(150, 0, 300, 400))])
    assert not labels.shown.any()
    assert labels.points.isnan().all()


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


def test_the_boxed_view_is_what_the_app_analyses_and_a_tiny_box_is_ignored():
    assert Crop.boxed(300, 400, Box(100, 100, 200, 300)) == Crop(Box(90, 80, 210, 320))
    assert Crop.boxed(300, 400, Box(100, 100, 102, 300)) == Crop.whole(300, 400)


def test_roi_pooling_samples_as_pytorch_does():
    torch.manual_seed(0)
    tokens, points = torch.randn(2, 14, 7, 5), torch.rand(2, 8, 2)
    points[0, :2] = torch.tensor([[0, 0], [1, 1]])
    steps = torch.tensor([-0.075, -0.025, 0.025, 0.075])
    offsets = torch.stack(torch.meshgrid(2 * steps, steps, indexing="xy"), dim=-1).reshape(-1, 1, 2)
    places = 2 * (points[:, None] + offsets) - 1
    sampled = torch.nn.functional.grid_sample(tokens.permute(0, 3, 1, 2), places, "bilinear", "border", False)
    assert torch.allclose(
        roi_pool(tokens, points), sampled.permute(0, 2, 3, 1).reshape(2, 4, 4, 40), atol=1e-5
    )


def test_each_of_a_photos_boxes_is_learned_from_its_own_view(few, new_run):
    two = few.take([0, 0, 1])
    two.boxes[:2] = (2, 2, 20, 20), (40, 60, 100, 160)
    assert main_rows(two).tolist() == [1, 2]
    token_set = TokenSet.of(two, new_run())
    shoe, coat, alone = (token_set.reader.batch([one]).crops[0].region for one in sorted(token_set.examples))
    assert shoe.iou(two.box(0)) > 0.65 and coat.iou(two.box(1)) > 0.65
    assert alone[:2] == (0, 0) and alone.area > two.box(2).area
    pixels = PhotoLoader(two, new_run()).load(np.arange(2)).pixels
    assert not torch.equal(*pixels)
