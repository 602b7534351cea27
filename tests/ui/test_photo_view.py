from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPointF, Qt

from fashion_browser.garments import Box
from fashion_browser.inference.analysis import Landmark
from fashion_browser.ui.painting import to_qimage
from fashion_browser.ui.photo_view import PhotoView
from tests.ui.pixels import colour_at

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


def test_a_box_may_be_as_thin_as_a_belt(qtbot, view):
    view.set_photo(to_qimage(Image.new("RGB", (400, 300))))
    view.draws_boxes = True
    start, end = on_screen(view, 180, 150).toPoint(), on_screen(view, 210, 155).toPoint()
    with qtbot.waitSignal(view.box_drawn) as drawn:
        qtbot.mousePress(view, LEFT, pos=start)
        qtbot.mouseMove(view, end)
        qtbot.mouseRelease(view, LEFT, pos=end)
    assert drawn.args[0] == pytest.approx((180, 150, 210, 155), abs=1)


@pytest.mark.parametrize("enter", [Qt.Key.Key_Return, Qt.Key.Key_Enter])
def test_the_keyboard_zooms_and_makes_a_box_of_the_view(qtbot, view, enter):
    view.set_photo(to_qimage(Image.new("RGB", (400, 300))))
    view.draws_boxes = True
    with qtbot.waitSignal(view.box_drawn) as drawn:
        for key in [Qt.Key.Key_Plus] * 3 + [Qt.Key.Key_Left] * 9 + [enter]:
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


@pytest.fixture
def outfit(view):
    """A round coat, with a bag over its right side."""
    rows, columns = np.indices((20, 20))
    round_mask = (255 * (np.hypot(rows - 9.5, columns - 9.5) < 9)).astype(np.uint8)
    view.set_photo(to_qimage(Image.new("RGB", (400, 300), "grey")))
    view.set_pieces(
        [
            SimpleNamespace(name="outerwear", box=Box(100, 50, 300, 250), mask=round_mask),
            SimpleNamespace(name="bag", box=Box(240, 120, 320, 180), mask=np.full((4, 4), 255, np.uint8)),
        ]
    )
    return view


@pytest.mark.parametrize(
    ("x", "y", "pieces"), [(180, 150, [0]), (260, 150, [1]), (105, 55, []), (20, 20, [])]
)
def test_the_smallest_piece_whose_mask_is_under_the_pointer_is_hovered_and_clicked(
    qtbot, outfit, x, y, pieces
):
    hovered, clicked, at = [], [], on_screen(outfit, x, y).toPoint()
    outfit.piece_hovered.connect(hovered.append)
    outfit.piece_clicked.connect(clicked.append)
    qtbot.mouseMove(outfit, at)
    qtbot.mouseClick(outfit, LEFT, pos=at)
    assert hovered == clicked == pieces


def test_the_photo_dims_outside_the_chosen_piece_s_mask(outfit):
    outfit.set_chosen_piece(0)
    inside, corner = (
        colour_at(outfit, on_screen(outfit, *at).toPoint()).red() for at in ((180, 150), (105, 55))
    )
    assert inside == 128 and corner < 110


def test_the_cloth_between_markers_is_no_part_where_another_piece_covers_it(qtbot, outfit):
    outfit.set_chosen_piece(0)
    outfit.set_markers([Landmark("left_hem", 110, 150, 1, True), Landmark("right_hem", 295, 150, 1, True)])
    assert [outfit.part_at(on_screen(outfit, x, 150)) for x in (180, 260, 295)] == ["hem", None, "hem"]
