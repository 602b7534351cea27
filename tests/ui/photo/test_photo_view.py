from itertools import combinations

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPointF, QRectF, Qt

from fashion_browser.garments import LANDMARKS, Box
from fashion_browser.inference.analysis import Landmark
from fashion_browser.ui.photo.callouts import place_names
from fashion_browser.ui.photo.images import to_qimage
from fashion_browser.ui.photo.view import PhotoView

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def view(qtbot):
    view = PhotoView()
    qtbot.addWidget(view)
    view.resize(400, 300)
    view.show()
    return view


def on_screen(view, x, y):
    return view.to_screen.map(QPointF(x, y))


def centre_of(view, channel):
    image = view.grab().toImage()
    pixels = np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), image.width(), 4).astype(int)
    strength = (pixels[..., channel] - pixels[..., :3].min(axis=2)).clip(0)
    rows, columns = np.nonzero(strength > 0.8 * strength.max())
    return columns.mean(), rows.mean()


@pytest.mark.parametrize("zoom", [1, 3.5])
@pytest.mark.parametrize(("width", "height"), [(600, 800), (1600, 500)])
def test_the_heatmap_lies_on_the_spot_it_points_at(view, width, height, zoom):
    region = Box(0.2 * width, 0.1 * height, 0.8 * width, 0.9 * height)
    heatmaps = np.zeros((8, 20, 20), np.uint8)
    heatmaps[0, 6, 13] = 255
    x, y = region.x1 + 13.5 / 20 * region.width, region.y1 + 6.5 / 20 * region.height
    reduced = Image.new("RGB", (width // 2, height // 2))
    reduced.paste("blue", (round(x / 2) - 3, round(y / 2) - 3, round(x / 2) + 3, round(y / 2) + 3))
    view.set_photo(to_qimage(reduced), width, height)
    view.zoom_by(zoom, on_screen(view, x, y))
    spot = centre_of(view, 0)

    view.set_heatmaps(heatmaps, region, ["left_collar"])
    view.set_heatmap_opacity(1)
    assert centre_of(view, 2) == pytest.approx(spot, abs=2)


def test_a_drag_gives_a_box_in_the_photo_s_pixels_and_within_it(qtbot, view):
    view.set_photo(to_qimage(Image.new("RGB", (150, 200))), 600, 800)
    view.draws_boxes = True
    with qtbot.waitSignal(view.box_drawn) as drawn:
        qtbot.mousePress(view, LEFT, pos=on_screen(view, 700, 600).toPoint())
        qtbot.mouseMove(view, on_screen(view, 100, 200).toPoint())
        qtbot.mouseRelease(view, LEFT, pos=on_screen(view, 100, 200).toPoint())
    assert drawn.args[0] == pytest.approx((100, 200, 600, 600), abs=3)


def test_the_keyboard_zooms_and_makes_a_box_of_the_view(qtbot, view):
    view.set_photo(to_qimage(Image.new("RGB", (400, 300))))
    view.draws_boxes = True
    with qtbot.waitSignal(view.box_drawn) as drawn:
        for key in [Qt.Key.Key_Plus] * 3 + [Qt.Key.Key_Left] * 9 + [Qt.Key.Key_Return]:
            qtbot.keyClick(view, key)
    assert drawn.args[0] == pytest.approx((0, 72, 206, 228), abs=3)


@pytest.mark.parametrize(
    ("x", "y", "parts"),
    [(200, 52, ["collar"]), (110, 145, ["sleeve"]), (45, 140, ["sleeve"]), (200, 140, [])],
    ids=["between its markers", "near a marker", "on a name", "on the body"],
)
def test_a_click_picks_the_part_under_it(qtbot, view, x, y, parts):
    spots = {
        "left_collar": (160, 40),
        "right_collar": (240, 40),
        "left_sleeve": (100, 140),
        "right_sleeve": (300, 140),
    }
    view.set_photo(to_qimage(Image.new("RGB", (400, 300))))
    view.set_markers([Landmark(name, *spot, 1, True) for name, spot in spots.items()])
    view.clicks_parts, clicked = True, []
    view.part_clicked.connect(clicked.append)
    view.grab()
    qtbot.mouseClick(view, LEFT, pos=on_screen(view, x, y).toPoint())
    assert clicked == parts


@pytest.mark.parametrize("seed", range(5))
def test_names_stay_in_view_and_clear_of_each_other_and_of_markers(view, seed):
    room, spots = QRectF(view.rect()), np.random.default_rng(seed).uniform((20, 20), (380, 280), (8, 2))
    points = {name: QPointF(*spot) for name, spot in zip(LANDMARKS, spots, strict=True)}
    places = list(place_names(points, view.fontMetrics(), room).values())
    assert all(room.contains(place) for place in places)
    assert not any(first.intersects(second) for first, second in combinations(places, 2))
    assert not any(place.contains(point) for place in places for point in points.values())
