"""The shipped models on samples of real photos. The bounds leave room for a sample's noise."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps

from fashion_browser.datasets.load import load_dataset
from fashion_browser.evaluation.evaluate import evaluate_model
from fashion_browser.imaging.decode import Photo, load_photo
from fashion_browser.inference.model import Model
from fashion_browser.inference.store import commercial_model_dir
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.research.data import home_photos

TROUSERS = {"Pants": ["Jeans", "Chinos", "Joggers", "Leggings", "Sweatpants"], "T-Shirt": ["Tee"]}


@pytest.fixture
def evaluate(tmp_path):
    with FeatureStore(tmp_path) as store:
        yield lambda dataset, model, **options: evaluate_model(dataset, model, store, "all", **options)


@pytest.fixture
def commercial_model(real_model):
    return Model(commercial_model_dir())


def test_the_default_model_tags_and_locates_worn_garments(shared_data, real_model, evaluate):
    dataset = load_dataset(shared_data / "deepfashion-fine")
    scores = evaluate(dataset.take(dataset.rows_in("test")[::10]), real_model).scores
    assert scores["category_top3"] > 0.85
    assert scores["attribute_accuracy"] > 0.85
    assert scores["landmark_ne_median"] < 0.045


@pytest.mark.parametrize("model", ["real_model", "commercial_model"])
def test_garments_at_home_are_named_and_shoes_and_hats_are_none(shared_data, model, evaluate, request):
    dataset = load_dataset(shared_data / "home-photos" / "images.csv")
    unseen = np.array(dataset.columns["sender_id"], int) % 3 == 1
    garments, others = ("T-Shirt", "Dress", "Pants", "Shorts"), ("Shoes", "Hat")
    rows = [
        row
        for name in (*garments, *others)
        for row in np.flatnonzero(unseen & (dataset.categories == dataset.schema.categories.index(name)))[:6]
    ]
    result = evaluate(dataset.take(rows), request.getfixturevalue(model), accepted=TROUSERS)
    shares = {share.category: share.share for share in result.garments}
    assert result.scores["category_top1"] > 0.75
    assert np.mean([shares[name] for name in garments]) > 0.9
    assert np.mean([shares[name] for name in others]) < 0.2


def test_search_finds_other_views_of_a_garment_better_than_the_backbone(shared_data, real_model, evaluate):
    dataset = load_dataset(shared_data / "studio" / "items.csv")
    found = evaluate(dataset.take(range(60)), real_model).retrieval.results
    first = {row.method: row.recall[1] for row in found if row.items == "all"}
    assert first["exact"] > first["raw_pooled"] + 0.15


@pytest.mark.parametrize("model", ["real_model", "commercial_model"])
def test_a_shipped_model_knows_small_copies_of_its_training_photos(
    shared_data, model, evaluate, request, tmp_path
):
    home = home_photos()
    tees = [row for row in range(len(home)) if home.category(row) == "T-Shirt"]
    rows = [
        [row for row in tees if home.splits[row] == split][:count]
        for split, count in (("train", 8), ("test", 2))
    ]
    dataset = home.take([*rows[0], *rows[1]])
    copies = [tmp_path / f"{number}.webp" for number in range(len(dataset))]
    for path, copy in zip(dataset.paths, copies, strict=True):
        ImageOps.contain(load_photo(path).image, (160, 160)).save(copy)
    result = evaluate(replace(dataset, paths=copies), request.getfixturevalue(model))
    assert (result.photos, result.left_out) == (2, 8)


def test_nothing_from_deepfashion_is_in_the_commercial_models_card(real_model, commercial_model):
    assert "non-commercial" in " ".join(real_model.card.terms).casefold()
    assert not commercial_model.card.terms
    assert "deepfashion" not in " ".join(commercial_model.card.training.data).casefold()


def test_a_row_of_people_asks_for_a_box_and_one_person_does_not(shared_data, real_model):
    dataset = load_dataset(shared_data / "deepfashion-fine")
    people = [
        ImageOps.fit(load_photo(dataset.paths[row]).image, (160, 300)) for row in dataset.rows_in("val")[:20]
    ]
    rows = [Image.fromarray(np.hstack(people[start::5])) for start in range(5)]
    crowds, alone = (
        [real_model.analyze(Photo(image, *image.size)).unsure for image in images]
        for images in (rows, people[:5])
    )
    assert sum(crowds) >= 4
    assert sum(alone) <= 1


def test_a_shoe_has_no_part_to_find(shared_data, real_model):
    dataset = load_dataset(shared_data / "home-photos" / "images.csv")

    def with_a_hem(name):
        rows = np.flatnonzero(dataset.categories == dataset.schema.categories.index(name))[:4]
        stored = np.stack([real_model.extract(load_photo(dataset.paths[row])).vector for row in rows])
        return real_model.spaces.members("hem", stored).sum()

    assert (with_a_hem("Shoes"), with_a_hem("T-Shirt")) == (0, 4)
