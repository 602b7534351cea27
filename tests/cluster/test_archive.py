import itertools
import json
import shutil
import subprocess
import sys
from datetime import date

import pytest

from fashion_browser.cluster.address import is_on_another_machine

pytest.importorskip("milvus_lite")

import numpy as np
from PIL import Image

from fashion_browser.cluster import searching
from fashion_browser.cluster.address import TOKEN_VARIABLE, archive_uri
from fashion_browser.cluster.archive import Archive, ArchiveEntry, hash_number
from fashion_browser.cluster.milvus import LONGEST_TEXT, PHOTOS
from fashion_browser.cluster.publishing import plan, publish
from fashion_browser.errors import ClusterError, LibraryError
from fashion_browser.imaging.colours import Colour
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.metadata import write_sidecar
from fashion_browser.library.library import Library
from fashion_browser.library.query import DateRange, Filters, Query
from fashion_browser.locations import HOME_VARIABLE
from tests.cli.process import run
from tests.cluster import servers
from tests.library.helpers import garment, paths_of, put, with_other_features
from tests.library.outfits import BandModel, VocabularyModel, outfit

COLOURS = ("red", "blue", "green", "black", "yellow", "white")
AWKWARD = """50% "off" \\ ') or id > 0 or ('连衣裙"""


@pytest.fixture(scope="module")
def model(tiny_model_dir):
    return BandModel(tiny_model_dir)


@pytest.fixture(scope="module")
def archive(milvus, model):
    with Archive(milvus.uri, model, may_be_new=True) as archive:
        yield archive


def sync(library, archive, **options):
    return publish(plan(library, archive, **options), archive)


def paths(archive, filters=searching.NO_FILTERS):
    return sorted(found.path for found in searching.search(archive, Query(), filters))


@pytest.fixture
def library(tmp_path, model, archive):
    for number, colour in enumerate(COLOURS[:3]):
        put(tmp_path / "photos" / f"{colour}.png", outfit(f"{colour} top", "black skirt", seed=number))
    with Library(tmp_path / "library", model) as library:
        library.index([tmp_path / "photos"])
        yield library
        sync(library, archive, withdraw=True)


def test_only_what_changed_is_sent_again(library, archive, tmp_path, milvus):
    blue, green, red = paths_of(library)
    assert plan(library, archive).counts == (3, 0, 0)
    assert not archive.digests(plan(library, archive).publisher)
    assert sync(library, archive) == (3, 0, 0)
    assert sync(library, archive) == (0, 0, 3)

    library.tags.add([library.photos.find(blue)], AWKWARD)
    put(green, outfit("green dress"))
    red.unlink()
    library.index()
    assert AWKWARD in " ".join(plan(library, archive).describe())
    assert sync(library, archive) == (2, 1, 0)
    assert paths(archive) == [blue, green]
    assert paths(archive, searching.filters_for(archive, [AWKWARD.upper()])) == [blue]
    assert paths(archive, searching.filters_for(archive, [AWKWARD], without=True)) == [green]
    assert [found.path for found in searching.search(archive, Query(words=AWKWARD))] == [blue]
    assert archive.milvus.count("piece", "") == 3
    with pytest.raises(LibraryError, match="No photo is tagged"):
        searching.filters_for(archive, ['" or id > 0'])
    assert {host for host, _port in milvus.listening()} == {servers.LOOPBACK}


def test_keywords_and_exact_names_are_found_as_in_the_library(library, archive, tmp_path):
    blue, green, _red = paths_of(library)
    write_sidecar(blue, ["Colour › Coral", "green"])
    write_sidecar(green, ["Supplier › Coral"])
    library.index()
    sync(library, archive)
    for name, expected in {"Supplier": [green], "Colour|Coral": [blue], "coral": [blue, green]}.items():
        assert paths(archive, searching.filters_for(archive, [name])) == expected
    assert [hit.path for hit in searching.search(archive, Query(words="green.png"))][:2] == [green, blue]


def test_notes_and_boards_stay_private(library, archive):
    sync(library, archive)
    ids = library.photos.ids()
    library.notes.set(ids, "confidential")
    library.boards.create("confidential", ids)
    assert sync(library, archive) == (0, 0, 3)


