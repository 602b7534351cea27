"""One measured figure."""

import operator
from dataclasses import dataclass, field
from typing import Literal

_COMPARISONS = {"<": operator.lt, "≤": operator.le, "≥": operator.ge}


@dataclass(frozen=True)
class Figure:
    measure: str
    value: float
    unit: str = ""
    target: tuple[Literal["<", "≤", "≥"], float] | None = None
    baseline: str = ""  # What it stands beside, with that one's value.
    details: dict[str, object] = field(default_factory=dict)

    @property
    def met(self) -> bool | None:
        return _COMPARISONS[self.target[0]](self.value, self.target[1]) if self.target else None


def amount(value: float, unit: str = "") -> str:
    digits = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return digits + ("" if unit in ("", "×", "%") else " ") + unit
