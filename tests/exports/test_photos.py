import csv

from fashion_browser.exports import photos as exports
from fashion_browser.imaging.metadata import read_metadata, write_sidecar
from tests.library.helpers import garment, paths_of, put


def test_copies_overwrite_nothing(library, archive, tmp_path):
    namesake = put(tmp_path / "out/look 6.jpg", garment(20))
    ids = library.photos.ids()[:3]
    (lost := paths_of(library, ids)[2]).unlink()
    for _ in range(2):
        assert [skipped.path for skipped in exports.copies(library, ids, namesake.parent)] == [lost]
    assert {path.name: path.read_bytes() for path in namesake.parent.iterdir()} == {
        "look 6.jpg": garment(20),
        "look 6 (2).jpg": garment(6),
        "look 7.jpg": garment(7),
    }


def test_a_sheet_keeps_formulas_as_text(library, tmp_path):
    ids = library.photos.ids()[:2]
    library.tags.add(ids[:1], "=SUM(A1)")
    exports.sheet(library, ids, tmp_path / "board.csv")
    rows = list(csv.DictReader((tmp_path / "board.csv").read_text("utf-8-sig").splitlines()))
    assert [row["path"] for row in rows] == [str(path) for path in paths_of(library, ids)]
    assert [row["own_tags"] for row in rows] == ["'=SUM(A1)", ""]


def test_sidecars_gain_the_users_tags_and_reading_them_back_doubles_none(library, archive, model):
    path, category = archive / "spring/look 0.jpg", model.schema.categories[0]
    write_sidecar(path, ["theirs", "wrong"])
    library.index()
    photo = library.photos.find(path)
    (
        library.tags.add([photo], "mine"),
        library.tags.add([photo], category),
        library.tags.remove([photo], "wrong"),
    )
    before = library.tags.of([photo])
    assert exports.sidecars(library, library.photos.ids()) == []
    assert set(read_metadata(path).keywords) == {"theirs", "mine", category}
    assert len(list(archive.rglob("*.xmp"))) == 1
    library.index()
    assert library.tags.of([photo]) == before
