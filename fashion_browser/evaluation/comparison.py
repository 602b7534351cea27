"""Compares training runs on the same held-out photos: what the later one mended and broke."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fashion_browser.curation.training import without_parts
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.report import Accepted, ClassReport
from fashion_browser.errors import DatasetError
from fashion_browser.evaluation.answers import choose_photos, collect_answers
from fashion_browser.inference.card import ModelCard
from fashion_browser.inference.model import Model
from fashion_browser.inference.store import StoredModel
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _
from fashion_browser.wording import comma_list

_SIGNIFICANCE = 0.05


class LabelChange(NamedTuple):
    name: str
    group: str  # Empty for a category.
    photos: int
    f1_before: float
    f1_after: float
    mended: np.ndarray  # Rows of the dataset. For a category, those that have it.
    broken: np.ndarray


@dataclass(frozen=True, eq=False)
class RunComparison:
    """Two runs, judged by the categories that both know or, if there are none, by the attributes."""

    models: tuple[Model, Model]  # Before and after.
    reports: tuple[ClassReport, ClassReport]
    labels: list[LabelChange]
    right: tuple[float, float]  # The share of answers.
    gains: np.ndarray  # For each row, how many more answers are right now.
    notes: list[str]

    @property
    def dataset(self) -> Dataset:
        return self.reports[1].dataset

    @property
    def mended(self) -> np.ndarray:
        return np.flatnonzero(self.gains > 0)

    @property
    def broken(self) -> np.ndarray:
        return np.flatnonzero(self.gains < 0)

    @property
    def p_value(self) -> float:
        """Returns a sign test's p-value. A photo counts once, since its boxes are right or wrong together."""
        from scipy.stats import binomtest

        net = np.bincount(self.dataset.photo_of, self.gains)
        return float(binomtest(int((net > 0).sum()), np.count_nonzero(net)).pvalue) if net.any() else 1.0

    @property
    def verdict(self) -> str:
        """Returns "better", "worse" or "noise"."""
        if self.p_value >= _SIGNIFICANCE:
            return "noise"
        return "better" if np.sign(np.bincount(self.dataset.photo_of, self.gains)).sum() > 0 else "worse"

    @property
    def sentence(self) -> str:
        if (verdict := self.verdict) == "better":
            text = _("The later run is better, by more than noise: {after:.1%} right, against {before:.1%}.")
        elif verdict == "worse":
            text = _("The later run is worse, by more than noise: {after:.1%} right, against {before:.1%}.")
        else:
            text = _("The difference could be noise: {after:.1%} right, against {before:.1%} before.")
        return text.format(before=self.right[0], after=self.right[1])

    def answers(self, row: int) -> list[str]:
        """Returns the category that each model gave a row, or "" for a model that has no categories."""
        return [(*report.names, "")[report.predicted[row]] for report in self.reports]

    def to_json(self) -> dict[str, Any]:
        dataset = self.dataset

        def photo(row: int) -> dict[str, Any]:
            before, after = self.answers(row)
            given = {"path": str(dataset.paths[row]), "box": dataset.box(row), "label": dataset.category(row)}
            return given | {"before": before, "after": after}

        def run(model: Model, right: float) -> dict[str, Any]:
            training = model.card.training.model_dump(include={"fingerprint", "settings"})
            return {"name": model.card.name, "right": right} | training

        return {
            "before": run(self.models[0], self.right[0]),
            "after": run(self.models[1], self.right[1]),
            "photos": len(dataset.photos),
            "verdict": self.verdict,
            "p_value": self.p_value,
            "classes": [
                label._asdict() | {"mended": len(label.mended), "broken": len(label.broken)}
                for label in self.labels
            ],
            "mended": list(map(photo, self.mended)),
            "broken": list(map(photo, self.broken)),
            "notes": self.notes,
        }


