"""The `evaluate` command, and the tables of scores that `train` prints too."""

from functools import partial
from pathlib import Path
from textwrap import shorten
from typing import Annotated, Any

from typer import BadParameter, Option

from fashion_browser.cli.dataset_options import DatasetOptions, EditsOption
from fashion_browser.cli.options import SharedOptions, open_model
from fashion_browser.cli.output import print_json, print_table, progress_bar, remark, say
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.descriptions import DescriptionLabels
from fashion_browser.datasets.metrics import LEAST_IOU
from fashion_browser.datasets.report import THIRDS, TOP_KS, ClassReport
from fashion_browser.datasets.values import split_named
from fashion_browser.evaluation import retrieval
from fashion_browser.evaluation.answers import ALL, SPLIT_CHOICES
from fashion_browser.evaluation.comparison import RunComparison, compare_runs, differences
from fashion_browser.evaluation.evaluate import Evaluation, evaluate_model
from fashion_browser.inference.store import find_model
from fashion_browser.wording import photo_count

_LISTED = 20
_SCORE_TITLES = {
    "category_top1": "Category top-1",
    "category_top3": "Category top-3",
    "category_top5": "Category top-5",
    "category_macro_f1": "Category macro-F1",
    "attribute_macro_f1": "Attribute macro-F1",
    "landmark_ne_mean": "Landmark NE, mean",
    "landmark_ne_median": "Landmark NE, median",
    "garment_share": "Taken for garments",
}
_print_shares = partial(print_table, floats=".1%")


def add_described_labels(dataset: Dataset, examples: int = 0) -> Dataset:
    """Adds the labels that the dataset's descriptions name, and remarks on what was read."""
    if not dataset.description_columns:
        return dataset
    described = DescriptionLabels.of(dataset)
    remark(described.sentence)
    for row in described.examples(examples) if examples and described.added else ():
        remark(f"  “{shorten(described.texts[row], 150, placeholder='…')}”")
        remark(f"    → {described.read_from(row)[0] or 'nothing'}")
    return described.dataset


def evaluate(
    *,
    split: Annotated[
        str | None, Option(metavar="NAME", help="test, val, train or all; by default test, if there is one.")
    ] = None,
    boxes: Annotated[
        bool, Option("--boxes", help="Score each labelled box. A photo with several always is scored so.")
    ] = False,
    by_words: Annotated[
        bool, Option("--words", help="Also search for the ten commonest categories by name.")
    ] = False,
    accept: Annotated[
        list[str] | None,
        Option(
            metavar="LABEL=NAME,…",
            help="The model's categories that are right for one of the dataset's, as in "
            "Pants=Jeans,Chinos. Repeatable.",
        ),
    ] = None,
    classes: Annotated[bool, Option("--classes", help="Also list each label's scores.")] = False,
    against: Annotated[
        str | None, Option(metavar="MODEL", help="An earlier run to compare with: its folder, key or name.")
    ] = None,
    group_by: Annotated[
        str | None, Option(metavar="COLUMN", help="As given to train, for a model from an earlier release.")
    ] = None,
    edits: EditsOption = False,
    source: DatasetOptions,
    options: SharedOptions,
) -> None:
    """Score a model on a dataset: tags, landmarks and search, as far as its labels allow."""
    split = split and (split_named(split) or split.lower())
    if split not in (*SPLIT_CHOICES, ALL, None):
        raise BadParameter("choose test, val, train or all.", param_hint="--split")
    if against and by_words:
        raise BadParameter("runs are compared by their tags; leave out --words.", param_hint="--against")
    accepted = _parse_accepted(accept or [])
    dataset = add_described_labels(source.open(options, edits))
    model = options.open_model()
    earlier = against and open_model(
        Path(against) if Path(against).is_dir() else find_model(against).folder, options.backbone_dir
    )
    with options.open_features() as store, progress_bar("Analysing photos") as progress:
        how: dict[str, Any] = {"group_by": group_by, "boxes": boxes, "accepted": accepted}
        result = (
            compare_runs(dataset, earlier, model, store, split, progress=progress, **how)
            if earlier
            else evaluate_model(dataset, model, store, split, words=by_words, progress=progress, **how)
        )
    if options.as_json:
        print_json(result.to_json())
    elif isinstance(result, RunComparison):
        _print_comparison(result)
    else:
        for path, error in result.failed:
            remark(f"{path}: {error}")
        _print_labels(result, classes)
        _print_pieces(result)
        _print_searches(result)
        for note in result.notes:
            say(note)


def _parse_accepted(texts: list[str]) -> dict[str, list[str]]:
    accepted: dict[str, list[str]] = {}
    for text in texts:
        label, _, names = text.partition("=")
        if not (label.strip() and names.strip()):
            raise BadParameter("write it as in Pants=Jeans,Chinos.", param_hint="--accept")
        accepted.setdefault(label, []).extend(filter(str.strip, names.split(",")))
    return accepted


