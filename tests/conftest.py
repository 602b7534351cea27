"""Most tests run on a tiny model that the real trainer makes; a few on the shipped one.

This process never imports torch, which can't share one with FAISS on macOS: see tests/training.
"""

import os
from pathlib import Path

import pytest
from filelock import FileLock

from fashion_browser.demo.folders import write_demo_dataset
from fashion_browser.inference import sam
from fashion_browser.inference.card import CARD_FILE
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip import weights
from fashion_browser.inference.store import default_model_dir
from fashion_browser.locations import BACKBONE_VARIABLE, CACHE_VARIABLE, HOME_VARIABLE, cache_dir, data_dir
from fashion_browser.research.data import DATA_VARIABLE
from tests.trainer import run_trainer

# Looked up before any test moves the home folder, so that the backbone is fetched once a machine.
_BACKBONE_DIR, _DATA_DIR, _CACHE_DIR = weights.weights_dir(), data_dir(), cache_dir()


@pytest.fixture(scope="session", autouse=True)
def home_for_shared_fixtures(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(HOME_VARIABLE, str(tmp_path_factory.mktemp("home")))
        patch.setenv("LANGUAGE", "en")  # The window follows the system's.
        patch.delenv(CACHE_VARIABLE, raising=False)
        patch.delenv(BACKBONE_VARIABLE, raising=False)
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv(HOME_VARIABLE, str(folder))
    return folder


@pytest.fixture(scope="session")
def shared_data():
    if not (folder := os.environ.get(DATA_VARIABLE)):
        pytest.skip(f"{DATA_VARIABLE} doesn't name a folder of real photos.")
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def demo_dataset(tmp_path_factory):
    """140 small drawn garments with every kind of label, and their labels.csv. Copy before changing."""
    return write_demo_dataset(tmp_path_factory.mktemp("drawn"), 140, height=192)


@pytest.fixture(scope="session")
def tiny_model_dir(request, tmp_path_factory):
    """Trained by the first process that needs it, unless the folder that the variable names has it."""
    out = Path(os.environ.get("FASHION_BROWSER_TEST_MODEL") or tmp_path_factory.mktemp("tiny"))
    with FileLock(f"{out}.lock"):
        if not (out / CARD_FILE).exists():
            events = run_trainer(request.getfixturevalue("demo_dataset"), out, name="Tiny", epochs=12)
            assert events[-1].event == "finished", events[-1]
    return out


@pytest.fixture(scope="session")
def tiny_model(tiny_model_dir):
    return Model(tiny_model_dir)


@pytest.fixture(scope="session")
def backbone_dir():
    """SigLIP's files, downloaded on first need."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(CACHE_VARIABLE, str(_CACHE_DIR))
        patch.setenv(HOME_VARIABLE, str(_DATA_DIR))  # Only the data folder's own copy is ever fetched.
        weights.download(chosen=_BACKBONE_DIR)
    return _BACKBONE_DIR


@pytest.fixture
def real_model(backbone_dir, monkeypatch):
    """The default model. Commands and child processes of the test find its backbone too."""
    monkeypatch.setenv(BACKBONE_VARIABLE, str(backbone_dir))
    monkeypatch.setenv(CACHE_VARIABLE, str(_CACHE_DIR))
    return Model(default_model_dir())


@pytest.fixture(scope="session")
def segmenter_dir():
    """A backbone folder with only Segment Anything, so that other tests go on without it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(HOME_VARIABLE, str(_CACHE_DIR / "tests"))
        patch.delenv(BACKBONE_VARIABLE, raising=False)
        sam.download()
        return sam.PUBLISHED.default_folder.parent


@pytest.fixture
def segmenter(segmenter_dir, monkeypatch):
    """Gives this process Segment Anything, on pictures small enough to be quick."""
    monkeypatch.setenv(CACHE_VARIABLE, str(_CACHE_DIR))
    monkeypatch.setattr(sam, "weights_dir", lambda chosen: segmenter_dir)
    monkeypatch.setattr("fashion_browser.inference.tracing._ENCODED_PIXELS", 70_000)
