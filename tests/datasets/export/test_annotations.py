"""Several annotations a photo, in every format that can be written."""

from dataclasses import replace

import pytest

from fashion_browser.datasets.dataset import add_annotations, remove_annotations
from fashion_browser.datasets.export import offered_formats, write_dataset
from fashion_browser.datasets.load import load_dataset
from tests.datasets.helpers import annotations, export, with_category

SEVERAL = ["csv", "xlsx", "coco", "fashionpedia", "yolo", "voc", "cvat", "anno_fine"]
SHEET = ["outlines (1 annotation)."]
LOSSES = {
    **dict.fromkeys(["coco", "fashionpedia", "cvat"], ()),
    **dict.fromkeys(["csv", "tsv", "xlsx", "jsonl"], SHEET),
    "voc": ["fractions of a pixel, so boxes are rounded (1 annotation).", *SHEET],
    "yolo": ["attributes in “pattern” and “trims” (2 annotations)."],
    "anno_fine": [*SHEET, "that an annotation is model-labelled (1 annotation)."],
    "deepfashion": ["more than one annotation a photo, so others are left out (2 annotations)."],
    "folders": [
        "attributes in “pattern” and “trims” (1 annotation).",
        "boxes (2 annotations).",
        "more than one annotation a photo, so others are left out (2 annotations).",
    ],
}


def plainly(dataset):
    return {
        name: sorted((a["category"], a.get("box"), a["split"]) for a in rows)
        for name, rows in annotations(dataset).items()
    }


@pytest.fixture
def source(request, outfits, tmp_path):
    return load_dataset(write_dataset(outfits, request.param, tmp_path / "source").path)


@pytest.mark.parametrize("format", offered_formats())
def test_a_format_holds_them_all_or_says_what_it_lost(outfits, tmp_path, format):
    written = write_dataset(outfits, format, tmp_path / "out")
    assert [loss.partition("can't hold ")[2] for loss in written.losses] == list(LOSSES[format])
    if not written.losses:
        assert annotations(load_dataset(written.path)) == annotations(outfits)
    if format == "voc":
        outfits.boxes[1, 2] = 46
    if format in SEVERAL:
        assert plainly(load_dataset(written.path)) == plainly(outfits)


@pytest.mark.parametrize("source", SEVERAL, indirect=True)
def test_added_deleted_redrawn_and_relabelled_annotations_read_back(source, tmp_path):
    edited = with_category(
        add_annotations(with_category(source, 2, "Cap"), [0, 4, 4], ["new 1", "", ""]), 5, "Bag"
    )
    edited.categories[6:], edited.boxes[0] = 0, (6, 11, 51, 41 if source.format == "voc" else 41.25)
    edited.boxes[5:] = (1, 2, 9, 9), (3, 4, 20, 20), (5, 6, 30, 30)
    edited.model_labelled[:] = [0, 0, 0, 0, 0, 0, source.format != "anno_fine", 0]
    edited.outlines[0] = None
    edited = remove_annotations(edited, [1, 3])
    written = export(edited, tmp_path)
    again = load_dataset(written.path)
    assert (plainly(again), written.losses, again.problems) == (plainly(edited), (), ())
    assert [each.get("by a model") for each in annotations(again)["c.jpg"]] == [
        edited.model_labelled[5] or None,
        None,
    ]
    assert (len(again), again.model_labelled.sum()) == (6, edited.model_labelled.sum())


@pytest.mark.parametrize("source", offered_formats(), indirect=True)
def test_a_photo_is_excluded_or_changes_its_split(source, tmp_path):
    edited = source.take([row for row, path in enumerate(source.paths) if path.name != "c.jpg"])
    edited = replace(edited, splits=["test" if path.name == "a.jpg" else "train" for path in edited.paths])
    written = export(edited, tmp_path)
    assert (annotations(load_dataset(written.path)), written.losses) == (annotations(edited), ())


@pytest.mark.parametrize("source", ["deepfashion", "folders"], indirect=True)
def test_an_added_annotation_replaces_a_deleted_one_where_a_photo_has_only_one(source, tmp_path):
    written = export(remove_annotations(with_category(add_annotations(source, [0]), 3, "Bag"), [0]), tmp_path)
    assert (annotations(load_dataset(written.path))["a.jpg"][0]["category"], written.losses) == ("Bag", ())


@pytest.mark.parametrize(
    ("format", "suffix"), [("csv", "csv"), ("xlsx", "xlsx"), ("coco", "json"), ("cvat", "xml")]
)
def test_a_photo_moves_between_the_files_of_its_splits(outfits, tmp_path, format, suffix):
    for split in ("train", "val"):
        part = outfits.take_splits(split)
        write_dataset(
            replace(part, splits=[""] * len(part)), format, tmp_path / "photos" / f"all_{split}.{suffix}"
        )
    source = load_dataset(tmp_path / "photos")
    edited = replace(with_category(source, 1, "Kilt"), splits=["val"] * 3 + ["test", "train"])
    written = export(edited, tmp_path)
    assert (annotations(load_dataset(written.path)), written.losses) == (annotations(edited), ())
    for split, photo in (("train", "c.jpg"), ("val", "a.jpg"), ("test", "b.jpg")):
        alone = load_dataset(
            written.path / f"all_{split}.{suffix}", replace(source.options, photos=source.source)
        )
        assert [path.name for path in alone.photos] == [photo]
