"""An archive that version 0.2 wrote opens whole under other search spaces, and is brought up to date.

`archive_format_1.zip` never changes. It holds the rows that 0.2 sent for the library in `format_2.zip` and
for a colleague's copy of it, and the files by which the first is known as a publisher.
"""

import json
import shutil
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

pytest.importorskip("milvus_lite")

import numpy as np

from fashion_browser.cluster import searching
from fashion_browser.cluster.archive import About, Archive
from fashion_browser.cluster.milvus import Milvus
from fashion_browser.cluster.publishing import plan, publish
from fashion_browser.errors import CancelledError, ClusterError
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, PIECE, SearchSpaces
from fashion_browser.inference.store import commercial_model_dir
from fashion_browser.library.library import Library
from fashion_browser.library.query import Query
from tests.library.storage.test_released import NAMES, STORED_ROOT, unpack

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stored paths are POSIX ones")

THEIR_ROOT = Path("/tmp/colleague")
EVERYONES = sorted(root / name for root in (STORED_ROOT, THEIR_ROOT) for name in NAMES)


@pytest.fixture
def uri(milvus, tmp_path, home):
    unpack(2, tmp_path)
    with zipfile.ZipFile(Path(__file__).with_name("archive_format_1.zip")) as files:
        files.extractall(tmp_path)
    shutil.copy(tmp_path / "home/publisher-id", home)
    client = Milvus(milvus.uri, "")
    for name, collection in json.loads((tmp_path / "collections.json").read_bytes()).items():
        client.create(name, collection["size"])
        client.put(name, collection["rows"])
    yield milvus.uri
    for name in collections(client):
        client.drop(name)
    client.close()


def collections(client):
    return {name.removeprefix("fashion_browser_") for name in client._client.list_collections()}


def with_other_spaces(model, *changed):
    """The model as a later release may ship it: these spaces' vectors have their numbers in another order."""

    class Spaces(SearchSpaces):
        def vectors(self, space, stored):
            return super().vectors(space, stored)[:, :: -1 if space in changed else 1]

        def query_vector(self, space, stored, *weight):
            return self.vectors(space, stored[None])[0]

    later = Model(model.folder)
    later.spaces.__class__, later.search_key = Spaces, "_".join(["later", *changed])
    return later


def found(archive, query, k=10):
    return [(hit.path, hit.piece and hit.piece.kind) for hit in searching.search(archive, query, k=k)]


def tagged(archive, name):
    return sorted(
        hit.path for hit in searching.search(archive, Query(), searching.filters_for(archive, [name]))
    )


def require_searchable(archive, analysis):
    both = [root / NAMES[0] for root in (STORED_ROOT, THEIR_ROOT)]
    assert sorted(found(archive, Query(analysis=analysis, piece="skirt"), 2)) == [(x, "skirt") for x in both]
    assert sorted(found(archive, Query(analysis=analysis, whole_look=True), 2)) == [(x, None) for x in both]
    assert sorted(path for path, _kind in found(archive, Query(analysis=analysis))) == EVERYONES
    assert found(archive, Query(words="wall"))[0][0].name == "wall.jpg"
    assert (searching.count(archive), len(tagged(archive, "boho"))) == (10, 4)


@pytest.fixture
def analysis(uri, real_model, tmp_path):
    return real_model.analyze(load_photo(tmp_path / "archive" / NAMES[0]))


def test_it_is_searched_before_during_and_after_its_update(uri, real_model, analysis, monkeypatch):
    def stop(done, total):
        if done:
            raise CancelledError

    monkeypatch.setattr("fashion_browser.cluster.archive._FILLED_AT_ONCE", 4)
    with Archive(uri, model := with_other_spaces(real_model, PIECE, LOOK)) as archive:
        assert [archive.collection(x) for x in (PIECE, LOOK, "hem")] == [None, None, "hem"]
        require_searchable(archive, analysis)
        assert found(archive, Query(words="striped sweater"))[0][0].name == "look 0.jpg"
        assert archive.about.format == 1
        with pytest.raises(CancelledError):
            archive.set_up(stop)
    with Archive(uri, model) as archive:
        assert archive.is_outdated()
        require_searchable(archive, analysis)
        totals = []
        archive.set_up(lambda done, total: totals.append(total))
        assert set(totals) == {6} and not archive.is_outdated()
        assert [archive.milvus.count(archive.collection(x), "") for x in (PIECE, LOOK)] == [32, 10]
        assert collections(archive.milvus) == {*archive.about.collections.values(), "photos", "palette"}
        require_searchable(archive, analysis)
        (photo,) = archive.get([searching.search(archive, Query(words="dress.jpg"))[0].id])
        vector = model.spaces.vectors(PIECE, photo.stored[1:])[0]
        (row,) = archive.milvus.first(archive.collection(PIECE), f"photo == {photo.id}", 5, "vector")
        assert np.allclose(row["vector"], vector, atol=1e-5)


def test_the_shipped_model_publishes_to_it_and_keeps_a_colleagues_photos(uri, real_model, tmp_path):
    theirs = [path for path in EVERYONES if path.is_relative_to(THEIR_ROOT)]
    with Library(tmp_path / "library", real_model) as library, Archive(uri, real_model) as archive:
        shod = tagged(archive, "shoes")
        planned = plan(library, archive)
        assert "brought up to date" in " ".join(planned.describe()) and archive.about.format == 1
        publish(planned, archive)
        # No photo has been analysed again, and none may lose its pieces for that.
        assert (archive.about.format, tagged(archive, "shoes"), len(shod)) == (2, shod, 6)

        library.folders.locate(STORED_ROOT, tmp_path / "archive")
        library.index()
        assert publish(plan(library, archive), archive) == (5, 5, 0)
        assert not plan(library, archive).has_work
        ours = [tmp_path / "archive" / name for name in NAMES]
        assert sorted(path for path, _kind in found(archive, Query(ours[0]))) == sorted([*ours, *theirs])


def test_a_later_releases_archive_is_searched_but_not_changed(
    uri, real_model, analysis, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch, Archive(uri, with_other_spaces(real_model, PIECE)) as archive:
        patch.setattr("fashion_browser.cluster.archive.__version__", "10.0.0")
        archive.set_up()
    with Library(tmp_path / "library", real_model) as library, Archive(uri, real_model) as archive:
        require_searchable(archive, analysis)
        with pytest.raises(ClusterError, match="newer Fashion Browser"):
            plan(library, archive)
        assert publish(plan(library, archive, withdraw=True), archive) == (0, 5, 0)
        assert searching.count(archive) == 5
    with pytest.raises(ClusterError, match="vectors of the model “Default”"):
        Archive(uri, Model(commercial_model_dir()))


def test_a_users_model_is_known_by_the_key_that_it_had_with_the_piece_head_of_then():
    about = About(format=1, model="Ours", key="a22602fda31ec0fa")
    card = SimpleNamespace(files={"search.npz": "s", "gate.npz": "g"})
    assert [about.has_features_of(SimpleNamespace(card=card, features_key=x)) for x in "fx"] == [True, False]
