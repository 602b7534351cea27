"""Runs every setting with the same tuning, and keeps each result as it comes."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.metrics import ClassScores
from fashion_browser.errors import CancelledError, TrainingError
from fashion_browser.files import write_atomically
from fashion_browser.jobs.events import Finished
from fashion_browser.jobs.job import ABLATION_FIGURES, ABLATION_PLOT, ABLATION_TABLES, LOSSES
from fashion_browser.training.ablation.plot import long_tail_plot
from fashion_browser.training.ablation.tables import markdown_tables
from fashion_browser.training.ablation.trials import RULES, Setting, Trial, run_trial
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.frozen.features import learn_features
from fashion_browser.training.frozen.maps import plain_examples
from fashion_browser.training.tags.labels import label_counts
from fashion_browser.training.tags.stage import STUDY_RATES, VectorSet
from fashion_browser.training.train import features_for, text_vectors

_WRONG_SHARE = 0.2
_THIRDS = ("head", "middle", "tail")


def settings(has_text: bool) -> list[Setting]:
    priors = (False, True) if has_text else (False,)
    return [
        *(Setting(loss, prior) for prior in priors for loss in LOSSES),
        *(Setting(loss, False, wrong_labels=_WRONG_SHARE) for loss in ("bce", "focal", "cost-sensitive")),
        Setting("cost-sensitive", False, landmark_pooling=False),
        *(Setting(loss, has_text, softmax=True) for loss in ("bce", "cost-sensitive")),
    ]


def ablate(dataset: Dataset, run: Run) -> Finished:
    if run.job.base_model:
        parts, data, _ = features_for(dataset, run)
    else:
        parts, data = learn_features(dataset, run, plain_examples(dataset, dataset.rows_in("test")))
    if not all(len(data.usable(split)) for split in ("train", "val", "test")):
        raise TrainingError(
            "Comparing losses takes labelled train, val and test photos; give each split some."
        )
    text, kept = text_vectors(parts, data, run), run.work / "finished-settings.json"
    results = json.loads(kept.read_bytes()) if run.job.resume and kept.exists() else {}
    plan, progress = settings(text is not None), run.progress("Comparing losses")
    for done, setting in enumerate(plan):
        progress(done, len(plan))
        if setting.key not in results:
            result = _tuned_and_repeated(setting, data, text, run)
            if run.stop_requested.is_set():
                raise CancelledError
            results[setting.key] = result
            write_atomically(kept, json.dumps(results).encode())
    progress(len(plan), len(plan))

    schema = dataset.schema
    report = {
        "dataset": dataset.name,
        "seeds": run.job.repeats,
        "categories": schema.categories,
        "attributes": schema.attributes,
        "training_photos": _training_photos(data).tolist(),
        "results": [results[setting.key] for setting in plan],
    }
    write_atomically(run.job.out / ABLATION_FIGURES, json.dumps(report).encode())
    write_atomically(run.job.out / ABLATION_PLOT, long_tail_plot(report).encode())
    write_atomically(run.job.out / ABLATION_TABLES, markdown_tables(report).encode())
    return Finished(out=run.job.out, has_model=False)


def _tuned_and_repeated(
    setting: Setting, data: VectorSet, text: np.ndarray | None, run: Run
) -> dict[str, Any]:
    """The first seed chooses the learning rate, on validation photos."""
    first, *others = range(run.job.seed, run.job.seed + run.job.repeats)
    tried = {rate: run_trial(setting, rate, first, data, text, run) for rate in STUDY_RATES}
    rate = max(tried, key=lambda rate: tried[rate].validation_f1)
    trials = [tried[rate], *(run_trial(setting, rate, seed, data, text, run) for seed in others)]
    return asdict(setting) | {"learning_rate": rate} | {rule: _summary(trials, rule, data) for rule in RULES}


def _summary(trials: list[Trial], rule: str, data: VectorSet) -> dict[str, Any]:
    """Each figure as [mean, standard deviation] over the seeds, and each label's mean F1."""
    scores = [trial.test[rule] for trial in trials]
    photos, tested = _training_photos(data), scores[0].support > 0
    is_category = np.arange(len(photos)) < len(data.dataset.schema.categories)
    f1 = np.mean([one.f1 for one in scores], axis=0)
    summary: dict[str, Any] = {
        "label_f1": [round(float(value), 4) if seen else None for value, seen in zip(f1, tested, strict=True)]
    }
    for kind, own in (("categories", is_category & tested), ("attributes", ~is_category & tested)):
        if own.any():
            summary[kind] = {name: _spread(scores, own, name) for name in ("precision", "recall", "f1")}
            commonest_first = np.flatnonzero(own)[np.argsort(-photos[own], kind="stable")]
            for third, labels in zip(_THIRDS, np.array_split(commonest_first, len(_THIRDS)), strict=True):
                if len(labels):
                    summary[kind][third] = _spread(scores, np.isin(range(len(photos)), labels), "f1")
    return summary


def _spread(scores: list[ClassScores], among: np.ndarray, figure: str) -> list[float]:
    values = [one.macro(among)[figure] for one in scores]
    return [round(float(np.mean(values)), 4), round(float(np.std(values, ddof=len(values) > 1)), 4)]


def _training_photos(data: VectorSet) -> np.ndarray:
    return label_counts(data.dataset, data.rows[data.usable("train")])[0].int().numpy()
