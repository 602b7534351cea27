"""The long tail, and what the loss does along it, as an SVG picture."""

import math
from html import escape
from typing import Any

_LEFT, _STEP, _PANEL = 56, 22, 130
_BARS_BASE, _F1_BASE = 160, 330
_MOST_LABELS = 60
_LINES = (
    ("bce", False, "#8a8f98"),
    ("cost-sensitive", False, "#2f6fde"),
    ("cost-sensitive", True, "#d9622b"),
)


def long_tail_plot(report: dict[str, Any]) -> str:
    """Of the categories, or of the attributes where there are none."""
    names, photos = report["categories"] or report["attributes"], report["training_photos"]
    order = sorted((label for label in range(len(names)) if photos[label]), key=lambda label: -photos[label])
    order = order[:: math.ceil(len(order) / _MOST_LABELS)]
    places = {label: _LEFT + _STEP * (place + 0.5) for place, label in enumerate(order)}
    width, decades = max(_LEFT + _STEP * len(order) + 20, 760), math.ceil(math.log10(max(photos) + 1))

    def height(count: float) -> float:
        return 4 + (_PANEL - 4) * math.log10(count) / decades

    marks = [
        _text(_LEFT, 18, "Training photos"),
        _text(_LEFT, _F1_BASE - _PANEL - 12, "Test F1, threshold 0.5"),
    ]
    marks += [_rule(_BARS_BASE - height(10**power), f"{10**power:,}", width) for power in range(decades + 1)]
    marks += [_rule(_F1_BASE - _PANEL * share, f"{share:.0%}", width) for share in (0, 0.5, 1)]
    for label, x in places.items():
        bar = height(photos[label])
        marks.append(
            f'<rect x="{x - 8}" y="{_BARS_BASE - bar:.1f}" width="16" height="{bar:.1f}" fill="#b9c3d4"/>'
        )
        turned = f'text-anchor="end" transform="rotate(-60 {x + 4} {_F1_BASE + 14})"'
        marks.append(_text(x + 4, _F1_BASE + 14, names[label], turned))
    for number, (loss, prior, colour) in enumerate(_LINES):
        if result := next(
            (r for r in report["results"] if (r["loss"], r["text_prior"]) == (loss, prior)), None
        ):
            title = f"● {loss}{' with the text prior' * prior}"
            marks.append(
                _text(_LEFT + 190 + 60 * number**1.7, _F1_BASE - _PANEL - 12, title, f'fill="{colour}"')
            )
            marks += [
                _dot(x + 4 * (number - 1), _F1_BASE - _PANEL * f1, colour)
                for label, x in places.items()
                if (f1 := result["fixed"]["label_f1"][label]) is not None
            ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} 420" font-family="sans-serif" '
        f'font-size="12" fill="#333">\n<rect width="{width}" height="420" fill="#fff"/>\n'
        + "\n".join(marks)
        + "\n</svg>\n"
    )


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def _dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.0f}" cy="{y:.1f}" r="3.2" fill="{colour}"/>'


def _rule(y: float, label: str, width: int) -> str:
    line = f'<path d="M{_LEFT} {y:.1f}H{width - 20}" stroke="#e2e4e8"/>'
    return line + _text(_LEFT - 6, y + 4, label, 'text-anchor="end"')
