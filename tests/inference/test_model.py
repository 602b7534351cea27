import json
import shutil

import numpy as np
import pytest

from fashion_browser.errors import ModelError, PhotoError
from fashion_browser.garments import PARTS, Box
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.features import Features
from fashion_browser.inference.model import Model
from fashion_browser.locations import CACHE_VARIABLE


@pytest.fixture
def folder(tiny_model_dir, tmp_path):
    return shutil.copytree(tiny_model_dir, tmp_path / "model")


@pytest.fixture(scope="module")
def photos(demo_dataset):
    return [load_photo(path) for path in demo_dataset.paths[:12]]


def edit_card(folder, change):
    card = json.loads((folder / "card.json").read_bytes())
    change(card)
    (folder / "card.json").write_text(json.dumps(card), "utf-8")


@pytest.mark.parametrize(
    "name", ["card.json", "backbone.onnx", "locator.onnx", "classifier.onnx", "search.npz"]
)
def test_a_cut_off_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:100])
    with pytest.raises(ModelError, match=f"damaged .{name}"):
        Model(folder)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda card: card.update(format_version=2), "needs a newer"),
        (lambda card: card["labels"]["categories"].pop(), "damaged"),
        (lambda card: card.pop("layout"), "damaged"),
    ],
)
def test_a_card_that_does_not_fit_is_refused(folder, change, words):
    edit_card(folder, change)
    with pytest.raises(ModelError, match=words):
        Model(folder)


def test_a_folder_with_no_card_is_not_a_model(tmp_path):
    with pytest.raises(ModelError, match="is not a model"):
        Model(tmp_path)


def test_new_thresholds_change_tags_but_keep_stored_features(folder, tiny_model):
    edit_card(folder, lambda card: card["calibration"]["thresholds"].__setitem__(0, 0.123))
    changed = Model(folder)
    assert (changed.features_key, changed.search_key) == (tiny_model.features_key, tiny_model.search_key)
    assert changed.tags_key != tiny_model.tags_key


def test_stored_features_give_the_same_analysis(tiny_model, photos):
    fresh = tiny_model.analyze(photos[0])
    stored = Features.restore(fresh.features.vector, fresh.features.details())
    again = tiny_model.analyze_features(stored, photos[0].width, photos[0].height)
    assert (again.categories, again.attributes, again.landmarks) == (
        fresh.categories,
        fresh.attributes,
        fresh.landmarks,
    )
    assert np.array_equal(again.heatmaps, fresh.heatmaps)


def test_each_group_has_one_answer_and_does_not_apply_is_no_tag(tiny_model, photos):
    for analysis in map(tiny_model.analyze, photos):
        answered = [attribute.group for attribute in analysis.attributes if attribute.present]
        assert answered == [group.name for group in tiny_model.schema.groups]
        assert not {"no_dress", "no_neckline"} & {tag.name for tag in analysis.shown_attributes}


def test_landmarks_stay_near_a_box_and_an_empty_box_is_refused(tiny_model, photos):
    analysis = tiny_model.analyze(photos[0], Box(20, 100, 80, 180))
    assert all(14 <= mark.x <= 86 and 92 <= mark.y <= 188 for mark in analysis.landmarks)
    with pytest.raises(PhotoError, match="covers almost none"):
        tiny_model.analyze(photos[0], Box(900, 900, 950, 950))


def test_a_search_vector_is_its_own_best_match_whatever_comes_with_it(tiny_model, photos):
    spaces, stored = tiny_model.spaces, np.stack([tiny_model.extract(photo).vector for photo in photos])
    for space in ("look", *PARTS):
        vectors = spaces.vectors(space, stored)
        np.testing.assert_allclose(spaces.vectors(space, stored[3:4])[0], vectors[3], atol=1e-5)
        assert (vectors @ spaces.query_vector(space, stored[3])).argmax() == 3
    for weight in (0, 0.25, 0.5, 1):
        assert spaces.vectors("look", stored)[3] @ spaces.query_vector(
            "look", stored[3], weight
        ) == pytest.approx(1, abs=1e-3)


def test_damaged_int8_weights_are_made_again(real_model, backbone_dir, tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path))
    pixels = np.random.default_rng(0).uniform(-1, 1, (3, 64, 64)).astype(np.float32)
    siglip = type(real_model.backbone)
    before = siglip(backbone_dir).run(pixels)[1]
    (kept,) = tmp_path.rglob("*.onnx")
    with kept.open("r+b") as file:
        file.seek(50_000_000)
        file.write(bytes(100_000))
    assert np.array_equal(siglip(backbone_dir).run(pixels)[1], before)
