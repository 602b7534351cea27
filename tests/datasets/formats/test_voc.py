import pytest
from lxml import etree

from fashion_browser.datasets.dataset import remove_annotations
from fashion_browser.datasets.load import load_dataset
from fashion_browser.errors import DatasetError
from tests.datasets.helpers import annotations, export, make_photos, problems_of, with_category, write_files

BOX = "<bndbox><xmin>5</xmin><ymin>6</ymin><xmax>50</xmax><ymax>70.5</ymax></bndbox>"
DRESS = {"category": "Dress", "box": (5, 6, 50, 70.5)}


def voc(name, *objects, head=""):
    listed = "".join(f"\n<object>{each}</object>" for each in objects or [f"<name>Dress</name>{BOX}"])
    return f"<annotation><filename>{name}</filename>{head}{listed}</annotation>"


@pytest.mark.parametrize("dropped", ["", "Annotations", "Annotations/a.xml", "JPEGImages", ".."])
def test_the_challenges_layout(tmp_path, dropped):
    make_photos(tmp_path / "voc", "JPEGImages/a.jpg", "JPEGImages/b.jpg", "JPEGImages/empty.jpg")
    hat = "<name>Hat</name><difficult>1</difficult><part><name>brim</name></part><attributes><attribute>"
    hat += "<name>fabric</name><value>wool</value></attribute></attributes>"
    files = {
        "Annotations/a.xml": voc("a.jpg", f"<name>Dress</name>{BOX}", hat),
        "Annotations/b.xml": voc("b.jpg", head="<source><database>The VOC2007 Database</database></source>"),
        "ImageSets/Main/trainval.txt": "a\nb\n",
        "ImageSets/Main/val.txt": "b\n",
    }
    dataset = load_dataset(write_files(tmp_path / "voc", files) / dropped)
    assert annotations(dataset) == {
        "a.jpg": [DRESS | {"split": "train"}, {"category": "Hat", "has": ["wool"], "split": "train"}],
        "b.jpg": [{"category": "Dress", "box": (4, 5, 50, 70.5), "split": "val"}],
        "empty.jpg": [],
    }
    assert (dataset.columns, dataset.unread) == ({"difficult": ["", "1", "", ""]}, ("part",))
    out = export(with_category(dataset, 1, "Cap"), tmp_path / "else" / "where").path
    assert (out / "Annotations/b.xml").read_text() == files["Annotations/b.xml"]
    assert etree.parse(out / "Annotations/a.xml").xpath("object[2]//name/text()") == ["Cap", "brim", "fabric"]


def test_files_beside_their_photos_go_to_those_and_not_to_namesakes(tmp_path):
    make_photos(tmp_path, "train/1.jpg", "valid/1.jpg", "valid/renamed.jpg")
    files = {
        "train/1.xml": voc("1.jpg"),
        "valid/1.xml": voc("1", "<name>Hat</name>"),
        "valid/renamed.xml": voc("x.jpg"),
    }
    dataset = load_dataset(write_files(tmp_path, files))
    found = [
        (path.parent.name, dataset.splits[row], dataset.category(row))
        for row, path in enumerate(dataset.paths)
    ]
    assert found == [("train", "train", "Dress"), ("valid", "val", "Hat"), ("valid", "val", "Dress")]


def test_bad_files_are_named_and_the_rest_load(tmp_path):
    make_photos(tmp_path, "a.jpg", "b.jpg", "c.jpg", "d.jpg")
    secret = write_files(tmp_path, {"secret.md": "Secret"}) / "secret.md"
    files = {
        "a.xml": voc("a.jpg", f"<name>Dress</name>{BOX}", "<name>Hat</name><bndbox><xmin>1</xmin></bndbox>"),
        "b.xml": voc("a.jpg"),
        "c.xml": "<annotation><object>",
        "d.xml": f'<!DOCTYPE a [<!ENTITY e SYSTEM "{secret.as_uri()}">]>' + voc("d.jpg", "<name>&e;</name>"),
        "gone.xml": voc("gone.jpg"),
    }
    dataset = load_dataset(write_files(tmp_path, files))
    assert problems_of(dataset) == [("a.xml", 3), ("c.xml", None), ("b.xml", 1), ("gone.xml", 1)]
    assert annotations(dataset) == {"a.jpg": [DRESS, {"category": "Hat"}], "d.jpg": []}


def test_an_xml_file_of_another_kind_never_opens_the_dataset_above_it(tmp_path):
    make_photos(tmp_path, "a.jpg")
    write_files(tmp_path, {"a.xml": voc("a.jpg"), "old.xml/settings.xml": "<settings/>"})
    assert annotations(load_dataset(tmp_path)) == {"a.jpg": [DRESS]}
    with pytest.raises(DatasetError, match="neither CVAT's XML nor Pascal VOC"):
        load_dataset(tmp_path / "old.xml" / "settings.xml")


def test_polygons_and_turned_boxes_as_other_tools_write_them(tmp_path):
    make_photos(tmp_path / "in", "a.jpg")
    corners = ((5, 6), (50, 6), (50, 70))
    numbered = "".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(corners, 1))
    wrapped = "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in corners)
    objects = (
        f"<name>Dress</name>{BOX}<polygon>{numbered}</polygon>",
        f"<name>Coat</name><deleted>0</deleted><polygon><username>me</username>{wrapped}</polygon>",
        f"<name>Hat</name><deleted>1</deleted><polygon>{wrapped}</polygon>",
        "<name>Bag</name><robndbox><cx>30</cx><cy>40</cy><w>20</w><h>10</h><angle>1.570796</angle></robndbox>",
    )
    dataset = load_dataset(write_files(tmp_path / "in", {"a.xml": voc("a.jpg", *objects)}))
    outline = {"outline": (5, 6, 50, 70)}
    assert annotations(dataset)["a.jpg"] == [
        DRESS | outline,
        {"category": "Coat", "box": (5, 6, 50, 70)} | outline,
        {"category": "Bag", "box": (25, 30, 35, 50)},
    ]
    dataset.boxes[1:], dataset.outlines[1] = (1, 2, 9, 9), None
    assert export(dataset, tmp_path).losses == ()


def test_cvats_subsets_and_tags(tmp_path):
    make_photos(tmp_path / "in", "JPEGImages/spring/a.jpg", "JPEGImages/spring/b c.jpg")
    files = {f"Annotations/spring/{name}.xml": "<annotation></annotation>" for name in ("a", "b c")}
    files |= {
        "ImageSets/Main/Train.txt": "spring/a\n",
        "ImageSets/Main/Validation.txt": "spring/b c\n",
        "ImageSets/Main/long_coat_Train.txt": "spring/a  1\n",
        "ImageSets/Main/long_coat_Validation.txt": "spring/b c -1\n",
        "ImageSets/Main/hat_Validation.txt": "spring/b c  1\n",
    }
    dataset = load_dataset(write_files(tmp_path / "in", files))
    assert annotations(dataset) == {
        "a.jpg": [{"category": "long_coat", "split": "train"}],
        "b c.jpg": [{"category": "hat", "split": "val"}],
    }
    edited = remove_annotations(with_category(dataset, 0, "cape"), [1])
    assert annotations(load_dataset(export(edited, tmp_path).path)) == annotations(edited)
