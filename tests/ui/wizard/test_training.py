"""The wizard with the real trainer process."""

import shutil
from contextlib import suppress

import psutil
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog

from fashion_browser.inference import store
from fashion_browser.library.features import store as feature_store
from fashion_browser.library.library import Library
from fashion_browser.ui import dialogs
from fashion_browser.ui.grid import ThumbnailGrid
from fashion_browser.ui.page import AppContext
from fashion_browser.ui.widgets import Chip
from fashion_browser.ui.wizard.results_step import ComparisonDialog


def trainers():
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):  # It ended since it was listed.
            found += [child] if "fashion_browser.training" in child.cmdline() else []
    return found


@pytest.fixture
def at_settings(wizard, window, class_folders, drop_on, until, click):
    assert drop_on(window, class_folders / "vêtements")
    until(wizard.next_button.isEnabled)
    click(wizard.next_button)
    until(wizard.next_button.isEnabled)
    return wizard


def test_from_a_folder_of_photos_to_new_tags_in_the_window(
    at_settings, window, context, class_folders, tiny_model, drop_on, until, click, qtbot, monkeypatch
):
    wizard, library = at_settings, context.library
    library.index([class_folders / "vêtements"])
    own = library.photos.ids()[:1]
    library.tags.add(own, "Heirloom")
    until(lambda: "Measured on this computer" in wizard.settings.estimate.text())
    assert "they come from “Tiny”" in wizard.settings.landmarks.text()
    click(wizard.settings.compare)
    with monkeypatch.context() as patch:
        patch.setattr(feature_store, "load_for_analysis", lambda *_: pytest.fail("A photo was opened."))
        click(wizard.next_button)
        assert wizard.step is wizard.training
        until(lambda: not wizard.training.running)
        assert wizard.step is wizard.results, wizard.training.status.text()
        assert list(wizard.training.validation.points) == ["tags", "tags (plain BCE)"]
        assert "epoch 1 of" in wizard.training.log.toPlainText()

        until(lambda: wizard.results.tables)
        table, matrix = wizard.results.table, wizard.results.confusion.view
        assert [table.item(row, 0).text() for row in range(table.rowCount())] == ["Robe d'été", "Pantalon"]
        assert "46 photos" in wizard.results.headline.text()  # Seven test photos would say little.
        assert [table.item(row, 1).text() for row in range(2)] == ["26", "20"]
        assert "plain BCE" in table.horizontalHeaderItem(7).text() and "–" in table.item(0, 6).text()
        table.itemActivated.emit(table.item(0, 0))
        assert matrix.isVisible()
        cell = matrix.model().index(0, 0)
        qtbot.mouseClick(matrix.viewport(), Qt.MouseButton.LeftButton, pos=matrix.visualRect(cell).center())
        photos = wizard.results.findChild(QDialog)
        assert len(photos.findChild(ThumbnailGrid).source) == cell.data() > 0
        photos.reject()

        scored = len(wizard.training.outcome.held_out)
        first = wizard.training.outcome.stored
        shutil.copytree(first.folder, first.folder.with_name("copy-1"))
        click(wizard.results.compare_button)
        runs = wizard.findChild(ComparisonDialog)
        until(lambda: runs.comparison)
        assert [model.folder.name for model in runs.comparison.models] == ["copy-1", first.folder.name]
        assert len(runs.comparison.dataset) == scored
        assert "could be noise" in runs.headline.text()
        assert "same photos" in runs.scoring.status.text()
        assert (runs.table.rowCount(), runs.tabs.tabText(1)) == (2, "Broken (0)")
        runs.reject()

        click(wizard.next_button)
        until(wizard.model_panel.use_button.isEnabled)
        assert "46 photos will be retagged" in wizard.model_panel.effect.text()
        assert "These predicted tags will go" in wizard.model_panel.effect.text()
        assert context.model is tiny_model
        click(wizard.model_panel.use_button)
        until(lambda: set(library.photos.counts().categories) == {"Robe d'été", "Pantalon"})
    assert store.active_model_dir() == context.model.folder
    assert "Heirloom" in [tag.name for tag in library.tags.of(own)]
    assert not wizard.training.folder.exists()

    click(wizard.next_button)
    tags = window.workspace.current.panel.tags
    for photo in sorted((class_folders / "new").iterdir()):
        assert drop_on(window, photo)
        until(
            lambda name=photo.stem: (
                name in [chip.label for chip in tags.findChildren(Chip) if chip.isVisible()]
            )
        )


def test_a_run_outlives_a_crash_the_window_closing_and_a_stop(
    at_settings, window, context, tiny_model, open_window, until, click, monkeypatch
):
    training = at_settings.training

    def epochs():
        return training.loss.points.get("tags", {})

    click(at_settings.settings.advanced_button)
    at_settings.settings.epochs.setValue(5000)
    click(at_settings.next_button)
    until(lambda: len(epochs()) > 2)
    psutil.Process(training.run.pid).kill()
    until(lambda: not training.running)
    assert "ended the trainer" in training.status.text()
    assert context.model is tiny_model and not store.has_chosen_model()
    reached = max(epochs())

    click(training.resume_button)
    until(trainers)
    answers = [False, True]
    monkeypatch.setattr(dialogs, "confirm", lambda *_: answers.pop(0))
    assert not window.close() and training.running
    assert window.close()
    assert not trainers()

    again = AppContext(Library(context.library.folder, tiny_model), tiny_model)
    wizard = open_window(again).workspace.current
    training = wizard.training
    until(training.resume_button.isVisible)
    click(training.resume_button)
    until(epochs)
    assert min(epochs()) > reached
    click(training.stop_button)
    until(lambda: not training.running)
    assert training.outcome.stopped and training.resume_button.isVisible()
    assert store.find_model("vêtements").card.labels.categories == ("Pantalon", "Robe d'été")
    click(wizard.next_button)
    until(lambda: wizard.results.tables)
