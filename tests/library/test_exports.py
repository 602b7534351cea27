import csv
import os
import re
import subprocess
import sys

import pytest
from PIL import Image, PdfParser
from pypdf import PdfReader

from fashion_browser.errors import FashionBrowserError
from fashion_browser.exports import photos as exports
from fashion_browser.imaging.metadata.read import read_metadata
from fashion_browser.imaging.metadata.write import write_sidecar
from tests.library.helpers import garment, paths_of, put


def test_contact_sheets_show_offline_photos_too(qapp, library, archive, tmp_path):
    ids = library.photos.ids().tolist()
    exports.contact_sheet(library, ids, tmp_path / "online.png")
    archive.rename(tmp_path / "away")
    assert exports.contact_sheet(library, ids * 2, tmp_path / "sheet.pdf", title="Été 连衣裙") == []
    with PdfParser.PdfParser(str(tmp_path / "sheet.pdf")) as pdf:
        assert len(pdf.pages) == 2
    assert exports.contact_sheet(library, ids, tmp_path / "offline.png") == []
    online, offline = (
        Image.open(tmp_path / name).reduce(40).tobytes() for name in ("online.png", "offline.png")
    )
    assert min(online) < 128 and max(abs(a - b) for a, b in zip(online, offline, strict=True)) < 30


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


@pytest.mark.parametrize(
    ("name", "count", "message"),
    [
        ("a.gif", 1, "PDF or a PNG"),
        ("a.png", 0, "no photos"),
        ("a.png", 401, "400"),
        ("file/a.png", 1, "written"),
    ],
)
def test_what_cannot_be_exported_is_said(library, tmp_path, name, count, message):
    put(tmp_path / "file", b"")
    with pytest.raises(FashionBrowserError, match=message):
        exports.contact_sheet(library, [library.photos.ids()[0]] * count, tmp_path / name)


def test_a_contact_sheet_needs_no_display_and_keeps_any_script_as_text(tmp_path):
    script = (
        "import sys, pathlib; from fashion_browser.exports.contact_sheet import write_contact_sheet; "
        "write_contact_sheet(pathlib.Path(sys.argv[1]), 'Yaz', 2, lambda n: (None, sys.argv[2 + n]))"
    )
    environment = {name: value for name, value in os.environ.items() if not re.search("DISPLAY|QT_", name)}
    names = ["gömleği", "żółta"]
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.pdf", *names], env=environment, check=True)
    assert set(names) <= set(PdfReader(tmp_path / "a.pdf").pages[0].extract_text().split())
