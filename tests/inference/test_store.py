import json
import shutil
import zipfile

import numpy as np
import onnxruntime
import pytest

from fashion_browser.errors import ModelError
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.preprocess import analysed_crop
from fashion_browser.inference import store
from fashion_browser.inference.runtime import Graph
from fashion_browser.inference.tags import run_classifier


def test_an_export_imports_as_the_same_model_and_only_once(tiny_model, tmp_path):
    exported = store.export_model(tiny_model.folder, tmp_path / "mine")
    imported = store.import_model(exported)
    assert imported.card == tiny_model.card
    assert store.import_model(tiny_model.folder) == imported == store.find_model("TINY")
    assert [model for model in store.list_models() if not model.shipped] == [imported]


def test_a_zipped_folder_imports_without_its_other_files(tiny_model, tmp_path):
    with zipfile.ZipFile(tmp_path / "sent.zip", "w") as archive:
        archive.writestr("__MACOSX/model/._card.json", "")
        archive.writestr("model/notes.txt", "")
        for name in ("card.json", *tiny_model.card.files):
            archive.write(tiny_model.folder / name, f"model/{name}")
    folder = store.import_model(tmp_path / "sent.zip").folder
    assert {path.name for path in folder.iterdir()} == {"card.json", *tiny_model.card.files}


def test_what_is_no_model_is_refused_by_its_own_name_and_leaves_nothing(tiny_model, tmp_path, home):
    damaged = shutil.copytree(tiny_model.folder, tmp_path / "damaged")
    (damaged / "locator.onnx").write_bytes(b"")
    (tmp_path / "text.zip").write_text("words")
    zipfile.ZipFile(tmp_path / "empty.zip", "w").close()
    for source in (damaged, tmp_path / "text.zip", tmp_path / "empty.zip", tmp_path / "absent", tmp_path):
        with pytest.raises(ModelError) as refusal:
            store.import_model(source)
        assert str(source) in str(refusal.value)
    assert not list((home / "models").iterdir())


def test_the_active_model_is_remembered_and_cant_be_removed(tiny_model, home):
    assert store.active_model_dir() == store.default_model_dir()
    model = store.import_model(tiny_model.folder)
    store.activate(model)
    assert store.active_model_dir() == model.folder
    with pytest.raises(ModelError, match="is in use"):
        store.remove_model(model)
    (home / "active-model.json").write_text("{")
    with pytest.raises(ModelError, match="choose a model again"):
        store.active_model_dir()


@pytest.mark.parametrize(("fixture", "tolerance"), [("tiny_model", 0.005), ("real_model", 0.15)])
def test_one_onnx_file_answers_as_the_model_does(request, fixture, tolerance, demo_dataset, tmp_path):
    """The app runs SigLIP in 8 bits, and the file holds it at full precision."""
    model, photo = request.getfixturevalue(fixture), load_photo(demo_dataset.paths[0])
    file = store.export_model(model.folder, tmp_path / "alone.onnx")
    session = onnxruntime.InferenceSession(file)
    file.unlink()
    preprocessing = model.card.preprocessing
    pixels = preprocessing.pixels(preprocessing.resize(photo, analysed_crop(photo.width, photo.height, None)))
    categories, attributes, points = session.run(
        ["categories", "attributes", "points"], {"pixels": pixels[None]}
    )

    analysis = model.analyze(photo)
    classifier = Graph((model.folder / "classifier.onnx").read_bytes())
    expected = run_classifier(classifier, model.card.layout, analysis.features.vector[None])
    shown = [mark.visible for mark in analysis.landmarks]
    np.testing.assert_allclose(categories, expected[0], atol=tolerance)
    np.testing.assert_allclose(attributes, expected[1], atol=tolerance)
    assert model.schema.categories[categories.argmax()] == analysis.categories[0].name
    np.testing.assert_allclose(points[0, shown], analysis.features.points[shown], atol=tolerance)
    assert json.loads(session.get_modelmeta().custom_metadata_map["categories"]) == list(
        model.schema.categories
    )
