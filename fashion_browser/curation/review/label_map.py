"""Where each annotation lies on the similarity map."""

import zlib
from collections import Counter

import numpy as np

from fashion_browser.curation.audit.findings import CATEGORY_TARGET
from fashion_browser.curation.audit.labels.inputs import given_choices
from fashion_browser.curation.audit.report import Audit
from fashion_browser.curation.edits.corrections import Corrections
from fashion_browser.curation.edits.saved import dataset_key
from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.desk.map.layout import map_places
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import unit
from fashion_browser.locations import cache_dir
from fashion_browser.progress import Progress, no_progress

_MOST_COLOURS = 14


def annotation_places(
    audit: Audit, model: Model, *, by_box: bool, progress: Progress = no_progress
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that were analysed, and a place for each. No label shapes the map."""
    dataset, table = audit.dataset, audit.table
    boxed = ~np.isnan(dataset.boxes[:, 0])
    rows = np.flatnonzero(table.ready & audit.included & (boxed | (not by_box)))
    if not len(rows):
        return rows, np.zeros((0, 2))
    boxes = np.array([zlib.crc32(box.tobytes()) * by_box for box in dataset.boxes[rows]], np.int64)
    name = zlib.crc32(f"{dataset_key(dataset)} {model.features_key}".encode(errors="surrogatepass"))
    pooled = model.card.layout.pooled
    return rows, map_places(
        table.contents[rows] ^ boxes,
        lambda some: unit(table.vectors[rows[some], pooled].astype(np.float32)),
        cache_dir() / "maps" / f"review-{name:08x}.npy",
        progress=progress,
    )


def label_groups(
    corrections: Corrections, rows: np.ndarray, group: str = ""
) -> tuple[np.ndarray, list[str], tuple[str, ...]]:
    """By category or a one-of-N group: each row's place among the commonest names or -1, those, and all."""
    dataset, schema = corrections.dataset, corrections.dataset.schema
    target = {each.name: at for at, each in enumerate(schema.groups)}.get(group, CATEGORY_TARGET)
    names = schema.categories if target == CATEGORY_TARGET else schema.groups[target].values
    given = given_choices(dataset, target)[rows]
    shown = [code for code, _ in Counter(given[given != UNKNOWN].tolist()).most_common(_MOST_COLOURS)]
    places = np.full(len(names) + 1, -1)
    places[shown] = range(len(shown))
    return places[given], [names[code] for code in shown], names
