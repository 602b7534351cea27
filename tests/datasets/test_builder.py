from fashion_browser.datasets.export import write_dataset
from fashion_browser.datasets.labels import answer_of
from fashion_browser.datasets.load import load_dataset
from tests.datasets.helpers import export, make_photos, write_files


def test_rare_tags_take_no_column_and_are_still_exported(tmp_path, monkeypatch):
    monkeypatch.setattr("fashion_browser.datasets.builder._MOST_CELLS", 0)
    monkeypatch.setattr("fashion_browser.datasets.builder._FEWEST_COLUMNS", 4)
    make_photos(tmp_path, *(f"{row}.jpg" for row in range(30)))
    rows = "".join(f"{row}.jpg,tag {row}; common {row % 3}\n" for row in range(30))
    dataset = load_dataset(write_files(tmp_path, {"labels.csv": f"path,tags\n{rows}"}))
    assert dataset.schema.attributes == ("common 0", "common 1", "common 2", "tag 0")
    assert "29 rarest tags" in dataset.notes[0]
    dataset.attributes[7, 0] = 1
    for written in (export(dataset, tmp_path), write_dataset(dataset, "coco", tmp_path / "coco")):
        assert answer_of(load_dataset(written.path), 7, 0).present == ("common 0", "common 1", "tag 7")
        assert written.losses == ()
