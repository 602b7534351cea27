import shutil
from dataclasses import replace

from fashion_browser.inference import store
from fashion_browser.inference.card import write_card
from fashion_browser.inference.model import Model
from fashion_browser.library.library import Library
from tests.cli.process import run


def test_a_folder_is_put_to_use_listed_and_exported(tiny_model, tmp_path):
    assert run("models", "use", tiny_model.folder).code == 0
    (active,) = [line for line in run("models", "list", "--json").lines if line["active"]]
    assert active["name"] == "Tiny"
    assert run("models", "export", active["key"], "--out", tmp_path / "tiny.zip").code == 0
    assert (tmp_path / "tiny.zip").exists()
    assert "is in use" in run("models", "remove", "tiny").sentence


def test_a_model_that_a_library_still_searches_with_is_kept(tiny_model, demo_dataset, tmp_path):
    other = shutil.copytree(tiny_model.folder, tmp_path / "other")
    sees_otherwise = replace(tiny_model.card.preprocessing, spread=(0.4, 0.4, 0.4))
    write_card(other, tiny_model.card.model_copy(update={"name": "Other", "preprocessing": sees_otherwise}))
    old, new = store.import_model(tiny_model.folder), store.import_model(other)
    (tmp_path / "photos").mkdir()
    shutil.copy(demo_dataset.paths[0], tmp_path / "photos")
    with Library(tmp_path / "far away", Model(old.folder)) as library:
        library.index([tmp_path / "photos"])
        store.activate(new)
        assert "far away still searches 1 photo with “Tiny”" in run("models", "remove", "Tiny").sentence
        library.use_model(Model(new.folder))
        library.index()
    assert run("models", "remove", "Tiny").code == 0
    assert not old.folder.exists()
