import itertools
import os
import shutil

import pytest

from fashion_browser.errors import CancelledError
from fashion_browser.garments import Box
from fashion_browser.imaging import formats
from fashion_browser.library.edits.boards import CanvasItem
from fashion_browser.library.library import Library
from fashion_browser.library.query import Filters, Query
from fashion_browser.library.records import IndexReport, PieceRef
from fashion_browser.library.scan.scanner import scan_folders
from tests.library.helpers import counts_of, own_tags, paths_of, put
from tests.library.scan.pictures import EDITS, dated, edited, picture


class Shoot:
    """Four looks of one size and date. Each has a tag of its own, and looks 2 and 0 are on a board."""

    def __init__(self, library, folder):
        self.library, self.folder = library, folder
        for number in range(4):
            dated(self[number], picture(number))
        library.index([folder])
        for number in range(4):
            library.tags.add([library.photos.find(self[number])], f"look {number}")
        self.board = library.boards.create("Resort", [library.photos.find(self[n]) for n in (2, 0)]).id

    def __getitem__(self, number):
        return self.folder / f"look{number}.bmp"

    def tags(self, folder=None):
        """By file name, the looks whose tags it has."""
        paths = [path for path in paths_of(self.library) if path.parent == (folder or self.folder)]
        return {x.stem: "".join(sorted(tag[-1] for tag in own_tags(self.library, x))) for x in paths}

    def on_board(self):
        return paths_of(self.library, self.library.boards.photos(self.board))

    def offers(self):
        return [(kept.path, kept.tags, kept.boards) for kept in self.library.kept_aside.all() if kept.likely]

    def waiting(self):
        return {kept.former_path.stem: kept.sure for kept in self.library.kept_aside.all()}

    def unplug(self):
        return self.folder.rename(self.folder.with_name("unplugged"))


UNTOUCHED = {f"look{number}": str(number) for number in range(4)}


@pytest.fixture
def shoot(tmp_path):
    with Library(tmp_path / "library") as library:
        yield Shoot(library, tmp_path / "drive")


@pytest.fixture(params=["analysed", "only listed"])
def any_shoot(request, tmp_path, model):
    with Library(tmp_path / "library", model if request.param == "analysed" else None) as library:
        yield Shoot(library, tmp_path / "drive")


def test_inserting_a_photo_and_renumbering(any_shoot):
    shoot = any_shoot
    for number in (3, 2, 1):
        shoot[number].rename(shoot[number + 1])
    dated(shoot[1], picture(9))
    shoot.library.index()
    assert shoot.tags() == {"look0": "0", "look1": "", "look2": "1", "look3": "2", "look4": "3"}
    assert (shoot.on_board(), shoot.offers()) == ([shoot[3], shoot[0]], [])


def test_culling_a_photo_and_renumbering(any_shoot):
    shoot = any_shoot
    for number in (1, 2, 3):
        shoot[number].replace(shoot[number - 1])
    shoot.library.index()
    assert shoot.tags() == {"look0": "1", "look1": "2", "look2": "3"}
    assert (shoot.on_board(), shoot.offers()) == ([shoot[1]], [])
    assert shoot.waiting() == {"look0": False}


@pytest.mark.parametrize("by_renaming", [True, False])
def test_files_of_equal_size_and_date_swap_names(any_shoot, by_renaming):
    shoot = any_shoot
    if by_renaming:
        shoot[0].rename(shoot[9]), shoot[1].rename(shoot[0]), shoot[9].rename(shoot[1])
    else:
        dated(shoot[0], picture(1)), dated(shoot[1], picture(0))
    shoot.library.index()
    assert shoot.tags() == UNTOUCHED | {"look0": "1", "look1": "0"}
    if shoot.library.model:
        assert paths_of(shoot.library, shoot.library.search(Query(picture(0)), k=1).ids) == [shoot[1]]


@pytest.mark.parametrize("scanned_between", [True, False])
def test_a_new_picture_under_an_old_name_is_offered_the_work_and_not_given_it(any_shoot, scanned_between):
    shoot, library = any_shoot, any_shoot.library
    library.stars.set([library.photos.find(shoot[0])], 4)
    shoot[0].unlink()
    if scanned_between:
        library.index()
    dated(shoot[0], picture(9))
    library.index()
    photo = library.photos.find(shoot[0])
    before = (UNTOUCHED | {"look0": ""}, [shoot[2]], [(shoot[0], ("look 0",), ("Resort",))], [0])

    def state():
        return shoot.tags(), shoot.on_board(), shoot.offers(), library.stars.of([photo])

    assert state() == before
    library.kept_aside.give_to({library.kept_aside.all()[0].former: photo})
    assert state() == (UNTOUCHED, [shoot[2], shoot[0]], [], [4])
    library.history.undo()
    assert state() == before


