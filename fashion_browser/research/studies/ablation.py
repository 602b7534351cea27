"""The paper's Tables 1 and 2: classifiers that differ in one thing, trained on the same stored vectors."""

import json
import math
from dataclasses import asdict, dataclass, replace
from html import escape
from typing import Any, NamedTuple

import numpy as np
import torch

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.metrics import ClassScores, flag_scores, group_labels
from fashion_browser.errors import TrainingError
from fashion_browser.files import write_atomically
from fashion_browser.jobs import job
from fashion_browser.research.markdown import markdown_table
from fashion_browser.training import tags
from fashion_browser.training.fitting import Run
from fashion_browser.training.frozen import learn_features, plain_examples
from fashion_browser.training.train import features_for, text_vectors

# How scores become decisions: at 0.5, at thresholds tuned on validation photos, or the best of each group.
_RULES = {"fixed": "threshold 0.5", "tuned": "tuned thresholds", "best": "best of each group"}


@dataclass(frozen=True)
class Variant:
    loss: job.LossName
    text_prior: bool
    softmax: bool = False
    landmark_pooling: bool = True
    wrong_labels: float = 0  # The share of training labels that are replaced.

    @property
    def key(self) -> str:
        return " ".join(map(str, asdict(self).values()))


class Trial(NamedTuple):
    validation_f1: float
    test: dict[str, ClassScores]  # By rule, over the categories and then the attributes.


def _run_trial(
    variant: Variant, rate: float, seed: int, data: tags.VectorSet, text: np.ndarray | None, run: Run
) -> Trial:
    """Trains and scores one variant, at one learning rate and seed."""
    noisy = with_wrong_labels(data, variant.wrong_labels, seed)
    shape = tags.ClassifierShape(softmax=variant.softmax)
    if not variant.landmark_pooling:
        shape = replace(shape, garment_gain=0, part_gain=0)
    run = run.changed(loss=variant.loss, seed=seed, epochs=run.job.epochs or tags.STUDY_EPOCHS).quiet()
    # Every loss gets its last epoch: choosing one by accuracy would favour the unweighted ones.
    classifier = tags.trained_classifier(noisy, shape, text if variant.text_prior else None, run, rate)

    splits = [data.usable(split) for split in ("val", "test")]
    scores = [classifier.probabilities(data.logits(classifier, split)).numpy() for split in splits]
    targets = [data.targets(split).numpy() for split in splits]
    thresholds = tags.best_thresholds(torch.from_numpy(scores[0]), torch.from_numpy(targets[0])).numpy()
    val, test = (
        {rule: flag_scores(truth, _decide(rule, split, thresholds, data)) for rule in _RULES}
        for split, truth in zip(scores, targets, strict=True)
    )
    return Trial(float(np.mean([val[rule].macro()["f1"] for rule in _RULES])), test)


def with_wrong_labels(data: tags.VectorSet, share: float, seed: int) -> tags.VectorSet:
    """Gives that share of the training photos another value in each group, chosen evenly."""
    if not share:
        return data
    rng, dataset = np.random.default_rng(seed), data.dataset
    train = dataset.rows_in("train")
    categories, attributes = dataset.categories.copy(), dataset.attributes.copy()

    def spoilt(labels: np.ndarray) -> np.ndarray:
        used = np.unique(labels[labels != UNKNOWN])
        if len(used) < 2:
            return labels
        others = used[(np.searchsorted(used, labels) + rng.integers(1, len(used), len(labels))) % len(used)]
        return np.where((rng.random(len(labels)) < share) & (labels != UNKNOWN), others, labels)

    categories[train] = spoilt(categories[train])
    for group, columns in zip(dataset.schema.groups, dataset.schema.group_columns, strict=True):
        if group.exclusive:
            labels = spoilt(group_labels(attributes[train, columns]))[:, None]
            one_hot = labels == range(len(group.values))
            attributes[train, columns] = np.where(labels == UNKNOWN, UNKNOWN, one_hot)
        else:  # Flipping so many values would bury every true one, so photos trade their tags.
            traded = train[rng.random(len(train)) < share]
            attributes[traded, columns] = attributes[rng.permutation(traded), columns]
    return replace(data, dataset=replace(dataset, categories=categories, attributes=attributes))


def _decide(rule: str, scores: np.ndarray, thresholds: np.ndarray, data: tags.VectorSet) -> np.ndarray:
    present = scores >= (thresholds if rule == "tuned" else 0.5)
    if rule == "best":
        for columns in tags.one_of_n_columns(data.dataset.schema).values():
            best = scores[:, columns].argmax(axis=1)
            present[:, columns] = best[:, None] == range(columns.stop - columns.start)
    return present


