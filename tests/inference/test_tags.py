"""The shipped models' tags, on drawn garments and on vectors of any sort."""

import numpy as np
import pytest

from fashion_browser import vocabulary
from fashion_browser.garments import PIECE_KINDS
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.model import Model
from fashion_browser.inference.store import commercial_model_dir
from fashion_browser.inference.tags import LIKELY

LABELS = vocabulary.labels()


@pytest.fixture(params=["default", "commercial"])
def model(request, real_model):
    return real_model if request.param == "default" else Model(commercial_model_dir())


def test_a_piece_gets_only_labels_that_fit_its_kind_and_each_other(model):
    kinds = list(PIECE_KINDS) * 12
    vectors = np.random.default_rng(0).normal(size=(len(kinds), model.card.layout.size)).astype(np.float16)
    predictions, schema = model.predict(vectors, kinds), model.schema
    assert schema == vocabulary.schema_of()
    assert predictions.present.any()
    assert predictions.attributes[predictions.present].min() >= LIKELY
    for kind, categories, present in zip(kinds, predictions.categories, predictions.present, strict=True):
        assert LABELS[schema.categories[categories.argmax()]].fits(kind)
        names = set(np.array(schema.attributes)[present])
        choices = [LABELS[name].choice for name in names if LABELS[name].choice]
        assert all(kind in LABELS[name].kinds for name in names)
        assert len(choices) == len(set(choices))
        assert not names >= {"solid", "patterned"}
        assert all(names.issuperset(vocabulary.with_broader(name)) for name in names)


def test_drawn_garments_are_tagged_in_telling_words(model, demo_dataset):
    rows = [row for row in range(len(demo_dataset)) if demo_dataset.category(row) in ("Jeans", "Tee")][:6]
    right = 0
    for row in rows:
        analysis = model.analyze(load_photo(demo_dataset.paths[row]))
        right += demo_dataset.category(row) in vocabulary.with_broader(analysis.categories[0].name)
        names = [tag.name for tag in analysis.shown_attributes]
        assert names == vocabulary.narrowest(names)
        assert not any(LABELS[name].quiet for name in names)
    assert right >= 4
