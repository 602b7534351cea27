"""The steps before training."""

import re
import sys
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox

from fashion_browser.curation.edits.changes import CATEGORY
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.curation.opening import DatasetRequest, read_dataset
from fashion_browser.datasets.labels import class_counts
from fashion_browser.datasets.load import load_dataset
from fashion_browser.datasets.splits import suggest_group
from fashion_browser.jobs import trainer
from fashion_browser.ui import dialogs
from fashion_browser.ui.widgets import choose
from fashion_browser.wording import describe_size


@pytest.fixture
def sheet(tmp_path, photo_folder):
    def write(heading, labels, encoding="utf-8", extra=""):
        photos = sorted(photo_folder.rglob("*.jpg"))
        rows = [f"{photo};{labels[at % len(labels)]};{at // 2}" for at, photo in enumerate(photos)]
        path = tmp_path / "labels.csv"
        path.write_text("\n".join([heading, *rows, extra]), encoding)
        return path

    return write


def test_a_sheets_skipped_rows_and_guesses_are_shown_and_can_be_changed(wizard, sheet, until, qtbot):
    wizard.open(sheet("image;label;sender", ["Écharpe", "Robe d'été"], "cp1252", extra="gone.jpg;Robe;1"))
    data = wizard.data
    until(lambda: data.dataset)
    assert class_counts(data.dataset) == {"Écharpe": 12, "Robe d'été": 12}
    assert data.tabs.tabText(2) == "Skipped (1)"
    assert "labels.csv, line 26" in data.skipped.toPlainText()
    assert data.grid.source.caption(0, None).title in ("Écharpe", "Robe d'été")
    until(lambda: wizard.settings.group.currentData() == "sender")

    data.tabs.setCurrentIndex(1)
    columns = data.reading.columns
    assert [columns.item(row, 1).text() for row in range(3)] == ["Photo", "Category", "Not a label"]
    cell = columns.visualItemRect(columns.item(2, 1)).center()
    qtbot.mouseClick(columns.viewport(), Qt.MouseButton.LeftButton, pos=cell)
    editor = columns.findChild(QComboBox)
    choose(editor, "item")
    editor.activated.emit(editor.currentIndex())
    until(lambda: data.dataset and data.dataset.items[2] == "1")

    choose(data.reading.encoding, "cp1251")
    data.reading.encoding.activated.emit(0)
    until(lambda: data.dataset and "Йcharpe" in data.dataset.schema.categories)
    assert data.dataset.items[2] == "1"


def test_the_column_to_keep_together_is_saved_with_the_dataset(wizard, context, sheet, until):
    path, group = sheet("image;label;sender", ["Tee", "Coat"]), wizard.settings.group
    wizard.open(path)
    until(lambda: group.currentData() == "sender")
    group.setCurrentIndex(0)
    group.activated.emit(0)
    until(lambda: suggest_group(read_dataset(DatasetRequest(path), context.library).dataset) is None)


def test_classes_are_merged_and_left_out(wizard, sheet, until, click, monkeypatch):
    wizard.open(sheet("image;label;sender", ["Tee", "Tee", "T-shirt", "Skirt", "Coat", "Coat"]))
    data, chart = wizard.data, wizard.data.classes.chart

    def item(name):
        return chart.findItems(f"{name}:", Qt.MatchFlag.MatchStartsWith)[0]

    until(lambda: data.dataset)
    assert "2.0 to 1" in data.classes.imbalance.text()
    for name in ("Tee", "T-shirt"):
        item(name).setSelected(True)
    monkeypatch.setattr(dialogs, "ask_text", lambda *_: "Top")
    click(data.classes.merge_button)
    until(lambda: data.dataset)
    item("Skirt").setCheckState(Qt.CheckState.Unchecked)
    until(lambda: data.dataset)
    assert class_counts(data.dataset) == {"Top": 12, "Coat": 8}

    item("Coat").setCheckState(Qt.CheckState.Unchecked)
    until(lambda: "nothing to learn" in data.remarks.text())
    assert not wizard.next_button.isEnabled()
    click(data.classes.undo_button)
    until(lambda: data.dataset)
    assert class_counts(data.dataset) == {"Tee": 8, "T-shirt": 4}


def test_what_descriptions_give_is_shown_and_can_be_declined(wizard, sheet, until):
    texts = [f"Number {number} has {('a hood', 'no hood')[number % 2]}." for number in range(24)]
    wizard.open(sheet("image;description;sender", texts))
    data = wizard.data
    until(lambda: data.dataset)
    assert data.dataset.schema.attributes == ("hood",) and "1 label is read" in data.remarks.text()
    data.tabs.setCurrentWidget(data.descriptions)
    table = data.descriptions.table
    assert [[table.item(row, at).text() for at in (0, 1)] for row in (0, 1)] == [
        [texts[0], "hood"],
        [texts[1], ""],
    ]
    data.descriptions.learn.setChecked(False)
    until(lambda: "nothing to learn from these labels" in data.remarks.text())

    data.descriptions.learn.setChecked(True)
    wizard.open(sheet("image;description;sender", [f"New in, number {number}." for number in range(24)]))
    until(lambda: "nothing to learn from “description”" in data.remarks.text())
    assert not wizard.next_button.isEnabled()


