"""The release's steps for tags, on a data folder of a few drawings."""

import csv
import shutil

import numpy as np
import pytest

from fashion_browser import vocabulary
from fashion_browser.arrays import unit
from fashion_browser.datasets.export import write_dataset
from fashion_browser.demo.folders import write_demo_dataset
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.learned import LearnedPhotos
from fashion_browser.inference.model import Model
from fashion_browser.locations import MODELS_VARIABLE
from fashion_browser.research import data, vocabulary_data
from fashion_browser.research.release import text_vectors, vocabulary_tags
from fashion_browser.research.release.__main__ import main

SHEETS = {
    "home-photos/images.csv": ("image sender_id label", ["a", 3, "Pants"], ["b", 4, "Dress"]),
    "worn/labels.csv": (
        "photo split category pattern sleevelength",
        ["a.jpg", "train", "dress", "spot", "long"],
        ["b.jpg", "test", "dress", "solid", "none"],
    ),
    "prints/labels.csv": ("photo split pattern", ["a.jpg", "train", "checks"], ["b.jpg", "test", "other"]),
    "outfits/pieces.csv": (
        "photo split kind name x1 y1 x2 y2",
        ["a.jpg", "train", "shoes", "boots", 5, 5, 60, 90],
        ["b.jpg", "test", "top", "shirt", 5, 5, 60, 90],
    ),
    "catalogue/articles.csv": (
        "article_id product_code split product_type_name graphical_appearance_name colour_group_name "
        "detail_desc",
        ["0011", "1", "train", "Sweater", "Solid", "Dark Blue", "Sweatshirt with a hood and no zip."],
        ["0012", "2", "test", "Trousers", "Stripe", "Red", "Lace-up jeans with wide legs."],
    ),
}
PHOTOS = [
    f"{folder}{name}" for folder in ("home-photos/", "worn/photos/", "prints/", "outfits/") for name in "ab"
]
PHOTOS += ["catalogue/images/001/0011", "catalogue/images/001/0012"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "data").mkdir()
    drawn = write_demo_dataset(tmp_path / "drawn", 21, height=128)
    write_dataset(drawn, "deepfashion", folder / "deepfashion-fine")
    others = write_demo_dataset(tmp_path / "others", len(PHOTOS), 7, height=128).paths
    for name, path in zip(PHOTOS, others, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / f"{name}.jpg")
    for name, (header, *rows) in SHEETS.items():
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header.split(), *rows])
    monkeypatch.setenv(data.DATA_VARIABLE, str(folder))
    return folder


@pytest.fixture
def release(real_model, folder, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)

    def meaningless(phrasings):  # Encoding the whole vocabulary's prompts takes minutes.
        return unit(1 + rng.normal(0, 0.01, (len(phrasings), 768))).astype(np.float32)

    monkeypatch.setattr(text_vectors, "prompt_vectors", meaningless)
    monkeypatch.setenv(MODELS_VARIABLE, str(real_model.folder))  # So that it is put back.
    monkeypatch.setattr(data, "research_library_dir", lambda: tmp_path / "library")
    monkeypatch.setattr(vocabulary_tags, "_TAG_DRAWINGS", 1)
    monkeypatch.setattr(vocabulary_tags, "DEFAULT", vocabulary_tags.DEFAULT._replace(epochs=3))
    return lambda *arguments: main(["--work", str(tmp_path / "work"), *map(str, arguments)])


def test_a_catalogues_labels_come_from_its_columns_and_its_descriptions(folder):
    products, weights = vocabulary_data.catalogue()

    def label(row, name):
        column = vocabulary_data.COLUMN[name]
        return products.attributes[row, column], weights[row, column]

    assert [products.category(0), products.category(1)] == ["Sweatshirt", "Jeans"]
    assert products.columns["colour"] == ["blue", ""]
    assert [label(0, name) for name in ("hood", "solid", "floral", "ruffle")] == [
        (1, 1),
        (1, 1),
        (0, 1),
        (0, 0.5),
    ]
    assert [label(1, name)[0] for name in ("striped", "patterned", "wide_leg", "lace")] == [1, 1, 1, 0]


def test_the_tags_are_rebuilt_in_a_folder_of_their_own_and_cross_validated(
    release, folder, real_model, tmp_path
):
    def shipped():
        return {path: path.read_bytes() for path in real_model.folder.rglob("*") if path.is_file()}

    before, fashion = shipped(), data.deepfashion()
    release("--only", "default-tags", "--out", tmp_path / "out")
    assert shipped() == before
    built = Model(tmp_path / "out")
    assert (built.schema, built.features_key) == (vocabulary.schema_of(), real_model.features_key)
    assert built.analyze(load_photo(fashion.paths[0])).categories[0].name == fashion.category(0)
    assert built.card.scores["photos"] == len(fashion) - len(fashion.rows_in("test"))
    assert 0 < built.card.scores["attribute_accuracy"] < 1
    others = [folder / f"{name}.jpg" for name in PHOTOS]
    learned = LearnedPhotos.read(built.folder, built.card).splits([*fashion.paths, *others])
    assert learned.tolist() == [*(split.replace("test", "") for split in fashion.splits), *["train", ""] * 5]


def test_it_builds_neither_in_the_shipped_models_nor_among_other_files(release, real_model, tmp_path):
    with pytest.raises(SystemExit, match="within the models in use"):
        release("--out", real_model.folder)
    with pytest.raises(SystemExit, match="holds other files"):
        release("--out", tmp_path / "data")