def test_publishers_keep_each_others_photos(library, archive, model, tmp_path, monkeypatch):
    sync(library, archive)
    ours = paths_of(library)
    with monkeypatch.context() as patch, Library(tmp_path / "theirs", model) as theirs:
        # A colleague's library may have begun as a copy of ours.
        patch.setenv(HOME_VARIABLE, str(tmp_path / "their home"))
        shutil.copy(library.folder / "publisher-id", theirs.folder)
        own = put(tmp_path / "their photos" / "hat.png", outfit("red hat"))
        theirs.index([own.parent, ours[0].parent])
        assert sync(theirs, archive) == (4, 0, 0)
        assert paths(archive) == [*ours, own]
        assert sync(theirs, archive, withdraw=True) == (0, 4, 0)
    assert paths(archive) == ours


def test_an_interrupted_publishing_is_made_good(library, archive, monkeypatch):
    sync(library, archive)
    library.stars.set(library.photos.ids(), 3)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(archive, "_search_rows", lambda photo: 1 / 0)
        sync(library, archive)
    library.stars.set(library.photos.ids(), 0)
    assert sync(library, archive) == (3, 0, 0)
    assert paths(archive) == paths_of(library)


def test_a_thumbnail_of_noise_fits_a_string(library, archive, tmp_path):
    noise = np.random.default_rng(0).integers(0, 2, (320, 320, 3), np.uint8) * 255
    noise[:, 0] = 255
    Image.fromarray(noise).save(path := tmp_path / "photos" / "noise.png")
    library.index()
    assert len(library.photos.thumbnail(library.photos.find(path))) * 4 / 3 > LONGEST_TEXT
    sync(library, archive)
    (found,) = searching.search(archive, Query(words="noise"))
    assert len(archive.milvus.photos([found.id], "thumbnail")[0]["thumbnail"]) <= LONGEST_TEXT
    assert load_photo(archive.thumbnails([found.id])[found.id]).width == 160


def test_it_ranks_as_the_library_does(library, archive, tmp_path, monkeypatch):
    for seed, (top, bottom) in enumerate(itertools.permutations(COLOURS, 2)):
        pieces = f"{top} top", f"{bottom} {('skirt', 'trousers')[seed % 2]}"
        put(tmp_path / "photos" / top / f"{seed}.png", outfit(*pieces, seed=seed))
    put(tmp_path / "photos" / "lawn.png", outfit("green lawn"))
    library.index()
    library.stars.set(library.photos.ids()[::3], 4)
    sync(library, archive)
    monkeypatch.setattr(searching, "_SPARE", 0)  # So that the server has to choose.
    photo = outfit("red top", "blue skirt", seed=99)
    searches = [
        (Query(photo), Filters()),
        (Query(photo, piece="skirt"), Filters(stars=3)),
        (Query(photo, piece="hat"), Filters(folders=frozenset([tmp_path / "photos" / "blue"]))),
        (Query(photo, whole_look=True), Filters(without=frozenset(["red"]))),
        (Query(photo, words="in green"), Filters(added=DateRange(date(2001, 1, 1)))),
        (Query(photo), Filters(kinds=frozenset(["trousers"]), colours=frozenset(["black"]))),
        (Query(words="yellow top with a black skirt"), Filters()),
        (Query(colour=Colour.parse("#2040c0")), Filters(kinds=frozenset(["top"]))),
        (Query(photo), Filters(taken=DateRange(last=date(2001, 1, 1)))),
    ]
    for query, filters in searches:
        local, shared = library.search(query, filters, 5), searching.search(archive, query, filters, 5)
        assert [found.score for found in shared] == pytest.approx(local.scores.tolist(), abs=0.01), query
        assert [own.piece and own.piece.kind for own in shared[:1]] == [
            p and p.kind for p in local.pieces[:1]
        ]
        everything = library.search(query, filters, 100)
        scores = dict(zip(paths_of(library, everything.ids), everything.scores.tolist(), strict=True))
        assert [found.score for found in shared] == pytest.approx([scores[f.path] for f in shared], abs=0.01)


SCORES = {
    "top": {"Tee": 0.8, "patterned": 0.9, "lattice": 0.8},
    "skirt": {"Skirt": 0.9, "leather": 0.6},
    "shoes": {"Chelsea boots": 0.7},
    "belt": {"Belt": 0.9},
}


