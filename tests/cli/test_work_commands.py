import shutil

from PIL import Image

from tests.cli.test_library_commands import archive  # noqa: F401


def own_tags(commands, path):
    return [tag["name"] for tag in commands.ask("tags", "list", path) if tag["source"] == "user"]


def test_a_command_means_the_picture_that_has_the_name_now(archive):  # noqa: F811
    first, second = archive.photos[:2]
    first.rename(spare := first.with_name("spare")), second.rename(first), spare.rename(second)
    archive.ask("tags", "add", "keep", first), archive.ask("stars", 4, first, model=False)
    archive.ask("index")
    assert (own_tags(archive, first), own_tags(archive, second)) == (["keep"], [])
    assert archive.ask("stars", 6, first, model=False) == 2
    assert archive.found(first, "--stars", 4) == [str(first)]


def test_kept_tags_are_restored_renamed_and_located(archive, demo_dataset, tmp_path):  # noqa: F811
    path = archive.photos[0]
    archive.ask("tags", "add", "keep", path)
    shutil.copy(demo_dataset.paths[20], path)
    assert archive.ask("index")[0]["kept_aside"] == 1 and own_tags(archive, path) == []
    assert archive.ask("tags", "kept", model=False) == [
        {"path": str(path), "tags": ["keep"], "boards": [], "was": str(path), "sure": False}
        | {"likely": [{"path": str(path), "sure": False}]}
    ]
    assert archive.ask("tags", "restore", model=False)[0]["photos"] == 0
    assert archive.ask("tags", "restore", path, model=False)[0]["photos"] == 1
    assert archive.ask("tags", "rename", "keep", "hold")[0]["photos"] == 1
    new = shutil.copytree(archive.folder, tmp_path / "new", copy_function=shutil.copy)
    shutil.rmtree(archive.folder)
    assert archive.ask("locate", archive.folder, new, model=False)[0]["photos"] == 12
    assert own_tags(archive, new / path.relative_to(archive.folder)) == ["hold"]


def test_a_tag_is_suggested_and_taught(archive):  # noqa: F811
    copy = shutil.copy(archive.photos[0], archive.folder / "copy.jpg")
    archive.ask("index", "--download")
    (
        archive.ask("tags", "add", "boho", archive.photos[0]),
        archive.ask("tags", "remove", "boho", *archive.photos[1:8]),
    )
    lines = archive.ask("tags", "suggest", "boho", "-k", 3)
    assert [list(line) for line in lines] == [["path", "score"]] * 3 and lines[0]["path"] == str(copy)
    assert archive.ask("tags", "teach", "boho")[0]["photos"] >= 1
    assert {"name": "boho", "kind": "tag", "source": "model", "photos": 1} in archive.ask(
        "tags", "list", copy
    )
    assert archive.ask("tags", "teach", "boho", "--forget")[0]["photos"] == 0


def test_waiting_work_is_listed_and_given_back_or_dismissed(archive):  # noqa: F811
    exported, redone, deleted, other = archive.photos[:4]
    archive.ask("tags", "add", "keep", exported, redone, deleted)
    (archive.folder / "shop").mkdir()
    Image.open(exported).save(export := archive.folder / "shop/final.webp", quality=95)
    exported.unlink(), redone.unlink(), deleted.unlink()
    assert archive.ask("index")[0]["kept_aside"] == 3
    first = archive.ask("tags", "kept", model=False)[0]
    assert (first["was"], first["path"], first["sure"]) == (str(exported), str(export), True)
    assert archive.ask("tags", "restore", model=False)[0]["photos"] == 1
    archive.ask("tags", "restore", other, "--from", redone, model=False)
    assert own_tags(archive, export) == own_tags(archive, other) == ["keep"]
    assert archive.ask("tags", "dismiss", deleted, model=False)[0]["photos"] == 1
    assert archive.ask("tags", "kept", model=False) == []
