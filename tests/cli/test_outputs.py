"""No command replaces a file unasked, and none replaces a photo."""

import pytest
from PIL import Image

from fashion_browser.errors import OutputError
from fashion_browser.imaging.metadata import read_metadata
from fashion_browser.jobs.run import check_results, new_job
from fashion_browser.library.library import Library
from fashion_browser.locations import default_library_dir
from tests.cli.process import run


@pytest.fixture
def photos(tmp_path, tiny_model):
    (tmp_path / "archive").mkdir()
    paths = [tmp_path / "archive" / name for name in ("a.png", "a-overlay.png")]
    for path, colour in zip(paths, ("red", "blue"), strict=True):
        Image.new("RGB", (60, 80), colour).save(path)
    with Library(default_library_dir(), tiny_model) as library:
        library.index([tmp_path / "archive"])
        library.boards.create("Resort", ids := [library.photos.find(paths[0])])
        library.tags.add(ids, "silk")
    return paths


def test_only_force_replaces_and_never_a_photo(photos, tiny_model_dir, tmp_path):
    before, model = photos[1].read_bytes(), ("--model", tiny_model_dir)
    (sheet := tmp_path / "sheet.pdf").write_bytes(b"mine")
    export = ("boards", "export", "Resort", *model, "--out")
    assert "--force" in run(*export, sheet).sentence and sheet.read_bytes() == b"mine"
    assert run(*export, sheet, "--force").code == 0 and sheet.read_bytes().startswith(b"%PDF")
    for command in ((*export, photos[1]), ("analyze", photos[0], *model, "--overlay", photos[1].parent)):
        assert "one of your photos" in run(*command, "--force").sentence
    assert photos[1].read_bytes() == before


def test_tags_go_inside_copies_and_an_export_of_nothing_fails(photos, tiny_model_dir, tmp_path):
    export = ("tags", "export", photos[0], "--model", tiny_model_dir)
    assert run(*export, "--copies", tmp_path / "out").code == 0
    assert [read_metadata(path).keywords for path in (tmp_path / "out").iterdir()] == [["silk"]]
    photos[0].with_name("a.png.xmp").write_text("<damaged")
    assert "damaged" in run(*export, "--json").sentence


def test_a_new_run_leaves_an_earlier_model_alone(tiny_model_dir):
    with pytest.raises(OutputError, match="--force"):
        check_results(new_job(tiny_model_dir), force=False)
