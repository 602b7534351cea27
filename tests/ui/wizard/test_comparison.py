import threading

from fashion_browser.datasets.load import load_dataset
from fashion_browser.inference import store
from fashion_browser.ui.wizard.results_step import ComparisonDialog


def test_models_that_are_listed_late_have_room_for_their_names(
    window, context, photo_folder, qtbot, until, monkeypatch
):
    laid_out, list_models = threading.Event(), store.list_models
    monkeypatch.setattr(store, "list_models", lambda *folder: laid_out.wait(20) and list_models(*folder))
    dialog = ComparisonDialog(window, context, load_dataset(photo_folder), None)
    dialog.open()
    qtbot.wait(50)
    laid_out.set()
    until(dialog.after.count)
    qtbot.wait(50)
    needed = dialog.after.fontMetrics().horizontalAdvance(dialog.after.currentText())
    width = dialog.after.width()
    dialog.reject()
    assert width > needed
