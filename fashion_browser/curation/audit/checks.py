"""Every check of a dataset, as one ranking with the most suspect label first."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from fashion_browser.curation.annotation_features import has_several_boxes
from fashion_browser.curation.audit.box_check import BoxCheck, Pieces, rank_doubled
from fashion_browser.curation.audit.findings import CATEGORY_TARGET, NONE, Fault, ranked
from fashion_browser.curation.audit.labels import inputs, label_check
from fashion_browser.curation.audit.labels.tag_check import rank_tags
from fashion_browser.curation.audit.landmark_check import Look, PredictedLandmarks, rank_landmarks
from fashion_browser.curation.audit.photo_check import counterparts, rank_copies, rank_garmentless
from fashion_browser.curation.audit.report import Audit
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.garments import Box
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
    pieces: Pieces | None = None,
    look: Look | None = None,
) -> Audit:
    """Covers the rows that `table` has ready. Rows in the mask `excluded` neither teach nor are judged."""
    included = np.ones(len(dataset), bool) if excluded is None else ~excluded
    several, pieces = has_several_boxes(dataset), pieces or {}
    # Among boxes, a bare row is no garment to put a name to, and a pocket is none either.
    labelled = included & ~((dataset.bare | dataset.is_part) if several else np.zeros_like(included))
    rows = np.flatnonzero(table.ready & labelled)
    all_copies = [group.ids for group in duplicates]
    copies = counterparts(dataset, table.sizes, [group[included[group]] for group in all_copies], several)
    targets = inputs.choice_targets(dataset)
    others = [at for at in range(len(dataset.schema.groups)) if at not in targets]
    tags = np.flatnonzero(
        [at not in targets for at, group in enumerate(dataset.schema.groups) for _ in group.values]
    )
    guesses = {target: label_check.no_guesses(inputs.given_choices(dataset, target)) for target in targets}
    neighbours = np.full((len(dataset), _SHOWN_NEIGHBOURS), NONE, np.int32)
    steps = count(1)
    total = sum(map(label_check.fold_count, targets)) + label_check.ATTRIBUTE_FOLDS * len(others) + 2

    def tick() -> None:
        progress(next(steps), total)

    firsts = {int(dataset.photo_rows[dataset.photo_of[row]][0]) for row in table.errors}
    found = [
        ranked(
            Fault.UNREADABLE, sorted(row for row in firsts if not table.sizes[row].any() or not several), 1.0
        )
    ]
    if len(rows):
        sample = inputs.Sample.of(dataset, model, table, rows, all_copies)
        nearest = sample.neighbours[:, :_SHOWN_NEIGHBOURS]
        neighbours[rows] = np.where(nearest == NONE, NONE, rows[nearest])
        tick()
        for target in targets:
            guesses[target] = label_check.guess_choices(dataset, model, sample, target, tick)
        found += (rank_tags(dataset, model, target, sample, tick) for target in others)
        if not several:
            found += _from_the_model(dataset, model, table, rows)
    found += (label_check.rank_choices(dataset, guessed, target) for target, guessed in guesses.items())
    found += rank_copies(dataset, table.sizes, copies, guesses, tags, several)
    doubled = list(rank_doubled(dataset, labelled, pieces))
    pooled, doubt = table.vectors[:, model.card.layout.pooled], guesses[CATEGORY_TARGET].suspicion
    boxes = BoxCheck(dataset, included & ~dataset.is_part, pieces, pooled, doubt)
    found += (*doubled, boxes.rank({int(entry["row"][0]) for entry in doubled}))
    seen = PredictedLandmarks.read(
        dataset, table.sizes, rows, look or (lambda row: (table.features(row), Box(0, 0, 1, 1)))
    )
    found.append(rank_landmarks(dataset, table.sizes, seen))
    progress(total, total)

    entries = np.concatenate(found)
    entries = _deletions_first(entries[included[entries["row"]]], len(dataset))
    entries = entries[np.argsort(-entries["score"], kind="stable")]
    return Audit(
        dataset, model.schema, table, included, entries, guesses, seen.points, neighbours, copies, pieces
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
    has_labels = (dataset.categories >= 0).any() or dataset.has_landmarks or (dataset.attributes == 1).any()
    if model.schema.categories and not has_labels:
        for chunk in inputs.chunks(rows):
            scores = model.predict(table.vectors[chunk]).categories
            yield ranked(Fault.UNLABELLED, chunk, scores.max(axis=1), NONE, scores.argmax(axis=1), blank=True)


def _deletions_first(entries: np.ndarray, count: int) -> np.ndarray:
    """A box that is probably on nothing needs deleting, not another name."""
    empty, doubt = entries[entries["fault"] == Fault.EMPTY_BOX], np.zeros(count)
    doubt[empty["row"]] = empty["score"]
    labels = np.isin(entries["fault"], (Fault.CHOICE, Fault.TAG, Fault.TAG_SWAP)) & (
        doubt[entries["row"]] > 0.3
    )
    entries["score"][labels] = np.minimum(entries["score"][labels], doubt[entries["row"][labels]] - 0.01)
    return entries
