import json

import pytest

from fashion_browser.datasets.load import load_dataset
from fashion_browser.errors import DatasetError
from tests.datasets.helpers import make_photos, write_files

MOVE, CORRECT = "keep the photos beside the labels.", "correct that, or export the labels again."
ITEM = '{"item1": {"category_id": 1}}'
COCO = json.dumps({"images": [{"id": 1, "file_name": "gone.jpg"}], "categories": [{"id": 1}]})


@pytest.mark.parametrize(
    ("files", "cause", "advice"),
    [
        ({"annos/a.json": ITEM[:-1]}, "not valid JSON", CORRECT),
        ({"a.json": '{"imagePath": "a.jpg", "shapes": ['}, "not valid JSON", CORRECT),
        ({"Annotations/a.xml": "<annotation><object>"}, "not valid XML", CORRECT),
        ({"labels.csv": "path,category\nb.jpg,dress,long\n"}, "more cells", CORRECT),
        ({"annos/gone.json": ITEM}, "no photo", MOVE),
        ({"labels.csv": "path,category\ngone.jpg,dress\n"}, "no photo", MOVE),
        ({"labels.json": COCO}, "no photo", MOVE),
        ({"data.yaml": "train: gone\nnames: [dress]\n"}, "no folder", MOVE),
        ({"dress/a.svg": "<svg/>"}, "can't be opened", "save a copy as JPEG, PNG or TIFF."),
    ],
)
def test_the_advice_for_a_dataset_with_no_rows_fits_the_cause(tmp_path, files, cause, advice):
    if "annos/a.json" in files:
        make_photos(tmp_path, "image/a.jpg")
    with pytest.raises(DatasetError) as raised:
        load_dataset(write_files(tmp_path, files))
    assert cause in str(raised.value)
    assert str(raised.value).endswith(advice)
