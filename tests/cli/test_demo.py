import sys

import pytest
from PIL import Image

from tests.cli import process
from tests.cli.process import run

NO_DISPLAY = {"DISPLAY": "", "WAYLAND_DISPLAY": "", "QT_QPA_PLATFORM": "", "XDG_RUNTIME_DIR": ""}


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems always have a display.")
def test_without_a_display_the_window_points_to_the_demos_pictures():
    assert "demo --out DIR" in run(**NO_DISPLAY).sentence


def test_the_demos_pictures_need_no_display(tiny_model, tmp_path, monkeypatch):
    smaller = "from fashion_browser.ui import demo; demo.ARCHIVE_PHOTOS = demo.DATASET_PHOTOS = 12"
    monkeypatch.setattr(
        process,
        "PROGRAM",
        [sys.executable, "-c", f"{smaller}; from fashion_browser.cli.main import main; main()"],
    )
    outcome = run("demo", "--out", tmp_path, "--model", tiny_model.folder, "--json", **NO_DISPLAY)
    assert outcome.code == 0, outcome.err
    assert sorted(line["path"] for line in outcome.lines) == sorted(map(str, tmp_path.rglob("*.png")))
    assert [len(list((tmp_path / kind).iterdir())) for kind in ("overlays", "neighbours")] == [5, 5]
    with Image.open(tmp_path / "window.png") as window:
        assert window.size == (1440, 900) and window.convert("RGB").getcolors(5000) is None
