import numpy as np
import pytest
from PIL import Image

from tests.cli.process import run
from tests.inference import scene


@pytest.fixture
def photo(tmp_path):
    """Stored on its side, as a phone does."""
    exif = Image.Exif()
    exif[0x0112] = 6
    scene.picture().transpose(Image.Transpose.ROTATE_90).save(tmp_path / "look.jpg", exif=exif, quality=95)
    return tmp_path / "look.jpg"


def test_it_saves_a_transparent_png_that_covers_its_box(photo, tmp_path, tiny_model, segmenter_dir):
    out, options = tmp_path / "bag.png", ("--model", tiny_model.folder, "--backbone-dir", segmenter_dir)
    outcome = run("cutout", photo, "--out", out, "--box", "455,390,595,530", "--json", *options)
    (line,) = outcome.lines
    assert (line["path"], line["out"], line["rough"]) == (str(photo), str(out), False), outcome.err
    x1, y1, x2, y2 = line["box"]
    assert line["box"] == pytest.approx(scene.box_of("bag"), abs=3)
    assert ((np.asarray(Image.open(out))[..., 3] > 127) == scene.mask_of("bag")[y1:y2, x1:x2]).mean() > 0.95
    assert "--force" in run("cutout", photo, "--out", out).sentence


def test_offline_it_says_so_and_our_mask_serves(photo, tmp_path, real_model):
    outcome = run(
        "cutout", photo, "--out", tmp_path / "a.png", "--box", "130,360,470,730", HF_HUB_OFFLINE="1"
    )
    assert outcome.code == 0 and Image.open(tmp_path / "a.png").mode == "RGBA"
    if not any(real_model.backbone._folder.glob("sam*/model.safetensors")):
        assert "outlines are rough" in outcome.err and "connect to the internet" in outcome.err


def test_wrong_usage_is_refused_before_anything_is_downloaded(photo, tmp_path):
    out = "--out", tmp_path / "a.png"
    assert run("cutout", photo, *out, "--figure", "--point", "0,0").code == 2
    assert run("cutout", photo, "--out", tmp_path / "a.jpg").code == 2
    assert "outside this 600×800 photo" in run("cutout", photo, *out, "--point", "700,20").sentence
