"""The study's results as Markdown tables."""

from typing import Any


def rival_tables(report: dict[str, Any]) -> str:
    tags, search = report["tags"], report["search"]
    sections = [
        "Scores in percent, with 95% intervals from resampling the test photos, or the queries' items.\n"
        f"A * marks a difference from “{report['compared_with']}” whose own interval leaves out 0.\n",
        f"## Table 3: {tags['photos']:,} test photos of {report['dataset']}\n",
    ]
    rows = tags["rows"]
    lines = [[name, *(_cell(name, row["figures"][name]) for row in rows)] for name in rows[0]["figures"]]
    sections.append(_table(["", *(row["name"] for row in rows)], lines))
    if search:
        rows = search["rows"]
        lines = [[row["name"], *(_cell(*named) for named in row["figures"].items())] for row in rows]
        sections.append(f"## Table 4: {search['queries']:,} queries among {search['gallery']:,} photos\n")
        sections.append(_table(["", *rows[0]["figures"]], lines))
    return "\n".join(sections)


def _table(header: list[str], lines: list[list[str]]) -> str:
    rows = ([cell.replace("|", r"\|") for cell in line] for line in (header, ["---"] * len(header), *lines))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _cell(name: str, figure: dict[str, Any]) -> str:
    value, low, high = (
        f"{number:.3f}" if name.startswith("landmark NE") else f"{100 * number:.1f}"
        for number in (figure["value"], *figure["interval"])
    )
    least, most = figure["difference"]
    return f"{value}{'*' * (least > 0 or most < 0)} ({low}–{high})"