def test_work_that_was_kept_aside_or_dismissed_returns_with_its_picture(shoot):
    put(shoot[0], picture(8)), put(shoot[1], picture(9))
    shoot.library.index()
    shoot.library.kept_aside.dismiss(shoot.library.kept_aside.all()[0].former)
    assert len(shoot.offers()) == 1
    put(shoot[5], picture(0)), put(shoot[6], picture(1))
    shoot.library.index()
    assert shoot.tags() == UNTOUCHED | {"look0": "", "look1": "", "look5": "0", "look6": "1"}
    assert shoot.offers() == []


def test_undoing_and_redoing_never_reach_the_next_picture_under_a_name(any_shoot):
    shoot = any_shoot
    for _ in range(5):
        shoot.library.history.undo()
    put(shoot[0], picture(9))
    shoot.library.index()
    for _ in range(5):
        shoot.library.history.redo()
    assert (shoot.tags(), shoot.on_board()) == (UNTOUCHED | {"look0": ""}, [shoot[2]])


@pytest.mark.parametrize("how", EDITS)
def test_an_edited_save_keeps_its_work(shoot, how):
    photo = shoot.library.photos.find(shoot[0])
    put(shoot[0], edited(picture(0), how))
    shoot.library.index()
    assert (shoot.tags(), shoot.on_board(), shoot.offers()) == (UNTOUCHED, [shoot[2], shoot[0]], [])
    assert shoot.library.photos.find(shoot[0]) == photo


def test_an_edited_save_and_the_original_put_by_both_keep_the_tags(any_shoot):
    shoot = any_shoot
    shoot[0].rename(shoot.folder / "before.bmp")
    put(shoot[0], edited(picture(0)))
    shoot.library.index()
    assert (shoot.tags(), shoot.on_board()) == (UNTOUCHED | {"before": "0"}, [shoot[2], shoot[0]])


@pytest.mark.parametrize("way", ["through another name", "after deleting", "half written", "as a PNG"])
def test_the_ways_in_which_programs_save(any_shoot, way):
    shoot, path = any_shoot, any_shoot[0]
    if way == "through another name":
        draft = put(shoot.folder / "draft.bmp", edited(picture(0)))
        shoot.library.index()
        draft.replace(path)
    elif way == "as a PNG":
        path.unlink()
        path = put(path.with_suffix(".png"), edited(picture(0), kind="PNG"))
    else:
        path.unlink() if way == "after deleting" else put(path, picture(0)[:500])
        shoot.library.index()
        put(path, edited(picture(0)))
    shoot.library.index()
    assert (shoot.tags(), shoot.on_board(), shoot.offers()) == (UNTOUCHED, [shoot[2], path], [])


@pytest.mark.parametrize(("how", "kept"), [("retouched", True), ("recoloured", False)])
def test_a_photo_both_edited_and_renamed(shoot, how, kept):
    put(shoot[0], edited(picture(0), how)).rename(shoot[7])
    shoot.library.index()
    assert shoot.tags()["look7"] == "0" * kept
    assert [offer[0] for offer in shoot.offers()] == [shoot[7]] * (not kept)


def test_another_colourway_renumbered_into_a_culled_photos_name_is_only_offered_its_work(shoot):
    put(shoot[4], edited(picture(3), "recoloured"))
    shoot.library.index()
    shoot[4].replace(shoot[3])
    shoot.library.index()
    assert (shoot.tags()["look3"], shoot.offers()) == ("", [(shoot[3], ("look 3",), ())])


@pytest.mark.parametrize("renamed", [False, True])
def test_work_passes_to_a_copy_when_its_file_is_deleted(any_shoot, renamed):
    shoot, library = any_shoot, any_shoot.library
    copy = put(shoot.folder / "copy.bmp", picture(0))
    library.index()
    assert shoot.tags()["copy"] == ""
    shoot[0].unlink()
    copy = copy.rename(shoot[8]) if renamed else copy
    library.index()
    assert (own_tags(library, copy), shoot.on_board()) == ({"look 0"}, [shoot[2], copy])
    for _ in range(5):
        library.history.undo()
    assert own_tags(library, copy) == set()


