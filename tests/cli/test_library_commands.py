"""index, search, duplicates, tags and boards."""

import csv
import json
import os
import shutil
import sys
from types import SimpleNamespace

import pytest
from PIL import Image

from fashion_browser.cli.main import main
from fashion_browser.imaging.metadata import read_metadata
from fashion_browser.imaging.scan import find_photos
from tests.cli.process import run

ODD_NAME = os.fsdecode(b"caf\xe9 [b].jpg") if sys.platform == "linux" else "café [b].jpg"


@pytest.fixture
def archive(demo_dataset, tiny_model_dir, tmp_path, capsys):
    """Twelve indexed photos, and `ask`, which runs a command in this process to spare its start."""
    folder = tmp_path / "archive"
    photos = [folder / ("spring" if row < 4 else "autumn") / f"{row}.jpg" for row in range(12)]
    for photo, source in zip(photos, demo_dataset.paths, strict=False):
        photo.parent.mkdir(parents=True, exist_ok=True)
        Image.open(source).save(photo, quality=95)

    def ask(*arguments, model=True):
        options = ["--library", tmp_path / "library", "--json", *(["--model", tiny_model_dir] * model)]
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in (*arguments, *options)])
        lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
        return stop.value.code or lines

    def found(*arguments):
        return [result["path"] for result in ask("search", *arguments)[0]["results"]]

    assert ask("index", folder)[0]["added"] == 12
    return SimpleNamespace(folder=folder, photos=photos, ask=ask, found=found)


def test_index_counts_every_kind_of_change(archive, demo_dataset, tiny_model_dir, tmp_path):
    folder, photos = archive.folder, archive.photos
    photos[0].rename(folder / ODD_NAME)
    photos[1].unlink()
    shutil.copy(demo_dataset.paths[20], photos[2])
    shutil.copy(demo_dataset.paths[21], folder / "new.jpg")
    (folder / "empty.jpg").touch()
    (folder / "cut.jpg").write_bytes(photos[3].read_bytes()[:900])
    (folder / "camera.CR2").write_bytes(b"raw")
    (folder / "notes.txt").write_text("fitting on Monday")
    options = ("--library", "library", "--model", tiny_model_dir)
    done = run("index", "archive", *options, "--json", cwd=tmp_path)
    assert (done.code, done.err) == (0, "")
    (report,) = done.lines
    counts = [report[name] for name in ("added", "changed", "moved", "missing", "unchanged")]
    assert counts == [1, 1, 1, 1, 9]
    failed = [str(folder / name) for name in ("camera.CR2", "cut.jpg", "empty.jpg")]
    assert [file["path"] for file in report["failed"]] == failed
    assert "RAW" in report["failed"][0]["error"]
    assert report["skipped"] == [{"path": str(folder / "notes.txt"), "error": "Not a photo."}]

    done = run("search", f"archive/{ODD_NAME}", "archive/cut.jpg", "-k", 3, *options, "--json", cwd=tmp_path)
    answer, failure = done.lines
    assert answer["query"] == answer["results"][0]["path"] == str(folder / ODD_NAME)
    assert answer["results"][0]["score"] == pytest.approx(1, abs=0.01)
    assert len(answer["results"]) == 3
    assert failure.keys() == {"path", "error"}

    assert "0 added, 0 changed, 0 moved, 0 missing, 12 unchanged" in run("index", *options, cwd=tmp_path).out
    assert "[b].jpg" in run("search", folder / ODD_NAME, *options, cwd=tmp_path).out


def test_mistyped_folders_get_a_sentence_and_create_nothing(tiny_model_dir, tmp_path):
    options = ("--library", tmp_path / "library", "--model", tiny_model_dir)
    assert "doesn't exist" in run("index", tmp_path / "gone", *options).sentence
    assert "no library" in run("search", "--colour", "red", *options).sentence
    assert not (tmp_path / "library").exists()


def test_shared_options_may_come_before_the_command(archive, tiny_model_dir, tmp_path):
    done = run("--library", tmp_path / "library", f"--model={tiny_model_dir}", "--json", "index")
    assert done.lines[0]["unchanged"] == 12


def test_an_estimate_adds_nothing(archive, demo_dataset, tmp_path):
    (tmp_path / "more").mkdir()
    shutil.copy(demo_dataset.paths[30], tmp_path / "more")
    (estimate,) = archive.ask("index", tmp_path / "more", "--estimate")
    assert estimate["to_analyse"] == 1
    assert estimate["disk_bytes"] > 0
    assert archive.ask("index")[0]["added"] == 0


