"""The rows of the sidebar's lists."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from fashion_browser.datasets.values import label_key
from fashion_browser.garments import PIECE_KINDS, LabelSchema
from fashion_browser.library.edits.remarks import MOST_STARS
from fashion_browser.library.query import Counts, Filters
from fashion_browser.translation import _
from fashion_browser.ui.browse.state.place import Facet
from fashion_browser.wording import label_text, label_title, plural

FILTER_FACETS: tuple[Facet, ...] = ("kinds", "tags", "categories", "attributes")
FIRST_SHOWN = 6


@dataclass(frozen=True)
class Node:
    key: Hashable
    text: str
    icon: str | None = None
    children: tuple["Node", ...] = ()
    look: Literal["plain", "section", "check", "quiet", "warning"] = "plain"
    open: bool = False  # Until the user closes it.
    tooltip: str = ""


@dataclass(frozen=True)
class More:
    """The key of a section's "more…" row."""

    section: Hashable


def facet_text(facet: Facet, name: str) -> str:
    """The user's own tags show as they were typed."""
    return name if facet == "tags" else label_title(name) if facet == "kinds" else label_text(name)


def stars_text(least: int) -> str:
    if least == MOST_STARS:
        return plural("{count} star", "{count} stars", least)
    return plural("{count} star or more", "{count} stars or more", least)


def filter_rows(
    counts: Counts, filters: Filters, schema: LabelSchema, wanted: str, limits: Mapping[Hashable, int]
) -> tuple[Node, ...]:
    """A choice's key is its facet and its name. `limits` has the sections that were asked to show more."""
    wanted = label_key(wanted)

    def section(title: str, facet: Facet, names: Iterable[str], group: str = "") -> Node:
        counted, chosen, key = (
            getattr(counts, facet),
            getattr(filters, facet) | filters.without,
            (facet, group),
        )
        if wanted and wanted not in label_key(title):
            names = [name for name in names if wanted in label_key(f"{name} {facet_text(facet, name)}")]
        ranked = sorted((name for name in names if name in counted), key=lambda name: (-counted[name], name))
        limit = limits.get(key, FIRST_SHOWN)
        if facet == "kinds":  # Few enough to show them all, each always in its place.
            ranked, limit = [kind for kind in PIECE_KINDS if kind in ranked], len(ranked)
        listed = [n for at, n in enumerate(ranked) if at < limit or n in chosen or len(ranked) == limit + 1]
        rows = [Node((facet, name), facet_text(facet, name), look="check") for name in listed]
        if rest := len(ranked) - len(listed):
            rows.append(Node(More(key), _("{count:,} more…").format(count=rest), look="quiet"))
        # While finding, a section has another key, and so opens even if the user had closed it.
        return Node((*key, wanted), title, children=tuple(rows), look="section", open=True)

    # A choice that would show the same photos as the one above it is left out.
    levels = range(MOST_STARS, 0, -1) if not wanted else ()
    stars = [n for n in levels if counts.stars.get(n, 0) > counts.stars.get(n + 1, 0) or n == filters.stars]
    ratings = tuple(Node(("stars", n), stars_text(n), look="check") for n in stars)
    sections = [
        section(_("Piece"), "kinds", counts.kinds),
        Node("stars", _("Stars"), children=ratings, look="section", open=True),
        section(_("Your tags"), "tags", counts.tags),
        section(_("Category"), "categories", counts.categories),
        *(section(label_title(g.name), "attributes", g.values, g.name) for g in schema.groups),
        section(_("Other attributes"), "attributes", counts.attributes.keys() - set(schema.attributes)),
    ]
    return tuple(section for section in sections if section.children)
