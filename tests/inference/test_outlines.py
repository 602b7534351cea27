import numpy as np
import pytest

from fashion_browser.garments import FOUND_KINDS, Box
from fashion_browser.inference.outlines import (
    SEGMENT_NAMES,
    PieceMaps,
    best_guess,
    cells_of,
    find_outlines,
    outline_in_box,
)

SIDE = 40


def painted(*patches, alone=0, several=0, strength=0.95):
    """Each patch is a kind, a box in the maps' pixels and, among several, its wearer's x."""
    classes, centres = (
        np.zeros((len(SEGMENT_NAMES), SIDE, SIDE), np.float32),
        np.full((2, 10, 10), 0.5, np.float32),
    )
    classes[-1], boxes = 1, np.zeros((len(FOUND_KINDS), 10, 10, 4), np.float32)
    for kind, (x1, y1, x2, y2), *wearer in patches:
        classes[:, y1:y2, x1:x2] = 0
        classes[[SEGMENT_NAMES.index(kind), -1], y1:y2, x1:x2] = np.array([strength, 1 - strength])[
            :, None, None
        ]
        centres[0, y1 // 4 : y2 // 4, x1 // 4 : x2 // 4] = wearer[0] if wearer else 0.5
    for index, shares in enumerate(classes[:-2]):
        rows, columns = np.nonzero(np.where(np.arange(SIDE)[:, None] > 1, shares, 0))
        if len(rows):
            boxes[index] = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) / SIDE
    return PieceMaps(
        classes, centres, boxes, np.ones_like(boxes), np.ones(len(boxes), np.float32), alone, several
    )


def found(maps):
    return [(one.kind, tuple(round(edge * SIDE) for edge in one.box)) for one in find_outlines(maps)]


def test_two_shoes_are_one_piece_and_a_speck_is_no_part_of_it():
    maps = painted(
        ("dress", (12, 4, 28, 28)),
        ("shoes", (12, 32, 16, 38)),
        ("shoes", (24, 32, 28, 38)),
        ("shoes", (1, 1, 2, 2)),
    )
    assert found(maps) == [("dress", (12, 4, 28, 28)), ("shoes", (12, 32, 28, 38))]


def test_people_who_touch_each_have_their_own_piece():
    maps = painted(("top", (4, 8, 20, 24), 0.3), ("top", (20, 8, 32, 24), 0.65), several=1)
    assert found(maps) == [("top", (4, 8, 20, 24)), ("top", (20, 8, 32, 24))]


def test_a_photo_of_one_piece_gives_one():
    patches = ("trousers", (8, 2, 32, 32)), ("shoes", (8, 32, 32, 39))
    assert [kind for kind, _ in found(painted(*patches))] == ["trousers", "shoes"]
    assert found(painted(*patches, alone=1)) == [("trousers", (8, 2, 32, 32))]


def test_what_the_frame_leaves_a_sliver_of_is_no_piece():
    assert found(painted(("top", (8, 4, 32, 36)), ("trousers", (10, 36, 30, 40)))) == [
        ("top", (8, 4, 32, 36))
    ]


def test_the_piece_that_a_box_is_drawn_round_comes_first():
    maps = painted(("dress", (0, 0, 40, 40)), ("belt", (4, 12, 36, 28)), alone=1)
    assert [kind for kind, _ in found(maps)] == ["dress"]
    assert find_outlines(maps, Box(0.1, 0.25, 0.9, 0.75))[0].kind == "belt"
    assert outline_in_box(maps, Box(0.05, 0.25, 0.95, 0.75)).kind == "belt"


def test_a_dress_that_shows_only_below_a_jacket_is_a_skirt():
    lower, jacket = ("dress", (12, 20, 28, 34)), ("outerwear", (8, 4, 32, 20))
    assert [kind for kind, _ in found(painted(lower, jacket))] == ["outerwear", "skirt"]
    assert [kind for kind, _ in found(painted(lower, jacket, ("dress", (17, 6, 23, 20))))] == [
        "dress",
        "outerwear",
    ]


def test_a_faint_piece_has_a_best_guess():
    maps = painted(("bag", (4, 20, 12, 28)), strength=0.2)
    assert found(maps) == []
    assert best_guess(maps, "bag").box == pytest.approx(Box(0.1, 0.5, 0.3, 0.7))


def test_a_drawn_box_takes_the_piece_that_fits_it_or_else_all_that_it_holds():
    maps = painted(("outerwear", (8, 4, 32, 24)), ("top", (16, 4, 24, 20)))
    assert outline_in_box(maps, Box(0.2, 0.1, 0.8, 0.6)).kind == "outerwear"
    assert outline_in_box(maps, Box(0.4, 0.1, 0.6, 0.5)).kind == "top"
    unseen = outline_in_box(maps, Box(0, 0.8, 0.2, 1), "bag")
    assert (unseen.kind, int((unseen.mask > 0.5).sum())) == ("bag", 64)


@pytest.mark.parametrize("box", [Box(1, 1, 1, 1), Box(-1, -1, 0, 0), Box(0.5, 0.5, 0.5, 0.5)])
def test_any_box_reaches_a_cell(box):
    assert np.ones((4, 4))[cells_of(box, 4, 4)].size == 1
