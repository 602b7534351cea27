"""What `evaluate --against` prints."""

from fashion_browser.cli.output import print_table, say
from fashion_browser.evaluation.comparison import RunComparison, differences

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