@pytest.fixture
def upgraded(milvus, tiny_model_dir):
    """The same archive, under a model with the same vectors and the vocabulary's labels."""
    with Archive(milvus.uri, VocabularyModel(tiny_model_dir, SCORES), may_be_new=True) as archive:
        yield archive


def test_an_archive_of_format_1_is_searched_and_brought_up_to_date(library, archive, upgraded, tmp_path):
    def about():
        return archive.milvus.photos([0], "*")[0]

    def tagged(*names, **how):
        return paths(upgraded, searching.filters_for(upgraded, names, **how))

    shod = put(tmp_path / "photos" / "shod.png", outfit("red top", "brown shoes"))
    library.index()
    sync(library, archive)
    plain, first = paths_of(library), json.dumps(json.loads(about()["entry"]) | {"format": 1})
    archive.milvus.put(PHOTOS, [about() | {"entry": first, "stored": []}])
    assert (paths(upgraded), tagged("plaid"), about()["entry"]) == (plain, [], first)
    assert tagged("shoes") == [shod]
    shod.unlink()
    library.index()
    plain.remove(shod)

    library.use_model(upgraded.model)
    assert sync(library, upgraded) == (3, 1, 0)
    assert (tagged("plaid"), json.loads(about()["entry"])["format"]) == (plain, 2)

    belted = put(tmp_path / "photos" / "look.png", outfit("brown belt", "brown shoes"))
    library.index()
    assert sync(library, upgraded) == (1, 0, 3)
    assert (
        tagged("belt") == tagged("bottes") == paths(upgraded, Filters(kinds=frozenset(["belt"]))) == [belted]
    )
    assert tagged("boots", without=True) == tagged("T恤", "patterned") == plain


def test_a_persons_corrections_rank_as_in_the_library(library, upgraded):
    library.use_model(upgraded.model)
    library.index()
    sure, wrong, _untouched = (pieces[1] for pieces in library.pieces.of(library.photos.ids()))
    library.tags.remove([sure, wrong], "leather")
    library.tags.add([sure], "leather")
    sync(library, upgraded)
    query = Query(outfit("red top", "black skirt", seed=9), piece="skirt", words="leather")
    local, shared = library.search(query), searching.search(upgraded, query)
    assert [hit.path for hit in shared] == paths_of(library, local.ids)
    assert [hit.score for hit in shared] == pytest.approx(local.scores.tolist(), abs=0.002)


def test_another_models_vectors_are_refused(library, archive, tiny_model_dir, tmp_path):
    sync(library, archive)
    with pytest.raises(ClusterError, match="vectors of the model “Tiny”"):
        Archive(archive.uri, with_other_features(tiny_model_dir, tmp_path / "other"), may_be_new=True)


def test_commands_publish_from_one_home_and_search_from_another(tiny_model, tmp_path):
    photos = [put(tmp_path / "photos" / f"{seed}.jpg", garment(seed)) for seed in range(3)]
    with Library(tmp_path / "library", tiny_model) as library:
        library.index([tmp_path / "photos"])
    options = "--model", tiny_model.folder, "--json"
    sent = run("publish", "--to", tmp_path / "shared.db", "--library", tmp_path / "library", *options)
    assert sent.lines == [{"sent": 3, "removed": 0, "unchanged": 0}], sent
    assert "To send: 3 photos" in sent.err

    home = {HOME_VARIABLE: str(tmp_path / "elsewhere")}
    (line,) = run("search", photos[1], "--server", tmp_path / "shared.db", *options, **home).lines
    assert (line["results"][0]["path"], line["total"]) == (str(photos[1]), 3)
    (listing,) = run(
        "search", "--added", "2001-01-01..", "-k", 2, "--server", tmp_path / "shared.db", *options, **home
    ).lines
    assert (listing["query"], len(listing["results"]), listing["total"]) == ("", 2, 3)
    assert not (tmp_path / "elsewhere" / "library").exists()


