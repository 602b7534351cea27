import shutil

import pytest

from fashion_browser.errors import CancelledError
from fashion_browser.library.library import Library
from fashion_browser.library.query import Query
from tests.library.helpers import garment, with_other_features, with_other_labels


def test_new_classifiers_retag_without_opening_a_photo(library, archive, model, tmp_path):
    ids = library.photos.ids()
    library.tags.add(ids[:1], model.schema.categories[0])
    before = library.photos.records(ids)
    colours = library.photos.counts().colours
    other = with_other_labels(model.folder, tmp_path / "other")
    cost = library.switch_cost(other)
    assert (cost.to_analyse, cost.to_retag, cost.lost_searches) == (0, 12, ())
    assert set(cost.lost_tags) == {record.category for record in before}

    shutil.rmtree(archive)
    library.use_model(other)
    assert library.index().updated == 12 and other.passes == 0
    expected = [before[0].category] + [f"Autre {record.category}" for record in before[1:]]
    assert [record.category for record in library.photos.records(ids)] == expected
    assert library.photos.counts().colours == colours


def test_the_library_stays_searchable_during_a_new_pass_even_after_a_restart(library, model, tmp_path):
    before = library.search(Query(garment(20))).ids.tolist()
    other = with_other_features(model.folder, tmp_path / "other")
    assert library.switch_cost(other).to_analyse == 12
    library.use_model(other)

    def stop(status):
        if status.stage == "analysing" and status.done == 1:
            raise CancelledError

    with pytest.raises(CancelledError):
        library.index([], stop)
    with Library(library.folder, other) as restarted:
        for opened in (library, restarted):
            results = opened.search(Query(garment(20), analysis=opened.analyze(garment(20))))
            assert (results.ids.tolist(), results.searched) == (before, 12)

    assert library.index().updated == 11
    model.passes = 0
    assert library.search(Query(garment(20))).searched == 12 and model.passes == 0


def test_switching_back_needs_no_pass(library, model, tmp_path):
    library.use_model(with_other_features(model.folder, tmp_path / "other"))
    library.index()
    assert library.switch_cost(model).to_analyse == 0
    library.use_model(model)
    assert library.index().updated == 12 and model.passes == 0
