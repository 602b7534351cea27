import pytest

from fashion_browser.library.library import Library
from tests.library.helpers import CountingModel, garment, put


@pytest.fixture
def model(tiny_model_dir):
    return CountingModel(tiny_model_dir)


@pytest.fixture
def archive(tmp_path):
    """Twelve garments: 0 to 5 in spring, 6 to 11 in autumn."""
    for seed in range(12):
        put(tmp_path / "archive" / ("spring" if seed < 6 else "autumn") / f"look {seed}.jpg", garment(seed))
    return tmp_path / "archive"


@pytest.fixture
def empty_library(tmp_path, model):
    with Library(tmp_path / "library", model) as library:
        yield library


@pytest.fixture
def library(empty_library, archive, model):
    empty_library.index([archive])
    model.passes = 0
    return empty_library
