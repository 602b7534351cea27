"""Which annotations are learned from their box, and which stand for a whole photo."""

import numpy as np

from fashion_browser.datasets.dataset import Dataset


def in_company(dataset: Dataset) -> np.ndarray:
    """The rows with a box on a photo that has others, so that only the box tells which garment is meant."""
    boxed = ~np.isnan(dataset.boxes[:, 0])
    return boxed & (np.bincount(dataset.photo_of, boxed)[dataset.photo_of] > 1)


def main_rows(dataset: Dataset) -> np.ndarray:
    """The largest box of each photo whose rows all have one. The photo as a whole takes its labels."""
    areas = np.prod(dataset.boxes[:, 2:] - dataset.boxes[:, :2], axis=1)
    order = np.lexsort((-np.nan_to_num(areas, nan=np.inf), dataset.photo_of))
    firsts = order[np.unique(dataset.photo_of[order], return_index=True)[1]]
    return firsts[~np.isnan(areas[firsts])]
