"""`fashion-browser evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fashion_browser.cli.dataset_options import (
    ColumnOption,
    DatasetArgument,
    EditsOption,
    EncodingOption,
    FrameOption,
    PhotosOption,
    PlaceholdersOption,
    open_dataset,
    with_review_edits,
)
from fashion_browser.cli.options import (
    BackboneOption,
    JsonOption,
    LibraryOption,
    ModelOption,
    library_dir,
    open_model,
)
from fashion_browser.cli.output import print_json, print_table, progress_bar, remark, say
from fashion_browser.datasets.values import split_named
from fashion_browser.evaluation import retrieval
from fashion_browser.evaluation.comparison import RunComparison, compare_runs, differences
from fashion_browser.evaluation.held_out import ALL, SPLIT_CHOICES
from fashion_browser.evaluation.labels import TOP_KS
from fashion_browser.evaluation.run import LEAST_IOU, Evaluation, evaluate_model
from fashion_browser.inference.store import find_model
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.wording import photo_count

_LISTED = 20


def print_comparison(comparison: RunComparison) -> None:
    dataset, (before, after) = comparison.dataset, (model.card for model in comparison.models)
    print_table(
        ("Label", "Group", "Scored", "F1 before", "F1 after", "Mended", "Broken"),
        [
            (
                *(one.name, one.group or "category", one.photos),
                f"{one.f1_before:.1%}",
                f"{one.f1_after:.1%}",
                len(one.mended),
                len(one.broken),
            )
            for one in comparison.labels
        ],
        f"{after.name} against {before.name}, on {len(dataset.photos):,} photos that neither learned from",
    )
    for title, rows in (("Mended", comparison.mended), ("Broken", comparison.broken)):
        if len(rows):
            print_table(
                ("Photo", "Label", "Before", "After"),
                [
                    (dataset.paths[row], dataset.category(row), *comparison.answers(row))
                    for row in rows[:_LISTED]
                ],
                f"{title}: {len(rows):,}"
                + f" (the first {_LISTED}; --json lists all)" * (len(rows) > _LISTED),
            )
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
    dataset: DatasetArgument,
    split: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="test, val, train or all; by default test, if there is one."),
    ] = None,
    boxes: Annotated[
        bool,
        typer.Option("--boxes", help="Score each labelled box. A photo with several always is scored so."),
    ] = False,
    by_words: Annotated[
        bool, typer.Option("--words", help="Also search for the ten commonest categories by name.")
    ] = False,
    accept: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LABEL=NAME,…",
            help="The model's categories that are right for one of the dataset's, as in "
            "Pants=Jeans,Chinos. Repeatable.",
        ),
    ] = None,
    classes: Annotated[bool, typer.Option("--classes", help="Also list each label's scores.")] = False,
    against: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="An earlier run to compare with: its folder, key or name."),
    ] = None,
    group_by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="As given to train, for a model from an earlier release."),
    ] = None,
    edits: EditsOption = False,
    encoding: EncodingOption = None,
    column: ColumnOption = None,
    frame: FrameOption = None,
    photos: PhotosOption = None,
    keep_placeholders: PlaceholdersOption = False,
    library: LibraryOption = None,
    model: ModelOption = None,
    backbone_dir: BackboneOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model on a dataset: tags, landmarks and search, as far as its labels allow."""
    split = split and (split_named(split) or split.lower())
    if split not in (*SPLIT_CHOICES, ALL, None):
        raise typer.BadParameter("choose test, val, train or all.", param_hint="--split")
    if against and by_words:
        raise typer.BadParameter(
            "runs are compared by their tags; leave out --words.", param_hint="--against"
        )
    accepted = _parse_accepted(accept or [])
    labelled = open_dataset(dataset, encoding, column, frame, photos, keep_placeholders)
    labelled = with_review_edits(labelled, library, edits)
    chosen = open_model(model, backbone_dir)
    earlier = against and open_model(
        Path(against) if Path(against).is_dir() else find_model(against).folder, backbone_dir
    )
    with FeatureStore(library_dir(library)) as store, progress_bar("Analysing photos") as progress:
        how: dict[str, Any] = {
            "group_by": group_by,
            "boxes": boxes,
            "accepted": accepted,
            "progress": progress,
        }
        result = (
            compare_runs(labelled, earlier, chosen, store, split, **how)
            if earlier
            else evaluate_model(labelled, chosen, store, split, words=by_words, **how)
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
            raise typer.BadParameter("write it as in Pants=Jeans,Chinos.", param_hint="--accept")
        accepted.setdefault(label, []).extend(filter(str.strip, names.split(",")))
    return accepted


def _print_labels(result: Evaluation, classes: bool) -> None:
    seen = f"by their {result.annotations:,} boxes" if result.boxes else "whole"
    title = f"{result.model} on {result.dataset} ({result.split}): {photo_count(result.photos)}, {seen}"
    rows = [
        (
            _SCORE_TITLES.get(name, name.replace("_", " ").capitalize()),
            value if "_ne_" in name or name.endswith("error") else _percent(value),
        )
        for name, value in result.scores.items()
    ]
    print_table(("Score", "Value"), rows, title)
    if result.groups:
        print_table(
            ("Group", "Values", *(f"Top-{k}" for k in TOP_KS)),
            [(g.name, g.values, *(_percent(g.top.get(k)) for k in TOP_KS)) for g in result.groups],
            "True labels among the best k",
        )
    if classes:
        print_table(
            ("Label", "Group", "Photos", "Precision", "Recall", "F1"),
            [(r.name, r.group or "category", r.photos, *map(_percent, r[3:])) for r in result.classes],
            "By label",
        )
        print_table(
            ("Category", "Photos", "Share"),
            [(row.category or "(none)", row.photos, _percent(row.share)) for row in result.garments],
            "Taken for garments",
        )


def _print_pieces(result: Evaluation) -> None:
    if found := result.pieces:
        rows = [(k.kind, k.labelled, *map(_percent, (k.precision, k.recall, k.f1))) for k in found.kinds]
        means = {"Clothes, mean": found.clothes_f1, "Accessories, mean": found.accessories_f1}
        print_table(
            ("Kind", "Boxes", "Precision", "Recall", "F1"),
            [*rows, *((name, "", "", "", _percent(f1)) for name, f1 in means.items() if f1 >= 0)],
            f"Pieces found: the same kind, with an IoU of {LEAST_IOU}",
        )


def _print_searches(result: Evaluation) -> None:
    if found := result.retrieval:
        print_table(
            ("Search", "Items", "Queries", *(f"R@{k}" for k in retrieval.RANKS)),
            [
                (retrieval.METHODS[row.method], row.items, row.queries, *map(_percent, row.recall.values()))
                for row in found.results
            ],
            f"Finding the same item among {photo_count(found.gallery)} ({found.protocol})",
        )
    if result.parts:
        print_table(
            ("Part", "Value", "Queries", "By part", "By whole photo"),
            [
                (scores.part, name, row.queries, _percent(row.by_part), _percent(row.by_whole_photo))
                for scores in result.parts
                for name, row in (*scores.values.items(), (f"{scores.group}, macro mean", scores.macro))
            ],
            f"The first {retrieval.PART_RESULTS} results that share the query's value",
        )
    if result.words:
        rows = [(search.words, search.photos, _percent(search.precision)) for search in result.words.searches]
        print_table(
            ("Words", "Photos", f"Precision@{retrieval.WORD_RESULTS}"),
            [*rows, ("Mean", "", _percent(result.words.mean_precision))],
            "Searching by words",
        )


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
