"""Views of a whole dataset as edited: filters, chart counts, the similarity map and the splits."""

import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fashion_browser.arrays import unit
from fashion_browser.curation.audit.classifiers import given_choices
from fashion_browser.curation.audit.findings import CATEGORY_TARGET, Audit
from fashion_browser.curation.edits.changes import SPLIT, Change, DatasetEdits
from fashion_browser.curation.edits.saved import dataset_key
from fashion_browser.curation.review.queue import ReviewQueue
from fashion_browser.curation.review.search import Example, PictureSearch, TextIndex
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.labels import match_categories
from fashion_browser.datasets.metrics import confusion_matrix
from fashion_browser.datasets.splits import counts_by_split, split_again, uneven_split_note, without_leaks
from fashion_browser.desk.map import lay_out_points
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.locations import cache_dir
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import N_, _
from fashion_browser.wording import box_count

STATES = {
    "any": N_("Any state"),
    "suspect": N_("Suspect"),
    "unlabelled": N_("No category"),
    "model_labelled": N_("Model-labelled"),
    "edited": N_("Edited"),
    "excluded": N_("Excluded"),
}
SORTS = {
    "": N_("Usual order"),
    "confidence": N_("Least sure first"),
    "smallest": N_("Smallest box first"),
    "largest": N_("Largest box first"),
}
CATEGORY_CHART, BOXES_CHART, SIZES_CHART = -1, -2, -3  # Any other chart is an attribute group's position.
_MOST_BOXES = 12  # A photo; any more share the last bar.
_SIDES = (16, 32, 64, 128, 256, 512, 1024)  # Pixels, of a square with the box's area.


@dataclass(frozen=True, eq=False)
class RowFilter:
    """Conditions that must all hold for one annotation. None matches anything."""

    split: str | None = None
    category: str | None = None
    attribute: tuple[str, str] | None = None  # Its group and name.
    state: str = "any"
    among: np.ndarray | None = None  # Rows, such as those of a chart's cell,
    title: str = ""  # and a description of them.
    whole_photos: bool = False  # Those rows stand for their photos.
    words: str = ""  # A search among the rows that match,
    example: Example | None = None  # or a picture to search by, or both.
    sort: str = ""  # One of SORTS. The usual order is a search's, or the dataset's, with boxes by class.


class Bars(NamedTuple):
    """A bar chart. `rows_of` gives the rows behind the bar at an index."""

    names: Sequence[str]
    counts: np.ndarray
    rows_of: Callable[[int], np.ndarray]


