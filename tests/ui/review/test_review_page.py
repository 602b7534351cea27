import csv
import re
import threading

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QAbstractItemView, QComboBox, QLineEdit, QSlider

from fashion_browser.datasets.load import load_dataset
from fashion_browser.garments import LANDMARKS, Visibility
from fashion_browser.imaging.scan import find_photos
from fashion_browser.ui import dialogs
from fashion_browser.ui.page import Demo
from fashion_browser.ui.review import state
from fashion_browser.ui.review.dialogs import ExportDialog

CONTROL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier
FIRST_COAT, SECOND_COAT, EMPTY = 37, 39, 40


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def choose_field(curator, field):
    fields = curator.workbench.suspects.fields
    fields.setCurrentIndex(fields.findData(field))
    curator.wait()
    return curator.workbench.detail


def test_fix_undo_restart_export_and_read_back(curator, sheet, tmp_path, monkeypatch):
    source, files = load_dataset(sheet), files_in(sheet.parent)
    curator.start(sheet)

    # By keyboard: exclude the unreadable photo, and accept one suggestion.
    detail = curator.workbench.detail
    assert (detail.photo.row, detail.photo.finding.field) == (EMPTY, "unreadable")
    curator.press("x")
    mended = choose_field(curator, "duplicate").photo.finding
    assert mended.row in (FIRST_COAT, SECOND_COAT) and detail.reason.text().startswith(
        "Labelled Coat; a copy"
    )
    curator.press("a")
    assert detail.photo.row == FIRST_COAT + SECOND_COAT - mended.row

    # By mouse, then by keyboard: move a landmark, and hide it. Then type a label, and undo that.
    editor = curator.open_photo(5).editor
    hem = LANDMARKS.index("left_hem")
    curator.drag(editor, source.landmarks[5, hem], (90, 100))
    curator.press(Qt.Key.Key_Down, SHIFT)
    curator.press("h")
    curator.press("l")
    curator.type("coa")
    assert curator.session.labels(5).category == "Coat"
    curator.press("z", CONTROL)

    curator.start()
    assert curator.workbench.suspects.progress.text().startswith(f"{len(curator.session.decisions)} reviewed")
    assert curator.session.decisions[:2] == [True, True]
    monkeypatch.setattr(dialogs, "choose_save_path", lambda *_: tmp_path / "corrected.csv")
    curator.press("e", CONTROL)
    dialog = curator.page.findChild(ExportDialog)
    curator.click(dialog.accept_button)
    curator.wait()

    exported = load_dataset(dialog.exported.dataset)
    expected = [source.schema.categories[code] for code in source.categories[:EMPTY]]
    expected[mended.row] = mended.suggested
    assert [exported.schema.categories[code] for code in exported.categories] == expected
    assert (
        exported.paths == source.paths[:EMPTY] and exported.columns["note"] == source.columns["note"][:EMPTY]
    )
    assert exported.landmarks[5, hem] == pytest.approx((90, 110), abs=1)
    assert exported.visibility[5, hem] == Visibility.HIDDEN
    exported.landmarks[5, hem] = source.landmarks[5, hem]
    assert np.allclose(exported.landmarks, source.landmarks[:EMPTY], equal_nan=True)
    with dialog.exported.change_list.open(encoding="utf-8-sig", newline="") as file:
        assert [line["what"] for line in csv.DictReader(file)] == ["left_hem", "category", "photo"]
    assert files_in(sheet.parent) == files
    dialog.reject()


def test_keep_moves_on_undo_comes_back_and_the_next_photo_is_ready(curator, sheet):
    curator.start(sheet)
    detail = choose_field(curator, "duplicate")
    first = detail.photo.row
    curator.press("k")
    assert detail.photo.row != first and detail.editor.image is not None  # With no wait: it was prefetched.
    assert (curator.session.decisions, curator.session.changes) == ([False], {})
    curator.press("z", CONTROL)
    assert (detail.photo.row, bool(detail.photo.question), curator.session.decisions) == (first, True, [])


def test_labels_can_be_edited_before_any_analysis(curator, sheet, qtbot, tiny_model, monkeypatch):
    curator.start()
    gate, extract = threading.Event(), tiny_model.extract
    monkeypatch.setattr(tiny_model, "extract", lambda *a, **k: gate.wait() and extract(*a, **k))
    try:
        curator.page.open(sheet)
        curator.wait()
        curator.click(curator.page.setup.accept_button)
        qtbot.waitUntil(
            lambda: bool(curator.workbench and len(curator.workbench.photos.rows)), timeout=60_000
        )
        curator.press("2")
        curator.workbench.photos.grid.select([2, 3, 4])
        curator.press("l")
        curator.type("=SUM(A1)")
        curator.press("t")
        curator.type("runway")
        assert curator.workbench.review.queue is None
        assert curator.workbench.photos.grid.caption(3).title == "=SUM(A1)"
        assert all(curator.session.labels(row).attributes["tags"] == ("runway",) for row in (2, 3, 4))
    finally:
        gate.set()
    curator.wait()
    assert curator.workbench.review.complete


