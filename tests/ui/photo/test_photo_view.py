import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPointF, Qt

from fashion_browser.garments import Box
from fashion_browser.inference.analysis import Landmark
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


def test_a_click_names_the_nearest_marker(qtbot, view):
    view.set_photo(to_qimage(Image.new("RGB", (400, 300))))
    view.set_markers([Landmark("left_hem", 100, 100, 1, True), Landmark("right_hem", 112, 100, 1, True)])
    with qtbot.waitSignal(view.marker_clicked) as clicked:
        qtbot.mouseClick(view, LEFT, pos=on_screen(view, 109, 100).toPoint())
    assert clicked.args == ["right_hem"]