def compare_runs(
    dataset: Dataset,
    before: Model,
    after: Model,
    store: FeatureStore,
    split: str | None = None,
    *,
    group_by: str | None = None,
    boxes: bool = False,
    accepted: Accepted | None = None,
    progress: Progress = no_progress,
) -> RunComparison:
    """Compares two models on the photos that neither learned from."""
    chosen = choose_photos(without_parts(dataset), after, store, split, group_by, also=before)
    later = collect_answers(chosen.dataset, after, store, progress, boxes)
    earlier = collect_answers(later.dataset, before, store, progress, boxes)
    if earlier.failed:
        later = collect_answers(earlier.dataset, after, store, progress, boxes)
    return compare_reports((before, after), (earlier.report(accepted), later.report(accepted)), chosen.notes)


def compare_reports(
    models: tuple[Model, Model], reports: tuple[ClassReport, ClassReport], notes: list[str]
) -> RunComparison:
    dataset, labels = reports[1].dataset, []
    schema = dataset.schema
    pairs = zip(schema.attributes, schema.attribute_groups, strict=True)
    columns = {pair: column for column, pair in enumerate(pairs)}
    # By whether the label is a category: for each row, the answers asked for, and each model's right ones.
    totals = {is_category: np.zeros((3, len(dataset)), int) for is_category in (True, False)}
    for label, now in reports[1].rows.items():
        if (then := reports[0].rows.get(label)) is None:
            continue
        if now.group:
            given = dataset.attributes[:, column := columns[label]]
            asked, right = given != UNKNOWN, [report.present[:, column] == given for report in reports]
        else:
            asked = dataset.categories == schema.categories.index(now.name)
            right = [asked & (report.predicted == dataset.categories) for report in reports]
        totals[not now.group] += [asked, *right]
        mended, broken = np.flatnonzero(right[1] & ~right[0]), np.flatnonzero(right[0] & ~right[1])
        labels.append(LabelChange(now.name, now.group, now.photos, then.f1, now.f1, mended, broken))
    if not labels:
        raise DatasetError(
            _("These photos have no label that both models know; choose two runs on one dataset.")
        )
    asked, earlier, later = totals[bool(totals[True].any())]
    shares = float(earlier.sum() / asked.sum()), float(later.sum() / asked.sum())
    notes = [*notes, *dict.fromkeys([*reports[0].notes, *reports[1].notes])]
    return RunComparison(models, reports, labels, shares, later - earlier, notes)


def likeliest_pair(
    models: Sequence[StoredModel], dataset_name: str, latest: StoredModel | None
) -> tuple[int, int]:
    """Returns the indices of the dataset's previous and latest runs. `models` is oldest first."""
    cards, folders = [model.card for model in models], [model.folder for model in models]
    runs = [index for index, card in enumerate(cards) if card and dataset_name in card.training.data[-1:]]
    after = runs[-1] if runs else len(models) - 1
    if latest and latest.folder in folders:
        after = folders.index(latest.folder)
    others = set(runs) - {after} or set(range(len(models))) - {after}
    return max(others, default=after), after


def differences(before: ModelCard, after: ModelCard) -> list[str]:
    """Returns sentences on how two runs' data and settings differed, if both recorded them."""
    old, new = before.training, after.training
    if not (old.fingerprint and new.fingerprint):
        return []
    if old.fingerprint == new.fingerprint:
        data = _("Both had the same photos, labels and split.")
    else:
        data = _("Their photos, labels or splits differed.")
    changes = [
        f"{name.replace('_', '-')} {_setting_text(old.settings.get(name))} → {_setting_text(value)}"
        for name, value in new.settings.items()
        if value != old.settings.get(name)
    ]
    if changes:
        return [data, _("Settings that changed: {changes}.", changes=comma_list(changes))]
    return [data, _("Their settings were the same.")]


def _setting_text(setting: object) -> str:
    if isinstance(setting, bool):
        return _("on") if setting else _("off")
    return _("automatic") if setting is None else str(setting)
