"""What other programs left in an archive: captions, keywords, Eagle's records and hidden folders."""

import os
import unicodedata
from io import BytesIO

import pytest
from PIL import Image

from fashion_browser.cluster.publishing import OutgoingPhotos
from fashion_browser.exports import photos as exports
from fashion_browser.imaging.metadata import read_metadata, write_sidecar
from fashion_browser.imaging.xmp import Xmp
from fashion_browser.library.query import Query
from tests.file_systems import ignore_case, set_flags
from tests.imaging.pictures import add_eagle_item
from tests.imaging.readers.test_raw import STORED, UPRIGHT, dng
from tests.library.helpers import garment, paths_of, put


def put_sidecar(photo, *keywords, **values):
    """As another program writes one."""
    (packet := Xmp()).add_keywords(tuple(keyword.split("|")) for keyword in keywords)
    for name, text in values.items():
        packet.set_value(name.replace("_", ":"), text)
    put(photo.with_name(f"{photo.name}.xmp"), bytes(packet))


def named(library, words):
    results = library.search(Query(words=words), k=20)
    return [path.name for path in paths_of(library, results.ids[: results.named])]


def tagged(library, name):
    return {path.name for path in paths_of(library, library.photos.ids(library.photos.filters_for([name])))}


def tags_of(library, path):
    return {tag.name for tag in library.tags.of([library.photos.find(path)]) if tag.source != "model"}


def test_a_caption_is_searched_like_a_note(library, archive, model):
    photo = archive / "spring/look 0.jpg"
    put_sidecar(photo, dc_title="Marlowe coat", dc_description="Fitting at Harrowgate")
    library.index()
    assert named(library, "marlowe") == named(library, "Harrowgate fitting") == ["look 0.jpg"]
    put_sidecar(photo, dc_title="Ashby coat")
    put_sidecar(archive / "spring/look 1.jpg", dc_title="Marlowe dress")
    library.index()
    assert (named(library, "marlowe"), named(library, "ashby")) == (["look 1.jpg"], ["look 0.jpg"])
    assert model.passes == 0


def test_a_parent_finds_its_keywords_and_two_of_one_name_stay_apart(library, archive):
    first, second = archive / "spring/look 0.jpg", archive / "spring/look 1.jpg"
    put_sidecar(first, "Colour|Coral")
    library.index()
    assert tags_of(library, first) == {"Colour", "Coral"}
    put_sidecar(second, "Supplier|Italy|Coral")
    library.index()
    assert tags_of(library, first) == {"Colour", "Colour › Coral"}
    assert tags_of(library, second) == {"Supplier", "Italy", "Supplier › Italy › Coral"}
    for name in ("supplier", "Supplier|Italy", "Italy/Coral", "Supplier > Italy > Coral", "Supplier|Coral"):
        assert tagged(library, name) == {second.name}
    assert (tagged(library, "Colour|Coral"), tagged(library, "coral")) == (
        {first.name},
        {first.name, second.name},
    )
    assert named(library, "supplier coral") == [second.name]
    exports.sidecars(library, library.photos.ids())
    assert read_metadata(second).paths == [("Supplier", "Italy", "Coral")]
    put_sidecar(second)
    library.index()
    assert tags_of(library, first) == {"Colour", "Coral"}


def test_a_removed_keyword_stays_removed_when_it_gains_a_namesake(library, archive):
    put_sidecar(first := archive / "spring/look 0.jpg", "Colour|Coral")
    library.index()
    library.tags.remove([library.photos.find(first)], "Coral")
    put_sidecar(archive / "spring/look 1.jpg", "Supplier|Coral")
    library.index()
    assert tags_of(library, first) == {"Colour"}


def test_an_eagle_library_is_followed_as_it_changes(empty_library, tmp_path):
    library, eagle = empty_library, tmp_path / "Refs.library"
    images = [Image.open(BytesIO(garment(seed))) for seed in range(2)]
    dress = add_eagle_item(eagle, "dress", images[0], tags=["resort"], star=4, annotation="From Milan")
    coat = add_eagle_item(eagle, "coat", images[1])
    library.index([eagle])
    (record,) = library.photos.records([library.photos.find(dress)])
    assert (tags_of(library, dress), record.stars, named(library, "milan")) == ({"resort"}, 4, ["dress.jpg"])
    put(dress.with_name("metadata.json"), b'{"tags": ["linen"]}')
    put(coat.with_name("metadata.json"), b'{"isDeleted": true}')
    library.index()
    assert (paths_of(library), tags_of(library, dress)) == ([dress], {"linen"})


