from io import BytesIO

import pytest
from PIL import Image
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QDrag
from PySide6.QtWidgets import QApplication

from fashion_browser.desk.boards import add_pieces
from fashion_browser.desk.canvas import centre_of
from fashion_browser.ui.mending import MendingDialog
from tests.inference import scene
from tests.ui.browse.desk.helpers import drag, open_board
from tests.ui.browse.helpers import LEFT

ALT, CONTROL = Qt.KeyboardModifier.AltModifier, Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def open_desk(open_browser, tmp_path, tiny_model_dir):
    """Opens the canvas of a board with the scene's skirt on it, selected."""

    def open_desk():
        (tmp_path / "photos").mkdir()
        scene.picture().save(tmp_path / "photos" / "look.png")
        desk = open_browser(tmp_path / "photos", model=scene.SceneModel(tiny_model_dir))
        board, desk.record = desk.library.boards.create("Mood").id, desk.records[0]
        add_pieces(desk.library, board, desk.library.pieces.of([desk.record.id])[0][:1])
        open_board(desk, board)
        desk.click(desk.view, desk.view.on_screen(centre_of(desk.canvas.items[0])).toPoint())
        return desk

    return open_desk


def open_tool(desk):
    desk.choose("Board", "Canvas", "Mend the outline")
    tool = desk.page.findChildren(MendingDialog)[-1]
    tool.view.fit()
    tool.at = lambda x, y: tool.view.to_screen.map(QPointF(x, y)).toPoint()
    return tool


def test_a_cut_out_turns_clean_by_itself_and_is_mended_by_clicks(open_desk, segmenter):
    desk = open_desk()
    desk.until(lambda: (shown := desk.view.images.best(desk.canvas.items[0])) and not shown.data.rough)
    tool = open_tool(desk)
    desk.click(tool.view, tool.at(300, 200))
    desk.click(tool.view, tool.at(300, 600), ALT)
    assert scene.iou(tool.draft.silhouette, "top") > 0.93
    tool.undo.trigger()
    desk.click(tool.accept_button)
    (item,) = desk.canvas.items
    assert scene.iou(desk.library.outlines.of(desk.record, item.piece), "top", "skirt") > 0.95
    assert item.width / item.height == pytest.approx(360 / 640, rel=0.05)

    tool = open_tool(desk)
    tool.clear_action.trigger()
    desk.click(tool.view, tool.at(525, 460))
    desk.click(tool.accept_button)
    assert desk.canvas.items[0].piece.kind == "bag"
    assert [piece.kind for piece in desk.library.pieces.of([desk.record.id])[0]].count("bag") == 1


def test_offline_the_user_is_told_and_brushes_crops_copies_and_drags(open_desk, monkeypatch):
    desk = open_desk()
    desk.until(
        lambda: any("rough" in notice.text and "156 MB" in notice.action[0] for notice in desk.notices)
    )
    tool = open_tool(desk)
    assert tool.download.isVisible() and tool.view.tool == "brush"
    desk.click(tool.accept_button)
    assert desk.library.outlines.of(desk.record, desk.canvas.items[0].piece) is None
    tool = open_tool(desk)
    tool.tools["eraser"].trigger()
    drag(desk, tool.view, tool.at(100, 550), tool.at(500, 550))
    tool.tools["crop"].trigger()
    drag(desk, tool.view, tool.at(100, 450), tool.at(500, 650))
    desk.click(tool.accept_button)

    desk.choose("Edit", "Copy")
    copied = Image.open(BytesIO(QApplication.clipboard().mimeData().data("image/png").data()))
    assert copied.size == pytest.approx((400, 200), abs=4)
    assert [copied.getpixel(at)[3] for at in ((200, 30), (200, 100), (5, 30))] == [255, 0, 0]

    drags, before = [], desk.canvas.items
    monkeypatch.setattr(QDrag, "exec", lambda self, action: drags.append(self.mimeData().urls()))
    start = desk.view.on_screen(centre_of(before[0])).toPoint()
    desk.qtbot.mousePress(desk.view, LEFT, pos=start)
    for step in (50, 3000):
        desk.qtbot.mouseMove(desk.view, start + QPoint(step, 0))
    desk.settle()
    desk.qtbot.mouseRelease(desk.view, LEFT)
    assert Image.open(drags[0][0].toLocalFile()).tobytes() == copied.tobytes() and desk.canvas.items == before
    QApplication.clipboard().clear()
