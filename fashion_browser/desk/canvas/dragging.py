"""What a drag does to the selected items, by where it took hold of them."""

import cmath
import math
from dataclasses import dataclass
from typing import Literal

from fashion_browser.desk.canvas.geometry import (
    CORNERS,
    Items,
    frame_of,
    moved,
    resized,
    scaled,
    turn,
    turned,
)
from fashion_browser.library.edits.boards import CanvasItem

Action = Literal["move", "scale", "turn", "wrap"]
_TURN_HANDLE = 22  # Pixels above the frame.
_STEP, _STRAIGHT = 15, 2  # Degrees.


def handles(items: Items, pixel: float) -> list[tuple[Action, complex]]:
    """`pixel` is the size of one of the screen's, on the canvas."""
    if not items:
        return []
    frame = frame_of(items)
    found: list[tuple[Action, complex]] = [("scale", frame.at(corner)) for corner in CORNERS]
    found.append(("turn", frame.at(-1j) - 1j * turn(frame.angle) * _TURN_HANDLE * pixel))
    if len(items) == 1 and items[0].shape in ("note", "heading"):
        found.append(("wrap", frame.at(1)))
    return found


@dataclass(frozen=True)
class Drag:
    action: Action
    items: Items  # As they were.
    start: complex

    def to(self, point: complex, *, constrained: bool = False) -> list[CanvasItem]:
        """Constrained, a move keeps to one axis and a turn to steps."""
        frame, by = frame_of(self.items), point - self.start
        match self.action:
            case "scale":
                opposite = 2 * frame.centre - self.start
                return scaled(self.items, ((point - opposite) / (self.start - opposite)).real, opposite)
            case "turn":
                angle = frame.angle + math.degrees(
                    cmath.phase((point - frame.centre) / (self.start - frame.centre))
                )
                if constrained or abs(math.remainder(angle, 90)) < _STRAIGHT:
                    angle -= math.remainder(angle, _STEP)
                return turned(self.items, round(angle, 2) - frame.angle)
            case "wrap":
                item = self.items[0]
                return [
                    resized(
                        item, max(item.width + (by / turn(item.angle)).real, 3 * item.text_size), item.height
                    )
                ]
        if constrained:
            by = by.real if abs(by.real) >= abs(by.imag) else by.imag * 1j
        return moved(self.items, by)
