import pytest
from lxml import etree

from fashion_browser.datasets.load import load_dataset
from fashion_browser.garments import Visibility
from tests.datasets.helpers import annotations, export, make_photos, problems_of, with_category, write_files

XML = """<?xml version="1.0" encoding="utf-8"?>
<annotations><version>1.1</version><meta><task><labels>
<label><name>Dress</name><attributes><attribute><name>remark</name><input_type>text</input_type></attribute>
</attributes></label><label><name>Cape</name></label><label><name>left_hem</name><parent>Skirt</parent></label>
</labels></task></meta>
<image id="0" name="a.jpg" subset="Train" width="60" height="80">
<box label="Dress" source="manual" xtl="5" ytl="6" xbr="50" ybr="70" group_id="1" occluded="1">
<attribute name="fit">loose</attribute><attribute name="lined">true</attribute>
<attribute name="pattern">__undefined__</attribute><attribute name="remark">torn</attribute></box>
<polygon label="Dress" points="10,10;40,10;40,60" group_id="1"/>
<mask label="Hat" source="auto" rle="1, 2, 3" left="20" top="2" width="3" height="2"/>
<points label="left collar" points="12,14" occluded="1"/>
<polyline label="Seam" points="1,1;2,2"/>
</image>
<image id="1" name="b.jpg" width="60" height="80">
<box label="Bag" xtl="20" ytl="30" xbr="40" ybr="40" rotation="90"/>
<skeleton label="Skirt"><points label="left_hem" points="5,70" outside="0" occluded="0"/>
<points label="right_hem" points="50,70" outside="1" occluded="0"/></skeleton>
<ellipse label="Hat" cx="30" cy="10" rx="8" ry="4"/>
<tag label="Studio"/>
</image>
<image id="2" name="gone.jpg"/>
</annotations>"""


@pytest.fixture
def cvat(tmp_path):
    make_photos(tmp_path / "cvat", "data/a.jpg", "data/b.jpg")
    return write_files(tmp_path / "cvat", {"annotations.xml": XML})


def test_every_shape(cvat):
    dataset = load_dataset(cvat)
    dress = {
        "category": "Dress",
        "has": ["lined", "loose"],
        "box": (5, 6, 50, 70),
        "outline": (10, 10, 40, 60),
    }
    hat = {"category": "Hat", "box": (21, 2, 23, 3), "outline": (21, 2, 23, 3), "by a model": True}
    assert annotations(dataset) == {
        "a.jpg": [dress | {"split": "train", "left_collar": (12, 14, "hidden")}, hat | {"split": "train"}],
        "b.jpg": [
            {"category": "Bag", "box": (25, 25, 35, 45)},
            {"category": "Skirt", "left_hem": (5, 70, "visible")},
            {"category": "Hat", "box": (22, 6, 38, 14), "outline": (22, 6, 38, 14)},
            {"category": "Studio"},
        ],
    }
    assert (dataset.schema.categories[:2], dataset.unread) == (("Dress", "Cape"), ("polyline",))
    assert (dataset.columns["remark"][0], problems_of(dataset)) == ("torn", [("annotations.xml", 22)])


def test_an_export_changes_only_what_was_edited(cvat, tmp_path):
    edited = with_category(load_dataset(cvat), 0, "Gown")
    edited.landmarks[3, 7], edited.visibility[3, 7], edited.boxes[3] = (
        (51, 71),
        Visibility.HIDDEN,
        (4, 40, 55, 75),
    )
    written = export(edited, tmp_path)
    assert (annotations(load_dataset(written.path)), written.losses) == (annotations(edited), ())
    tree = etree.parse(written.path)
    assert tree.xpath("//*[@label='Gown']/attribute/text()") == ["loose", "true", "__undefined__", "torn"]
    assert tree.xpath("//skeleton/points/@points") == ["5,70", "51,71"]
    assert (
        tree.xpath("count(//polyline | //ellipse | //box[@rotation] | //image | //label[name='Gown'])") == 7
    )


def test_tracks_are_the_shapes_of_their_frames(tmp_path):
    make_photos(tmp_path, "images/frame_000003.PNG")
    boxes = "".join(
        f'<box frame="{3 + n}" outside="{n}" keyframe="1" xtl="1" ytl="2" xbr="9" ybr="9"/>' for n in (0, 1)
    )
    write_files(
        tmp_path, {"annotations.xml": f'<annotations><track label="Hat">{boxes}</track></annotations>'}
    )
    assert annotations(load_dataset(tmp_path)) == {
        "frame_000003.PNG": [{"category": "Hat", "box": (1, 2, 9, 9)}]
    }
