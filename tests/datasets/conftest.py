"""A small dataset in each of DeepFashion's layouts, and one in COCO."""

import json

import pytest

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.outline import Outline
from fashion_browser.garments import AttributeGroup, LabelSchema
from tests.datasets.helpers import make_photos, write_files

CATEGORIES = "4\ncategory_name  category_type\nTee 1\nSkirt 2\nDress 3\nCape 3\n"
KEYPOINTS = [
    f"{side} {part}" for part in ("collar", "sleeve", "waistline", "hem") for side in ("left", "right")
]


@pytest.fixture
def anno_fine(tmp_path):
    make_photos(tmp_path / "fine", "img/Lace,_Tee/a.jpg", "img/b.jpg", "img/c.jpg", "img/d.jpg")
    files = {
        "list_category_cloth.txt": CATEGORIES,
        "list_attr_cloth.txt": "4\nattribute_name attribute_type\nfloral 1\nsolid 1\ntight 2\nloose 2\n",
        "train.txt": "img/Lace,_Tee/a.jpg\nimg/gone.jpg\nimg/b.jpg\nimg/c.jpg\n",
        "train_cate.txt": "1\n1\n2\n3\n",
        "train_attr.txt": "1 0 0 1 \n1 0 1 0 \n0 1 1 0 \n0 1 0 1 \n",
        "train_bbox.txt": "001 002 050 060 \n003 003 009 009 \n005 006 040 070 \n002 002 030 030 \n",
        "train_landmarks.txt": "11 12 21 22 0 0 41 42 51 52 55 56 0 0 0 0\n"
        + "0 0 " * 8
        + "\n11 12 21 22 31 32 41 42 0 0 0 0 0 0 0 0\n"
        + "0 0 " * 8,
        "test.txt": "img/d.jpg\n",
        "test_cate.txt": "3\n",
    }
    return write_files(tmp_path / "fine" / "Anno_fine", files).parent


@pytest.fixture
def coarse(tmp_path):
    make_photos(tmp_path / "coarse", "img/a.jpg", "img/b.jpg", "img/c.jpg")
    names = "a-line 3\nabstract print 1\nacid wash 2\nzip 4\nboho 5\nanimal 1\n"
    files = {
        "Eval/list_eval_partition.txt": "3\nimage_name  evaluation_status\n"
        "img/a.jpg  train\nimg/b.jpg  val\nimg/c.jpg  test\n",
        "Anno_coarse/list_category_cloth.txt": CATEGORIES,
        "Anno_coarse/list_attr_cloth.txt": f"6\nattribute_name  attribute_type\n{names}",
        "Anno_coarse/list_category_img.txt": "3\nimage_name  category_label\n"
        "img/c.jpg  3\nimg/a.jpg  1\nimg/b.jpg  2\n",
        "Anno_coarse/list_attr_img.txt": "3\nimage_name  attribute_labels\n"
        "img/a.jpg   1 -1 -1  0 -1  1\nimg/b.jpg  -1  1 -1 -1 -1 -1\nimg/c.jpg  -1 -1 -1 -1 -1 -1\n",
        "Anno_coarse/list_bbox.txt": "1\nimage_name  x_1  y_1  x_2  y_2\nimg/a.jpg  001 002 050 060\n",
        "Anno_coarse/list_landmarks.txt": "1\nimage_name  clothes_type  variation_type\n"
        "img/b.jpg  2  0 011 012  1 021 022  2 031 032  0 041 042\n",
    }
    return write_files(tmp_path / "coarse", files)


@pytest.fixture
def inshop(tmp_path):
    make_photos(tmp_path / "inshop", "img/a.jpg", "img/b.jpg", "img/c.jpg")
    files = {
        "Eval/list_eval_partition.txt": "3\nimage_name item_id evaluation_status\n"
        "img/a.jpg id_01 query\nimg/b.jpg id_01 gallery\nimg/c.jpg id_02 train\n",
        "Anno/list_bbox_inshop.txt": "1\nimage_name clothes_type pose_type x_1 y_1 x_2 y_2\n"
        "img/a.jpg 2 4 1 2 50 60\n",
        "Anno/list_landmarks_inshop.txt": "1\nimage_name clothes_type variation_type\n"
        "img/a.jpg 2 5 0 11 12 0 21 22 0 31 32 0 41 42\n",
        "Anno/attributes/list_attr_cloth.txt": "2\nattribute_name\nlightweight\nsize 2\n",
        "Anno/attributes/list_attr_items.txt": "2\nitem_id attribute_labels\nid_01 1 -1\nid_02 -1 1\n",
    }
    return write_files(tmp_path / "inshop", files)


@pytest.fixture
def coco_fields():
    keypoints = [11, 12, 2, 21, 22, 1, *[0] * 18]
    attributes = {"pattern": "floral", "trims": ["lace", "bow"], "lined": True, "occluded": False}
    return {
        "info": {"year": 2024},
        "categories": [
            {"id": 7, "name": "Tee", "keypoints": KEYPOINTS},
            {"id": 9, "name": "Skirt", "keypoints": ["right_hem", "Left hem"]},
        ],
        "images": [
            {"id": 30, "file_name": "a.jpg", "width": 60, "height": 80, "studio": "north"},
            {"id": 10, "file_name": "b.jpg", "width": 60, "height": 80},
            {"id": 20, "file_name": "c.jpg", "width": 60, "height": 80},
        ],
        "annotations": [
            {"id": 3, "image_id": 10, "category_id": 7, "bbox": [1, 1, 2, 2]},
            {
                "id": 5,
                "image_id": 10,
                "category_id": 9,
                "bbox": [5, 6, 30, 40],
                "keypoints": [35, 46, 2, 5, 45, 2],
            },
            {"id": 4, "image_id": 30, "category_id": 7, "keypoints": keypoints, "attributes": attributes},
        ],
    }


@pytest.fixture
def coco(tmp_path, coco_fields):
    make_photos(tmp_path / "coco", "a.jpg", "b.jpg", "c.jpg")
    return write_files(tmp_path / "coco", {"keypoints.json": json.dumps(coco_fields)}) / "keypoints.json"


@pytest.fixture
def outfits(tmp_path):
    """Three annotations on a photo, one on another, and a photo with none."""
    a, b, c = make_photos(tmp_path / "photos", "a.jpg", "b.jpg", "c.jpg")
    groups = (
        AttributeGroup("pattern", ("floral", "solid"), True),
        AttributeGroup("trims", ("bow", "lace"), False),
    )
    dataset = Dataset.unlabelled("Outfits", LabelSchema(("Top", "Skirt", "Hat"), groups), [a, a, a, b, c])
    dataset.categories[:4], dataset.splits[:] = (0, 1, 2, 0), ["train"] * 3 + ["val", "val"]
    dataset.boxes[:4] = (5, 10, 50, 40), (10, 40, 45.5, 78), (20, 0, 40, 9), (2, 3, 58, 60)
    dataset.attributes[:2], dataset.model_labelled[2] = ((1, 0, 1, 1), (0, 1, 0, 0)), True
    dataset.outlines[1] = Outline.of_polygons([[20, 40, 35, 40, 45.5, 78, 10, 78]])
    return dataset
