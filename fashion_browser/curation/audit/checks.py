"""Every check of a dataset, as one ranking with the most suspect label first."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from fashion_browser.curation.audit.findings import CATEGORY_TARGET, NEUTRAL_SCORE, NONE, Kind, ranked
from fashion_browser.curation.audit.labels import inputs, label_check
from fashion_browser.curation.audit.landmark_check import PredictedLandmarks, rank_landmarks
from fashion_browser.curation.audit.photo_check import rank_copies, rank_garmentless
from fashion_browser.curation.audit.report import Audit
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.garments import LabelSchema
from fashion_browser.inference.model import Model
from fashion_browser.library.features.table import FeatureTable
from fashion_browser.library.records import DuplicateGroup
from fashion_browser.progress import Progress, no_progress

_SHOWN_NEIGHBOURS = 10


def audit_dataset(
    dataset: Dataset,
    model: Model,
    table: FeatureTable,
    duplicates: Sequence[DuplicateGroup] = (),
    excluded: np.ndarray | None = None,
    progress: Progress = no_progress,
) -> Audit:
    """Covers the rows that `table` has ready. Rows in the mask `excluded` neither teach nor are judged."""
    included = np.ones(len(dataset), bool) if excluded is None else ~excluded
    rows = np.flatnonzero(table.ready & included)
    all_copies = [group.ids for group in duplicates]
    copies = [kept for group in all_copies if len(kept := group[included[group]]) > 1]
    schema, tags = dataset.schema, _tag_columns(dataset.schema)
    targets = [CATEGORY_TARGET, *(index for index, group in enumerate(schema.groups) if group.exclusive)]
    guesses = {target: label_check.no_guesses(inputs.given_choices(dataset, target)) for target in targets}
    neighbours = np.full((len(dataset), _SHOWN_NEIGHBOURS), NONE, np.int32)
    steps, total = (
        count(1),
        sum(map(label_check.fold_count, targets)) + label_check.ATTRIBUTE_FOLDS * bool(len(tags)) + 2,
    )

    def tick() -> None:
        progress(next(steps), total)

    found = [ranked(Kind.UNREADABLE, sorted(table.errors), 1.0)]
    if len(rows):
        sample = inputs.Sample.of(dataset, model, table, rows, all_copies)
        nearest = sample.neighbours[:, :_SHOWN_NEIGHBOURS]
        neighbours[rows] = np.where(nearest == NONE, NONE, rows[nearest])
        tick()
        for target in targets:
            guesses[target] = label_check.guess_choices(dataset, model, sample, target, tick)
        if len(tags):
            found.append(label_check.rank_tags(dataset, tags, sample, tick))
        found += _from_the_model(dataset, model, table, rows)
    found += (label_check.rank_choices(dataset, guessed, target) for target, guessed in guesses.items())
    found += rank_copies(dataset, table.sizes, copies, guesses, tags)
    seen = PredictedLandmarks.read(dataset, table.sizes, rows, table.features)
    found.append(rank_landmarks(dataset, table.sizes, seen))
    progress(total, total)

    entries = np.concatenate(found)
    entries = entries[included[entries["row"]]]
    entries = entries[np.argsort(-entries["score"], kind="stable")]
    copies_by_row = {row: group for group in copies for row in group.tolist()}
    return Audit(
        dataset, model.schema, table, included, entries, guesses, seen.points, neighbours, copies_by_row
    )


def _from_the_model(
    dataset: Dataset, model: Model, table: FeatureTable, rows: np.ndarray
) -> Iterator[np.ndarray]:
    """Its classifiers may have learned this dataset's labels, so they only speak where there are none."""
    if model.gate:
        pooled = model.card.layout.pooled
        chances = [
            model.gate.probability(table.vectors[at, pooled].astype(np.float32)) for at in inputs.chunks(rows)
        ]
        yield rank_garmentless(dataset, rows, np.concatenate(chances))
    has_labels = (
        (dataset.categories != UNKNOWN).any() or dataset.has_landmarks or (dataset.attributes == 1).any()
    )
    if model.schema.categories and not has_labels:
        for chunk in inputs.chunks(rows):
            scores = model.predict(table.vectors[chunk]).categories
            yield ranked(
                Kind.UNLABELLED, chunk, NEUTRAL_SCORE + 0.4 * scores.max(axis=1), NONE, scores.argmax(axis=1)
            )


def _tag_columns(schema: LabelSchema) -> np.ndarray:
    return np.flatnonzero([not group.exclusive for group in schema.groups for _ in group.values])
