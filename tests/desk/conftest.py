import pytest

from fashion_browser.library.library import Library
from tests.library.outfits import BandModel, outfit

SEASONS = {
    "Spring": [("white top", "blue skirt")] * 12 + [("white top", "black trousers")] * 2,
    "Autumn": [("red top", "black trousers")] * 11 + [("red outerwear", "blue skirt", "brown bag")] * 2,
}


@pytest.fixture
def library(tmp_path, tiny_model_dir):
    """Two seasons of photos whose pieces are known."""
    for season, outfits in SEASONS.items():
        (folder := tmp_path / "archive" / season).mkdir(parents=True)
        for number, pieces in enumerate(outfits):
            (folder / f"{number:02}.png").write_bytes(
                outfit(*pieces, seed=number + 100 * (season == "Autumn"))
            )
    with Library(tmp_path / "library", BandModel(tiny_model_dir)) as library:
        library.index([tmp_path / "archive"])
        yield library
