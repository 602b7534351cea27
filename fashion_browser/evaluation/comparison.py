"""Two runs on the same held-out photos: what the later one mended and broke, and whether that is noise."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fashion_browser.curation.training import without_parts
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.errors import DatasetError
from fashion_browser.evaluation.answers import collect_answers
from fashion_browser.evaluation.classes import ClassReport, report_on
from fashion_browser.evaluation.held_out import choose_photos
from fashion_browser.evaluation.matching import Accepted, match_categories
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _

_NOISE = 0.05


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
    """It is judged by the categories that both models know or, where there are none, by the attributes."""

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
        """Of a sign test. A photo counts once, since its boxes tend to go right or wrong together."""
        from scipy.stats import binomtest

        net = np.bincount(self.dataset.photo_of, self.gains)
        return float(binomtest(int((net > 0).sum()), np.count_nonzero(net)).pvalue) if net.any() else 1.0

    @property
    def verdict(self) -> str:
        """ "better", "worse" or "noise"."""
        if self.p_value >= _NOISE:
            return "noise"
        return "better" if np.sign(np.bincount(self.dataset.photo_of, self.gains)).sum() > 0 else "worse"

    @property
    def sentence(self) -> str:
        sentences = {
            "better": _(
                "The later run is better, by more than noise: {after:.1%} right, against {before:.1%}."
            ),
            "worse": _(
                "The later run is worse, by more than noise: {after:.1%} right, against {before:.1%}."
            ),
            "noise": _("The difference could be noise: {after:.1%} right, against {before:.1%} before."),
        }
        return sentences[self.verdict].format(before=self.right[0], after=self.right[1])

    def answers(self, row: int) -> list[str]:
        """The category that each model gave; empty for a model that has none."""
        return [(*report.names, "")[report.predicted[row]] for report in self.reports]

    def to_json(self) -> dict[str, Any]:
        dataset = self.dataset

        def photo(row: int) -> dict[str, Any]:
            answers = dict(zip(("before", "after"), self.answers(row), strict=True))
            return {
                "path": str(dataset.paths[row]),
                "box": dataset.box(row),
                "label": dataset.category(row),
            } | answers

        runs = (
            {"name": model.card.name, "right": right}
            | model.card.training.model_dump(include={"fingerprint", "settings"})
            for model, right in zip(self.models, self.right, strict=True)
        )
        return dict(zip(("before", "after"), runs, strict=True)) | {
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
    chosen = choose_photos(without_parts(dataset), after, store, split, group_by, also=before)

    def report(model: Model, photos: Dataset) -> ClassReport:
        answers = collect_answers(photos, model, store, progress, boxes)
        return report_on(answers, match_categories(photos.schema, model.schema, accepted or {}))

    later = report(after, chosen.dataset)
    earlier = report(before, later.dataset)
    if earlier.failed:
        later = report(after, earlier.dataset)
    notes = [*chosen.notes, *dict.fromkeys([*earlier.notes, *later.notes])]
    return compare_reports((before, after), (earlier, later), notes)


def compare_reports(
    models: tuple[Model, Model], reports: tuple[ClassReport, ClassReport], notes: list[str]
) -> RunComparison:
    dataset, labels = reports[1].dataset, []
    schema = dataset.schema
    columns = {
        pair: column
        for column, pair in enumerate(zip(schema.attributes, schema.attribute_groups, strict=True))
    }
    # By whether the label is a category: for each row, the answers asked for, and each model's right ones.
    totals = {judged: np.zeros((3, len(dataset)), int) for judged in (True, False)}
    for now in reports[1].rows:
        if (then := reports[0].row(now.name, now.group)) is None:
            continue
        if now.group:
            flags = dataset.attributes[:, column := columns[now.name, now.group]]
            asked, right = flags != UNKNOWN, [report.present[:, column] == flags for report in reports]
        else:
            asked = dataset.categories == schema.categories.index(now.name)
            right = [asked & (report.predicted == dataset.categories) for report in reports]
        totals[not now.group] += [asked, *right]
        changed = (np.flatnonzero(one & ~other) for one, other in (right[::-1], right))
        labels.append(LabelChange(now.name, now.group, now.photos, then.f1, now.f1, *changed))
    if not labels:
        raise DatasetError(
            _("These photos have no label that both models know; choose two runs on one dataset.")
        )
    asked, earlier, later = totals[bool(totals[True].any())]
    shares = float(earlier.sum() / asked.sum()), float(later.sum() / asked.sum())
    return RunComparison(models, reports, labels, shares, later - earlier, notes)