def test_two_copies_work_is_joined_and_returns_from_the_bin(shoot):
    library, copy = shoot.library, put(shoot.folder / "copy.bmp", picture(0))
    library.index()
    ids = [library.photos.find(path) for path in (copy, shoot[0])]
    library.tags.add(ids[:1], "look 9"), library.notes.set(ids[:1], "hem"), library.notes.set(ids[1:], "cuff")
    shoot[0].unlink()
    library.index()
    assert (shoot.tags()["copy"], library.notes.of(ids[:1])) == ("09", ["hem\ncuff"])
    put(shoot[0], picture(0))
    library.index()
    assert (shoot.tags()["look0"], shoot.on_board()) == ("0", [shoot[2], shoot[0]])


@pytest.mark.parametrize("copy", [shutil.copy2, shutil.copy])
@pytest.mark.parametrize("noticed", [True, False])
def test_a_backup_stands_in_for_an_unplugged_drive_and_takes_nothing(any_shoot, tmp_path, copy, noticed):
    shoot, library = any_shoot, any_shoot.library
    backup = shutil.copytree(shoot.folder, tmp_path / "backup", copy_function=copy)
    away = shoot.unplug()
    if noticed:
        library.index()
    library.index([backup])
    assert shoot.tags() == shoot.tags(backup) == UNTOUCHED
    assert shoot.on_board() == [backup / "look2.bmp", backup / "look0.bmp"]
    library.tags.add([library.photos.find(backup / "look1.bmp")], "look 9")
    away.rename(shoot.folder)
    library.index()
    assert (shoot.tags(), shoot.on_board()) == (UNTOUCHED | {"look1": "19"}, [shoot[2], shoot[0]])


def test_removing_the_backup_gives_the_boards_back_to_the_unplugged_drive(shoot, tmp_path):
    backup = shutil.copytree(shoot.folder, tmp_path / "backup")
    shoot.unplug()
    shoot.library.index([backup])
    shoot.library.folders.remove(backup)
    assert (shoot.tags(), shoot.on_board()) == (UNTOUCHED, [shoot[2], shoot[0]])


def test_a_copy_of_one_unplugged_photo_takes_nothing(any_shoot, tmp_path):
    shoot = any_shoot
    (tmp_path / "desktop").mkdir()
    shutil.copy2(shoot[0], tmp_path / "desktop")
    shoot.unplug()
    shoot.library.index([tmp_path / "desktop"])
    assert (shoot.tags(), shoot.tags(tmp_path / "desktop")) == (UNTOUCHED, {"look0": ""})
    assert shoot.on_board() == [shoot[2], shoot[0]]


@pytest.mark.parametrize("then", ["remove", "locate"])
def test_a_folder_that_comes_back_elsewhere_with_new_dates(any_shoot, tmp_path, then):
    shoot, library = any_shoot, any_shoot.library
    new = shutil.copytree(shoot.folder, tmp_path / "restored", copy_function=shutil.copy)
    shutil.rmtree(shoot.folder)
    library.index([new])
    for _ in range(2):
        assert (shoot.tags(new), shoot.on_board()) == (UNTOUCHED, [new / "look2.bmp", new / "look0.bmp"])
        if shoot.folder in [root.path for root in library.folders.roots()]:
            library.folders.remove(shoot.folder) if then == "remove" else library.folders.locate(
                shoot.folder, new
            )
            library.index()
    assert library.photos.count() == 4


def test_a_saved_search_follows_its_located_folder(shoot):
    saved = shoot.library.searches.save("Here", Query(), Filters(folders=frozenset({shoot.folder})))
    shoot.library.folders.locate(shoot.folder, new := shoot.unplug())
    assert shoot.library.searches.get(saved.id).filters.folders == {new}


def test_another_card_at_the_same_mount_point(shoot):
    away = shoot.unplug()
    for number in range(4):
        dated(shoot[number], picture(10 + number))
    shoot.library.index()
    assert set(shoot.tags().values()) == {""}
    shutil.rmtree(shoot.folder), away.rename(shoot.folder)
    shoot.library.index()
    assert (shoot.tags(), shoot.offers()) == (UNTOUCHED, [])


def test_a_change_of_permissions_or_date_costs_no_analysis(tmp_path, model):
    with Library(tmp_path / "library", model) as library:
        shoot = Shoot(library, tmp_path / "drive")
        shoot[0].chmod(0o444), os.utime(shoot[1])
        assert (counts_of(library.index()), model.passes, shoot.tags()) == ({"unchanged": 4}, 4, UNTOUCHED)


