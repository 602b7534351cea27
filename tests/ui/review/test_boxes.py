import csv

import pytest
from PySide6.QtCore import Qt

from fashion_browser.curation.audit.findings import Finding
from fashion_browser.datasets.load import load_dataset
from fashion_browser.garments import Box
from fashion_browser.ui import dialogs
from fashion_browser.ui.review.dialogs import ExportDialog

CONTROL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier
UPPER, LOWER = (20, 20, 160, 110), (40, 120, 140, 220)


@pytest.fixture
def outfits(sheet):
    """Twelve photos with two boxes each, and a copy of the first, in the test split, with one."""
    photos = load_dataset(sheet).photos
    rows = [
        (photo.relative_to(sheet.parent), name, "train" if at < 8 else "val", *box)
        for at, photo in enumerate(photos[:12])
        for name, box in (("Top", UPPER), ("Skirt", LOWER))
    ]
    with sheet.with_name("boxes.csv").open("w", newline="") as file:
        heading = ("image", "category", "split", "x1", "y1", "x2", "y2")
        csv.writer(file).writerows([heading, *rows, ("copy 0.jpg", "Top", "test", *UPPER)])
    return sheet.with_name("boxes.csv")


def export(curator, monkeypatch, path):
    monkeypatch.setattr(dialogs, "choose_save_path", lambda *_: path)
    curator.press("e", CONTROL)
    dialog = curator.page.findChild(ExportDialog)
    curator.click(dialog.accept_button)
    curator.wait()
    dialog.reject()
    return load_dataset(path)


def choose(curator, key, text):
    box = curator.workbench.photos.filters.lists[key]
    box.setCurrentIndex(box.findText(text))
    box.activated.emit(box.currentIndex())
    curator.wait()


def test_boxes_are_relabelled_redrawn_deleted_and_added_from_the_keyboard(
    curator, outfits, tmp_path, monkeypatch
):
    curator.start(outfits)
    detail = curator.open_photo(3)
    assert [chip.text() for chip in detail.boxes.chips.values()] == ["Top", "Skirt"]
    curator.press("g")
    curator.press(Qt.Key.Key_Down, SHIFT)
    curator.press(Qt.Key.Key_Right, CONTROL)
    curator.press("g")
    curator.press(Qt.Key.Key_Delete)
    curator.press("b", SHIFT)
    curator.drag(detail.editor, (50, 150), (120, 230))
    curator.press("l")
    curator.type("Shorts")

    curator.start()
    exported = export(curator, monkeypatch, tmp_path / "corrected.csv")
    rows = exported.photo_rows[3]
    assert [exported.category(row) for row in rows] == ["Top", "Shorts"] and len(exported) == 25
    assert exported.box(rows[0]) == (20, 30, 161, 120)
    assert exported.box(rows[1]) == pytest.approx((50, 150, 120, 230), abs=1)


def test_a_click_chooses_a_box(curator, outfits):
    curator.start(outfits)
    detail = curator.open_photo(0)
    curator.drag(detail.editor, (90, 170), (90, 170))
    assert (detail.photo.labels.category, detail.editor.box, curator.session.changes) == ("Skirt", LOWER, {})


def test_crops_come_class_by_class_are_filtered_and_are_edited_together(curator, outfits):
    curator.start(outfits)
    curator.press("2")
    photos = curator.workbench.photos
    curator.click(photos.crops)
    curator.wait()
    titles = [photos.grid.caption(at).title for at in range(25)]
    assert titles == sorted(titles, key=titles.index)
    assert photos.source.load(titles.index("Top"), 200, 200).image.size().toTuple() == pytest.approx(
        (151, 97), abs=2
    )
    choose(curator, "split", "Val")
    choose(curator, "category", "Skirt")
    assert photos.rows.tolist() == [17, 19, 21, 23]
    photos.grid.select([0, 1])
    curator.press("l")
    curator.type("Shorts")
    photos.grid.select([2])
    curator.press(Qt.Key.Key_Delete)
    choose(curator, "category", "All categories")
    choose(curator, "state", "Edited")
    assert photos.rows.tolist() == [17, 19] and curator.session.labels(21).deleted


def test_a_leak_is_moved_and_the_split_is_remade_and_exported(curator, outfits, tmp_path, monkeypatch):
    curator.start(outfits)
    curator.press("5")
    curator.wait()
    splits = curator.workbench.splits
    skirt = splits.counts.names.index("Skirt")
    assert splits.counts.photos == {"train": 8, "val": 4, "test": 1} and splits.counts.lacks("test", skirt)
    curator.click(splits.leaks_button)
    curator.wait()
    assert splits.counts.photos == {"train": 9, "val": 4} and not splits.leaks_button.isVisible()

    curator.click(splits.remake_button)
    curator.wait()
    exported = export(curator, monkeypatch, tmp_path / "split.csv")
    sides = [{exported.splits[row] for row in rows} for rows in exported.photo_rows]
    assert sides[0] == sides[-1] and set(map(len, sides)) == {1}
    assert {split: sides.count({split}) for split in ("train", "val", "test")} == splits.counts.photos


def test_the_map_is_coloured_by_label_and_a_lasso_opens_its_boxes(curator, outfits):
    curator.start(outfits)
    curator.press("6")
    curator.wait()
    view = curator.workbench.map
    assert (len(view.map.positions), [name for name, _ in view.map.legend]) == (25, ["Top", "Skirt"])
    view.take_keyboard()
    curator.press(Qt.Key.Key_Return)
    curator.click(view.open_button)
    curator.wait()
    assert curator.workbench.view is curator.workbench.photos and len(curator.workbench.photos.rows) == 25


def test_keys_act_on_the_missing_box_that_is_shown(curator, outfits):
    curator.start(outfits)
    session, hat = curator.session, {"category": "Hat", "box": [60, 0, 110, 18]}

    def propose(photo):
        detail, row = curator.open_photo(photo), 2 * photo
        fields = "box", "missing", None, hat, 0.9, "a garment has no box", "unboxed:hat", "Add a box"
        detail.show_photo(row, Finding(row, session.path(row), *fields, hat, True, box=Box(*hat["box"])))
        assert [chip.text() for chip in detail.boxes.chips.values() if chip.isChecked()] == ["+ Hat"]

    propose(0)
    curator.press(Qt.Key.Key_Delete)
    assert (
        session.changes == {} and curator.workbench.detail.photo.row == 0
    )  # It stays, for a box to be drawn.
    propose(1)
    curator.press("l")
    curator.type("Cap")
    assert [labels.category for labels in session.annotations(2).values()] == ["Top", "Skirt", "Cap"]


def test_a_photo_of_several_boxes_takes_no_label_in_the_grid(curator, outfits):
    curator.start(outfits)
    curator.press("2")
    curator.wait()
    curator.workbench.photos.grid.select([0, 1])
    curator.press("l")
    assert curator.window.focusWidget() is curator.workbench.photos.grid
