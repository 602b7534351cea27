import os
import shutil
import sys

import pytest

from fashion_browser.errors import CancelledError, FashionBrowserError, LibraryError
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.metadata import write_sidecar
from fashion_browser.library.library import Library
from fashion_browser.library.query import Filters, Query
from tests.library.helpers import blotches, counts_of, garment, own_tags, paths_of, put


def tag(library, path, name="keep"):
    library.tags.add([library.photos.find(path)], name)
    return path


def test_a_second_run_skips_what_is_unchanged(empty_library, archive, model):
    assert counts_of(empty_library.index([archive])) == {"added": 12}
    revision = empty_library.revision()
    assert counts_of(empty_library.index([archive])) == {"unchanged": 12}
    assert model.passes == 12
    assert empty_library.revision() == revision


def test_photos_are_listed_with_thumbnails_before_any_analysis(tmp_path, archive):
    with Library(tmp_path / "library") as library:
        library.index([archive])
        records = library.photos.records(library.photos.ids(sort="name"))
        assert [record.path.name for record in records] == [f"look {number}.jpg" for number in range(12)]
        assert not any(record.analysed for record in records)
        assert load_photo(library.photos.thumbnail(records[0].id)).height == 128


def test_added_changed_moved_and_missing_are_told_apart(library, archive, model):
    put(archive / "new.jpg", garment(20))
    put(archive / "spring/look 0.jpg", garment(21))
    (archive / "spring/look 1.jpg").rename(archive / "autumn/renamed.jpg")
    (archive / "spring/look 2.jpg").unlink()
    put(archive / "spring/look 3.jpg", garment(3))
    report = library.index([archive])
    assert counts_of(report) == {"added": 1, "changed": 1, "moved": 1, "missing": 1, "unchanged": 9}
    assert model.passes == 2
    assert set(paths_of(library)) == set(archive.rglob("*.jpg"))


@pytest.mark.parametrize("renamed", ["archive/spring", "archive"])
def test_a_renamed_folder_costs_no_analysis_and_keeps_its_tags(library, archive, model, tmp_path, renamed):
    tag(library, archive / "spring/look 0.jpg")
    new = (tmp_path / renamed).rename((tmp_path / renamed).with_name("later"))
    report = library.index([new])
    assert (report.moved, report.added, model.passes) == (len(list(new.rglob("*.jpg"))), 0, 0)
    assert own_tags(library, next(new.rglob("look 0.jpg"))) == {"keep"}
    assert library.photos.count() == 12
    assert [root.offline for root in library.folders.roots()] == [False]


def test_tags_follow_photos_that_are_renumbered(library, archive):
    first, second, third = (archive / f"spring/look {number}.jpg" for number in (0, 1, 20))
    tag(library, first, "first"), tag(library, second, "second")
    second.rename(third), first.rename(second)
    assert library.index().moved == 2
    assert (own_tags(library, second), own_tags(library, third)) == ({"first"}, {"second"})


def test_a_deleted_photo_that_returns_has_its_tags(library, archive):
    tag(library, archive / "spring/look 0.jpg").unlink()
    library.index()
    returned = put(archive / "from the bin.jpg", garment(0))
    library.index()
    assert own_tags(library, returned) == {"keep"}


def test_a_photo_tagged_before_analysis_keeps_its_tags_through_a_move(tmp_path, archive):
    with Library(tmp_path / "library") as library:
        library.index([archive])
        moved = tag(library, archive / "spring/look 0.jpg").rename(archive / "moved.jpg")
        library.index()
        assert own_tags(library, moved) == {"keep"}


def test_nested_folders_index_once_and_copies_keep_their_own_paths(empty_library, archive):
    copy = put(archive / "copy.jpg", garment(0))
    reports = [empty_library.index([folder]) for folder in (archive / "spring", archive, archive / "autumn")]
    assert [report.added for report in reports] == [6, 7, 0]
    assert sorted(paths_of(empty_library)) == sorted(archive.rglob("*.jpg"))
    assert [root.path for root in empty_library.folders.roots()] == [archive]
    assert paths_of(empty_library, empty_library.search(Query(copy), k=2).ids)[0] == copy