def test_a_photo_that_goes_to_the_cloud_stays_listed_with_its_work(shoot):
    library = shoot.library
    shoot[0].rename(stub := shoot.folder / ".look0.bmp.icloud")
    assert library.index().missing == 0 and library.folders.not_downloaded() == [shoot[0]]
    assert shoot.tags() == UNTOUCHED and library.photos.record(library.photos.find(shoot[0])).offline
    stub.rename(shoot[0])
    assert library.folders.download([shoot[0]]) == []
    library.index()
    assert (shoot.tags(), library.folders.not_downloaded()) == (UNTOUCHED, [])


def test_work_passes_between_a_raw_file_and_the_jpeg_that_shows_it(shoot, monkeypatch):
    monkeypatch.setattr(formats, "RAW_SUFFIXES", {".bmp"})
    jpeg = put(shoot[0].with_suffix(".jpg"), edited(picture(0), "enlarged", "JPEG"))
    shoot.library.index()
    assert (shoot.tags(), shoot.on_board()) == (UNTOUCHED, [shoot[2], jpeg])
    shoot.library.tags.add([shoot.library.photos.find(jpeg)], "look 9")
    jpeg.unlink()
    shoot.library.index()
    assert (shoot.tags(), shoot.on_board()) == (UNTOUCHED | {"look0": "09"}, [shoot[2], shoot[0]])


def test_another_colourway_saved_over_a_photo_is_only_offered_its_work(any_shoot):
    shoot = any_shoot
    put(shoot[0], edited(picture(0), "recoloured"))
    shoot.library.index()
    assert (shoot.tags()["look0"], shoot.offers()) == ("", [(shoot[0], ("look 0",), ("Resort",))])
    assert shoot.library.kept_aside.give_back_sure() == 0


def export_all(shoot, name, how="retouched"):
    paths = [shoot.folder / name.format(number) for number in range(4)]
    return [put(path, edited(picture(number), how, "PNG")) for number, path in enumerate(paths)]


def delete_originals(shoot):
    for number in range(4):
        shoot[number].unlink()


def assert_work_is_on(shoot, paths):
    assert [own_tags(shoot.library, path) for path in paths] == [{f"look {n}"} for n in range(4)]
    assert (shoot.on_board(), shoot.waiting()) == ([paths[2], paths[0]], {})


@pytest.mark.parametrize("scanned", ["once", "before deleting", "before saving"])
@pytest.mark.parametrize("name", ["look{}-Edit.png", "exports/look{}.png", "done/2027/look{} copy.png"])
def test_work_follows_an_export_that_is_named_after_its_photo(shoot, name, scanned):
    put(shoot.folder / "notes.txt", b"so that it never looks unplugged")
    if scanned == "before saving":
        delete_originals(shoot)
        shoot.library.index()
        assert shoot.waiting() == dict.fromkeys(UNTOUCHED, False)
    paths = export_all(shoot, name)
    if scanned == "before deleting":
        shoot.library.index()
    if scanned != "before saving":
        delete_originals(shoot)
    shoot.library.index()
    assert_work_is_on(shoot, paths)


@pytest.mark.parametrize("how", ["retouched", "cropped"])
def test_one_action_gives_back_what_was_exported_elsewhere_under_other_names(any_shoot, how):
    shoot = any_shoot
    paths = export_all(shoot, "shop/SS27-{}.png", how)
    shoot.library.index()
    delete_originals(shoot)
    shoot.library.index()
    assert (shoot.waiting(), shoot.on_board()) == (dict.fromkeys(UNTOUCHED, True), [])
    assert shoot.library.kept_aside.give_back_sure() == 4
    assert_work_is_on(shoot, paths)
    shoot.library.history.undo()
    assert (shoot.waiting(), own_tags(shoot.library, paths[0])) == (dict.fromkeys(UNTOUCHED, True), set())
    shoot.library.history.redo()
    assert_work_is_on(shoot, paths)


def test_a_scan_that_stops_anywhere_loses_no_conversion(tmp_path):
    for stop_at in itertools.count():
        with Library(tmp_path / f"library {stop_at}") as library:
            shoot, calls = Shoot(library, tmp_path / f"drive {stop_at}"), itertools.count()
            paths = export_all(shoot, "look{}.png")
            delete_originals(shoot)

            def stop(seen, calls=calls, stop_at=stop_at):
                if next(calls) == stop_at:
                    raise CancelledError

            try:
                scan_folders(library.data.catalog, [os.fsencode(shoot.folder)], IndexReport(), stop)
                break
            except CancelledError:
                library.index()
                assert_work_is_on(shoot, paths)
    assert stop_at >= 8