def _print_labels(result: Evaluation, classes: bool) -> None:
    how = f"by their {result.annotations:,} boxes" if result.boxes else "whole"
    title = f"{result.model} on {result.dataset} ({result.split}): {photo_count(result.photos)}, {how}"
    rows = []
    for name, value in result.scores.items():
        figure = value if "_ne_" in name or name.endswith("error") else f"{value:.1%}"
        rows.append((_SCORE_TITLES.get(name, name.replace("_", " ").capitalize()), figure))
    print_table(("Score", "Value"), rows, title)
    if groups := [(g.name, g.values, *(g.top.get(k, "") for k in TOP_KS)) for g in result.report.groups]:
        headers = "Group", "Values", *(f"Top-{k}" for k in TOP_KS)
        _print_shares(headers, groups, "True labels among the best k")
    print_thirds(result.report)
    if classes:
        print_classes(result.report)
        garments = [(row.category or "(none)", row.photos, row.share) for row in result.garments]
        _print_shares(("Category", "Photos", "Share"), garments, "Taken for garments")


def print_thirds(report: ClassReport, plain_bce: ClassReport | None = None) -> None:
    rows = []
    for kind, thirds in report.thirds.items():
        rows.append((kind.capitalize(), *thirds.values()))
        if plain_bce:
            rows.append((f"{kind.capitalize()}, plain BCE", *plain_bce.thirds[kind].values()))
    if rows:
        headers = "", *map(str.capitalize, THIRDS)
        _print_shares(headers, rows, "Mean F1 of each third, commonest labels first")


def print_classes(report: ClassReport, plain_bce: ClassReport | None = None) -> None:
    """Prints each label's scores, and the commonest mix-ups."""
    headers = ["Label", "Group", "Photos", "Items", "Precision", "Recall", "F1", "95% interval"]
    rows = []
    for label, row in report.rows.items():
        cells = [row.name, row.group or "category", row.photos, row.items, row.precision, row.recall, row.f1]
        cells.append("{:.0%} to {:.0%}".format(*row.f1_interval))
        rows.append([*cells, plain_bce.rows[label].f1] if plain_bce else cells)
    _print_shares([*headers, "F1, plain BCE"] if plain_bce else headers, rows, "By label")
    if mix_ups := [(group or "category", *rest) for group, *rest in report.mix_ups[:_LISTED]]:
        print_table(("Group", "Labelled", "Predicted", "Photos"), mix_ups, "Commonest mix-ups")


def _print_pieces(result: Evaluation) -> None:
    rows: list[tuple[object, ...]]
    if found := result.finding:
        rows = [(c.name, c.labelled, c.precision, c.recall, c.f1, c.ap50, c.ap) for c in found.classes]
        rows.append(("Mean", "", found.precision, found.recall, found.f1, found.ap50, found.ap))
        title = f"Classes found with no box given: the same class, with an IoU of {LEAST_IOU}"
        _print_shares(("Class", "Boxes", "Precision", "Recall", "F1", "AP", "AP, 0.5 to 0.95"), rows, title)
    if pieces := result.pieces:
        rows = [(kind.kind, kind.labelled, kind.precision, kind.recall, kind.f1) for kind in pieces.kinds]
        means = {"Clothes, mean": pieces.clothes_f1, "Accessories, mean": pieces.accessories_f1}
        rows += [(name, "", "", "", f1) for name, f1 in means.items() if f1 >= 0]
        title = f"Pieces found: the same kind, with an IoU of {LEAST_IOU}"
        _print_shares(("Kind", "Boxes", "Precision", "Recall", "F1"), rows, title)


def _print_searches(result: Evaluation) -> None:
    rows: list[tuple[object, ...]]
    if found := result.retrieval:
        rows = [(retrieval.METHODS[r.method], r.items, r.queries, *r.recall.values()) for r in found.results]
        title = f"Finding the same item among {photo_count(found.gallery)} ({found.protocol})"
        _print_shares(("Search", "Items", "Queries", *(f"R@{k}" for k in retrieval.RANKS)), rows, title)
    if result.parts:
        rows = [
            (scores.part, name, row.queries, row.by_part, row.by_whole_photo)
            for scores in result.parts
            for name, row in (*scores.values.items(), (f"{scores.group}, macro mean", scores.macro))
        ]
        title = f"The first {retrieval.PART_RESULTS} results that share the query's value"
        _print_shares(("Part", "Value", "Queries", "By part", "By whole photo"), rows, title)
    if result.words:
        rows = [(search.words, search.photos, search.precision) for search in result.words.searches]
        rows.append(("Mean", "", result.words.mean_precision))
        _print_shares(("Words", "Photos", f"Precision@{retrieval.WORD_RESULTS}"), rows, "Searching by words")


def _print_comparison(comparison: RunComparison) -> None:
    dataset, (before, after) = comparison.dataset, (model.card for model in comparison.models)
    labels = [
        (name, group or "category", photos, f1_before, f1_after, len(mended), len(broken))
        for name, group, photos, f1_before, f1_after, mended, broken in comparison.labels
    ]
    title = f"{after.name} against {before.name}, on {len(dataset.photos):,} photos that neither learned from"
    _print_shares(("Label", "Group", "Scored", "F1 before", "F1 after", "Mended", "Broken"), labels, title)
    for title, rows in (("Mended", comparison.mended), ("Broken", comparison.broken)):
        if len(rows):
            cells = [(dataset.paths[r], dataset.category(r), *comparison.answers(r)) for r in rows[:_LISTED]]
            more = f" (the first {_LISTED}; --json lists all)" * (len(rows) > _LISTED)
            print_table(("Photo", "Label", "Before", "After"), cells, f"{title}: {len(rows):,}{more}")
    for sentence in (*comparison.notes, *differences(before, after), comparison.sentence):
        say(sentence)
