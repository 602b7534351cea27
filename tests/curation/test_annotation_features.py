from dataclasses import replace

import numpy as np

from fashion_browser.curation.annotation_features import AnnotationFeatures
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.garments import LabelSchema
from tests.library.helpers import CountingModel
from tests.library.outfits import BandModel, outfit

BOXES = [(0, 2, 64, 62), (10, 100, 30, 120), (40, 100, 60, 120), (np.nan,) * 4]


class GuessingBands(BandModel):
    def extract_pieces(self, photo, wanted, **options):
        return super().extract_pieces(photo, [(kind or "top", box) for kind, box in wanted], **options)


def outfit_dataset(tmp_path):
    """A box on the top, two small ones on the trousers, a row with none, and an empty file."""
    (tmp_path / "a.png").write_bytes(outfit("white top", "black trousers"))
    (tmp_path / "b.png").touch()
    dataset = Dataset.unlabelled("Outfit", LabelSchema(), [tmp_path / "a.png"] * 4 + [tmp_path / "b.png"])
    return replace(dataset, boxes=np.array([*BOXES, BOXES[0]], np.float32))


def test_a_box_takes_its_pieces_vector_and_the_rest_share_one_stored_pass(tmp_path, library, tiny_model_dir):
    dataset, model = outfit_dataset(tmp_path), GuessingBands(tiny_model_dir)
    features = AnnotationFeatures(dataset, model, library.features)
    table = features.collect()
    whole = table.features(3)
    assert (model.passes, table.ready.tolist(), list(table.errors)) == (2, [True] * 4 + [False], [4])
    assert np.array_equal(table.vectors[[0, 3]], [whole.pieces[0].features.vector, whole.vector])
    assert [(piece.kind, piece.row) for piece in features.pieces[0]] == [("top", 0), ("trousers", None)]
    again = AnnotationFeatures(dataset, model, library.features)
    assert len(again.waiting) == 0 and np.array_equal(again.table.vectors, table.vectors)


def test_a_model_that_finds_no_pieces_crops_to_each_box(tmp_path, library, tiny_model_dir):
    model = CountingModel(tiny_model_dir)
    table = AnnotationFeatures(outfit_dataset(tmp_path), model, library.features).collect()
    assert (model.passes, len(np.unique(table.vectors[:4], axis=0))) == (4, 4)