class Overview:
    """Counts and filters the edited labels. Make it off the UI thread, since that applies every edit."""

    def __init__(self, edits: DatasetEdits, queue: ReviewQueue | None = None) -> None:
        self._edits, self._queue, self.dataset = edits, queue, edits.dataset
        self.names = self.dataset.schema.categories
        self.given = np.where(edits.excluded, UNKNOWN, self.dataset.categories)
        self.splits = list(dict.fromkeys(self.dataset.splits))
        self.has_boxes = bool(np.isfinite(self.dataset.boxes).any())

    @cached_property
    def _areas(self) -> np.ndarray:
        """Each row's box's area, or NaN for a row with no box."""
        boxes = self.dataset.boxes
        return np.abs((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))

    @cached_property
    def predicted(self) -> np.ndarray:
        """Each row's cross-validated category, or UNKNOWN."""
        predicted = np.full(len(self.dataset), UNKNOWN)
        if audit := self._queue and self._queue.audit:
            # The last entry is for rows that have no prediction.
            recoded = np.append(match_categories(audit.dataset.schema, self.dataset.schema), UNKNOWN)
            predicted[: len(audit.dataset)] = recoded[audit.choices[CATEGORY_TARGET].best[:, 0]]
        return predicted

    @cached_property
    def confusion(self) -> np.ndarray:
        judged = self.predicted != UNKNOWN
        return confusion_matrix(self.given[judged], self.predicted[judged], len(self.names))

    def bars(self, chart: int) -> Bars:
        """Counts the categories, the boxes a photo, the boxes' sizes or a group's attributes."""
        dataset, included = self.dataset, ~self._edits.excluded
        if chart >= 0:
            names: Sequence[str] = dataset.schema.groups[chart].values
            present = (dataset.attributes[:, dataset.schema.group_columns[chart]] == 1) & included[:, None]
            return Bars(names, present.sum(axis=0), lambda bar: np.flatnonzero(present[:, bar]))
        names, bins = self.names, self.given
        if chart == BOXES_CHART:
            numbers = np.bincount(dataset.photo_of, self._areas >= 0).astype(int)[dataset.photo_of]
            bins = np.where(included & self._edits.is_first, numbers.clip(max=_MOST_BOXES), UNKNOWN)
            names = [box_count(number) for number in range(_MOST_BOXES)]
            names = [*names, _("{count} or more", count=_MOST_BOXES)][: bins.max() + 1]
        elif chart == SIZES_CHART:
            sizes = np.digitize(self._areas, np.square(_SIDES))
            bins = np.where(included & (self._areas >= 0), sizes, UNKNOWN)
            names = [_("{least}–{most} px", least=a, most=b) for a, b in pairwise((0, *_SIDES))]
            names = [*names, _("over {least} px", least=_SIDES[-1])][: bins.max() + 1]
        counts = np.bincount(bins[bins != UNKNOWN], minlength=len(names))
        return Bars(names, counts, lambda bar: np.flatnonzero(bins == bar))

    def confused(self, given: int, predicted: int) -> np.ndarray:
        return np.flatnonzero((self.given == given) & (self.predicted == predicted))

    def listing(
        self,
        wanted: RowFilter,
        texts: TextIndex,
        pictures: PictureSearch | None,
        *,
        boxes: bool,
        progress: Progress = no_progress,
    ) -> np.ndarray:
        """Returns the rows to show, in order: those that have a box, or else the first of each photo.

        Until there are `pictures`, words are sought only in the columns.
        """
        rows = np.flatnonzero(self._matching(wanted) & ((self._areas >= 0) | (not boxes)))
        words = wanted.words
        if words and (asked := texts.rows_asked_for(words)) is not None:
            rows, words = np.intersect1d(rows, asked), ""
        if pictures and (words or wanted.example is not None):
            rows = pictures.ranked(words, wanted.example, rows, texts, progress)
        elif words:
            rows = np.intersect1d(rows, texts.containing(words))
        elif boxes:
            rows = rows[np.argsort(self.dataset.categories[rows], kind="stable")]
        if wanted.sort:
            keys = {"confidence": self._confidence, "smallest": self._areas, "largest": -self._areas}
            rows = rows[np.argsort(keys[wanted.sort][rows], kind="stable")]
        return rows if boxes else rows[np.sort(np.unique(self.dataset.photo_of[rows], return_index=True)[1])]

    @property
    def _confidence(self) -> np.ndarray:
        """The chance that each row's category, or else the guess at it, is right. NaN where unjudged."""
        confidence = np.full(len(self.dataset), np.nan)
        if self._queue:
            guesses = self._queue.audit.choices[CATEGORY_TARGET]
            sureness = np.where(guesses.best[:, 0] == UNKNOWN, np.nan, guesses.chances[:, 0])
            confidence[: len(sureness)] = np.where(guesses.given == UNKNOWN, sureness, 1 - guesses.suspicion)
        return confidence

    def _matching(self, wanted: RowFilter) -> np.ndarray:
        dataset, schema = self.dataset, self.dataset.schema
        mask = self._in_state(wanted.state)
        if wanted.split is not None:
            mask &= np.array(dataset.splits) == wanted.split
        if wanted.category is not None:
            mask &= np.array([*(name == wanted.category for name in self.names), False])[self.given]
        if wanted.attribute is not None:
            columns = [pair == wanted.attribute for pair in schema.attribute_pairs]
            mask &= (dataset.attributes[:, columns] == 1).any(axis=1)
        if wanted.among is None:
            return mask
        units = dataset.photo_of if wanted.whole_photos else np.arange(len(mask))
        return mask & np.isin(units, units[wanted.among])

    def _in_state(self, state: str) -> np.ndarray:
        dataset, edits, rows = self.dataset, self._edits, np.arange(len(self.dataset))
        if state == "edited":
            return np.isin(rows, edits.relabelled)
        if state == "suspect":
            queue = self._queue
            suspects = queue.entries["row"][queue.waiting & ~queue.entries["blank"]] if queue else []
            return np.isin(rows, suspects)
        # A bare row counts only as the first of a photo that has nothing else.
        shown = ~dataset.is_bare
        shown |= edits.is_first & ~np.isin(dataset.photo_of, dataset.photo_of[shown])
        if state == "unlabelled":
            return shown & (dataset.categories == UNKNOWN) & ~edits.excluded
        masks = {"any": shown, "excluded": edits.excluded, "model_labelled": dataset.model_labelled}
        return shown & masks[state]


