"""The K-means index and the caches, in a library made to count as large."""

import shutil
from io import BytesIO
from itertools import pairwise

import numpy as np
import pytest

from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.imaging.decode import load_photo
from fashion_browser.library.library import Library
from fashion_browser.library.listing import data, snapshot
from fashion_browser.library.query import NO_FILTERS, Filters, Query
from fashion_browser.library.search.local import vector_index
from fashion_browser.library.search.neighbours import nearest
from fashion_browser.research.benchmarks.libraries import Mixture, insert_photos, mixed_photos
from tests.library.helpers import garment
from tests.library.outfits import BandModel, outfit

PHOTOS = 3000


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(vector_index, "LARGE", 1000)
    monkeypatch.setattr(data, "_WORTH_SAVING", 1000)
    monkeypatch.setattr(snapshot, "_NAME_ORDER_SAVED_FROM", 1000)
    monkeypatch.setattr(vector_index, "usual_effort", lambda vectors: vectors // 4)


def fill(library, root, seed=0, count=PHOTOS):
    real = [library.model.extract(load_photo(garment(number))) for number in range(12)]
    shares = np.random.default_rng(seed).dirichlet(np.full(12, 0.2), count)
    vectors = (shares @ np.array([features.vector for features in real], float)).astype(np.float16)
    batch = Mixture(np.arange(count) % 12, vectors, np.zeros((count, 0), int), vectors[:0])
    return insert_photos(library, root, real, [batch])


def recall(library, filters=NO_FILTERS):
    shares = []
    for seed in range(20, 30):
        query = Query(analysis=library.analyze(garment(seed)))
        found, true = (library.search(query, filters, 10, exact) for exact in (False, True))
        assert len(found.ids) == 10
        shares.append(np.mean(found.scores >= true.scores[-1] - 1e-6))
    return np.mean(shares)


def test_recall_holds_with_and_without_filters(empty_library, tmp_path):
    ids = fill(empty_library, tmp_path / "drive")
    empty_library.tags.add(ids[::150], "rare"), empty_library.tags.add(ids[::3], "common")
    assert recall(empty_library) >= 0.98
    assert list(empty_library.folder.glob("indexes/*look*"))
    assert recall(empty_library, Filters(tags=frozenset({"rare"}))) == 1
    assert recall(empty_library, Filters(tags=frozenset({"common"}))) >= 0.98


@pytest.mark.parametrize("harm", ["deleted", "cut off", "garbled", "behind", "another library's"])
def test_a_harmed_cache_never_gives_a_wrong_neighbour(tmp_path, model, harm):
    caches = tmp_path / "library/indexes"
    with Library(tmp_path / "library", model) as library:
        fill(library, tmp_path / "drive")
        library.prepare_search()
        library.photos.ids()
        if harm == "behind":
            library.folders.remove(tmp_path / "drive")
            fill(library, tmp_path / "later", seed=1, count=900)
        expected = library.photos.ids().tolist(), library.photos.counts()
    files = list(caches.iterdir())
    assert len(files) == 3
    for file in files:
        saved = file.read_bytes()
        if harm == "cut off":
            file.write_bytes(saved[: len(saved) // 2])
        elif harm == "garbled":
            file.write_bytes(saved[: len(saved) // 2] + saved[len(saved) // 2 :][::-1])
    if harm in ("deleted", "another library's"):
        shutil.rmtree(caches)
    if harm == "another library's":
        with Library(tmp_path / "other", model) as other:
            fill(other, tmp_path / "other drive", seed=2)
            other.prepare_search()
        shutil.copytree(tmp_path / "other/indexes", caches)
    with Library(tmp_path / "library", model) as library:
        assert (library.photos.ids().tolist(), library.photos.counts()) == expected
        assert recall(library) >= 0.98


def test_a_saved_index_is_used_again(tmp_path, model, monkeypatch):
    with Library(tmp_path / "library", model) as library:
        fill(library, tmp_path / "drive")
        library.index()
    monkeypatch.delattr(vector_index.VectorIndex, "add")
    with Library(tmp_path / "library", model) as library:
        for space in model.spaces.names:
            library.prepare_search(space)
        assert recall(library) >= 0.98


def test_long_vectors_get_coarser_codes_and_a_longer_shortlist():
    random = np.random.default_rng(0)
    gallery, queries = (random.standard_normal((rows, 768), np.float32) for rows in (2000, 10))
    index = vector_index.VectorIndex.trained(gallery, 4)
    index.add(np.arange(2000), gallery)
    scope, count = index.scope(np.ones(2000, bool)), index.shortlist(10)
    for query, true in zip(queries, nearest(gallery, queries, 10)[1], strict=True):
        assert set(true) <= set(index.candidates(query, count, scope, 2000))
    index.write(file := BytesIO())
    assert file.tell() < 2000 * 420


def test_nearest_in_memory():
    random = np.random.default_rng(0)
    gallery, queries = random.normal(size=(400, 16)), random.normal(size=(30, 16))
    expected = np.argsort(-queries @ gallery.T)[:, :5]
    assert np.array_equal(nearest(gallery, queries, 5)[1], expected)
    assert nearest(gallery[:2], queries, 3)[1][:, 2].tolist() == [-1] * 30


def test_very_many_long_vectors_are_shortened_and_still_found():
    random = np.random.default_rng(0)
    axes = random.standard_normal((100, 768), np.float32)
    gallery = random.standard_normal((2000, 100), np.float32) @ axes + 30
    index = vector_index.VectorIndex.trained(gallery, 4, vectors=4_000_000)
    index.add(np.arange(2000), gallery)
    index.write(file := BytesIO())
    index = vector_index.VectorIndex.read(BytesIO(file.getvalue()))
    queries, scope = random.standard_normal((10, 768), np.float32), index.scope(np.ones(2000, bool))
    for query, true in zip(queries, nearest(gallery, queries, 10)[1], strict=True):
        assert set(true) <= set(index.candidates(query, index.shortlist(10), scope, 2000))
    assert index.bytes * 2000 <= vector_index.MOST_BYTES


def test_recall_holds_among_pieces(tmp_path, tiny_model_dir):
    model = BandModel(tiny_model_dir)
    looks = [outfit(f"{a} top", f"{b} skirt", f"{a} shoes", seed=9) for a, b in pairwise(FAMILIES)]
    real = [model.extract(load_photo(look)) for look in looks]
    with Library(tmp_path / "library", model) as library:
        insert_photos(library, tmp_path / "drive", real, mixed_photos(real, model.card.layout, 500))
        library.index()
        assert list(library.folder.glob("indexes/*-pieces-piece-*"))
        for filters in (NO_FILTERS, Filters(kinds=frozenset({"shoes"}))):
            pairs = [
                [library.search(Query(look, piece=1), filters, 10, exact) for exact in (False, True)]
                for look in looks
            ]
            assert all(len(set(found.ids)) == 10 for found, _ in pairs)
            assert np.mean([found.scores >= true.scores[-1] - 1e-6 for found, true in pairs]) >= 0.98
