"""A dataset's photos for a grid, with their labels drawn on."""

from collections.abc import Callable

import numpy as np
from PySide6.QtGui import QPainter, QTransform

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.garments import LANDMARKS, Visibility
from fashion_browser.inference.analysis import Landmark
from fashion_browser.translation import _
from fashion_browser.ui.grid.source import Caption, PathSource, Thumbnail
from fashion_browser.ui.photo.markers import paint_box, paint_markers
from fashion_browser.ui.photo.zoom import rect_of
from fashion_browser.wording import comma_list, label_text

_SAMPLES = 60


def sample_rows(dataset: Dataset) -> np.ndarray:
    """A photo of each class in turn, so that the rare ones are seen too."""
    shuffled = np.random.default_rng(0).permutation(len(dataset))
    by_class = shuffled[np.argsort(dataset.categories[shuffled], kind="stable")]
    classes = dataset.categories[by_class]
    turns = np.arange(len(classes)) - np.searchsorted(classes, classes)
    return by_class[np.lexsort((classes == UNKNOWN, turns))][:_SAMPLES]


class LabelledPhotos(PathSource):
    def __init__(
        self, dataset: Dataset, rows: np.ndarray, detail: Callable[[int], str] | None = None
    ) -> None:
        """`detail` words a row of the dataset, in place of its attributes."""
        super().__init__([dataset.paths[row] for row in rows.tolist()])
        self._dataset, self._rows, self._detail = dataset, rows, detail

    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        dataset, schema, own = self._dataset, self._dataset.schema, self._rows[row]
        category = dataset.category(own)
        present = (schema.attributes[column] for column in np.flatnonzero(dataset.attributes[own] == 1))
        tags = comma_list([label_text(name) for name in present if schema.is_tag(name, category)])
        tags = (self._detail and self._detail(own)) or tags
        title, path = label_text(category) if category else _("No category"), dataset.paths[own]
        return Caption(title, tags or path.name, tooltip="\n".join(filter(None, (title, tags, str(path)))))

    def decorate(self, painter: QPainter, row: int, to_screen: QTransform) -> None:
        dataset, own = self._dataset, self._rows[row]
        if box := dataset.box(own):
            paint_box(painter, to_screen.mapRect(rect_of(box)))
        points = zip(
            LANDMARKS, dataset.landmarks[own].tolist(), dataset.visibility[own].tolist(), strict=True
        )
        markers = [
            Landmark(name, x, y, 1, shown == Visibility.VISIBLE)
            for name, (x, y), shown in points
            if shown > Visibility.ABSENT
        ]
        paint_markers(painter, markers, to_screen, radius=3)