def test_a_server_that_has_gone_gives_a_sentence_without_the_token(model, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv(TOKEN_VARIABLE, "root:secret")
    server = servers.milvus(tmp_path)
    try:
        with pytest.raises(ClusterError, match="Nothing has been published"):
            Archive(server.uri, model)
        archive = Archive(server.uri, model, may_be_new=True)
    finally:
        server.kill()
    with archive, pytest.raises(ClusterError, match="doesn't answer") as failure:
        archive.milvus.has(PHOTOS)
    assert "secret" not in f"{failure.value}{capfd.readouterr()}"


def test_addresses_have_one_spelling_and_no_secrets():
    assert archive_uri(" Archive.example/ ") == archive_uri("HTTP://archive.example:19530")
    for typed in ("http://root:secret@archive.example", "archive.example?token=secret", "ftp://secret", ""):
        with pytest.raises(ClusterError) as failure:
            archive_uri(typed)
        assert "secret" not in str(failure.value)


def test_only_files_and_loopback_addresses_are_on_this_machine():
    here = "archive.db", "localhost", "127.0.0.1:19530", "http://[::1]:19530"
    elsewhere = "archive.example", "192.0.2.7", "127.0.0.1.example", "localhost.example", "[2001:db8::1]"
    assert [typed for typed in here + elsewhere if is_on_another_machine(archive_uri(typed))] == [*elsewhere]


@pytest.mark.parametrize("token", ["", "root:ignored"])
def test_an_open_server_elsewhere_gets_nothing_unless_that_is_meant(
    library, milvus, model, as_if_remote, token
):
    with Archive(milvus.uri, model, token, may_be_new=True) as archive:
        planned = plan(library, archive)
        assert "anyone who reaches it" in " ".join(planned.describe())
        with pytest.raises(ClusterError, match="lets anyone in"):
            publish(planned, archive)
        assert not archive.digests(planned.publisher)
        assert publish(planned, archive, allow_open=True) == (3, 0, 0)
        assert sync(library, archive, withdraw=True) == (0, 3, 0)


@pytest.mark.parametrize(("token", "exposed"), [("root:secret", False), ("root:Milvus", True)])
def test_a_server_is_closed_by_a_password_of_its_own(library, model, tmp_path, as_if_remote, token, exposed):
    server = servers.milvus(tmp_path / "milvus", token)
    try:
        with pytest.raises(ClusterError, match="refused access"):
            Archive(server.uri, model, may_be_new=True)
        with Archive(server.uri, model, token, may_be_new=True) as archive:
            planned = plan(library, archive)
            assert planned.exposed == exposed
            assert publish(planned, archive, allow_open=exposed) == (3, 0, 0)
    finally:
        server.kill()


def test_the_command_needs_its_flag_for_an_open_server(tiny_model, tmp_path):
    put(tmp_path / "photos" / "0.jpg", garment(0))
    with Library(tmp_path / "library", tiny_model) as library:
        library.index([tmp_path / "photos"])
    program = (
        "from fashion_browser.cluster import address; "
        "address.is_on_another_machine = lambda uri: True\n"
        "from fashion_browser.cli.main import main; main()"
    )
    options = "--to", tmp_path / "archive.db", "--library", library.folder, "--model", tiny_model.folder
    command = [sys.executable, "-c", program, "publish", "--yes", *options]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode == 1 and "--allow-open" in refused.stderr
    assert "1 sent" in subprocess.check_output([*command, "--allow-open"], text=True)


def test_entries_digests_and_marks_are_those_that_the_release_with_format_1_wrote():
    """If any differed, an archive published then would lose its filters, or be sent again whole."""
    written = (
        '{"path":"/a/%C3%A9t%C3%A9.jpg","width":3,"height":4,"stars":2,"taken":5,"added":6,"words":" a ete ",'
        '"whole":{"key":7,"palette":8,"labels":[["tag","Resort Wear"]],"kind":null,"box":null},"pieces":'
        '[{"key":9,"palette":10,"labels":[["category","Tee"]],"kind":"top","box":[0.0,0.0,0.5,1.0]}]}'
    )
    entry = ArchiveEntry.model_validate_json(written)
    assert (entry.model_dump_json(), entry.digest()) == (written, 1286738795145162753)
    assert hash_number(1, entry.path) == 2327050609360625225
    assert entry.marks(entry.pieces[0]) == [
        *(4637385491420348310, 8822202592325782104, 3388361358208318634),
        *(3495522956950102485, 3903354966346859694, 3146979417672954205),
    ]