_OVERALL = ("precision", "recall", "f1")
_THIRDS = ("head", "middle", "tail")
_FIGURES = _OVERALL + _THIRDS


def _tables(report: dict[str, Any]) -> str:
    sections = [
        f"Macro test scores in percent, as mean ± standard deviation over {report['seeds']} seeds.\n"
        "Head, middle and tail are the F1 of each third of the labels, commonest in training first.\n"
        "Outputs are sigmoids unless a row says softmax.\n"
    ]
    header = ["loss", "text prior", *(figure.replace("f1", "F1") for figure in _FIGURES)]
    for kind in ("categories", "attributes"):
        for rule, title in _RULES.items():
            if results := [result for result in report["results"] if kind in result[rule]]:
                rows = [_row(result, result[rule][kind]) for result in results]
                sections.append(f"## {kind.capitalize()}: {title}\n")
                sections.append(markdown_table([header, *rows]))
    return "\n".join(sections)


def _row(result: dict[str, Any], figures: dict[str, list[float]]) -> list[str]:
    remarks = [
        "softmax" if result["softmax"] else "",
        "" if result["landmark_pooling"] else "no landmark pooling",
        f"{result['wrong_labels']:.0%} wrong labels" if result["wrong_labels"] else "",
    ]
    name = ", ".join(filter(None, [f"`{result['loss']}`", *remarks]))
    cells = (
        "{:.1f} ± {:.1f}".format(*(100 * value for value in figures[figure])) if figure in figures else ""
        for figure in _FIGURES
    )
    return [name, "yes" if result["text_prior"] else "no", *cells]


_WRONG_SHARE = 0.2


def _variants(has_text: bool) -> list[Variant]:
    priors = (False, True) if has_text else (False,)
    return [
        *(Variant(loss, prior) for prior in priors for loss in job.LOSSES),
        *(Variant(loss, False, wrong_labels=_WRONG_SHARE) for loss in ("bce", "focal", "cost-sensitive")),
        Variant("cost-sensitive", False, landmark_pooling=False),
        *(Variant(loss, has_text, softmax=True) for loss in ("bce", "cost-sensitive")),
    ]


def ablate(dataset: Dataset, run: Run) -> job.Finished:
    """Runs every variant with the same tuning, keeping each result as it comes, and writes the tables."""
    if run.job.vectors:
        draft, data, _ = features_for(dataset, run)
    else:
        draft, data = learn_features(dataset, run, plain_examples(dataset, dataset.rows_in("test")))
    if not all(len(data.usable(split)) for split in ("train", "val", "test")):
        raise TrainingError(
            "Comparing losses takes labelled train, val and test photos; give each split some."
        )
    text, saved = text_vectors(draft, data, run), run.work / "finished-settings.json"
    results = json.loads(saved.read_bytes()) if run.job.resume and saved.exists() else {}
    plan, progress = _variants(text is not None), run.progress("Comparing losses")
    for done, variant in enumerate(plan):
        progress(done, len(plan))
        if variant.key not in results:
            results[variant.key] = _tuned_and_repeated(variant, data, text, run)
            write_atomically(saved, json.dumps(results).encode())
    progress(len(plan), len(plan))

    schema = dataset.schema
    report = {
        "dataset": dataset.name,
        "seeds": run.job.repeats,
        "categories": schema.categories,
        "attributes": schema.attributes,
        "training_photos": data.train_counts()[0].int().tolist(),
        "results": [results[variant.key] for variant in plan],
    }
    write_atomically(run.job.out / job.ABLATION_FIGURES, json.dumps(report).encode())
    write_atomically(run.job.out / job.ABLATION_PLOT, _long_tail_plot(report).encode())
    write_atomically(run.job.out / job.ABLATION_TABLES, _tables(report).encode())
    return job.Finished(out=run.job.out, has_model=False)


def _tuned_and_repeated(
    variant: Variant, data: tags.VectorSet, text: np.ndarray | None, run: Run
) -> dict[str, Any]:
    """Chooses the learning rate with the first seed, on validation photos, and repeats with the others."""
    first, *others = range(run.job.seed, run.job.seed + run.job.repeats)
    tried = {rate: _run_trial(variant, rate, first, data, text, run) for rate in tags.STUDY_RATES}
    rate = max(tried, key=lambda rate: tried[rate].validation_f1)
    trials = [tried[rate], *(_run_trial(variant, rate, seed, data, text, run) for seed in others)]
    return asdict(variant) | {"learning_rate": rate} | {rule: _summary(trials, rule, data) for rule in _RULES}


