import pytest

from fashion_browser.evaluation.answers import collect_answers
from fashion_browser.library.features.store import FeatureStore


@pytest.fixture(scope="session")
def scoring_store(tmp_path_factory):
    with FeatureStore(tmp_path_factory.mktemp("library")) as opened:
        yield opened


@pytest.fixture
def answers(demo_dataset, tiny_model, scoring_store):
    return collect_answers(demo_dataset, tiny_model, scoring_store)
