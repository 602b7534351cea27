"""Small datasets whose photos are the same bytes on every machine."""

import json

import numpy as np
from PIL import Image


def draw(path, number):
    path.parent.mkdir(parents=True, exist_ok=True)
    blocks = (np.arange(48).reshape(4, 4, 3) * (37 + 22 * number) + 91 * number) % 256
    Image.fromarray(blocks.astype(np.uint8).repeat(16, 0).repeat(16, 1)).save(path)


def write_sheet(folder, rows):
    """Each row is (file name, picture's number, category), and perhaps a box as text."""
    for name, number, *_ in rows:
        draw(folder / name, number)
    lines = [f"{name},{category},{box[0] if box else ',,,'}\n" for name, _, category, *box in rows]
    (folder / "labels.csv").write_text("image,category,x1,y1,x2,y2\n" + "".join(lines))
    return folder / "labels.csv"


def write_reviewed_datasets(root):
    """The two datasets that the first release reviewed for `format_1.json`."""
    sheet = [
        ("0.bmp", 0, "Tee"),
        ("1.bmp", 1, "Tee"),
        ("2.bmp", 2, "Coat", "0,0,30,30"),
        ("2.bmp", 2, "Skirt", "10,30,40,60"),
        ("3.bmp", 3, "Tee"),
    ]
    for number in (4, 5):
        draw(root / "coco" / f"{number}.bmp", number)
    boxes = [(4, 1, [1, 1, 10, 10]), (4, 2, [5, 20, 40, 40]), (5, 1, [1, 1, 10, 10]), (5, 2, [5, 20, 40, 40])]
    coco = {
        "images": [{"id": id, "file_name": f"{id}.bmp", "width": 64, "height": 64} for id in (4, 5)],
        "categories": [{"id": 1, "name": "Hat"}, {"id": 2, "name": "Coat"}],
        "annotations": [
            {"id": id, "image_id": image, "category_id": category, "bbox": box}
            for id, (image, category, box) in enumerate(boxes, 1)
        ],
    }
    (root / "coco" / "labels.json").write_text(json.dumps(coco))
    return write_sheet(root / "sheet", sheet), root / "coco" / "labels.json"
