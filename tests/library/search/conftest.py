import pytest

from fashion_browser.library.library import Library
from tests.library.helpers import put
from tests.library.outfits import BandModel, outfit

OUTFITS = {
    "a": ("white top", "black trousers", "red shoes"),
    "b": ("black top", "white trousers", "black shoes"),
    "c": ("yellow outerwear", "blue skirt", "white bag"),
    "d": ("red top", "white skirt"),
    "e": ("red dress", "white shoes"),
    "f": ("blue dress",),
    "g": ("yellow outerwear",),
    "h": ("mustard top", "mustard top"),
    "i": ("green lawn",),
}


@pytest.fixture
def wardrobe(tmp_path):
    for seed, (name, pieces) in enumerate(OUTFITS.items()):
        put(tmp_path / "w" / f"{name}.png", outfit(*pieces, seed=seed))
    return tmp_path / "w"


@pytest.fixture
def outfits(tmp_path, wardrobe, tiny_model_dir):
    """A library of the wardrobe, whose model finds its pieces."""
    with Library(tmp_path / "library", BandModel(tiny_model_dir)) as library:
        library.index([wardrobe])
        library.model.passes = 0
        yield library
