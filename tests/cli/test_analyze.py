import shutil
import socket

import numpy as np
import pytest
from PIL import Image

from fashion_browser.garments import LANDMARKS
from fashion_browser.imaging.scan import find_photos
from fashion_browser.inference.store import default_model_dir
from tests.cli.process import run


@pytest.fixture
def photo(demo_dataset, tmp_path):
    Image.open(demo_dataset.paths[0]).save(tmp_path / "dress.png")
    return tmp_path / "dress.png"


def test_a_batch_follows_the_contract_and_goes_on_past_bad_photos(photo, tiny_model, tmp_path):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "text.jpg").write_text("not a photo")
    (tmp_path / "cut.png").write_bytes(photo.read_bytes()[:500])
    (tmp_path / "other").mkdir()
    shutil.copy(photo, tmp_path / "other")
    names = ["empty.jpg", "dress.png", "text.jpg", "cut.png", "gone.jpg", "other/dress.png"]
    done = run("analyze", *names, "--model", tiny_model.folder, "--json", "--overlay", "out", cwd=tmp_path)
    assert (done.code, done.err) == (0, "")
    assert [line["path"] for line in done.lines] == [str(tmp_path / name) for name in names]
    empty, good, text, cut, gone, _ = done.lines
    for line, cause in ((empty, "empty"), (text, "not a photo"), (cut, "cut off"), (gone, "doesn't exist")):
        assert line.keys() == {"path", "error"}
        assert cause in line["error"]
    assert (good["width"], good["height"]) == Image.open(photo).size
    assert isinstance(good["garment"], bool)
    scores = [category["score"] for category in good["categories"]]
    assert scores == sorted(scores, reverse=True)
    assert len(scores) == 5
    assert [attribute["name"] for attribute in good["attributes"]] == list(tiny_model.schema.attributes)
    assert good["attributes"][0].keys() == {"name", "group", "score", "present"}
    assert tuple(landmark["name"] for landmark in good["landmarks"]) == LANDMARKS
    assert good["landmarks"][0].keys() == {"name", "x", "y", "score", "visible"}
    assert [path.name for path in find_photos(tmp_path / "out")] == [
        "dress-overlay-2.png",
        "dress-overlay.png",
    ]


def test_a_box_keeps_coordinates_in_the_whole_photo(photo, tiny_model_dir):
    image = Image.open(photo)
    wide = Image.new("RGB", (4 * image.width, image.height), "white")
    wide.paste(image, (3 * image.width, 0))
    wide.save(photo)
    box = f"{3 * image.width},0,{wide.width},{wide.height}"
    (line,) = run("analyze", photo, "--box", box, "--model", tiny_model_dir, "--json").lines
    assert all(2.9 * image.width <= mark["x"] <= wide.width for mark in line["landmarks"])


def test_however_a_photo_is_saved_it_gets_the_same_analysis(photo, real_model, tmp_path):
    plain = Image.open(photo)
    exif = Image.Exif()
    exif[0x0112] = 6
    plain.rotate(90, expand=True).save(tmp_path / "turned.webp", exif=exif, lossless=True)
    plain.convert("CMYK").save(tmp_path / "print.tif")
    plain.resize((plain.width * 12, plain.height * 12), Image.Resampling.LANCZOS).save(tmp_path / "large.jpg")
    lines = run("analyze", tmp_path, "--json").lines
    assert len(lines) == 4
    assert len({line["categories"][0]["name"] for line in lines}) == 1
    points = np.array(
        [[(m["x"] / line["width"], m["y"] / line["height"]) for m in line["landmarks"]] for line in lines]
    )
    visible = [mark["visible"] for mark in lines[0]["landmarks"]]
    assert np.ptp(points[:, visible], axis=0).max() < 0.03


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_one_bad_photo_alone_is_a_failure(tiny_model_dir, tmp_path, options):
    (tmp_path / "empty.jpg").touch()
    sentence = run("analyze", tmp_path / "empty.jpg", "--model", tiny_model_dir, *options).sentence
    assert "empty.jpg: This file is empty" in sentence


def test_a_damaged_model(photo, tiny_model_dir, tmp_path):
    model = shutil.copytree(tiny_model_dir, tmp_path / "model")
    (model / "locator.onnx").write_bytes(b"damaged")
    assert "is damaged" in run("analyze", photo, "--model", model).sentence


def test_no_network_on_the_first_run(photo):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        done = run(
            "analyze",
            photo,
            "--model",
            default_model_dir(),
            HF_ENDPOINT=endpoint,
            FASHION_BROWSER_BACKBONE_DIR="",
        )
    assert "--backbone-dir" in done.sentence