def test_a_hidden_folder_added_by_name_survives_its_parents_scan(library, archive):
    library.index([put(archive / ".private/secret.jpg", garment(20)).parent])
    assert counts_of(library.index([archive])) == {"unchanged": 13}


def test_a_library_inside_its_own_folder_is_not_indexed(archive, model):
    with Library(archive / "library", model) as library:
        library.index([archive])
        assert counts_of(library.index([archive])) == {"unchanged": 12}
        assert library.photos.skipped() == []


def test_bad_files_are_listed_with_reasons_and_the_rest_go_on(empty_library, archive):
    put(archive / "empty.jpg", b""), put(archive / "shoot.nef", b"II*\0")
    cut = put(archive / "cut.jpg", garment(20)[:700])
    for _ in range(2):
        report = empty_library.index([archive])
        assert [failure.path.name for failure in report.failed] == ["cut.jpg", "empty.jpg", "shoot.nef"]
    reasons = {skipped.path.name: skipped.reason for skipped in empty_library.photos.skipped()}
    assert (
        "cut off" in reasons["cut.jpg"] and "empty" in reasons["empty.jpg"] and "RAW" in reasons["shoot.nef"]
    )
    assert (empty_library.photos.count(), empty_library.photos.skipped_count()) == (12, 3)
    put(cut, garment(20))
    assert empty_library.index().added == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse or normalise these names")
def test_names_in_any_script_or_none(empty_library, tmp_path):
    names = [
        "连衣裙.jpg",
        "e\u0301te\u0301.jpg",
        "\u00e9t\u00e9.jpg",
        os.fsdecode(b"caf\xe9.jpg"),
        "'; %_.jpg",
    ]
    folder = tmp_path / os.fsdecode(b"d\xff")
    paths = [put(folder / name, garment(seed)) for seed, name in enumerate(names)]
    assert empty_library.index([folder]).added == 5
    assert set(paths_of(empty_library)) == set(paths)
    assert set(paths_of(empty_library, empty_library.search(Query(words="ETE")).ids)) == set(paths[1:3])
    assert paths_of(empty_library, empty_library.search(Query(words="衣裙")).ids) == paths[:1]


@pytest.mark.parametrize("year", [1601, 1969, 2400])
def test_a_file_may_have_any_date(library, archive, year):
    path = put(archive / "odd.jpg", garment(20))
    os.utime(path, (0, (year - 1970) * 365 * 86400))
    assert counts_of(library.index()) == {"added": 1, "unchanged": 12}
    assert counts_of(library.index()) == {"unchanged": 13}
    assert paths_of(library, library.photos.ids(sort="oldest" if year < 2000 else "newest"))[0] == path


def test_a_missing_folder_is_refused_before_anything_is_added(empty_library, archive):
    with pytest.raises(FashionBrowserError, match="doesn't exist"):
        empty_library.index([archive, archive.with_name("typo")])
    assert empty_library.folders.roots() == []


def test_a_cancelled_run_is_searchable_and_resumes(empty_library, tmp_path, model):
    folder = tmp_path / "many"
    count = 40 + 6 * os.cpu_count()
    paths = [put(folder / f"{seed:03}.bmp", blotches(seed)) for seed in range(count)]

    def stop(status):
        if status.stage == "analysing" and status.done == 10:
            assert status.seconds_left > 0
            raise CancelledError

    with pytest.raises(CancelledError):
        empty_library.index([folder], stop)
    results = empty_library.search(Query(paths[0]))
    assert (results.searched, results.total, len(results.ids)) == (10, count, 10)
    assert counts_of(empty_library.index([folder])) == {"added": count - 10, "unchanged": 10}
    assert model.passes == count


def test_the_folder_in_view_is_analysed_first(empty_library, archive, model):
    def stop(status):
        if status.stage == "analysing" and status.done == 6:
            raise CancelledError

    ingest = empty_library.index_run(stop)
    ingest.scan([os.fsencode(empty_library.folders.add(archive))])
    with pytest.raises(CancelledError):
        ingest.update(model, first=archive / "spring")
    records = empty_library.photos.records(empty_library.photos.ids())
    assert {record.path.parent.name for record in records if record.analysed} == {"spring"}


