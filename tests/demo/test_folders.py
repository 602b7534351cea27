from collections import Counter

import numpy as np
import pytest
from PIL import Image, ImageDraw

from fashion_browser.datasets.load import load_dataset
from fashion_browser.demo.designs import SCHEMA, choose_design
from fashion_browser.demo.folders import LABELS_FILE, write_demo_dataset, write_flawed_dataset
from fashion_browser.demo.scenes import Warp, draw_flat
from fashion_browser.garments import TYPE_LANDMARKS, Visibility


def labels(dataset, row):
    names = {
        name
        for name, flag in zip(dataset.schema.attributes, dataset.attributes[row], strict=True)
        if flag == 1
    }
    return dataset.schema.categories[dataset.categories[row]], names


@pytest.mark.parametrize("category", SCHEMA.categories)
def test_landmarks_are_those_of_the_kind_and_lie_on_the_cloth(category):
    rng = np.random.default_rng(SCHEMA.categories.index(category))
    drawing = draw_flat(choose_design(rng, [category]), rng, 240)
    present = np.flatnonzero(~np.isnan(drawing.landmarks[:, 0]))
    assert tuple(present) == TYPE_LANDMARKS[SCHEMA.garment_types[category]]
    points = drawing.landmarks[present]
    assert (points[::2, 0] < 90).all() and (points[1::2, 0] > 90).all()
    assert (points >= np.array(drawing.box[:2]) - 0.5).all() and (
        points <= np.array(drawing.box[2:]) + 0.5
    ).all()
    pixels = np.asarray(drawing.image, int)
    for x, y in points.astype(int):
        assert np.abs(pixels[y - 1 : y + 2, x - 1 : x + 2] - pixels[0, 0]).max() > 15


@pytest.mark.parametrize("seed", range(8))
def test_a_warp_moves_a_point_with_its_pixels(seed):
    rng = np.random.default_rng(seed)
    point, corner = rng.uniform(30, 170, 2).round() + 0.5, np.array([-80, -80])
    image = Image.new("L", (200, 200))
    ImageDraw.Draw(image).circle((point - 0.5).tolist(), 3, 255)
    warp = Warp(rng, np.array([100, 100]), 100, 20)
    warped = np.asarray(warp.apply(image, (288, 288), corner, 0.8))
    found = np.argwhere(warped > 127).mean(axis=0)[::-1] + 0.5
    assert found == pytest.approx((warp.target_of(point) - corner) * 0.8, abs=1)


def test_categories_have_a_long_tail():
    rng = np.random.default_rng(0)
    counts = sorted(Counter(choose_design(rng).category for _ in range(2000)).values())
    assert len(counts) == len(SCHEMA.categories)
    assert counts[-1] > 20 * counts[0]


@pytest.mark.parametrize("style", ["flats", "scenes"])
def test_a_seed_settles_the_photos_whatever_the_count(tmp_path, style):
    few, more, other = (
        write_demo_dataset(tmp_path / f"{count}-{seed}", count, seed, style=style, height=96)
        for count, seed in ((3, 1), (5, 1), (3, 2))
    )
    assert [path.read_bytes() for path in few.paths] == [path.read_bytes() for path in more.paths[:3]]
    assert few.paths[0].read_bytes() != other.paths[0].read_bytes()


@pytest.mark.parametrize("style", ["flats", "scenes"])
def test_the_labels_sheet_reads_back(tmp_path, style):
    drawn = write_demo_dataset(tmp_path, 30, style=style, height=96)
    read = load_dataset(tmp_path / LABELS_FILE)
    assert (read.paths, read.splits, read.problems) == (drawn.paths, drawn.splits, ())
    assert [labels(read, row) for row in range(30)] == [labels(drawn, row) for row in range(30)]
    np.testing.assert_allclose(read.landmarks, drawn.landmarks, atol=0.06)
    np.testing.assert_allclose(read.boxes, drawn.boxes, atol=0.06)
    for path, points, visibility in zip(drawn.paths, drawn.landmarks, drawn.visibility, strict=True):
        with Image.open(path) as image:
            assert (points[visibility == Visibility.VISIBLE] <= image.size).all()


def test_planted_mistakes_are_exactly_those_told(tmp_path):
    true = write_demo_dataset(tmp_path / "true", 40, 3, height=96)
    _, mistakes = write_flawed_dataset(tmp_path / "flawed", 40, 3, height=96, share=0.3)
    flawed = load_dataset(tmp_path / "flawed" / LABELS_FILE)
    told = {mistake.row: mistake for mistake in mistakes}
    expected = {"conflict": "category", "swapped": "landmarks", "displaced": "landmarks", "leak": "split"}
    assert len({mistake.kind for mistake in mistakes}) == 6
    for row in range(len(flawed)):
        original = told[row].original if row in told else row
        same = {
            "photo": flawed.paths[row].read_bytes() == true.paths[original].read_bytes(),
            "category": labels(flawed, row)[0] == labels(true, original)[0],
            "attribute": labels(flawed, row)[1] == labels(true, original)[1],
            "landmarks": np.allclose(
                flawed.landmarks[row], true.landmarks[original], atol=0.1, equal_nan=True
            ),
            "split": flawed.splits[row] == true.splits[original],
        }
        changed = [name for name, equal in same.items() if not equal]
        assert changed == ([expected.get(told[row].kind, told[row].kind)] if row in told else [])
