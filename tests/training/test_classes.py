from dataclasses import replace

import numpy as np

from fashion_browser.datasets.load import load_dataset
from fashion_browser.training.classes import chosen_views
from tests.boxed_outfits import write_boxed_outfits


def test_a_photo_with_an_unplaced_class_is_left_out_and_left_shoes_are_never_mirrored(tmp_path):
    dataset = load_dataset(write_boxed_outfits(tmp_path, 30, 1))
    dataset.boxes[dataset.photo_rows[5][0]] = np.nan
    views = chosen_views(dataset, "train")
    assert {view.photo for view in views} == set(range(1, 31)) - {5}
    assert any(view.mirrored for view in views)

    shoe, rare = map(dataset.schema.categories.index, ("vel", "rare"))
    categories = dataset.categories.copy()
    for rows in dataset.photo_rows:
        if len(shoes := rows[categories[rows] == shoe]) == 2:
            categories[shoes[dataset.boxes[shoes, 0].argmin()]] = rare
    assert not any(view.mirrored for view in chosen_views(replace(dataset, categories=categories), "train"))
