"""`fashion-browser evaluate`."""

from operator import attrgetter
from pathlib import Path
from textwrap import shorten
from typing import Annotated, Any

from typer import BadParameter, Option

from fashion_browser.cli import dataset_options, options
from fashion_browser.cli.dataset_options import open_dataset, with_review_edits
from fashion_browser.cli.options import BackboneOption, JsonOption, LibraryOption, ModelOption
from fashion_browser.cli.output import print_json, print_table, progress_bar, remark, say
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.described import Described
from fashion_browser.datasets.finding import LEAST_IOU
from fashion_browser.datasets.report import THIRDS, TOP_KS, ClassReport
from fashion_browser.datasets.values import split_named
from fashion_browser.evaluation import retrieval
from fashion_browser.evaluation.comparison import RunComparison, compare_runs, differences
from fashion_browser.evaluation.held_out import ALL, SPLIT_CHOICES
from fashion_browser.evaluation.run import Evaluation, evaluate_model
from fashion_browser.inference.store import find_model
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.wording import photo_count

_LISTED = 20


def with_described_labels(dataset: Dataset, examples: int = 0) -> Dataset:
    """Adds the labels that the dataset's descriptions name, and remarks on what was read."""
    if not dataset.description_columns:
        return dataset
    described = Described.of(dataset)
    remark(described.sentence)
    for row in described.examples(examples) if examples and described.added else ():
        remark(f"  “{shorten(described.texts[row], 150, placeholder='…')}”")
        remark(f"    → {described.read_from(row)[0] or 'nothing'}")
    return described.dataset


def print_thirds(report: ClassReport, plain_bce: ClassReport | None = None) -> None:
    rows = [
        (kind.capitalize() + suffix, *map(_percent, one.thirds[kind].values()))
        for kind in report.thirds
        for suffix, one in (("", report), (", plain BCE", plain_bce))
        if one
    ]
    if rows:
        print_table(("", *map(str.capitalize, THIRDS)), rows, "Mean F1 of each third, commonest labels first")


def print_classes(report: ClassReport, plain_bce: ClassReport | None = None) -> None:
    """Prints each label's scores, and the commonest mix-ups."""
    headers = ["Label", "Group", "Photos", "Items", "Precision", "Recall", "F1", "95% interval"]
    rows = [
        (
            *(row.name, row.group or "category", row.photos, row.items),
            *map(_percent, (row.precision, row.recall, row.f1)),
            "{:.0%} to {:.0%}".format(*row.f1_interval),
            *([_percent(plain_bce.rows[label].f1)] if plain_bce else []),
        )
        for label, row in report.rows.items()
    ]
    print_table([*headers, "F1, plain BCE"] if plain_bce else headers, rows, "By label")
    if mix_ups := [(group or "category", *rest) for group, *rest in report.mix_ups[:_LISTED]]:
        print_table(("Group", "Labelled", "Predicted", "Photos"), mix_ups, "Commonest mix-ups")


def print_comparison(comparison: RunComparison) -> None:
    dataset, (before, after) = comparison.dataset, (model.card for model in comparison.models)
    labels = [
        (
            one.name,
            one.group or "category",
            one.photos,
            *map(_percent, (one.f1_before, one.f1_after)),
            len(one.mended),
            len(one.broken),
        )
        for one in comparison.labels
    ]
    title = f"{after.name} against {before.name}, on {len(dataset.photos):,} photos that neither learned from"
    print_table(("Label", "Group", "Scored", "F1 before", "F1 after", "Mended", "Broken"), labels, title)
    for title, rows in (("Mended", comparison.mended), ("Broken", comparison.broken)):
        if len(rows):
            cells = [(dataset.paths[r], dataset.category(r), *comparison.answers(r)) for r in rows[:_LISTED]]
            more = f" (the first {_LISTED}; --json lists all)" * (len(rows) > _LISTED)
            print_table(("Photo", "Label", "Before", "After"), cells, f"{title}: {len(rows):,}{more}")
    for sentence in (*comparison.notes, *differences(before, after), comparison.sentence):
        say(sentence)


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


