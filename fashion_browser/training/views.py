"""Crops of a photo for augmentation, with its landmarks moved to match."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import PhotoError
from fashion_browser.garments import MIRRORED_LANDMARKS, TYPE_LANDMARKS, Box, Visibility
from fashion_browser.imaging.decode import Photo
from fashion_browser.imaging.preprocess import Preprocessing, analysed_region

GARMENT_TYPES = tuple(TYPE_LANDMARKS)
NO_TYPE = -1
_MARGINS = (0.03, 0.25)
_SMALLEST_GARMENT = 24


@dataclass(frozen=True)
class Crop:
    region: Box
    mirrored: bool = False

    @classmethod
    def whole(cls, width: int, height: int) -> "Crop":
        return cls(Box(0, 0, width, height))

    @classmethod
    def closer(
        cls, width: int, height: int, box: Box | None, rng: np.random.Generator, mirrored: bool
    ) -> "Crop":
        """Returns a crop with random margins round the garment, much as a user would draw it."""
        if box is None or _is_tiny(box.clipped(width, height)):
            box = Box(0, 0, width, height).padded(-0.12)
        margins = rng.uniform(*_MARGINS, 4) * (-box.width, -box.height, box.width, box.height)
        return cls(Box(*(np.array(box) + margins).tolist()).clipped(width, height), mirrored)

    @classmethod
    def boxed(cls, width: int, height: int, box: Box | None, *, one_of_several: bool = False) -> "Crop":
        """Returns what the app analyses when it is given the box.

        A photo's only box is ignored if it is tiny, as likely to be misplaced. One of several may be a
        shoe's.
        """
        if box and (one_of_several or not _is_tiny(box.clipped(width, height))):
            with suppress(PhotoError):
                return cls(analysed_region(width, height, box))
        return cls.whole(width, height)

    def render(self, photo: Photo, preprocessing: Preprocessing) -> Image.Image:
        resized = preprocessing.resize(photo, self.region)
        return ImageOps.mirror(resized) if self.mirrored else resized


def _is_tiny(box: Box) -> bool:
    return min(box.width, box.height) < _SMALLEST_GARMENT


@dataclass(frozen=True, eq=False)
class LandmarkLabels:
    """One photo's landmarks within a crop, from 0 to 1 across it."""

    points: np.ndarray  # (8, 2), NaN where there is none to learn from.
    shown: np.ndarray  # (8,) 1, 0, or NaN where unknown.
    garment_type: int  # Into GARMENT_TYPES, or NO_TYPE.
    box_size: np.ndarray  # (2,) which errors are measured against.


def landmark_labels(dataset: Dataset, row: int, view: Crop) -> LandmarkLabels:
    region, visibility = view.region, dataset.visibility[row]
    extent = np.array([region.width, region.height])
    points = (dataset.landmarks[row] - region[:2]) / extent
    placed = (visibility > Visibility.ABSENT) & (np.abs(points - 0.5) <= 0.52).all(axis=1)
    points = np.where(placed[:, None], points.clip(0, 1), np.nan)
    shown = np.where(visibility == Visibility.UNKNOWN, np.nan, placed)
    if view.mirrored:
        order = list(MIRRORED_LANDMARKS)
        points, shown = (points * (-1, 1) + (1, 0))[order], shown[order]
    box = dataset.box(row)
    size = np.array([box.width, box.height]) / extent if box else np.ones(2)
    return LandmarkLabels(points, shown, _garment_type(dataset, row), size.clip(0.02, None))


def _garment_type(dataset: Dataset, row: int) -> int:
    if garment_type := dataset.schema.garment_types.get(dataset.category(row)):
        return GARMENT_TYPES.index(garment_type)
    labelled = set(np.flatnonzero(dataset.visibility[row] > Visibility.ABSENT).tolist())
    fitting = (index for index, name in enumerate(GARMENT_TYPES) if labelled <= set(TYPE_LANDMARKS[name]))
    return next(fitting) if labelled else NO_TYPE
