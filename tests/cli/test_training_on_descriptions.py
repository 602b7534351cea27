"""A brand's catalogue, through the real trainer and on the shipped model's vectors."""

import csv
import hashlib
import json

import onnx

from fashion_browser.demo.folders import write_demo_dataset
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.model import Model
from tests.cli.process import run

LINES = {"Atelier": ("Dress", "Dress with a wrap front"), "Weekend": ("Jeans", "Five-pocket jeans, no wrap")}


def write_catalogue(folder):
    """Returns a sheet of two lines of twelve products, and one of a third line, and a new dress."""
    rows, spare = [("image", "line", "copy")], []
    for seed, (line, (category, text)) in enumerate(LINES.items()):
        *photos, last = write_demo_dataset(folder / line, 13, seed, height=128, categories=[category]).paths
        rows += [(photo, line, f"{text}. Style {number}.") for number, photo in enumerate(photos)]
        spare.append(last)
    with (folder / "catalogue.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([*rows, (spare[1], "Archive", "")])
    return folder / "catalogue.csv", spare[0]


def as_first_released(folder):
    """Gives a model the card that 0.1 wrote, and a landmark head that isn't the shipped one."""
    card = json.loads((folder / "card.json").read_bytes())
    del card["vocabulary"], card["training"]["fingerprint"], card["training"]["settings"]
    del card["files"]["learned.npz"]
    (folder / "learned.npz").unlink()
    locator = onnx.load(folder / "locator.onnx")
    locator.doc_string = "Another head."
    onnx.save(locator, folder / "locator.onnx")
    card["files"]["locator.onnx"] = hashlib.sha256((folder / "locator.onnx").read_bytes()).hexdigest()
    (folder / "card.json").write_text(json.dumps(card), "utf-8")


def test_descriptions_are_learned_every_label_is_scored_and_the_shipped_tags_stay(real_model, tmp_path):
    sheet, dress = write_catalogue(tmp_path)
    columns, out = ("--column", "copy=description", "--column", "line=category"), tmp_path / "model"
    trained = run("train", sheet, "--out", out, *columns, "--model", real_model.folder, "--json")
    assert "2 labels are read from “copy”" in trained.err and "→ wrap" in trained.err
    *_, scores, finished = trained.lines
    assert (scores["event"], finished["event"]) == ("cross_validation", "finished")
    rows = {row["name"]: row for row in scores["classes"]}
    assert list(rows) == [row["name"] for row in scores["plain_bce"]["classes"]]
    assert {name: row["photos"] for name, row in rows.items()} == {"Archive": 1} | dict.fromkeys(
        (*LINES, "wrap", "five_pocket"), 12
    )
    assert rows["wrap"]["f1"] > 0.8 and rows["Archive"]["f1_interval"][1] > 0.5

    (result,) = run("evaluate", sheet, *columns, "--model", out, "--json").lines
    assert {row["name"] for row in result["classes"]} == set(rows) - {"Archive"}
    assert result["unscored"] == [{"name": "Archive", "group": ""}]

    photo = load_photo(dress)
    features = real_model.extract(photo)

    def tags(model):
        analysis = model.analyze_features(features, photo.width, photo.height)
        return analysis.categories[0].name, {tag.name for tag in analysis.attributes if tag.present}

    category, shipped = tags(real_model)
    assert tags(Model(out)) == ("Atelier", shipped - {"five_pocket"} | {category, "wrap"})
    as_first_released(out)
    released = Model(out)
    assert set(released.schema.attributes) == {*real_model.schema.categories, *real_model.schema.attributes}
    assert tags(released)[0] == "Atelier" and "wrap" in tags(released)[1] and len(tags(released)[1]) > 2