def evaluate(
    dataset: dataset_options.DatasetArgument,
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
    edits: dataset_options.EditsOption = False,
    encoding: dataset_options.EncodingOption = None,
    column: dataset_options.ColumnOption = None,
    frame: dataset_options.FrameOption = None,
    photos: dataset_options.PhotosOption = None,
    keep_placeholders: dataset_options.PlaceholdersOption = False,
    library: LibraryOption = None,
    model: ModelOption = None,
    backbone_dir: BackboneOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model on a dataset: tags, landmarks and search, as far as its labels allow."""
    split = split and (split_named(split) or split.lower())
    if split not in (*SPLIT_CHOICES, ALL, None):
        raise BadParameter("choose test, val, train or all.", param_hint="--split")
    if against and by_words:
        raise BadParameter("runs are compared by their tags; leave out --words.", param_hint="--against")
    accepted = _parse_accepted(accept or [])
    labelled = open_dataset(dataset, encoding, column, frame, photos, keep_placeholders, library)
    labelled = with_review_edits(labelled, library, edits)
    labelled = with_described_labels(labelled)
    chosen = options.open_model(model, backbone_dir)
    earlier = against and options.open_model(
        Path(against) if Path(against).is_dir() else find_model(against).folder, backbone_dir
    )
    with FeatureStore(options.library_dir(library)) as store, progress_bar("Analysing photos") as progress:
        how: dict[str, Any] = {"group_by": group_by, "boxes": boxes, "accepted": accepted}
        result = (
            compare_runs(labelled, earlier, chosen, store, split, progress=progress, **how)
            if earlier
            else evaluate_model(labelled, chosen, store, split, words=by_words, progress=progress, **how)
        )
    if as_json:
        print_json(result.to_json())
    elif isinstance(result, RunComparison):
        print_comparison(result)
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
    seen = f"by their {result.annotations:,} boxes" if result.boxes else "whole"
    title = f"{result.model} on {result.dataset} ({result.split}): {photo_count(result.photos)}, {seen}"
    rows = []
    for name, value in result.scores.items():
        figure = value if "_ne_" in name or name.endswith("error") else _percent(value)
        rows.append((_SCORE_TITLES.get(name, name.replace("_", " ").capitalize()), figure))
    print_table(("Score", "Value"), rows, title)
    if groups := [(g.name, g.values, *(_percent(g.top.get(k)) for k in TOP_KS)) for g in result.groups]:
        print_table(
            ("Group", "Values", *(f"Top-{k}" for k in TOP_KS)), groups, "True labels among the best k"
        )
    print_thirds(result.report)
    if classes:
        print_classes(result.report)
        garments = [(row.category or "(none)", row.photos, _percent(row.share)) for row in result.garments]
        print_table(("Category", "Photos", "Share"), garments, "Taken for garments")


def _print_pieces(result: Evaluation) -> None:
    if finding := result.finding:
        shares = attrgetter("precision", "recall", "f1", "ap50", "ap")
        cells = [(one.name, str(one.labelled), *map(_percent, shares(one))) for one in finding.classes]
        cells.append(("Mean", "", *map(_percent, shares(finding))))
        title = f"Classes found with no box given: the same class, with an IoU of {LEAST_IOU}"
        print_table(("Class", "Boxes", "Precision", "Recall", "F1", "AP", "AP, 0.5 to 0.95"), cells, title)
    if found := result.pieces:
        rows: list[tuple[object, ...]] = []
        rows += [(k.kind, k.labelled, *map(_percent, (k.precision, k.recall, k.f1))) for k in found.kinds]
        means = {"Clothes, mean": found.clothes_f1, "Accessories, mean": found.accessories_f1}
        rows += [(name, "", "", "", _percent(f1)) for name, f1 in means.items() if f1 >= 0]
        title = f"Pieces found: the same kind, with an IoU of {LEAST_IOU}"
        print_table(("Kind", "Boxes", "Precision", "Recall", "F1"), rows, title)


def _print_searches(result: Evaluation) -> None:
    if found := result.retrieval:
        methods = [
            (retrieval.METHODS[row.method], row.items, row.queries, *map(_percent, row.recall.values()))
            for row in found.results
        ]
        title = f"Finding the same item among {photo_count(found.gallery)} ({found.protocol})"
        print_table(("Search", "Items", "Queries", *(f"R@{k}" for k in retrieval.RANKS)), methods, title)
    if result.parts:
        parts = [
            (scores.part, name, row.queries, _percent(row.by_part), _percent(row.by_whole_photo))
            for scores in result.parts
            for name, row in (*scores.values.items(), (f"{scores.group}, macro mean", scores.macro))
        ]
        title = f"The first {retrieval.PART_RESULTS} results that share the query's value"
        print_table(("Part", "Value", "Queries", "By part", "By whole photo"), parts, title)
    if result.words:
        rows = [(search.words, search.photos, _percent(search.precision)) for search in result.words.searches]
        headers = ("Words", "Photos", f"Precision@{retrieval.WORD_RESULTS}")
        print_table(
            headers, [*rows, ("Mean", "", _percent(result.words.mean_precision))], "Searching by words"
        )


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
