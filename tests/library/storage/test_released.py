"""Libraries that the two earlier releases wrote, of drawn photos, open whole. Their files never change.

Each holds `shown.json`: what that release showed, and the keys of its default model.
"""

import json
import os
import sys
import zipfile
from pathlib import Path

import pytest

from fashion_browser import vocabulary
from fashion_browser.imaging.xmp import Xmp
from fashion_browser.inference.model import Model
from fashion_browser.inference.store import default_model_dir
from fashion_browser.library.library import Library, recover
from fashion_browser.library.query import Filters, Query

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stored paths are POSIX ones")

RELEASED = Path(__file__).with_name("released")
STORED_ROOT = Path("/tmp/archive")
NAMES = ("été/look 0.jpg", "été/look 1.jpg", "été/look 2.jpg", "dress.jpg", "wall.jpg")


class ReleasedModel(Model):
    """The default model under the keys that it had then. It fails if it is asked to look at a photo."""

    def __init__(self, keys):
        super().__init__(default_model_dir())
        self.features_key, self.pieces_key, self.tags_key = keys
        self.pieces_key = self.pieces_key or "a later head"

    def extract(self, *arguments, **options):
        pytest.fail("A photo was analysed again.")

    extract_pieces = extract


def unpack(number, folder):
    with zipfile.ZipFile(RELEASED / f"format_{number}.zip") as archive:
        archive.extractall(folder)
    return json.loads((folder / "shown.json").read_bytes())


def ids_of(library, root=STORED_ROOT):
    return [library.photos.find(root / name) for name in NAMES]


def tags_of(library, ids):
    return [sorted([tag.name, tag.source] for tag in library.tags.of([photo])) for photo in ids]


def pieces_of(library, ids):
    return [
        [[piece.kind, piece.category, *(round(edge, 3) for edge in piece.box)] for piece in pieces]
        for pieces in library.pieces.of(ids)
    ]


def test_format_1_keeps_its_work_and_is_searched_whole_until_it_finds_pieces(tmp_path):
    shown = unpack(1, tmp_path)
    with Library(tmp_path / "library", ReleasedModel(shown["keys"])) as library:
        first, _, _, dress, _ = ids = ids_of(library)
        assert tags_of(library, ids) == shown["tags"]
        (board,) = library.boards.all()
        assert (board.name, library.boards.photos(board.id).tolist()) == ("Resort", [dress, first])
        results = library.search(Query(first))
        assert (results.ids[0], sorted(results.ids), set(results.pieces)) == (first, sorted(ids), {None})
        assert library.switch_cost(library.model).to_analyse == 5


def test_format_2_shows_all_that_it_showed(tmp_path):
    shown = unpack(2, tmp_path)
    with Library(tmp_path / "library", ReleasedModel(shown["keys"])) as library:
        first, _, third, dress, _ = ids = ids_of(library)
        # The dress was renamed a top, and its photo now has that piece's labels.
        of_top = [[tag.name, tag.source] for tag in library.tags.of(library.pieces.of([dress])[0])]
        shown["tags"][3] = sorted([*of_top, ["Lookbook", "file"]])
        assert (tags_of(library, ids), pieces_of(library, ids)) == (shown["tags"], shown["pieces"])
        counts = library.photos.counts()
        shown["counts"]["attributes"]["mini_length"] -= 1  # No top has it.
        shown["counts"]["attributes"]["patterned"] = 3  # Broader labels are counted now.
        shown["counts"]["categories"]["Shorts"] = 1
        assert {field: getattr(counts, field) for field in shown["counts"]} == shown["counts"]
        assert (library.stars.of([first]), library.notes.of([third])) == ([4], ["Ask the mill"])
        assert library.teaching.names() == ["boho"]
        (board,) = library.boards.all()
        (cut_out, note), unplaced = library.canvases.read(board.id)
        assert (cut_out.photo, cut_out.piece.kind, note.text, unplaced) == (
            first,
            "top",
            "Resort 27",
            [dress],
        )
        (saved,) = library.searches.all()
        results = library.search(saved.query, saved.filters)
        assert (results.ids[0], results.pieces[0].kind, results.scores[0] > 0.99) == (first, "top", True)


def test_format_2_is_brought_up_to_date_without_analysing_a_photo(tmp_path):
    shown = unpack(2, tmp_path)
    with Library(tmp_path / "library", ReleasedModel(shown["keys"])) as library:
        library.folders.locate(STORED_ROOT, tmp_path / "archive")
        report = library.index()
        assert (report.added, report.changed, report.missing, report.updated) == (0, 0, 0, 5)
        ids = ids_of(library, tmp_path / "archive")

        def without_categories(photos):
            return [[[kind, *box] for kind, _category, *box in pieces] for pieces in photos]

        assert without_categories(pieces_of(library, ids)) == without_categories(shown["pieces"])
        assert [[piece.kind for piece in library.analyze(photo).pieces] for photo in ids] == [
            [kind for kind, *_ in pieces] for pieces in shown["pieces"]
        ]
        assert len(library.pieces.table()) == sum(len(pieces) or 1 for pieces in shown["pieces"])
        assert library.photos.ids(Filters(categories=frozenset({"Qipao"}))).tolist() == [ids[1]]
        regions = [region for photo in library.pieces.regions(ids) for region in photo]
        attributes = {name for region in regions for kind, name in region.labels if kind == "attribute"}
        assert attributes and attributes <= set(vocabulary.labels())
        (saved,) = library.searches.all()
        assert saved.query.photo == ids[0] and ids[0] in library.photos.ids(saved.filters)
        for before, after in zip(shown["tags"], tags_of(library, ids), strict=True):
            assert [x for x in after if x[1] != "model"] == [x for x in before if x[1] != "model"]
        assert library.index().updated == 0


def test_format_2_gains_captions_and_parents_from_files_that_look_unchanged(tmp_path):
    shown = unpack(2, tmp_path)
    (packet := Xmp()).add_keywords([("Supplier", "Coral")])
    packet.set_value("dc:title", "Marlowe")
    (sidecar := tmp_path / "archive/wall.jpg.xmp").write_bytes(bytes(packet))
    os.utime(sidecar, (0, 0))  # The date that the catalog has for a photo with no sidecar.
    with Library(tmp_path / "library", ReleasedModel(shown["keys"])) as library:
        library.folders.locate(STORED_ROOT, tmp_path / "archive")
        library.index()
        (record,) = library.photos.records(library.photos.ids(library.photos.filters_for(["Supplier"])))
        assert (record.path.name, record.caption) == ("wall.jpg", "Marlowe")


@pytest.mark.parametrize("number", [1, 2])
def test_a_backup_of_either_format_brings_the_work_back(tmp_path, number):
    shown = unpack(number, tmp_path)
    (tmp_path / "library/catalog.sqlite").unlink()
    recover(tmp_path / "library")
    with Library(tmp_path / "library") as library:
        assert tags_of(library, ids_of(library)[:2]) == shown["tags"][:2]
