from itertools import combinations

import numpy as np
import pytest

from fashion_browser.desk.canvas import (
    CORNERS,
    Drag,
    aligned,
    bounds,
    flipped,
    frame_of,
    handles,
    in_reading_order,
    stacked,
    tidied,
    turned,
)
from fashion_browser.library.edits.boards import CanvasItem


def scattered(seed, count=12):
    rng = np.random.default_rng(seed)
    shapes = ["heading", "note", "swatch", *["photo"] * (count - 3)]
    return [
        CanvasItem(
            shape, *rng.uniform(60, 500, 2), *rng.uniform(-900, 900, 2), rng.uniform(0, 360), layer=layer
        )
        for layer, shape in enumerate(shapes)
    ]


def corners(items):
    return [frame_of([item]).at(corner) for item in items for corner in CORNERS]


@pytest.mark.parametrize("seed", range(5))
def test_tidying_keeps_every_item_and_its_proportions_and_leaves_none_overlapping(seed):
    before = {item.id: item for item in scattered(seed)}
    after = tidied(list(before.values()))
    assert {item.id for item in after} == set(before)
    assert [item.width / item.height for item in after] == pytest.approx(
        [before[item.id].width / before[item.id].height for item in after]
    )
    assert not any(bounds([one]).intersection(bounds([other])).area for one, other in combinations(after, 2))
    assert len({round(item.height) for item in after if item.shape == "photo"}) == 1
    assert in_reading_order(after)[0].shape == "heading"
    assert corners(tidied(after)) == pytest.approx(corners(after))


@pytest.mark.parametrize(("edge", "side"), [("left", 0), ("top", 1), ("right", 2), ("bottom", 3)])
def test_aligning_goes_by_the_outermost_edge_as_it_is_seen(edge, side):
    items = scattered(0)
    lined_up = aligned(items, edge)
    assert [bounds([item])[side] for item in lined_up] == pytest.approx([bounds(items)[side]] * len(items))
    assert [bounds([item])[1 - side % 2] for item in lined_up] == pytest.approx(
        [bounds([item])[1 - side % 2] for item in items]
    )


def test_stacking_keeps_the_order_of_those_it_moves():
    items = scattered(0, 5)
    moved = [items[3], items[1]]
    assert [(item.id, item.layer) for item in stacked(moved, items)] == [(items[1].id, 5), (items[3].id, 6)]
    assert [item.layer for item in stacked(moved, items, on_top=False)] == [-2, -1]


@pytest.mark.parametrize("count", [1, 3])
def test_a_corner_scales_about_the_opposite_one_and_never_to_nothing(count):
    items = scattered(1)[-count:]
    (_, opposite), _, (action, corner), *_ = handles(items, 1)
    drag = Drag(action, items, corner)
    assert corners(drag.to(2 * corner - opposite)) == pytest.approx(
        [2 * at - opposite for at in corners(items)]
    )
    assert all(max(item.width, item.height) >= 7.99 for item in drag.to(2 * opposite - corner))


@pytest.mark.parametrize(
    ("to", "constrained", "angle"), [(100, False, 90), (1 - 100j, False, 0), (50 - 100j, True, 30)]
)
def test_the_round_handle_turns_and_finds_upright(to, constrained, angle):
    items = [CanvasItem("photo", 60, 80)]
    action, handle = handles(items, 1)[4]
    assert Drag(action, items, handle).to(to, constrained=constrained)[0].angle == pytest.approx(angle)


def test_several_items_turn_as_one():
    items = scattered(2)
    about = frame_of(items).centre
    assert corners(turned(items, 90)) == pytest.approx([about + (at - about) * 1j for at in corners(items)])


def test_only_pictures_flip_and_twice_undoes_it():
    items = scattered(3, 4)
    for upside_down in (False, True):
        (once,) = flipped(items, upside_down=upside_down)
        (twice,) = flipped([once], upside_down=upside_down)
        assert once.flipped and not twice.flipped and twice.angle == pytest.approx(items[3].angle)
