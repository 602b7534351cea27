"""What the Train page's steps share: a log view, a grid of labelled photos, and their sentences."""

from collections.abc import Callable

import numpy as np
from PySide6.QtGui import QPainter, QTransform
from PySide6.QtWidgets import QPlainTextEdit

from fashion_browser.curation.edits.changes import Annotation
from fashion_browser.curation.training import FEWEST_LANDMARK_PHOTOS, TrainingPlan, has_few_landmarks
from fashion_browser.datasets.answers import NOTHING
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.formats import FORMATS
from fashion_browser.datasets.values import Problem
from fashion_browser.jobs.job import TrainingEstimate
from fashion_browser.translation import _
from fashion_browser.ui.grid.thumbnails import Caption, PathSource, Thumbnail
from fashion_browser.ui.painting import paint_box, paint_markers
from fashion_browser.ui.widgets import named
from fashion_browser.ui.zoom import rect_of
from fashion_browser.wording import (
    class_text,
    comma_list,
    describe_duration,
    describe_size,
    label_text,
    model_title,
    photo_count,
    plural,
)

_MOST_LINES = 5000


class LogView(QPlainTextEdit):
    def __init__(self, name: str) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True, maximumBlockCount=_MOST_LINES)
        named(self, name)


def name_text(dataset: Dataset, name: str) -> str:
    """Returns a label as its owner wrote it, or in the vocabulary's word if a description gave it."""
    if name == NOTHING:
        return _("(none)")
    return label_text(name) if name in dataset.described_attributes else class_text(name)


_SAMPLES = 60


def sample_rows(dataset: Dataset) -> np.ndarray:
    """Returns rows that take each class in turn, so that the rare ones are seen too."""
    shuffled = np.random.default_rng(0).permutation(len(dataset))
    by_class = shuffled[np.argsort(dataset.categories[shuffled], kind="stable")]
    classes = dataset.categories[by_class]
    turns = np.arange(len(classes)) - np.searchsorted(classes, classes)
    return by_class[np.lexsort((classes == UNKNOWN, turns))][:_SAMPLES]


class LabelledPhotos(PathSource):
    """A dataset's photos for a grid, with their labels drawn on."""

    def __init__(
        self, dataset: Dataset, rows: np.ndarray, detail: Callable[[int], str] | None = None
    ) -> None:
        """`detail` returns a row's second caption line, in place of its attributes."""
        super().__init__([dataset.paths[row] for row in rows.tolist()])
        self._dataset, self._rows, self._detail = dataset, rows, detail

    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        dataset, schema, dataset_row = self._dataset, self._dataset.schema, self._rows[row]
        category = dataset.category(dataset_row)
        present = [schema.attributes[at] for at in np.flatnonzero(dataset.attributes[dataset_row] == 1)]
        tags = comma_list([name_text(dataset, name) for name in present if schema.is_tag(name, category)])
        tags = (self._detail and self._detail(dataset_row)) or tags
        title, path = class_text(category) if category else _("No category"), dataset.paths[dataset_row]
        return Caption(title, tags or path.name, tooltip="\n".join(filter(None, (title, tags, str(path)))))

    def decorate(self, painter: QPainter, row: int, to_screen: QTransform) -> None:
        labels = Annotation.of(self._dataset, self._rows[row])
        if labels.box:
            paint_box(painter, to_screen.mapRect(rect_of(labels.box)))
        paint_markers(painter, labels.markers, to_screen, radius=3)


def describe_dataset(dataset: Dataset) -> str:
    schema, boxes = dataset.schema, sum(dataset.box(row) is not None for row in range(len(dataset)))
    blanks = len(dataset.photos) - len(np.unique(dataset.photo_of[dataset.categories != UNKNOWN]))
    facts = (
        photo_count(len(dataset.photos)),
        boxes and plural("{count} box", "{count} boxes", boxes),
        schema.categories and plural("{count} class", "{count} classes", len(schema.categories)),
        schema.categories and blanks and _("{count:,} without a category").format(count=blanks),
        schema.attributes and plural("{count} attribute", "{count} attributes", len(schema.attributes)),
        _("with landmarks") if dataset.has_landmarks else _("no landmarks"),
        dataset.format in FORMATS and FORMATS[dataset.format].title,
    )
    return " · ".join(fact for fact in facts if fact)


def problem_location(problem: Problem) -> str:
    if problem.line:
        return _("{file}, line {line}").format(file=problem.file.name, line=problem.line)
    return str(problem.file)


def describe_landmarks(plan: TrainingPlan) -> str:
    if plan.base is None:
        origin = _("Landmarks are learned from the dataset's own.")
    elif not plan.dataset.has_landmarks:
        origin = _("The dataset has no landmarks, so they come from “{name}”.")
    elif has_few_landmarks(plan.dataset):
        origin = _("The dataset has landmarks on fewer than {count} photos, so they come from “{name}”.")
    else:
        origin = _("Each piece's outline and landmarks are found as “{name}” finds them.")
    origin = origin.format(name=plan.base and model_title(plan.base.card.name), count=FEWEST_LANDMARK_PHOTOS)
    terms = dict.fromkeys([*(plan.base.card.terms if plan.base else ()), plan.dataset.terms])
    inherited = _("The new model inherits these terms: {terms}").format(terms=" ".join(map(_, terms)))
    return f"{origin} {inherited}" if any(terms) else origin


def describe_estimate(estimate: TrainingEstimate, free: int) -> str:
    if estimate.disk_bytes > free:
        measured = _("Measured on this computer: {time}, and {size} of disk (only {free} is free).")
    else:
        measured = _("Measured on this computer: {time}, and {size} of disk ({free} is free).")
    time, size = describe_duration(estimate.seconds), describe_size(estimate.disk_bytes)
    sentences = [measured.format(time=time, size=size, free=describe_size(free))]
    if estimate.download_bytes:
        download = _("The backbone is downloaded first, once: {size}.")
        sentences.append(download.format(size=describe_size(estimate.download_bytes)))
    return " ".join(sentences)
