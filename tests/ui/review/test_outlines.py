import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt

from fashion_browser.curation.edits.session import export_review
from fashion_browser.curation.outlining import as_silhouette, outline_boxes
from fashion_browser.datasets.load import load_dataset
from fashion_browser.ui.mending import MendingDialog
from fashion_browser.ui.review.dialogs import OutliningDialog
from tests.inference import scene

LEFT, ALT = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.AltModifier
KINDS = "top", "skirt", "bag"


@pytest.fixture
def boxes(tmp_path):
    (folder := tmp_path / "dataset").mkdir()
    scene.picture().save(folder / "look.png")
    rows = [f"look.png,{kind},{','.join(map(str, scene.box_of(kind)))}" for kind in KINDS]
    (folder / "boxes.csv").write_text("\n".join(["image,category,x1,y1,x2,y2", *rows]))
    return folder / "boxes.csv"


def test_outlines_are_drawn_edited_made_from_all_boxes_and_exported(
    curator, boxes, segmenter, qtbot, tmp_path
):
    curator.start(boxes)
    editor = curator.open_photo(0).editor
    curator.press("o")
    curator.wait()
    curator.click(curator.page.findChild(MendingDialog).accept_button)

    def corners():
        return curator.session.labels(0).outline.shapes[0]

    def on_screen(point):
        return editor.to_screen.map(QPointF(*map(float, point))).toPoint()

    count, sleeve = len(corners()), corners()[:, 0].argmin()
    curator.drag(editor, corners()[sleeve], (60, 240))
    assert corners()[sleeve] == pytest.approx((60, 240), abs=2)
    assert curator.session.labels(0).box.x1 == pytest.approx(60, abs=2)
    qtbot.mouseDClick(editor, LEFT, pos=on_screen((300, 90)))
    assert len(corners()) == count + 1
    qtbot.mouseClick(editor, LEFT, ALT, on_screen((300, 90)))
    assert len(drawn := corners()) == count

    dialog = OutliningDialog(curator.workbench.review, curator.workbench)
    dialog.open()
    curator.click(dialog.accept_button)
    curator.wait()
    curator.start(boxes)
    assert np.array_equal(corners(), drawn) and not list(outline_boxes(curator.session.edits))
    for format, name in (("coco", "coco.json"), ("yolo", "yolo")):
        exported = load_dataset(export_review(curator.session.edits, format, tmp_path / name).dataset)
        assert exported.model_labelled.tolist() == [False, True, True]
        for kind, outline in zip(KINDS, exported.outlines, strict=True):
            assert scene.iou(as_silhouette(outline, *scene.SIZE), kind) > 0.85
