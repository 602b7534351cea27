"""The wheel, installed outside the checkout with only the dependencies that it declares."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from fashion_browser.demo.folders import write_demo_dataset
from tests.inference import scene

pytestmark = pytest.mark.skipif(
    os.name == "nt", reason="The dependencies are linked in, which needs rights there."
)

OPEN_WINDOW = """
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget
from fashion_browser.cli.main import main
from fashion_browser.ui.app import application

app = application()

def report():
    for window in app.topLevelWidgets():
        if any(type(child).__name__ == "BrowsePage" for child in window.findChildren(QWidget)):
            print(window.windowTitle(), bool(app.styleSheet()), app.windowIcon().availableSizes() != [])
            timer.stop()
            window.close()

timer = QTimer(interval=50, timeout=report)
timer.start()
main([])
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory, pytestconfig):
    out = tmp_path_factory.mktemp("wheel")
    pip("wheel", "--no-build-isolation", "--no-deps", "--wheel-dir", out, pytestconfig.rootpath)
    return next(out.glob("*.whl"))


@pytest.fixture(scope="module")
def programs(wheel, tmp_path_factory):
    """The environment's bin folder. Linking the dependencies in takes no network and no time."""
    folder = tmp_path_factory.mktemp("installed")
    venv.create(folder, symlinks=True)
    pip("--python", folder / "bin" / "python", "install", "--no-index", "--no-deps", wheel)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    installed = next(metadata.distributions(name="fashion-browser", path=[str(site)]))
    for package in dependencies(installed, {}).values():
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / name).exists():
                (site / name).symlink_to(package.locate_file(name))
    return folder / "bin"


def pip(*arguments):
    subprocess.run(
        [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments], check=True
    )


def dependencies(package, found):
    for requirement in map(Requirement, package.requires or ()):
        if requirement.name not in found and (
            not requirement.marker or requirement.marker.evaluate({"extra": ""})
        ):
            found[requirement.name] = metadata.distribution(requirement.name)
            dependencies(found[requirement.name], found)
    return found


def run(program, *arguments):
    environment = {**os.environ, "PYTHONPATH": "", "QT_QPA_PLATFORM": "offscreen"}
    result = subprocess.run(
        [program, *arguments],
        cwd=program.parent,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_it_carries_the_models_and_their_terms_but_no_backbone(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    for ending in (
        "models/card.json",
        "models/MODEL_CARD.md",
        "models/commercial/card.json",
        "models/sam/encoder.onnx",
        "models/sam/decoder.onnx",
        "fashion_browser/resources/locale/zh_CN.po",
        "/LICENSE",
        "/NOTICE.md",
    ):
        assert any(name.endswith(ending) for name in names), ending
    assert wheel.stat().st_size < 25e6


def test_it_stands_apart_from_the_checkout_and_from_torch(programs):
    probe = "import fashion_browser as f, importlib.util as u; print(f.__file__, u.find_spec('torch'))"
    origin, torch = run(programs / "python", "-c", probe).strip().rsplit(" ", 1)
    assert Path(origin).is_relative_to(programs.parent)
    assert torch == "None"


def test_it_cuts_a_piece_out(programs, segmenter_dir, tmp_path):
    scene.picture().save(tmp_path / "look.png")
    options = "--out", tmp_path / "bag.png", "--box", "455,390,595,530", "--backbone-dir", segmenter_dir
    saved = json.loads(run(programs / "fashion-browser", "cutout", tmp_path / "look.png", *options, "--json"))
    assert saved["box"] == pytest.approx(scene.box_of("bag"), abs=3) and not saved["rough"]


def test_it_indexes_analyses_searches_and_opens_the_window(programs, real_model, tmp_path):
    def ask(*arguments):
        return json.loads(run(programs / "fashion-browser", *arguments, "--json"))

    jeans = write_demo_dataset(tmp_path / "photos", 1, categories=["Jeans"]).paths[0]
    dress = write_demo_dataset(tmp_path / "photos", 1, categories=["Dress"]).paths[0]
    assert ask("index", tmp_path / "photos")["added"] == 2
    assert ask("analyze", dress)["categories"][0]["name"] == "Dress"
    assert [hit["path"] for hit in ask("search", jeans)["results"]] == [str(jeans), str(dress)]
    run(programs / "fashion-browser", "models", "use", "default")  # Or the window would first ask which.
    assert run(programs / "python", "-c", OPEN_WINDOW).strip().endswith("Fashion Browser True True")