def test_many_folders_with_the_same_names_are_all_exported_at_once(tmp_path):
    paths = [put(tmp_path / f"shoots/{n // 3}/{n % 3}.bmp", picture(n)) for n in range(90)]
    with Library(tmp_path / "library") as library:
        library.index([tmp_path / "shoots"])
        board = library.boards.create("All", [library.photos.find(path) for path in paths]).id
        exports = [put(x.with_stem(f"{x.stem}-Edit"), edited(x.read_bytes())) for x in paths]
        for path in paths:
            path.unlink()
        library.index()
        assert paths_of(library, library.boards.photos(board)) == exports


@pytest.mark.parametrize("rewritten", [False, True])
@pytest.mark.parametrize("renamed", ["the added folder", "a folder in it", "the folder above"])
def test_work_and_saved_searches_follow_a_renamed_folder(tmp_path, renamed, rewritten):
    with Library(tmp_path / "library") as library:
        if renamed != "the added folder":
            library.index([put(tmp_path / "top/cover.bmp", picture(9)).parent])
        shoot = Shoot(library, tmp_path / "top/2027/resort")
        saved = library.searches.save("Resort", Query(), Filters(folders=frozenset({shoot.folder})))
        for number in range(4 * rewritten):  # As when another program writes metadata.
            put(shoot[number], picture(number) + b"keywords")
        old = shoot.folder
        if renamed == "the folder above":
            shoot.folder = old.parent.rename(tmp_path / "top/archive") / "resort"
        else:
            shoot.folder = old.rename(old.with_name("cruise"))
        library.index([shoot.folder] if renamed == "the added folder" else [])
        assert_work_is_on(shoot, [shoot[number] for number in range(4)])
        if old in [root.path for root in library.folders.roots()]:
            library.folders.remove(old)
        assert library.searches.get(saved.id).filters.folders == {shoot.folder}


def test_a_saved_search_stays_where_only_one_photo_of_a_deleted_folder_went_elsewhere(shoot, tmp_path):
    shoot.library.index([put(tmp_path / "cover.bmp", picture(9)).parent])
    saved = shoot.library.searches.save("Here", Query(), Filters(folders=frozenset({shoot.folder})))
    shoot[0].rename(tmp_path / "look0.bmp")
    shutil.rmtree(shoot.folder)
    shoot.library.index()
    assert shoot.library.searches.get(saved.id).filters.folders == {shoot.folder}
    assert shoot.waiting() == {"look1": False, "look2": False, "look3": False}


def test_the_work_of_a_removed_folder_is_not_listed_but_still_follows(shoot, tmp_path):
    shoot.library.folders.remove(shoot.folder)
    assert shoot.waiting() == {}
    shoot.folder = tmp_path / "exports"
    paths = export_all(shoot, "look{}.png")
    shoot.library.index([shoot.folder])
    assert_work_is_on(shoot, paths)


@pytest.mark.parametrize("saved_as", ["look0.bmp", "look0-Edit.png", "shop/final.png"])
@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("cropped", (0.08 / 0.827, 0.05 / 0.75, 0.38 / 0.827, 0.55 / 0.75)),
        ("mirrored", (0.5, 0.1, 0.8, 0.6)),
        ("turned", (0.1, 0.5, 0.6, 0.8)),
        ("padded", (0.44 / 1.48, 0.2 / 1.2, 0.74 / 1.48, 0.7 / 1.2)),
    ],
)
def test_a_drawn_piece_moves_with_its_picture(shoot, saved_as, how, expected):
    library, photo = shoot.library, shoot.library.photos.find(shoot[0])
    bag, shoes = PieceRef("bag", Box(0.2, 0.1, 0.5, 0.6)), PieceRef("shoes", Box(0.3, 0.85, 0.6, 1))
    library.corrections.add(photo, bag), library.corrections.add(photo, shoes)
    library.canvases.change(shoot.board, "Add", [CanvasItem("photo", 1, 1, photo=photo, piece=bag)])
    shoot[0].unlink()
    path = put(shoot.folder / saved_as, edited(picture(0), how, "PNG"))
    library.index()
    library.kept_aside.give_back_sure()

    pieces = [correction.new for correction in library.corrections.of(library.photos.find(path))]
    assert [piece.kind for piece in pieces] == ["bag"] + ["shoes"] * (how != "cropped")
    assert pieces[0].box == pytest.approx(expected, abs=0.02)
    assert library.canvases.read(shoot.board)[0][0].piece == pieces[0]
    if path != shoot[0]:  # The original returns with its pieces where they were.
        put(shoot[0], picture(0))
        library.index()
        assert [correction.new for correction in library.corrections.of(photo)] == [bag, shoes]