@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_an_unplugged_drive_stays_browsable_and_comes_back(library, archive, model, mount_point_stays):
    photo = library.photos.find(tag(library, archive / "spring/look 0.jpg"))
    away = archive.rename(archive.with_name("away"))
    if mount_point_stays:
        archive.mkdir()
    report = library.index([archive])
    assert (report.missing, report.offline) == (0, [archive])
    assert all(record.offline for record in library.photos.records(library.photos.ids()))
    assert all(folder.offline for folder in library.folders.tree())
    assert library.photos.thumbnail(photo)
    assert len(library.search(Query(photo)).ids) == 12
    away.replace(archive)
    assert counts_of(library.index()) == {"unchanged": 12}
    assert not library.photos.record(photo).offline and model.passes == 0


@pytest.mark.parametrize("stage", ["scanning", "analysing"])
def test_a_drive_that_vanishes_during_a_run_removes_nothing(library, archive, stage):
    for seed in range(20, 30):
        put(archive / "winter" / f"{seed}.jpg", garment(seed))

    def unplug(status):
        if status.stage == stage and not archive.with_name("away").exists():
            archive.rename(archive.with_name("away"))
            archive.mkdir()

    report = library.index([archive], unplug)
    assert (report.missing, report.failed) == (0, [])
    assert library.photos.count() >= 12 and library.folders.roots()[0].offline


def test_a_copy_of_an_offline_photo_does_not_take_its_place(library, archive, tmp_path):
    archive.rename(tmp_path / "away")
    library.index([put(tmp_path / "desktop/copy.jpg", garment(0)).parent])
    assert library.photos.count() == 13


def test_locate_reconnects_a_moved_root(library, archive, tmp_path, model):
    tag(library, archive / "spring/look 0.jpg")
    new = shutil.copytree(archive, tmp_path / "other drive", copy_function=shutil.copy)
    shutil.rmtree(archive)
    library.index()
    with pytest.raises(LibraryError, match="doesn't hold the photos"):
        library.folders.locate(archive, new / "spring")
    library.folders.locate(archive, new)
    assert counts_of(library.index()) == {"unchanged": 12}
    assert own_tags(library, new / "spring/look 0.jpg") == {"keep"} and model.passes == 0
    assert [(root.path, root.offline) for root in library.folders.roots()] == [(new, False)]


def test_a_removed_folder_keeps_its_files_and_returns_with_its_tags(library, archive, model):
    path = tag(library, archive / "spring/look 0.jpg")
    library.folders.remove(archive)
    assert (library.photos.count(), library.folders.tree()) == (0, [])
    assert len(list(archive.rglob("*.jpg"))) == 12
    assert len(list(library.folder.rglob("*.webp"))) == 1  # Only the tagged photo's thumbnail is kept.
    assert library.index([archive]).added == 12
    assert own_tags(library, path) == {"keep"} and model.passes == 0


def test_keywords_are_read_and_follow_the_sidecar(empty_library, archive, model):
    path = archive / "spring/look 0.jpg"
    write_sidecar(path, ["Lookbook"])
    empty_library.index([archive])
    assert paths_of(empty_library, empty_library.photos.ids(Filters(tags=frozenset({"lookbook"})))) == [path]
    sidecar = write_sidecar(path, ["Runway"], without=["Lookbook"])
    put(sidecar, sidecar.read_bytes())
    os.utime(sidecar, (2e9, 2e9))
    empty_library.index()
    assert empty_library.photos.counts().tags == {"Runway": 1} and model.passes == 12


def test_the_estimate_counts_only_what_is_left(library, archive):
    put(archive / "new.jpg", garment(20))
    estimate = library.estimate(archive)
    assert estimate.to_analyse == 1 and estimate.seconds > 0
    assert 5_000 < estimate.disk_bytes < 20_000 < estimate.free_bytes