def _summary(trials: list[Trial], rule: str, data: tags.VectorSet) -> dict[str, Any]:
    """Returns each figure as [mean, standard deviation] over the seeds, and each label's mean F1."""
    scores = [trial.test[rule] for trial in trials]
    photos, tested = data.train_counts()[0].int().numpy(), scores[0].support > 0
    is_category = np.arange(len(photos)) < len(data.dataset.schema.categories)
    f1 = np.mean([of_seed.f1 for of_seed in scores], axis=0)
    label_f1 = [round(float(f1[label]), 4) if tested[label] else None for label in range(len(f1))]
    summary: dict[str, Any] = {"label_f1": label_f1}
    for kind, mask in (("categories", is_category & tested), ("attributes", ~is_category & tested)):
        if mask.any():
            summary[kind] = {name: _spread(scores, mask, name) for name in _OVERALL}
            commonest_first = np.flatnonzero(mask)[np.argsort(-photos[mask], kind="stable")]
            for third, labels in zip(_THIRDS, np.array_split(commonest_first, len(_THIRDS)), strict=True):
                if len(labels):
                    summary[kind][third] = _spread(scores, np.isin(range(len(photos)), labels), "f1")
    return summary


def _spread(scores: list[ClassScores], among: np.ndarray, figure: str) -> list[float]:
    values = [of_seed.macro(among)[figure] for of_seed in scores]
    return [round(float(np.mean(values)), 4), round(float(np.std(values, ddof=len(values) > 1)), 4)]


_LEFT, _STEP, _PANEL = 56, 22, 130
_BARS_BASE, _F1_BASE = 160, 330
_MOST_LABELS = 60
_LINES = (
    ("bce", False, "#8a8f98"),
    ("cost-sensitive", False, "#2f6fde"),
    ("cost-sensitive", True, "#d9622b"),
)


def _long_tail_plot(report: dict[str, Any]) -> str:
    """Returns an SVG of F1 along the long tail of the categories or, if there are none, the attributes."""
    names, photos = report["categories"] or report["attributes"], report["training_photos"]
    order = sorted((label for label in range(len(names)) if photos[label]), key=lambda label: -photos[label])
    order = order[:: math.ceil(len(order) / _MOST_LABELS)]
    places = {label: _LEFT + _STEP * (place + 0.5) for place, label in enumerate(order)}
    width, decades = max(_LEFT + _STEP * len(order) + 20, 760), math.ceil(math.log10(max(photos) + 1))

    def height(count: float) -> float:
        return 4 + (_PANEL - 4) * math.log10(count) / decades

    legend_y = _F1_BASE - _PANEL - 12
    marks = [_text(_LEFT, 18, "Training photos"), _text(_LEFT, legend_y, "Test F1, threshold 0.5")]
    marks += [_rule(_BARS_BASE - height(10**power), f"{10**power:,}", width) for power in range(decades + 1)]
    marks += [_rule(_F1_BASE - _PANEL * share, f"{share:.0%}", width) for share in (0, 0.5, 1)]
    for label, x in places.items():
        bar = height(photos[label])
        marks.append(
            f'<rect x="{x - 8}" y="{_BARS_BASE - bar:.1f}" width="16" height="{bar:.1f}" fill="#b9c3d4"/>'
        )
        turned = f'text-anchor="end" transform="rotate(-60 {x + 4} {_F1_BASE + 14})"'
        marks.append(_text(x + 4, _F1_BASE + 14, names[label], turned))
    for number, (loss, prior, colour) in enumerate(_LINES):
        matching = (row for row in report["results"] if (row["loss"], row["text_prior"]) == (loss, prior))
        if result := next(matching, None):
            title = f"● {loss}{' with the text prior' * prior}"
            marks.append(_text(_LEFT + 190 + 60 * number**1.7, legend_y, title, f'fill="{colour}"'))
            for label, x in places.items():
                if (f1 := result["fixed"]["label_f1"][label]) is not None:
                    cx, cy = x + 4 * (number - 1), _F1_BASE - _PANEL * f1
                    marks.append(f'<circle cx="{cx:.0f}" cy="{cy:.1f}" r="3.2" fill="{colour}"/>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} 420" font-family="sans-serif" '
        f'font-size="12" fill="#333">\n<rect width="{width}" height="420" fill="#fff"/>\n'
        + "\n".join(marks)
        + "\n</svg>\n"
    )


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def _rule(y: float, label: str, width: int) -> str:
    line = f'<path d="M{_LEFT} {y:.1f}H{width - 20}" stroke="#e2e4e8"/>'
    return line + _text(_LEFT - 6, y + 4, label, 'text-anchor="end"')