def test_landmarks_and_the_box_are_added_changed_and_removed(curator, sheet):
    curator.start(sheet)
    skirt = next(row for row in range(36) if curator.session.labels(row).category == "Skirt")
    detail, before = curator.open_photo(skirt), curator.session.labels(skirt)
    curator.click(detail.landmarks.buttons["left_collar"])
    assert curator.session.labels(skirt).landmarks.keys() - before.landmarks.keys() == {"left_collar"}
    curator.press(Qt.Key.Key_Delete)
    assert skirt not in curator.session.changes

    curator.click(detail.landmarks.buttons["box"])
    curator.press(Qt.Key.Key_Delete)
    assert curator.session.labels(skirt).box is None
    curator.press("b")
    curator.drag(detail.editor, (5, 5), (100, 20))
    curator.drag(detail.editor, (100, 20), (120, 12))
    curator.press(Qt.Key.Key_Right, SHIFT)
    assert curator.session.labels(skirt).box == pytest.approx((15, 5, 130, 12), abs=1)


def test_an_unlabelled_folder_starts_from_predictions_a_whole_pair_at_a_time(curator, sheet, tmp_path):
    bare = sheet.with_name("bare.csv")
    photos = [path for path in find_photos(sheet.parent) if path.stat().st_size]
    bare.write_text("path,category\n" + "".join(f"{path},\n" for path in photos), encoding="utf-8")
    curator.start(bare)
    curator.press("4")
    blanks = curator.workbench.blanks
    blanks.sureness.setValue(0)
    blanks.grid.select([0])
    curator.press(Qt.Key.Key_Return)
    curator.wait()
    detail = curator.workbench.detail
    first = detail.photo.finding
    curator.press("a")
    labels = curator.session.labels(first.row)
    assert curator.session.changes == {first.row: {"category": first.suggested}} and not labels.landmarks

    queue = curator.workbench.review.queue
    name, alike = detail.photo.finding.suggested, queue.rows_like(detail.photo.finding)
    curator.press("a", SHIFT)
    assert len(alike) > 1 and {curator.session.labels(row).category for row in alike} == {name}
    curator.press("z", CONTROL)
    assert list(curator.session.changes) == [first.row]


def test_charts_open_their_photos(curator, sheet, qtbot):
    curator.start(sheet)
    curator.press("3")
    curator.wait()
    charts, photos = curator.workbench.charts, curator.workbench.photos
    coat, bars = charts.overview.names.index("Coat"), charts.distribution
    (bar,) = bars.findItems("Coat:", Qt.MatchFlag.MatchStartsWith)
    qtbot.mouseClick(bars.viewport(), Qt.MouseButton.LeftButton, pos=bars.visualItemRect(bar).center())
    curator.wait()
    assert curator.workbench.view is photos and photos.rows.tolist() == [FIRST_COAT, SECOND_COAT]

    curator.press("3")
    curator.wait()
    matrix, predicted = charts.confusion.view, charts.overview.predicted[FIRST_COAT]
    cell = matrix.visualRect(matrix.index_of(coat, predicted))
    qtbot.mouseClick(matrix.viewport(), Qt.MouseButton.LeftButton, pos=cell.center())
    curator.wait()
    assert FIRST_COAT in photos.rows and set(photos.rows) <= {FIRST_COAT, SECOND_COAT}
    assert photos.filters.chosen.text() == f"Labelled Coat, predicted {charts.overview.names[predicted]}"


def test_the_demo_dataset_is_offered_and_trained_on_as_corrected(curator, sheet, qtbot):
    curator.start(demo=Demo(sheet.parent, (), sheet))
    (offer,) = [each for each in curator.page.findChildren(QAbstractButton) if "demo" in each.text()]
    curator.click(offer)
    curator.wait()
    curator.press("x")
    with qtbot.waitSignal(curator.context.page_requested, timeout=60_000) as request:
        curator.click(curator.workbench.train_button)
    page, dataset = request.args
    assert (page, len(dataset)) == ("train", EMPTY)
    curator.wait()


def test_a_dataset_that_cannot_be_opened_says_why(curator, tmp_path):
    curator.start(tmp_path / "nowhere.csv")
    assert curator.workbench is None and "nowhere.csv" in curator.page.opener.welcome.text.text()