@pytest.mark.parametrize("words", ["look 1.jpg", "Look 1", "look_1"])
def test_an_exact_file_name_comes_first(library, archive, words):
    for seed, name in enumerate(["look 1 back.jpg", "1 look.jpg", "look 21.jpg", "look 1/other.jpg"], 20):
        put(archive / name, garment(seed))
    library.index()
    assert named(library, words)[0] == "look 1.jpg"
    assert paths_of(library, library.search(Query(words=words), k=1).ids)[0].name == "look 1.jpg"


@pytest.mark.parametrize("exported", [True, False])
def test_renumbered_photos_keep_their_tags_when_the_sidecars_stay_behind(library, archive, exported):
    paths = [archive / f"spring/look {number}.jpg" for number in range(3)]
    for number, path in enumerate(paths):
        if exported:
            write_sidecar(path, [f"tag {number}"], stars=number + 1)
        else:
            put_sidecar(path, f"tag {number}", xmp_Rating=str(number + 1))
        os.utime(f"{path}.xmp", (1e9 + number,) * 2)
    library.index()
    paths[0].unlink(), paths[1].rename(paths[0]), paths[2].rename(paths[1])
    for _ in range(2):
        library.index()
        records = library.photos.records([library.photos.find(path) for path in paths[:2]])
        assert [(tags_of(library, one.path), one.stars) for one in records] == [
            ({"tag 1"}, 2),
            ({"tag 2"}, 3),
        ]


def test_work_on_a_raw_file_in_a_subfolder_passes_to_its_jpeg(empty_library, tmp_path):
    (raw := tmp_path / "shoot/RAW/look.dng").parent.mkdir(parents=True)
    dng(raw, STORED)
    empty_library.index([tmp_path / "shoot"])
    empty_library.tags.add(empty_library.photos.ids(), "mine")
    UPRIGHT.save(jpeg := tmp_path / "shoot/look.jpg")
    empty_library.index()
    assert (paths_of(empty_library), tags_of(empty_library, jpeg)) == ([jpeg], {"mine"})


def test_a_folder_that_turns_out_hidden_leaves_the_library_unless_it_was_added(library, archive, monkeypatch):
    set_flags(monkeypatch, {"spring": {"st_file_attributes": 2}})
    assert {path.parent.name for path in paths_of(library, OutgoingPhotos(library, 1).photos)} == {"autumn"}
    library.index()
    assert {path.parent.name for path in paths_of(library)} == {"autumn"}
    library.index([archive / "spring"]), library.index()
    assert len(paths_of(library)) == 12


def test_another_case_or_unicode_form_is_the_same_folder_and_photo(library, archive, tmp_path, monkeypatch):
    photo = put(archive / unicodedata.normalize("NFD", "Été.jpg"), garment(20))
    ignore_case(monkeypatch, tmp_path)
    library.index([tmp_path / "ARCHIVE"])
    assert [root.path for root in library.folders.roots()] == [archive] and len(paths_of(library)) == 13
    assert paths_of(library, [library.photos.find(tmp_path / "Archive/été.JPG")]) == [photo]


def test_a_root_that_was_stored_in_another_case_is_respelt(library, archive, tmp_path, monkeypatch):
    library.tags.add(ids := library.photos.ids(), "mine")
    renamed = archive.rename(tmp_path / "Archive")
    ignore_case(monkeypatch, tmp_path)
    library.index([renamed])
    assert [root.path for root in library.folders.roots()] == [renamed]
    assert list(library.photos.ids(library.photos.filters_for(["mine"]))) == list(ids)


def test_parents_are_no_classes_to_train(library, archive):
    for number, keyword in enumerate(["Garment|Kurta", "Garment|Sari"]):
        put_sidecar(archive / f"spring/look {number}.jpg", keyword)
    library.index()
    assert library.tags.dataset().schema.categories == ("Kurta", "Sari")
