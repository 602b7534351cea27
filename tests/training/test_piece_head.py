import numpy as np
import pytest
import torch

from fashion_browser.demo.outfits import choose_outfit, draw_outfit
from fashion_browser.garments import FOUND_KINDS, Box
from fashion_browser.inference import finder
from fashion_browser.inference.backbone import BackboneOutput
from fashion_browser.inference.outlines import find_outlines
from fashion_browser.jobs.job import TrainingJob
from fashion_browser.research.release import scenes
from fashion_browser.research.release.piece_heads import sample_of
from fashion_browser.research.release.scenes import BACKDROP, class_bits
from fashion_browser.training.fitting import Run, fit
from fashion_browser.training.pieces import PieceNetwork, export_head, piece_stage


def outfit(number):
    rng = np.random.default_rng(number)
    return scenes.from_drawing(draw_outfit(choose_outfit(rng), rng, 160))


def seen(scene, rows=8, columns=6):
    """Tokens that are just each cell's pixels."""
    rgb = scene.resized(4 * columns, 4 * rows).rgb
    tokens = rgb.reshape(rows, 4, columns, 12).transpose(0, 2, 1, 3).reshape(rows, columns, 48) / np.float32(
        255
    )
    return BackboneOutput(scene.resized(16 * columns, 16 * rows).rgb, tokens, np.ones(8, np.float32))


@pytest.mark.parametrize("seed", range(4))
def test_framings_keep_their_labels_with_their_pixels(seed):
    rng, scene = np.random.default_rng(seed), outfit(seed)
    for frame in (
        scenes.full_length,
        scenes.part_length,
        scenes.close_up,
        scenes.in_box,
        scenes.in_one_colour,
        scenes.shop_photo,
    ):
        framed = frame(scene, rng)
        assert framed.rgb.shape[:2] == framed.allowed.shape == framed.wearers.shape
        assert set() < set(framed.areas()) <= set(scene.areas())
    assert (len(framed.areas()), framed.single_piece) == (1, 1)
    for together in (scenes.far_or_together, scenes.side_by_side):
        group = together([scene, outfit(seed + 1)], rng)
        assert np.unique(group.wearers).tolist() == [0, 1, 2]
        assert sample_of(group, seen(group)).whole[-2:].tolist() == [0, 1]


def test_a_box_says_nothing_of_the_other_garments_in_its_photo():
    landmarks = np.full((8, 2), np.nan)
    landmarks[[0, 1, 6, 7]] = [(30, 20), (70, 20), (30, 60), (70, 60)]
    scene = scenes.from_box(np.zeros((100, 100, 3), np.uint8), "top", Box(20, 15, 80, 65), landmarks)
    assert scene.allowed[40, 50] == class_bits("top")
    assert (
        scene.allowed[90, 50] & class_bits("top", "trousers", "backdrop") == class_bits("trousers") | BACKDROP
    )
    present = dict(zip(FOUND_KINDS, sample_of(scene, seen(scene)).whole, strict=False))
    assert (present["top"], present["dress"], np.isnan(present["trousers"])) == (1, 0, True)


def test_a_model_walking_behind_lends_nothing():
    first, other = outfit(0), outfit(1)
    scene = scenes.catwalk([first, other], np.random.default_rng(0))
    assert set(scene.areas()) == set(first.areas()) != set(first.areas() | other.areas())
    assert np.unique(scene.wearers).tolist() == [0, 1]


def test_a_head_learns_an_outfit_and_runs_as_exported(tmp_path):
    scene = outfit(0)
    samples = [sample_of(scene, seen(scene, *shape)) for shape in ((8, 6), (6, 6))]
    torch.manual_seed(0)
    head = PieceNetwork(48, 8)
    run = Run(TrainingJob(dataset=tmp_path, out=tmp_path), lambda event: None)
    stage = piece_stage(head, [(samples[:1], 2)], "pieces", epochs=80, rate=4e-3)
    stage.checkpointed = False
    fit(stage, run)
    largest = find_outlines(finder.PieceHead(export_head(head, samples)).maps(seen(scene)))[0]
    assert largest.box.scaled(*scene.size).iou(scene.box(largest.kind)) > 0.5
