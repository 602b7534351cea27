"""Photos with two garments, in which only the box tells which is which."""

import csv

import pytest
from PIL import Image

from fashion_browser.demo.folders import write_demo_dataset
from tests.cli.process import run


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    drawn = {
        name: write_demo_dataset(folder / name, 40, seed, height=128, categories=[name]).paths
        for seed, name in enumerate(("Dress", "Jeans"))
    }
    rows = [("image", "category", "x1", "y1", "x2", "y2")]
    for number in range(40):
        photo = Image.new("RGB", (192, 128))
        for left, name in zip((0, 96), sorted(drawn, reverse=number % 2 == 0), strict=True):
            with Image.open(drawn[name][number]) as garment:
                photo.paste(garment.resize((96, 128)), (left, 0))
            rows.append((f"{number}.png", name, left + 8, 10, left + 88, 118))
        photo.save(folder / f"{number}.png")
    with (folder / "boxes.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return folder / "boxes.csv"


def test_quick_learns_from_each_box_and_two_runs_are_compared(pairs, tiny_model_dir, tmp_path):
    swapped = pairs.with_name("swapped.csv")
    text = pairs.read_text("utf-8")
    swapped.write_text(text.replace("Dress", "?").replace("Jeans", "Dress").replace("?", "Jeans"), "utf-8")
    for sheet, epochs, scoring in ((swapped, 15, "--no-cross-validate"), (pairs, 20, "--cross-validate")):
        options = ("--backbone", "tiny", "--model", tiny_model_dir, "--epochs", epochs)
        trained = run("train", sheet, "--out", tmp_path / sheet.stem, *options, scoring)
        assert trained.code == 0
        assert ("of 80 held-out boxes" in trained.out) == ("F1, plain BCE" in trained.out) == (sheet == pairs)

    command = ("evaluate", pairs, "--model", tmp_path / "boxes")
    (result,) = run(*command, "--boxes", "--json").lines
    assert (result["photos"], result["annotations"]) == (6, 12)
    assert result["scores"]["category_top1"] > 0.7  # From whole photos it would be exactly a half.
    (compared,) = run(*command, "--against", tmp_path / "swapped", "--json").lines
    assert compared["after"]["right"] == result["scores"]["category_top1"] > 0.5 > compared["before"]["right"]
    assert compared["before"]["fingerprint"] != compared["after"]["fingerprint"]
    assert len(compared["mended"]) == sum(label["mended"] for label in compared["classes"]) > 0
    printed = " ".join(run(*command, "--against", tmp_path / "swapped").out.split())
    assert "epochs 15 → 20" in printed and "noise" in printed
