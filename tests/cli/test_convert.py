from fashion_browser.datasets.load import load_dataset
from tests.cli.process import run
from tests.datasets.helpers import by_photo, make_photos


def test_a_dataset_comes_back_through_other_formats(demo_dataset, tmp_path):
    source = demo_dataset.source
    for format, name in (("COCO", "coco"), ("Anno_fine", "fine"), ("sheet", "back.xlsx")):
        (result,) = run("convert", source, "--to", format, "--out", tmp_path / name, "--json").lines
        assert (result["photos"], result["losses"], result["problems"]) == (len(demo_dataset), [], [])
        source = tmp_path / name
    assert by_photo(load_dataset(source)) == by_photo(demo_dataset)


def test_it_reads_as_told_names_what_is_lost_and_replaces_nothing_unasked(tmp_path):
    make_photos(tmp_path, "a.jpg")
    (tmp_path / "old.csv").write_bytes("file;Sorte;item\na;Été;7\n".encode("mac_roman"))
    command = ("convert", "old.csv", "--encoding", "mac_roman", "--column", "sorte=category")
    outcome = run(*command, "--to", "folders", "--out", "sorted", cwd=tmp_path)
    assert (tmp_path / "sorted" / "Été" / "a.jpg").is_file()
    assert "can't hold which item a photo shows (1 photo)." in outcome.out

    (tmp_path / "new.csv").write_text("mine")
    assert "--force" in run(*command, "--to", "csv", "--out", "new.csv", cwd=tmp_path).sentence
    assert (tmp_path / "new.csv").read_text() == "mine"
    run(*command, "--to", "csv", "--out", "new.csv", "--force", cwd=tmp_path)
    assert (tmp_path / "new.csv").read_text("utf_8_sig") == "path,category,item\na.jpg,Été,7\n"
    assert run(*command, "--to", "label_studio", "--out", "x", cwd=tmp_path).code == 2


def test_a_placeholder_becomes_a_class_when_asked(tmp_path):
    make_photos(tmp_path, "a.jpg")
    (tmp_path / "labels.csv").write_text("file,label\na,Other\n")
    run("convert", "labels.csv", "--keep-placeholders", "--to", "folders", "--out", "sorted", cwd=tmp_path)
    assert (tmp_path / "sorted" / "Other" / "a.jpg").is_file()