_MOST_COLOURS = 14


def map_positions(
    audit: Audit, model: Model, *, by_box: bool, progress: Progress = no_progress
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the analysed rows, and each one's position on the map. Labels play no part in it."""
    dataset, table = audit.dataset, audit.table
    rows = np.flatnonzero(table.ready & audit.included & (dataset.has_box | (not by_box)))
    if not len(rows):
        return rows, np.zeros((0, 2))
    boxes = np.array([zlib.crc32(box.tobytes()) * by_box for box in dataset.boxes[rows]], np.int64)
    name = zlib.crc32(f"{dataset_key(dataset)} {model.features_key}".encode(errors="surrogatepass"))
    pooled = model.card.layout.pooled
    return rows, lay_out_points(
        table.content_hashes[rows] ^ boxes,
        lambda some: unit(table.vectors[rows[some], pooled].astype(np.float32)),
        cache_dir() / "maps" / f"review-{name:08x}.npy",
        progress=progress,
    )


def label_groups(
    edits: DatasetEdits, rows: np.ndarray, group: str = ""
) -> tuple[np.ndarray, list[str], tuple[str, ...]]:
    """Groups rows by category, or by a one-of-N group, for colouring the map.

    Returns each row's index among the commonest names (or -1), those names, and all names.
    """
    dataset, schema = edits.dataset, edits.dataset.schema
    target = {known.name: index for index, known in enumerate(schema.groups)}.get(group, CATEGORY_TARGET)
    names = schema.categories if target == CATEGORY_TARGET else schema.groups[target].values
    given = given_choices(dataset, target)[rows]
    shown = [code for code, _ in Counter(given[given != UNKNOWN].tolist()).most_common(_MOST_COLOURS)]
    indices = np.full(len(names) + 1, -1)
    indices[shown] = range(len(shown))
    return indices[given], [names[code] for code in shown], names


class SplitCounts:
    """The photos and annotations in each split, without the excluded photos."""

    def __init__(self, edits: DatasetEdits) -> None:
        dataset = edits.dataset.take(np.flatnonzero(~edits.excluded))
        self.names = dataset.schema.categories
        self.annotations = counts_by_split(dataset)  # By split, a count for each of `names`.
        self.photos = Counter(dataset.splits[rows[0]] for rows in dataset.photo_rows)

    @property
    def is_split(self) -> bool:
        """Whether any split has a name."""
        return any(self.annotations)

    def lacks(self, split: str, category: int) -> bool:
        """Returns whether the dataset has this category and the split has none of it."""
        total = sum(counts[category] for counts in self.annotations.values())
        return bool(split and total and not self.annotations[split][category])


class Splitter:
    """Works out split changes that keep together copies, views of one item, and each value of `group_by`."""

    def __init__(
        self,
        edits: DatasetEdits,
        store: FeatureStore,
        group_by: str | None,
        progress: Progress = no_progress,
    ) -> None:
        self._rows = np.flatnonzero(~edits.excluded & (~edits.deleted | edits.is_first))
        self._dataset = dataset = edits.dataset.take(self._rows)
        groups = store.duplicates(dataset.photos, progress)
        self._copies = [[dataset.photo_rows[photo][0] for photo in group.ids] for group in groups]
        self._group_by = group_by

    def remake(self, shares: Mapping[str, float], seed: int) -> tuple[dict[int, Change], str]:
        """Returns the changes, and a sentence if the groups can't give these shares."""
        after = split_again(self._dataset, seed, self._group_by, self._copies, shares)
        return self._moves(after), uneven_split_note(after, self._group_by, shares)

    def leak_moves(self) -> dict[int, Change]:
        return self._moves(without_leaks(self._dataset, self._group_by, self._copies))

    def _moves(self, after: Dataset) -> dict[int, Change]:
        before = self._dataset
        moved = np.unique(before.photo_of[np.array(before.splits) != np.array(after.splits)])
        firsts = (before.photo_rows[photo][0] for photo in moved)
        return {int(self._rows[row]): {SPLIT: after.splits[row]} for row in firsts}
