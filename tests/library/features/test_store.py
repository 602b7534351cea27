import threading

import numpy as np
import pytest

from fashion_browser.errors import CancelledError
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import load_photo
from fashion_browser.library.features.store import FeatureStore
from tests.library.helpers import blotches, garment, put


@pytest.fixture
def store(tmp_path):
    with FeatureStore(tmp_path / "library") as store:
        yield store


def test_rows_line_up_whatever_fails(store, model, tmp_path):
    good = [put(tmp_path / f"{seed}.jpg", garment(seed)) for seed in range(2)]
    paths = [tmp_path / "absent.jpg", good[0], put(tmp_path / "text.jpg", b"words"), tmp_path, good[1]]
    table = store.collect(model, paths, out=tmp_path / "vectors.npy")
    assert table.ready.tolist() == [False, True, False, False, True]
    assert (
        "doesn't exist" in table.errors[0]
        and "not a photo" in table.errors[2]
        and "folder" in table.errors[3]
    )
    assert store.stored(model, paths).errors == table.errors
    for row in (1, 4):
        direct = model.analyze(load_photo(paths[row]))
        assert np.allclose(np.load(tmp_path / "vectors.npy")[row], direct.features.vector, atol=1e-2)
        assert table.analysis(row).categories[0].name == direct.categories[0].name


def test_boxes_have_features_of_their_own(store, model, tmp_path):
    paths = [put(tmp_path / "photo.jpg", garment(0))] * 3
    boxes = np.array([[np.nan] * 4, [10, 10, 60, 70], [900, 900, 999, 999]])
    table = store.collect(model, paths, boxes)
    assert not np.array_equal(table.vectors[0], table.vectors[1]) and "box" in table.errors[2]
    assert store.stored(model, paths[:1], [Box(10, 10, 60, 70)]).ready.all()


def test_a_cancelled_run_keeps_what_it_did(store, model, tmp_path):
    paths = [put(tmp_path / f"{seed}.bmp", blotches(seed)) for seed in range(30)]

    def stop(done, total):
        if done == 5:
            raise CancelledError

    with pytest.raises(CancelledError):
        store.collect(model, paths, progress=stop)
    assert store.stored(model, paths).ready[:5].all()
    assert store.stored(model, paths).ready.sum() == model.passes
    assert store.collect(model, paths).ready.all() and model.passes == 30


def test_a_changed_file_is_not_served_from_the_shortcut(store, model, tmp_path):
    path = put(tmp_path / "photo.bmp", blotches(0))
    before = store.collect(model, [path]).vectors
    put(path, blotches(1))
    assert not store.stored(model, [path]).ready.any()
    assert not np.array_equal(store.collect(model, [path]).vectors, before)


def test_datasets_and_browsing_share_their_passes(empty_library, archive, model):
    empty_library.features.collect(model, list(archive.glob("spring/*")))
    assert empty_library.photos.count() == 0
    empty_library.index([archive])
    assert empty_library.features.stored(model, list(archive.rglob("*.jpg"))).ready.all()
    assert model.passes == 12 == len(list(empty_library.folder.rglob("*.webp")))


def test_background_work_waits_for_a_dropped_photo(store, model, tmp_path):
    background = threading.Thread(target=store.collect, args=(model, [put(tmp_path / "a.jpg", garment(0))]))
    with store.priority.urgent():
        background.start()
        background.join(0.2)
        assert model.passes == 0
    background.join()
    assert model.passes == 1