def test_blanks_that_review_filled_are_not_counted(wizard, context, sheet, until):
    path, data = sheet("image;label;sender", ["Tee", "Coat", "Not sure"]), wizard.data
    review = ReviewSession(load_dataset(path), context.library)
    review.edit({row: {CATEGORY: "Tee"} for row in range(2, 15, 3)})
    for subject in (review.edits.corrected(), path):
        wizard.open(subject)
        until(lambda: data.dataset)
        assert "3 without a category" in data.summary.text() and not data.remarks.text()
    assert "5 annotations" in data.corrected.text()
    data.corrected.setChecked(False)
    until(lambda: "8 photos without a category" in data.remarks.text())


def test_a_sheet_far_from_its_photos_is_read_once_their_folder_is_named(
    wizard, photo_folder, tmp_path_factory, until, click, monkeypatch
):
    names = [photo.relative_to(photo_folder).as_posix() for photo in photo_folder.rglob("*.jpg")]
    sheet = tmp_path_factory.mktemp("far") / "away" / "labels.csv"
    sheet.parent.mkdir()
    sheet.write_text(
        "path,label\n" + "".join(f"{n},{('Tee', 'Other')[at % 2]}\n" for at, n in enumerate(names))
    )
    wizard.open(sheet)
    data = wizard.data
    until(lambda: "No row" in data.remarks.text())
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: photo_folder)
    click(data.reading.photos_button)
    until(lambda: "nothing to learn" in data.remarks.text())
    data.tabs.setCurrentIndex(1)
    click(data.reading.placeholders)
    until(lambda: data.dataset)
    assert class_counts(data.dataset) == {"Tee": 12, "Other": 12}


def test_the_users_own_tags_are_a_dataset(wizard, context, photo_folder, until):
    wizard.data.opener.open_tags()
    until(lambda: "tag some on the Browse page" in wizard.data.opener.welcome.text.text())
    context.library.index([photo_folder])
    ids = context.library.photos.ids()
    context.library.tags.add(ids[:5], "Keep")
    context.library.tags.add(ids[5:8], "Drop")
    wizard.data.opener.open_tags()
    until(lambda: wizard.data.dataset)
    assert class_counts(wizard.data.dataset) == {"Keep": 5, "Drop": 3}


def test_coordinates_can_be_read_in_the_other_frame(wizard, photo_folder, until):
    wizard.open(photo_folder)
    until(lambda: wizard.data.dataset)
    frame = wizard.data.reading.frame
    wizard.data.tabs.setCurrentIndex(1)
    assert frame.isVisible() and frame.currentData() == "upright"
    choose(frame, "stored")
    frame.activated.emit(1)
    until(lambda: wizard.data.dataset)
    assert wizard.data.dataset.options.frame == "stored"


def test_what_is_no_dataset_is_refused_with_the_reason(wizard, tmp_path, until):
    (tmp_path / "empty").mkdir()
    wizard.open(tmp_path / "empty")
    until(lambda: wizard.data.is_empty)
    assert "empty" in wizard.data.opener.welcome.text.text()
    assert not wizard.next_button.isEnabled()


def test_as_in_the_paper_is_one_choice(wizard, photo_folder, until, click):
    wizard.open(photo_folder)
    until(lambda: wizard.data.dataset)
    settings = wizard.settings
    wizard.show_step(settings)
    choose(settings.loss, "focal")
    click(settings.paper.radio)
    job = settings.plan(Path()).job
    assert (job.backbone, job.loss, job.fine_tune) == ("vgg16", "cost-sensitive", False)
    click(settings.quick.radio)
    assert settings.plan(Path()).job.backbone == "tiny"


@pytest.fixture
def without_trainer(monkeypatch, tmp_path, window, context, photo_folder, until, click):
    """Opens the settings in a copy whose trainer lacks a package, which `tmp_path` may come to hold."""
    monkeypatch.setattr(trainer, "_NEEDED", ("stand_in_for_torch",))
    monkeypatch.syspath_prepend(tmp_path)

    def open_settings():
        context.open_in("train", photo_folder)
        wizard = window.workspace.current
        until(wizard.next_button.isEnabled)
        click(wizard.next_button)
        until(wizard.settings.setup.isVisible)
        assert not wizard.next_button.isEnabled()
        return wizard

    return open_settings


def test_pytorch_is_installed_on_a_click(without_trainer, tmp_path, until, click, monkeypatch):
    wizard = without_trainer()
    setup, pip = wizard.settings.setup, tmp_path / "pip.py"
    assert describe_size(trainer.DOWNLOAD_SIZE) in setup.text.text()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    pip.write_text("raise SystemExit('ERROR: No space left on device')")
    click(setup.install_button)
    until(lambda: "disk filled up" in setup.progress.status.text())

    pip.write_text(f"import sys; print(*sys.argv); open({str(tmp_path / 'stand_in_for_torch.py')!r}, 'w')")
    click(setup.install_button)
    until(wizard.next_button.isEnabled)
    assert re.search(r" torch(<[\d.]+,)?>=", setup.log.toPlainText()) and not setup.isVisible()


def test_a_bundle_without_the_trainer_takes_a_python(without_trainer, tmp_path, until, click, monkeypatch):
    monkeypatch.setattr(trainer, "is_bundled", lambda: True)
    wizard = without_trainer()
    setup, python = wizard.settings.setup, Path(sys.executable)
    assert not setup.install_button.isVisible()
    monkeypatch.setattr(dialogs, "choose_program", lambda *_: python)
    click(setup.python_button)
    until(lambda: "is not a Python with the trainer" in setup.progress.status.text())

    monkeypatch.setattr(trainer, "_NEEDED", ("torch",))
    click(setup.python_button)
    until(wizard.next_button.isEnabled)
    assert trainer.find_trainer()[0] == sys.executable