def test_every_way_of_searching_by_photo(archive):
    query = archive.photos[5]
    for options in ([], ["--exact"], ["--part", "Hem"], ["--colour-weight", 0], ["--colour-weight", 1]):
        assert archive.found(query, *options)[0] == str(query), options
    assert archive.found(query, "--colour-weight", 0) != archive.found(query, "--colour-weight", 1)

    image = Image.open(query)
    pair = Image.new("RGB", (image.width * 5 // 2, image.height), image.getpixel((0, 0)))
    pair.paste(Image.open(archive.photos[6]), (0, 0))
    pair.paste(image, (pair.width - image.width, 0))
    pair.save(outside := archive.folder.parent / "pair.png")
    box = f"{pair.width - image.width},0,{pair.width},{pair.height}"
    assert str(query) in archive.found(outside, "--box", box, "-k", 2)


def test_colours_and_filters(archive):
    # A print would rightly come after plain garments in its main colour.
    plainest = max(archive.ask("analyze", archive.folder), key=lambda own: own["colours"][0]["share"])
    colour = plainest["colours"][0]
    assert plainest["path"] in archive.found("--colour", colour["hex"], "-k", 3)
    assert plainest["path"] in archive.found("--in-colour", colour["name"].upper(), "-k", 12)
    spring = archive.found(archive.photos[8], "--folder", archive.folder / "spring")
    assert sorted(spring) == [str(photo) for photo in archive.photos[:4]]
    assert "not in the library" in archive.ask("search", "--folder", archive.folder.parent / "elsewhere")
    assert "not a colour" in archive.ask("search", "--colour", "sparkly")
    assert "No photo is tagged" in archive.ask("search", archive.photos[0], "--tag", "no such")


def test_copies_are_grouped_and_folded(archive):
    first, second = archive.photos[:2]
    shutil.copy(first, copy := archive.folder / "copy.jpg")
    Image.open(second).save(smaller := archive.folder / "recompressed.jpg", quality=70)
    archive.ask("index")
    groups = {group["exact"]: set(group["paths"]) for group in archive.ask("duplicates")}
    assert groups == {True: {str(first), str(copy)}, False: {str(second), str(smaller)}}
    assert len(archive.found(first, "-k", 20)) == 14
    assert len(archive.found(first, "-k", 20, "--fold-duplicates")) == 12


def test_tags(archive):
    ask, photos = archive.ask, archive.photos
    assert ask("tags", "add", "Été '27", archive.folder / "spring") == [{"photos": 4, "failed": []}]
    ask("tags", "remove", "Été '27", photos[0])
    assert sorted(archive.found(photos[9], "--tag", "été '27")) == [str(photo) for photo in photos[1:4]]
    assert {"name": "Été '27", "kind": "tag", "source": "user", "photos": 3} in ask("tags", "list")
    ask("tags", "export", photos[1])
    assert "Été '27" in read_metadata(photos[1]).keywords
    assert "not in the library" in ask("tags", "add", "x", photos[0], archive.folder / "gone.jpg")
    assert all(tag["name"] != "x" for tag in ask("tags", "list"))


def test_boards(archive, tmp_path):
    ask, photos = archive.ask, archive.photos
    ask("boards", "add", "Resort", *photos[:2], model=False)
    ask("boards", "add", "resort", *photos[2:4], model=False)
    ask("boards", "remove", "Resort", photos[0], model=False)
    assert ask("boards", "list", model=False) == [{"name": "Resort", "photos": 3}]
    assert sorted(archive.found("--board", "Resort")) == [str(photo) for photo in photos[1:4]]
    for name in ("sheet.pdf", "sheet.csv", "copies"):
        assert ask("boards", "export", "Resort", "--out", tmp_path / name) == [{"photos": 3, "failed": []}]
    assert (tmp_path / "sheet.pdf").read_bytes().startswith(b"%PDF")
    assert len(list(csv.reader((tmp_path / "sheet.csv").read_text("utf-8").splitlines()))) == 4
    assert len(find_photos(tmp_path / "copies")) == 3
    ask("boards", "delete", "RESORT", model=False)
    assert ask("boards", "list", model=False) == []


def test_words_alone_and_steering_a_photo(demo_dataset, real_model, tmp_path, capsys):
    categories = [demo_dataset.schema.categories[index] for index in demo_dataset.categories]
    photos = {name: tmp_path / "photos" / f"{n}.jpg" for n, name in enumerate(("Dress", "Jeans", "Tee"))}
    (tmp_path / "photos").mkdir()
    for name, path in photos.items():
        shutil.copy(demo_dataset.paths[categories.index(name)], path)

    def last_line(*arguments):
        with pytest.raises(SystemExit):
            main([*map(str, arguments), "--json"])
        return json.loads(capsys.readouterr().out)

    def score_of_jeans(*arguments):
        results = last_line("search", photos["Tee"], *arguments)["results"]
        return next(result["score"] for result in results if result["path"] == str(photos["Jeans"]))

    last_line("index", tmp_path / "photos")
    answer = last_line("search", "--text", "a pair of jeans")
    assert (answer["query"], answer["results"][0]["path"]) == ("a pair of jeans", str(photos["Jeans"]))
    assert score_of_jeans("--text", "a pair of jeans") > score_of_jeans("--text", "a dress")
