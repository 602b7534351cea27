"""The release's last step and its cross-validation, on a data folder of a few drawings."""

import csv
import json
import shutil

import pytest

from fashion_browser.datasets.write import write_dataset
from fashion_browser.demo.archive import write_demo_dataset
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.learned import LearnedPhotos
from fashion_browser.inference.model import Model
from fashion_browser.locations import MODELS_VARIABLE
from fashion_browser.research import data
from fashion_browser.research.release import recipes
from fashion_browser.research.release.__main__ import main


def write_rows(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(), *rows])


@pytest.fixture
def release(real_model, tmp_path, monkeypatch):
    folder = tmp_path / "data"
    folder.mkdir()
    write_dataset(
        write_demo_dataset(tmp_path / "drawn", 21, height=128), "deepfashion", folder / "deepfashion-fine"
    )
    others = write_demo_dataset(tmp_path / "others", 4, 7, height=128).paths
    for number, name in enumerate(["home-photos/a", "home-photos/b", "worn/photos/a", "worn/photos/b"]):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(others[number], folder / f"{name}.jpg")
    write_rows(
        folder / "home-photos/images.csv", "image sender_id label", [["a", 3, "Pants"], ["b", 4, "Dress"]]
    )
    write_rows(
        folder / "worn/labels.csv",
        "photo split category pattern sleevelength",
        [["a.jpg", "train", "dress", "spot", "long"], ["b.jpg", "test", "dress", "solid", "none"]],
    )
    monkeypatch.setenv(data.DATA_VARIABLE, str(folder))
    monkeypatch.setenv(MODELS_VARIABLE, "")  # So that it is put back.
    monkeypatch.setattr(recipes, "research_library_dir", lambda: tmp_path / "library")
    monkeypatch.setattr(recipes, "_TAG_DRAWINGS", 1)
    return lambda *arguments: main(["--work", str(tmp_path / "work"), *map(str, arguments)])


def test_the_tags_are_rebuilt_in_a_folder_of_their_own_and_cross_validated(
    release, real_model, tmp_path, capsys
):
    def shipped():
        return {path: path.read_bytes() for path in real_model.folder.rglob("*") if path.is_file()}

    before, fashion = shipped(), data.deepfashion()
    release("--only", "tags", "--out", tmp_path / "out")
    assert shipped() == before
    built = Model(tmp_path / "out")
    assert (built.schema, built.features_key) == (fashion.schema, real_model.features_key)
    assert built.analyze(load_photo(fashion.paths[0])).categories[0].name == fashion.category(0)
    others = [*data.home_photos().paths, *data.worn_photos(fashion.schema).paths]
    learned = LearnedPhotos.read(built.folder, built.card).splits([*fashion.paths, *others])
    assert learned.tolist() == [*(split.replace("test", "") for split in fashion.splits), *["train", ""] * 2]

    release("--cross-validate")
    scores = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert scores["photos"] == len(fashion) - len(fashion.rows_in("test"))
    assert scores["category_top3"] > 0.5


def test_it_builds_neither_in_the_shipped_models_nor_among_other_files(release, real_model, tmp_path):
    with pytest.raises(SystemExit, match="within the models in use"):
        release("--out", real_model.folder)
    with pytest.raises(SystemExit, match="holds other files"):
        release("--out", tmp_path / "data")
