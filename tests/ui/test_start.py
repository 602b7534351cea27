"""From starting the program to its pages."""

import shutil
import threading
from functools import partial
from types import SimpleNamespace

import pytest
from PySide6.QtWidgets import QPushButton

from fashion_browser.errors import ModelError
from fashion_browser.inference import store
from fashion_browser.inference.backbone import Backbone
from fashion_browser.inference.card import read_card, write_card
from fashion_browser.inference.siglip import weights
from fashion_browser.library.library import Library
from fashion_browser.library.storage.migrations import CATALOG_FILE
from fashion_browser.ui import demo, dialogs
from fashion_browser.ui.browse.canvas.view import CanvasView
from fashion_browser.ui.models import TermsLabel
from fashion_browser.ui.start import BackboneDialog, DownloadBar, Launch
from fashion_browser.ui.widgets import EmptyState
from fashion_browser.ui.window import DemoBanner

COMMERCIAL, RESEARCH = "Yes, for commercial work", "No, for research or education"


def button_on(parent, text):
    shown = (button for button in parent.findChildren(QPushButton) if button.isVisible())
    return next((button for button in shown if button.text() == text), None)


def on_welcome(window):
    return button_on(window, "Start with an empty library")


@pytest.fixture(autouse=True)
def shipped(tiny_model_dir, tmp_path, monkeypatch):
    """Tiny models stand in for the two that come with the program."""
    models = shutil.copytree(tiny_model_dir, tmp_path / "models")
    commercial = shutil.copytree(tiny_model_dir, models / store.COMMERCIAL)
    write_card(models, read_card(models).model_copy(update={"terms": ["DeepFashion: research only."]}))
    write_card(commercial, read_card(commercial).model_copy(update={"name": "Commercial"}))
    monkeypatch.setattr(store, "shipped_dir", lambda _: models)
    return models


@pytest.fixture
def start(open_window, until):
    def start(launch=None, answer=RESEARCH):
        window = open_window(launch=launch)
        window.start.open_library()
        if answer and (button := button_on(window, answer)):
            button.click()
        until(lambda: not window.start.workers.busy)
        return window

    return start


def test_the_first_start_asks_about_commercial_work_takes_a_folder_and_the_next_goes_straight_on(
    start, photo_folder, until, click, monkeypatch
):
    window = start(answer=None)
    question = window.centralWidget()
    assert [way.text() for way in question.findChildren(QPushButton) if not way.hasFocus()] == [
        "Yes, for commercial work",
        "No, for research or education",
    ]
    assert not store.has_chosen_model()
    click(button_on(window, RESEARCH))
    until(lambda: on_welcome(window))
    assert window.centralWidget().findChild(TermsLabel).text() == "Not for commercial work"
    click(button_on(window, "Change…"))
    click(button_on(window, COMMERCIAL))
    until(lambda: on_welcome(window))
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: photo_folder)
    click(button_on(window, "Add a photo folder"))
    until(lambda: window.workspace and window.workspace.context.library.photos.count() == 24)
    window.workspace.show_page("review")
    window.close()

    workspace = start(answer=None).workspace
    assert workspace.context.model.card.name == "Commercial"
    assert workspace.current is workspace.page("review")


def test_the_demo_has_its_own_library_a_board_photos_to_drop_and_a_dataset(
    start, until, click, drop_on, monkeypatch
):
    monkeypatch.setattr(demo, "ARCHIVE_PHOTOS", 8)
    monkeypatch.setattr(demo, "DATASET_PHOTOS", 8)
    window = start()
    click(button_on(window, "Try the demo"))
    until(lambda: window.workspace)
    context, banner = window.workspace.context, window.findChild(DemoBanner)
    assert not Launch().library_dir.exists()
    assert len(banner.photos) == 5 and context.library.photos.find(banner.photos[0].path) is None
    until(banner.isVisible)
    results, canvas = window.workspace.current.results, window.findChild(CanvasView)
    until(lambda: canvas.isVisible() and canvas.items)
    outfit, *pieces = (item for item in canvas.items if item.photo)
    outlines = [context.library.outlines.of(context.library.photos.record(x.photo), x.piece) for x in pieces]
    assert outfit.piece is None and len(pieces) == 7 and all(outlines)
    assert context.library.history.undo_label is None
    for photo, search in ((1, lambda photo: drop_on(window, photo.path)), (0, click)):
        search(banner.photos[photo])
        until(lambda photo=photo: results.photos.state.photo == banner.photos[photo].path)
        until(lambda: len(results.photos.ids) == 8 + 8)

    context.open_in("train", context.demo.dataset)
    until(lambda: window.workspace.current.data.dataset)
    click(banner.leave_button)
    until(lambda: on_welcome(window))


