import os

import pytest

from fashion_browser.library.library import Library
from tests.library.conftest import archive, empty_library, library, model  # noqa: F401
from tests.library.outfits import BandModel, outfit

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

LOOKS = {
    "city/=look 1": ("red top", "black trousers"),
    "city/look 2": ("blue dress",),
    "coast/look 3": ("white top", "blue skirt"),
    "coast/lawn": ("green lawn",),
}


@pytest.fixture
def looks(tmp_path, tiny_model_dir):
    """A library of photos whose pieces are known. Its `order` has their ids, in the order above."""
    paths = [tmp_path / "looks" / f"{name}.png" for name in LOOKS]
    for seed, (path, pieces) in enumerate(zip(paths, LOOKS.values(), strict=True)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(outfit(*pieces, seed=seed))
    with Library(tmp_path / "looks library", BandModel(tiny_model_dir)) as opened:
        opened.index([tmp_path / "looks"])
        opened.order = [opened.photos.find(path) for path in paths]
        yield opened
