from dataclasses import replace

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.demo.outfits import choose_outfit, draw_outfit
from fashion_browser.evaluation.detection import piece_scores
from fashion_browser.garments import LabelSchema
from fashion_browser.library.features.store import FeatureStore

NAMES = {"top": "T-shirt", "outerwear": "Coat", "trousers": "Jeans", "shoes": "Boots", "bag": "Handbag"}


def test_a_piece_is_found_only_with_its_kind_and_its_place(real_model, tiny_model, tmp_path):
    rng, path = np.random.default_rng([7, 0]), tmp_path / "look.png"
    draw_outfit(choose_outfit(rng), rng, 400).image.save(path)
    with FeatureStore(tmp_path / "library") as store:
        pieces = store.analyze(real_model, path).pieces
        schema = LabelSchema(tuple(NAMES.get(piece.kind, piece.kind) for piece in pieces))
        dataset = Dataset.unlabelled("Looks", schema, [path] * len(pieces))
        dataset.categories[:], dataset.boxes[:] = range(len(pieces)), [piece.box for piece in pieces]
        scores = piece_scores(dataset, real_model, store)
        assert (scores.clothes_f1, scores.accessories_f1, len(scores.kinds)) == (1, 1, len(pieces))

        dataset.boxes[0] = (0, 0, 20, 20)
        missed = [row.kind for row in piece_scores(dataset, real_model, store).kinds if row.f1 == 0]
        assert missed == [pieces[0].kind]
        renamed = replace(dataset, columns={"kind": ["Hat"] * len(pieces)})
        assert piece_scores(renamed, real_model, store).kinds[0].recall <= 1 / len(pieces)
        assert piece_scores(dataset, tiny_model, store) is None
        assert piece_scores(dataset.take([1]), real_model, store) is None
