"""The experiment's results as Markdown tables."""

from typing import Any

from fashion_browser.training.ablation.trials import RULES

_RULE_TITLES = {"fixed": "Threshold 0.5", "tuned": "Tuned thresholds", "best": "Best of each group"}
_FIGURES = ("precision", "recall", "f1", "head", "middle", "tail")


def markdown_tables(report: dict[str, Any]) -> str:
    sections = [
        f"Macro test scores in percent, as mean ± standard deviation over {report['seeds']} seeds.\n"
        "Head, middle and tail are the F1 of each third of the labels, commonest in training first.\n"
        "Outputs are sigmoids unless a row says softmax.\n"
    ]
    for kind in ("categories", "attributes"):
        for rule in RULES:
            if rows := [
                _row(result, result[rule][kind]) for result in report["results"] if kind in result[rule]
            ]:
                header = "| loss | text prior | precision | recall | F1 | head | middle | tail |"
                title = f"## {kind.capitalize()}: {_RULE_TITLES[rule].lower()}\n"
                sections.append("\n".join([title, header, "| --- " * 8 + "|", *rows, ""]))
    return "\n".join(sections)


def _row(result: dict[str, Any], figures: dict[str, list[float]]) -> str:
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
    return f"| {name} | {'yes' if result['text_prior'] else 'no'} | {' | '.join(cells)} |"