@pytest.fixture
def network(monkeypatch):
    """A download that fails once, and then gives each half when it is let through."""
    line = SimpleNamespace(attempts=0, pictures=threading.Event(), words=threading.Event())

    def wait_for(half, progress):
        while not half.wait(0.01):
            progress(1, 2)

    def download_picture_half(progress):
        line.attempts += 1
        if line.attempts == 1:
            raise ModelError("There is no network; connect and try again.")
        wait_for(line.pictures, progress)

    monkeypatch.setattr(weights, "download_picture_half", download_picture_half)
    monkeypatch.setattr(weights, "download", partial(wait_for, line.words))
    monkeypatch.setattr(Backbone, "can_run", property(lambda _: line.pictures.is_set()))
    monkeypatch.setattr(Backbone, "needs_download", property(lambda _: not line.words.is_set()))
    return line


def test_photos_show_during_the_download_and_are_analysed_after_its_first_half(
    network, start, photo_folder, until, click, monkeypatch
):
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: photo_folder)
    window = start()
    click(button_on(window, "Add a photo folder"))
    until(lambda: window.workspace and window.workspace.context.library.photos.count() == 24)
    bar, photos = window.findChild(DownloadBar), window.workspace.context.library.photos
    until(lambda: "no network" in bar.progress.status.text())
    assert all(map(photos.thumbnail, photos.ids()))
    click(button_on(bar, "Go on"))
    assert not any(record.category for record in photos.records(photos.ids()))
    network.pictures.set()
    until(lambda: all(record.category for record in photos.records(photos.ids())))
    assert bar.progress.isVisible()
    network.words.set()
    until(bar.isHidden)


def test_a_failed_download_for_the_demo_can_be_tried_again(
    network, start, tmp_path, until, click, monkeypatch
):
    monkeypatch.setattr(demo, "ARCHIVE_PHOTOS", 2)
    monkeypatch.setattr(demo, "DATASET_PHOTOS", 8)
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: tmp_path)
    window = start()
    click(button_on(window, "Try the demo"))
    until(lambda: window.findChild(BackboneDialog))
    dialog = window.findChild(BackboneDialog)
    problem = dialog.progress.status
    until(lambda: "no network" in problem.text())
    until(lambda: problem.height() >= problem.heightForWidth(problem.width()))
    click(button_on(dialog, "I have the files…"))
    until(lambda: weights.REPOSITORY in problem.text())
    network.pictures.set()
    click(dialog.accept_button)
    until(lambda: window.workspace)


def test_a_folder_dropped_on_the_icon_waits_for_the_answer_and_the_terms_stay_in_view(
    start, photo_folder, until, click
):
    window = start(answer=None)
    window.open_path(photo_folder)
    assert not Launch().library_dir.exists()
    click(button_on(window, RESEARCH))
    until(lambda: window.workspace and window.workspace.context.library.photos.count() == 24)
    assert window.workspace.terms.isVisible() and window.workspace.terms.text() == "Not for commercial work"


def test_a_damaged_model_is_named_and_another_offered(start, tmp_path, until, click):
    window = start(Launch(model=tmp_path))
    problem = window.centralWidget()
    assert isinstance(problem, EmptyState) and f"{tmp_path} is not a model" in problem.text.text()
    click(next(way for way in problem.findChildren(QPushButton) if "Commercial" in way.text()))
    until(lambda: on_welcome(window))
    assert not store.has_chosen_model()


def test_a_damaged_library_is_reported_and_restored_on_a_click(start, tiny_model, photo_folder, until, click):
    folder = Launch().library_dir
    with Library(folder, tiny_model) as library:
        library.index([photo_folder])
        library.tags.add(library.photos.ids()[:3], "Heirloom")
    (folder / CATALOG_FILE).write_bytes(b"Not a database" * 1000)
    window = start()
    click(next(way for way in window.findChildren(QPushButton) if "Restore" in way.text()))
    until(lambda: window.workspace)
    until(lambda: window.workspace.context.library.photos.counts().tags == {"Heirloom": 3})
