"""Tables of results as Markdown."""

from collections.abc import Sequence


def markdown_table(rows: Sequence[Sequence[object]]) -> str:
    """Returns a table whose first row is its header. A float is a share, and is shown in percent."""
    header, *body = rows
    lines = (map(_cell, row) for row in (header, ["---"] * len(header), *body))
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{100 * value:.1f}"
    return f"{value:,}" if isinstance(value, int) else str(value).replace("|", r"\|")
