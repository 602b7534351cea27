import os
from datetime import date

import pytest

from fashion_browser.errors import FashionBrowserError, LibraryError, PhotoError
from fashion_browser.garments import Box
from fashion_browser.imaging.colours import Colour
from fashion_browser.imaging.metadata import write_sidecar
from fashion_browser.library.library import Library, recover
from fashion_browser.library.query import DateRange, Filters, Query
from fashion_browser.library.records import Correction, PieceRef
from tests.library.helpers import garment, put

BAG = PieceRef("bag", Box(0.1, 0.5, 0.4, 0.9))


def test_a_persons_stars_outrank_the_files(library, archive):
    path = archive / "spring/look 0.jpg"
    write_sidecar(path, [], stars=4)
    library.index()
    ids = [library.photos.find(path)]
    assert (library.stars.of(ids), library.stars.given(ids)) == ([4], {})
    library.stars.set(ids, 0)
    assert library.stars.of(ids) == [0]
    library.history.undo()
    assert library.photos.ids(Filters(stars=4)).tolist() == ids
    with pytest.raises(LibraryError, match="0 to 5"):
        library.stars.set(ids, 6)


def test_renaming_merges_and_takes_keywords_and_saved_searches_along(library, archive):
    write_sidecar(archive / "spring/look 0.jpg", ["boho"])
    library.index()
    ids = [library.photos.find(archive / f"spring/look {number}.jpg") for number in range(4)]
    library.tags.add(ids[1:3], "boho"), library.tags.add(ids[2:], "Folk")
    saved = library.searches.save("Mine", Query(), Filters(tags=frozenset({"boho"})))

    def state():
        return library.photos.counts().tags, library.searches.get(saved.id).filters.tags

    assert library.tags.rename("BOHO", "Folk") == 4 and state() == ({"Folk": 4}, {"Folk"})
    assert library.tags.rename("folk", "FOLK") == 4 and state() == ({"FOLK": 4}, {"FOLK"})
    library.history.undo(), library.history.undo()
    assert state() == ({"boho": 3, "Folk": 2}, {"boho"})
    with pytest.raises(LibraryError, match="No photo has"):
        library.tags.rename("unheard of", "Folk")


def test_a_board_is_reordered(library):
    a, b, c, d = library.photos.ids()[:4].tolist()
    board = library.boards.create("Resort", [a, b, c, d]).id
    for moved, before, order in (
        ([d, c], a, [d, c, a, b]),
        ([d], None, [c, a, b, d]),
        ([b, c], b, [a, b, c, d]),
    ):
        library.boards.reorder(board, moved, before)
        assert library.boards.photos(board).tolist() == order
    library.history.undo()
    assert library.boards.photos(board).tolist() == [c, a, b, d]


@pytest.mark.parametrize(
    "piece", [BAG._replace(kind="cape"), *(PieceRef("bag", Box(x, 0, 2, 1)) for x in (1, float("nan")))]
)
def test_a_piece_that_cannot_be_is_refused(empty_library, piece):
    with pytest.raises(LibraryError):
        empty_library.corrections.add(1, piece)


def test_every_kind_of_work_follows_a_copy_and_comes_back_from_a_backup(tmp_path):
    query = Query(words="'; --", colour=Colour((50.0, 1.0, 2.0), 1.0), box=Box(1, 2, 3, 4), piece="bag")
    odd = tmp_path / os.fsdecode(b"d\xff" if os.name == "posix" else b"d")
    filters = Filters(folders=frozenset({odd}), stars=2, taken=DateRange(date(2020, 1, 2)))
    with Library(tmp_path / "library") as library:
        library.inbox.choose_folder(put(tmp_path / "inbox/copy.jpg", garment(0)).parent)
        photo = library.inbox.keep(garment(0), "https://shop.example/coat.jpg")
        library.stars.set([photo], 5), library.notes.set([photo], " Hem\0 is short ")
        library.corrections.add(photo, BAG)
        library.searches.save("Like it", Query(**vars(query) | {"photo": photo}), filters)
        library.photos.record(photo).path.unlink()
        library.index()
    (tmp_path / "library/catalog.sqlite").write_bytes(b"damaged" * 999)
    recover(tmp_path / "library")
    with Library(tmp_path / "library") as library:
        copy = library.photos.find(tmp_path / "inbox/copy.jpg")
        assert (library.stars.of([copy]), library.notes.of([copy])) == ([5], ["Hem is short"])
        assert library.corrections.of(copy) == [Correction(None, BAG)]
        assert library.inbox.address_of(copy) == "https://shop.example/coat.jpg"
        assert library.inbox.folder == tmp_path / "inbox"
        (saved,) = library.searches.all()
        assert (vars(saved.query), saved.filters) == (vars(query) | {"photo": copy}, filters)


def test_the_inbox_keeps_a_picture_once_as_an_ordinary_file(tmp_path):
    with Library(tmp_path / "library") as library:
        inbox, address = library.inbox, "https://me:secret@shop.example/a/..%2F..%2Fcoat.php?size=2"
        first, again, other = (inbox.keep(garment(seed), address) for seed in (0, 0, 1))
        paths = [record.path for record in library.photos.records([first, other])]
        assert first == again and [path.name[11:] for path in paths] == ["coat.jpg", "coat (2).jpg"]
        assert sorted(inbox.folder.iterdir()) == sorted(paths) and paths[0].read_bytes() == garment(0)
        assert inbox.address_of(first) == address.replace("me:secret@", "")
        assert inbox.address_of(inbox.keep(garment(2), "data:image/jpeg;base64,AAAA")) == ""
        with pytest.raises(PhotoError):
            inbox.keep(b"<html>Not found</html>", address)
        (stick := tmp_path / "stick").mkdir(), inbox.choose_folder(stick), stick.rmdir()
        with pytest.raises(FashionBrowserError, match="plug in its drive"):
            inbox.keep(garment(3))
        assert library.photos.count() == 3 and not stick.exists()
