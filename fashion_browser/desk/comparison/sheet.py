"""A comparison laid out as marks, for the screen and for paper alike."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

import numpy as np

from fashion_browser.desk.comparison.comparison import Contrast, Share, Summary
from fashion_browser.desk.pieces import Shown, photo_of
from fashion_browser.garments import Box
from fashion_browser.translation import N_, _
from fashion_browser.wording import label_title, percent, photo_count, plural

_GUTTER, _LINE, _ROW, _BAR, _TILE = 36, 24, 34, 15, 96
_MOST_ROWS, _MOST_CHANGES = 9, 6
_TITLES = {
    "kind": N_("Kinds"),
    "category": N_("Categories"),
    "attribute": N_("Other"),
    "colour": N_("Colours"),
}
_SIDE_INKS = ("muted", "accent")  # Fields of the theme.


class Mark(NamedTuple):
    """Text, a filled box or a picture. One with `photos` opens them."""

    look: Literal["title", "strong", "text", "small", "fill", "picture", "link"]
    box: Box
    text: str = ""
    ink: str = "text"  # A field of the theme, or #rrggbb.
    picture: Shown | None = None
    photos: np.ndarray | None = None


Band = list[Mark]  # Across the sheet, from a height of 0. A page never ends within one.


def height_of(band: Band) -> float:
    return max(mark.box.y2 for mark in band) + 22


def lay_out(contrast: Contrast, width: float) -> list[Band]:
    half = (width - _GUTTER) / 2

    def beside(*columns: Iterator[Mark] | None) -> Band:
        return [
            mark._replace(box=Box(mark.box.x1 + x, mark.box.y1, mark.box.x2 + x, mark.box.y2))
            for x, column in zip((0, half + _GUTTER), columns, strict=True)
            for mark in column or ()
        ]

    first, second = contrast.sides
    bands = [
        beside(*(_summary(side, ink, half) for side, ink in zip(contrast.sides, _SIDE_INKS, strict=True)))
    ]
    notable = sorted(
        (share for share in contrast.shares if share.notable), key=lambda share: -abs(share.change)
    )
    if notable:
        more = [text.format(name=second.name) for text in (_("Grew in {name}"), _("Shrank in {name}"))]
        bands.append(
            beside(
                *(
                    _bars(
                        title,
                        [share for share in notable if share.change * sign > 0][:_MOST_CHANGES],
                        contrast,
                        half,
                    )
                    for title, sign in zip(more, (1, -1), strict=True)
                )
            )
        )
    else:
        bands.append(
            [Mark("strong", Box(0, 0, width, _LINE), _("No difference is larger than chance would give."))]
        )
    bands.append(beside(_unmatched(first, second, half), _unmatched(second, first, half)))
    sections: dict[str, list[Share]] = {}
    for share in contrast.shares:
        group = contrast.groups.get(share.name) if share.facet == "attribute" else None
        sections.setdefault(label_title(group) if group else _(_TITLES[share.facet]), []).append(share)
    charts = [
        _bars(
            title,
            [share for rank, share in enumerate(shares) if rank < _MOST_ROWS or share.notable][
                : 3 * _MOST_ROWS
            ],
            contrast,
            half,
        )
        for title, shares in sections.items()
    ]
    bands += [beside(*pair) for pair in zip_longest(charts[::2], charts[1::2])]
    note = _("Shares are of pieces. An arrow marks a difference that chance is unlikely to give.")
    return [*bands, [Mark("small", Box(0, 0, width, _LINE), note, "muted")]]


def _summary(side: Summary, ink: str, width: float) -> Iterator[Mark]:
    yield Mark("fill", Box(0, 9, 12, 21), ink=ink)
    yield Mark("title", Box(20, 0, width, 30), side.name)
    pieces = plural("{count} piece", "{count} pieces", side.pieces)
    yield Mark("text", Box(0, 30, width, 30 + _LINE), f"{photo_count(side.photos)} · {pieces}", "muted")
    edges = np.cumsum([0, *(colour.share for colour in side.palette)])
    for colour, left, right in zip(side.palette, edges, edges[1:], strict=False):
        yield Mark("fill", Box(width * left / edges[-1], 60, width * right / edges[-1], 108), ink=colour.hex)


def _bars(title: str, shares: Sequence[Share], contrast: Contrast, width: float) -> Iterator[Mark]:
    yield Mark("strong", Box(0, 0, width, _LINE), title)
    if not shares:
        yield Mark("text", Box(0, _LINE, width, 2 * _LINE), _("Nothing beyond chance."), "muted")
    left, longest = (
        min(0.36 * width, 150),
        max((one.share for share in shares for one in share.tallies), default=1),
    )
    for row, share in enumerate(shares):
        top, name = _LINE + 4 + row * _ROW, label_title(share.name)
        arrow = "" if not share.notable else " ↑" if share.change > 0 else " ↓"
        yield Mark(
            "text", Box(0, top, left - 6, top + 2 * _BAR), name + arrow, "accent_text" if arrow else "text"
        )
        for own, (side, tally, photos) in enumerate(
            zip(contrast.sides, share.tallies, share.photos, strict=True)
        ):
            y, end = top + own * _BAR, left + max((width - left - 44) * tally.share / longest, 1)
            figure = "<1%" if 0 < tally.share < 0.005 else percent(tally.share)
            yield Mark("fill", Box(left, y + 2, end, y + _BAR - 2), ink=_SIDE_INKS[own])
            yield Mark("small", Box(end + 6, y, width, y + _BAR), figure, "muted")
            if len(photos):
                said = f"{name} · {side.name} · {photo_count(len(photos))}"
                yield Mark("link", Box(left, y, width, y + _BAR), said, photos=photos)


def _unmatched(side: Summary, other: Summary, width: float) -> Iterator[Mark]:
    yield Mark("strong", Box(0, 0, width, _LINE), _("Only in {name}").format(name=side.name))
    line, count = Box(0, _LINE, width, 2 * _LINE), len(side.unmatched)
    if not count:
        yield Mark("text", line, _("{name} has something like every piece.").format(name=other.name), "muted")
        return
    said = plural(
        "{count} piece has nothing like it in {name}",
        "{count} pieces have nothing like them in {name}",
        count,
        name=other.name,
    )
    yield Mark("text", line, said, "accent_text")
    yield Mark("link", line, said, photos=np.unique([photo_of(shown) for shown in side.unmatched]))
    across = max(round(width / _TILE), 1)
    step = (width + 6) / across
    for place, shown in enumerate(side.unmatched[: 2 * across]):
        x, y = place % across * step, 2 * _LINE + 4 + place // across * step
        tile = Box(x, y, x + step - 6, y + step - 6)
        yield Mark("picture", tile, picture=shown)
        yield Mark("link", tile, photo_count(1), photos=np.array([photo_of(shown)]))
