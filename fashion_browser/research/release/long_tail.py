"""The paper's loss against others, on the vocabulary's long tail. docs/paper.md has the table."""

from collections.abc import Sequence

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.datasets.metrics import flag_scores, mean
from fashion_browser.inference.model import Model
from fashion_browser.inference.store import default_model_dir
from fashion_browser.jobs.job import LossName
from fashion_browser.research.release.tag_data import applying, default_data
from fashion_browser.research.release.vocabulary_tags import DEFAULT, trained
from fashion_browser.research.vocabulary_data import SCHEMA
from fashion_browser.research.vocabulary_scores import LEAST_PHOTOS
from fashion_browser.training.fitting import Run
from fashion_browser.training.tags import best_thresholds

_LOSSES: dict[LossName, str] = {"bce": "`bce`", "focal": "`focal`", "cost-sensitive": "w1 + w2"}


def loss_rows(run: Run) -> list[Sequence[object]]:
    """Trains on the train splits with each loss, and scores the attributes of the test splits' photos."""
    data = default_data(Model(default_model_dir()), run, ("train", "val", "test"))
    dataset, count = data.dataset, len(SCHEMA.categories)
    splits, first_views = np.array(dataset.splits), np.unique(data.rows, return_index=True)[1]
    val, test = (first_views[splits[data.rows[first_views]] == split] for split in ("val", "test"))
    dataset_truth = np.where(applying(dataset), dataset.attributes, UNKNOWN)
    truth, photos = dataset_truth[data.rows[test]], (dataset_truth[splits == "train"] == 1).sum(axis=0)
    scored = np.flatnonzero((truth == 1).sum(axis=0) >= LEAST_PHOTOS)
    thirds = np.array_split(scored[np.argsort(-photos[scored], kind="stable")], 3)
    rows: list[Sequence[object]] = [
        ["loss", "precision", "recall", "F1", "head", "middle", "tail", "tuned"],
        ["attributes", "", "", len(scored), *map(len, thirds), ""],
        ["training photos, median", "", "", "", *(int(np.median(photos[third])) for third in thirds), ""],
    ]
    for loss, title in _LOSSES.items():
        classifier = trained(data, splits == "train", DEFAULT, run, loss)
        on_val, on_test = (data.logits(classifier, views)[:, count:].sigmoid() for views in (val, test))
        thresholds = best_thresholds(on_val, on_val.new_tensor(dataset_truth[data.rows[val]]))
        plain, tuned = (flag_scores(truth, (on_test >= least).numpy()) for least in (0.5, thresholds))
        overall = (mean(values[scored]) for values in (plain.precision, plain.recall, plain.f1))
        rows.append([title, *overall, *(mean(plain.f1[third]) for third in thirds), mean(tuned.f1[scored])])
    return rows
