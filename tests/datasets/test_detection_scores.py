import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from fashion_browser.datasets.metrics import NamedBox, PhotoBoxes, detection_scores
from fashion_browser.garments import Box

NAMES = ("shoe", "hat", "never found", "never labelled")


def random_photo(rng):
    def box(size=30):
        corner = rng.uniform(0, 60, 2)
        return Box(*corner, *corner + rng.uniform(10, size, 2))

    labelled = [NamedBox(name, box()) for name in rng.choice(NAMES[:3], rng.integers(5))]
    near = [(x.name, Box(*x.box + rng.normal(0, 1.5, 4))) for x in labelled for _ in range(rng.integers(3))]
    strays = [(name, box()) for name in rng.choice(NAMES, 2)]
    found = [NamedBox(name, place, rng.random()) for name, place in near + strays if name != NAMES[2]]
    return PhotoBoxes(labelled, found, [NamedBox("shoe", box(80))] * rng.integers(2))


def as_coco(photos):
    """Each photo's boxes, and whether each is a crowd."""
    annotations = [
        {"image_id": photo, "category_id": NAMES.index(name), "bbox": [*box[:2], box.width, box.height]}
        | {"area": box.area, "score": score, "iscrowd": crowd}
        for photo, boxes in enumerate(photos)
        for (name, box, score), crowd in boxes
    ]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": photo} for photo in range(len(photos))],
        "categories": [{"id": number} for number in range(len(NAMES))],
        "annotations": [one | {"id": number} for number, one in enumerate(annotations, 1)],
    }
    coco.createIndex()
    return coco


def test_precision_and_recall_are_those_of_pycocotools():
    rng = np.random.default_rng(0)
    photos = [random_photo(rng) for _ in range(80)]
    truth = as_coco([[(x, 0) for x in one.labelled] + [(x, 1) for x in one.crowds] for one in photos])
    coco = COCOeval(truth, as_coco([[(x, 0) for x in one.found] for one in photos]), "bbox")
    coco.evaluate()
    coco.accumulate()
    coco.summarize()
    scores = detection_scores(photos, NAMES)
    assert [one.name for one in scores.classes] == list(NAMES[:3])
    assert (scores.ap, scores.ap50) == pytest.approx(coco.stats[:2]) and 0 < scores.ap < scores.ap50 < 1
    for number, one in enumerate(scores.classes):
        precisions, recall = (
            coco.eval["precision"][:, :, number, 0, -1],
            coco.eval["recall"][0, number, 0, -1],
        )
        assert (one.ap, one.ap50, one.recall) == pytest.approx(
            (precisions.mean(), precisions[0].mean(), recall)
        )