def test_the_guess_shows_before_the_first_audit_and_the_set_up_lasts(curator, sheet):
    odd = sheet.with_name("odd.csv")
    odd.write_text(sheet.read_text("utf-8").replace("category", "Rayon", 1), "utf-8")
    curator.start(odd, accept_setup=False)
    setup = curator.page.setup
    assert curator.workbench is None and "4 categories" in setup.summary.text()
    setup.panel.set_role("Rayon", "description")
    curator.wait()
    curator.click(setup.accept_button)
    curator.wait()
    curator.workbench.review.choose_group("note")

    curator.page.choose_reading()
    setup.panel.set_role("Rayon", "category")
    curator.wait()
    curator.click(next(each for each in setup.findChildren(QAbstractButton) if each.text() == "Cancel"))
    curator.page.close_dataset()
    curator.start(odd, accept_setup=False)
    assert (curator.session.labels(FIRST_COAT).category, curator.workbench.splits.group.currentData()) == (
        None,
        "note",
    )
    assert curator.session.source.descriptions[FIRST_COAT] == "Coat"


def test_a_split_that_misses_its_shares_waits_and_a_large_one_leaves_the_ui_thread(
    curator, sheet, monkeypatch
):
    sheet.write_text(re.sub(r"note \d+", "same", sheet.read_text("utf-8")), "utf-8")
    curator.start(sheet)
    monkeypatch.setattr(state, "_LARGE", 2)
    threads, edit = [], curator.session.edit
    monkeypatch.setattr(
        curator.session, "edit", lambda moves: threads.append(threading.current_thread()) or edit(moves)
    )
    curator.press("5")
    splits = curator.workbench.splits
    curator.workbench.review.choose_group("note")
    curator.click(splits.remake_button)
    curator.wait()
    assert "“note” kept together, the split is 41 / 0 / 0" in splits.warning.text() and not threads
    curator.click(splits.anyway)
    curator.wait()
    assert splits.counts.photos == {"train": 41} and threads != [threading.main_thread()]
    curator.press("z", CONTROL)
    curator.wait()
    assert curator.session.changes == {} and splits.isEnabled()


def test_a_column_is_chosen_and_asked_about_and_a_photo_finds_its_copies(curator, sheet):
    curator.start(sheet)
    photos, columns = curator.workbench.photos, curator.open_photo(5).columns
    heading = next(name for name, values in columns.columns.items() if values[5] == "note 5")
    columns.toggle(heading)
    curator.click(columns.cells[heading].findChild(QAbstractButton))
    curator.wait()
    assert (photos.rows.tolist(), photos.search.box.text()) == ([5], "note: note 5")

    curator.press("f", CONTROL)
    curator.type("copy 3")
    curator.wait()
    assert photos.rows.tolist() == [SECOND_COAT]
    photos.grid.select([0])
    photos.grid.setFocus()
    curator.press("f")
    curator.wait()
    assert set(photos.rows[:3]) == {1, SECOND_COAT - 1, SECOND_COAT} and len(photos.rows) == EMPTY
    curator.start()
    assert list(curator.open_photo(0).columns.cells) == [heading]


def test_the_users_own_tags_can_be_reviewed(curator, sheet):
    curator.start()
    curator.page.opener.open_tags()
    curator.wait()
    assert "tag some on the Browse page" in curator.page.opener.welcome.text.text()
    library = curator.context.library
    library.index([sheet.parent])
    library.tags.add(library.photos.ids()[:3], "Resort")
    curator.page.opener.open_tags()
    curator.wait()
    curator.start()
    assert [curator.session.labels(row).category for row in range(len(curator.session.source))] == [
        "Resort"
    ] * 3


def test_every_control_has_a_name_and_takes_the_keyboard(curator, sheet):
    curator.start(sheet)
    controls = []
    for show in (
        lambda: choose_field(curator, "duplicate"),
        lambda: curator.open_photo(0),
        lambda: curator.press("3"),
    ):
        show()
        for kind in (QAbstractButton, QAbstractItemView, QComboBox, QLineEdit, QSlider):
            controls += [
                each
                for each in curator.page.findChildren(kind)
                if each.isVisible()
                and not (each.inherits("QHeaderView") or each.inherits("QTableCornerButton"))
            ]
    assert len(controls) > 60
    assert [
        each
        for each in controls
        if not (each.accessibleName() or (isinstance(each, QAbstractButton) and each.text()))
    ] == []
    assert [each for each in controls if not each.focusPolicy() & Qt.FocusPolicy.TabFocus] == []


def test_predicted_landmarks_are_marked_until_they_are_confirmed(curator, sheet):
    curator.start(sheet)
    curator.open_photo(5).landmarks.use_predicted()
    assert curator.session.labels(5).model_labelled
    curator.press("c")
    assert 5 in curator.session.changes and not curator.session.labels(5).model_labelled
