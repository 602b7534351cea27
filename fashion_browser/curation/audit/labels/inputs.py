"""What the audit's classifiers read. No category or attribute of the dataset shapes the looks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from fashion_browser.curation.audit.findings import CATEGORY_TARGET
from fashion_browser.curation.audit.labels.neighbours import nearest_unrelated
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.related import related_photos
from fashion_browser.garments import display_name
from fashion_browser.inference.card import VectorLayout
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip.text import text_encoder
from fashion_browser.inference.spaces import unit
from fashion_browser.library.features.table import FeatureTable

_DIMENSIONS = 256
_SAMPLE = 6000
_CHUNK = 8192
_BLOCK_WEIGHTS = {"pooled": 1.0, "garment": 0.6, "parts": 0.6, "presence": 0.3, "colour": 0.15}
_BOX_WEIGHT = 0.15
_LABEL_WEIGHT = 0.4
_MOST_HINTS = 64
_RESTATES = 0.97
_PRIOR_WEIGHT = 50
_NEARLY_ALL = 0.85
_MOST_NAMES, _MOST_VALUES = 150, 24  # The text encoder takes a fifth of a second for each.


@dataclass(frozen=True, eq=False)
class Sample:
    """The photos that can be judged. Every array but `vectors` has a line for each of `rows`."""

    rows: np.ndarray
    vectors: np.ndarray  # As stored, for the whole dataset.
    families: np.ndarray  # A family stays in one fold.
    inputs: np.ndarray
    neighbours: np.ndarray  # Positions in `rows`.

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        model: Model,
        table: FeatureTable,
        rows: np.ndarray,
        copies: Iterable[np.ndarray],
    ) -> "Sample":
        looks, families = (
            _looks(table.vectors, rows, model.card.layout),
            related_photos(dataset, copies)[rows],
        )
        inputs = np.hstack([looks, _box_hints(dataset.boxes[rows], table.sizes[rows])])
        return cls(rows, table.vectors, families, inputs, nearest_unrelated(looks, families))


def choice_targets(dataset: Dataset) -> list[int]:
    """The category, the one-of-N groups, and those of which nearly every photo has exactly one value."""
    targets = [CATEGORY_TARGET]
    for index, (group, columns) in enumerate(
        zip(dataset.schema.groups, dataset.schema.group_columns, strict=True)
    ):
        flags = _sampled(dataset.attributes[:, columns])
        held = (flags == 1).sum(axis=1)[(flags != UNKNOWN).any(axis=1)]
        if group.exclusive or (len(group.values) > 2 and (held == 1).sum() > _NEARLY_ALL * len(held)):
            targets.append(index)
    return targets


def given_choices(dataset: Dataset, target: int) -> np.ndarray:
    if target == CATEGORY_TARGET:
        return dataset.categories
    held = dataset.attributes[:, dataset.schema.group_columns[target]] == 1
    return np.where(held.sum(axis=1) == 1, held.argmax(axis=1), UNKNOWN)


def _looks(vectors: np.ndarray, rows: np.ndarray, layout: VectorLayout) -> np.ndarray:
    """The stored vectors of `rows` along their main axes, with a total variance of about 1."""
    sample = vectors[_sampled(rows)].astype(np.float32)
    centre, scale = sample.mean(axis=0), np.zeros(layout.size, np.float32)
    for name, weight in _BLOCK_WEIGHTS.items():
        block = getattr(layout, name)
        scale[block] = weight / max(np.sqrt(sample[:, block].var(axis=0).sum()), 1e-3)
    sample = (sample - centre) * scale
    if len(sample) < layout.size:
        axes = np.linalg.svd(sample, full_matrices=False)[2][:_DIMENSIONS].T
    else:
        axes = np.linalg.eigh(sample.T @ sample)[1][:, ::-1][:, :_DIMENSIONS]
    axes = axes * scale[:, None] / max(np.sqrt((sample @ axes).var(axis=0).sum()), 1e-3)
    return np.concatenate([(vectors[chunk] - centre) @ axes for chunk in chunks(rows)])


def _box_hints(boxes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """In a photo of an outfit, only the box tells which garment the labels are about."""
    edges = np.clip(boxes / np.tile(np.maximum(sizes, 1), 2), 0, 1)
    width, height = (np.maximum(edges[:, 2:] - edges[:, :2], 0.01)).T
    shape = np.log(height * sizes[:, 1] / (width * sizes[:, 0]))
    hints = np.ma.masked_invalid(np.column_stack([edges, height, shape]))
    standard = (hints - hints.mean(axis=0)) / np.ma.maximum(hints.std(axis=0), 0.05)
    return (_BOX_WEIGHT * standard).filled(0).astype(np.float32)


def label_hints(dataset: Dataset, rows: np.ndarray, columns: slice | None) -> np.ndarray:
    """Other labels, as evidence about these attributes or else the category: trousers have no sleeves."""
    sample = _sampled(rows)
    counts = (dataset.attributes[sample] == 1).sum(axis=0)
    if columns:
        counts[columns] = 0
    flags = dataset.attributes[np.ix_(rows, _commonest(counts))]
    if columns:
        categories = dataset.categories[rows, None]
        common = _commonest(np.bincount(categories[categories != UNKNOWN]))
        flags = np.hstack([flags, np.where(categories == UNKNOWN, UNKNOWN, categories == common)])
    known, present = flags != UNKNOWN, flags == 1
    hints = ((present - present.sum(axis=0) / np.maximum(known.sum(axis=0), 1)) * known).astype(np.float32)

    # A label that merely repeats the one in question would let it vouch for itself.
    given = dataset.categories[sample]
    one_hot = dataset.attributes[sample, columns] == 1 if columns else given[:, None] == np.unique(given)
    values = one_hot - one_hot.mean(axis=0, dtype=np.float32)
    likeness = np.abs(unit(_sampled(hints).T) @ unit(values.T).T).max(axis=1)
    return _LABEL_WEIGHT * hints[:, likeness < _RESTATES]


def zero_shot_prior(model: Model, sample: Sample, names: Sequence[str], group: str = "") -> np.ndarray | None:
    """Logits from the names alone, of categories or a group's values, where there is a text encoder."""
    if (
        not (model.has_text and 1 < len(names) <= (_MOST_VALUES if group else _MOST_NAMES))
        or model.needs_download
    ):
        return None
    subject = f"garment, {display_name(group)}: " if group else ""
    prompts = [f"a fashion photo of a {subject}{display_name(name)}".lower() for name in names]
    texts, pooled = (
        np.array([_encoded(each, model.backbone_dir) for each in prompts]),
        model.card.layout.pooled,
    )
    cosines = np.concatenate(
        [unit(sample.vectors[chunk, pooled].astype(np.float32)) @ texts.T for chunk in chunks(sample.rows)]
    )
    return _PRIOR_WEIGHT * (cosines - cosines.mean(axis=1, keepdims=True))


@lru_cache(maxsize=1024)
def _encoded(prompt: str, backbone_dir: Path | None) -> np.ndarray:
    return text_encoder(backbone_dir).encode([prompt])[0]


def _commonest(counts: np.ndarray) -> np.ndarray:
    return np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_HINTS)]


def _sampled(values: np.ndarray) -> np.ndarray:
    return values[:: -(-len(values) // _SAMPLE)]


def chunks(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(_CHUNK, len(rows), _CHUNK))
