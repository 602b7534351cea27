import shutil

import pytest

from fashion_browser.inference import store
from fashion_browser.inference.card import read_card, write_card
from fashion_browser.ui import dialogs
from fashion_browser.ui.models import ModelsDialog
from fashion_browser.ui.page import Demo


@pytest.fixture
def other(tiny_model_dir, tmp_path):
    folder = shutil.copytree(tiny_model_dir, tmp_path / "other")
    write_card(folder, read_card(folder).model_copy(update={"name": "<b>Other</b> & co"}))
    return folder


@pytest.fixture
def dialog(window, until):
    window.show_models()
    dialog = window.findChild(ModelsDialog)
    until(lambda: dialog.panel.in_use)
    return dialog


@pytest.fixture
def imported(dialog, other, until, click, monkeypatch):
    monkeypatch.setattr(dialogs, "choose_file", lambda *_: other / "card.json")
    click(dialog.import_button)
    until(dialog.panel.use_button.isEnabled)
    return dialog.panel.stored


def select(dialog, name):
    dialog.list.setCurrentRow([model.name for model in dialog.models].index(name))


def test_a_model_is_imported_used_switched_from_and_removed(
    dialog, imported, context, until, click, monkeypatch
):
    assert "No tags or searches will be lost" in dialog.panel.effect.text()
    click(dialog.panel.use_button)
    until(lambda: context.model.card.name == "<b>Other</b> & co" and not context.busy)
    assert store.active_model_dir() == imported.folder
    assert not dialog.remove_button.isEnabled()

    select(dialog, "Tiny")
    until(dialog.panel.use_button.isEnabled)
    click(dialog.panel.use_button)
    until(lambda: context.model.card.name == "Tiny" and not context.busy)

    store.activate(store.import_model(context.model.folder))
    select(dialog, imported.name)
    monkeypatch.setattr(dialogs, "confirm", lambda *_: True)
    click(dialog.remove_button)
    until(lambda: imported not in dialog.models)
    assert not imported.folder.exists()


def test_a_switch_in_the_demo_is_not_remembered(dialog, imported, context, tmp_path, until, click):
    context.demo = Demo(tmp_path, (), tmp_path)
    click(dialog.panel.use_button)
    until(lambda: dialog.panel.in_use)
    assert not store.has_chosen_model()


@pytest.mark.parametrize("suffix", [".zip", ".onnx"])
def test_an_export_gets_its_ending(dialog, tmp_path, suffix, until, monkeypatch):
    monkeypatch.setattr(dialogs, "choose_save_path", lambda *_: tmp_path / "v1.2")
    dialog.panel.export_button.menu().actions()[suffix == ".onnx"].trigger()
    until(lambda: "Exported" in dialog.panel.status.text())
    assert (tmp_path / f"v1.2{suffix}").stat().st_size


def test_a_damaged_model_says_so_and_cant_be_used(dialog, imported, until):
    (imported.folder / "classifier.onnx").write_bytes(b"cut")
    select(dialog, "Tiny")
    select(dialog, imported.name)
    until(lambda: "is damaged" in dialog.panel.effect.text())
    assert not dialog.panel.use_button.isEnabled() and dialog.remove_button.isEnabled()
