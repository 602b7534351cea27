"""A board's canvas: its page, the geometry of its items, arranging them, and editing and dragging them.

Points are complex numbers, x + y·j, with y downwards. Functions return changed copies of the items.
"""

import cmath
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Literal, NamedTuple, get_args

from fashion_browser.garments import Box
from fashion_browser.imaging.overlay import nearest_free
from fashion_browser.library.edits.boards import BoardStyle, CanvasItem, new_item_id
from fashion_browser.translation import _

# The long and the short side, in millimetres.
PAGE_SIZES = {
    "A4": (297, 210),
    "A3": (420, 297),
    "A2": (594, 420),
    "Letter": (279.4, 215.9),
    "Tabloid": (431.8, 279.4),
    "16:9": (338.7, 190.5),
}
_BOARD_MARGIN = 16 / 420  # A share of the long side.


class Page(NamedTuple):
    size: str = "A4"
    portrait: bool = True

    @property
    def millimetres(self) -> tuple[float, float]:
        long, short = PAGE_SIZES[self.size]
        return (short, long) if self.portrait else (long, short)

    @property
    def aspect(self) -> float:
        return self.millimetres[0] / self.millimetres[1]

    def around(self, content: Box) -> Box:
        """Returns where the page lies on a canvas, when the content is centred on it and fills it."""
        width, height = self.millimetres
        margins = 2 * _BOARD_MARGIN * max(width, height)
        scale = max(content.width / (width - margins), content.height / (height - margins))
        across, down = (scale * width - content.width) / 2, (scale * height - content.height) / 2
        return Box(content.x1 - across, content.y1 - down, content.x2 + across, content.y2 + down)


def page_of(style: BoardStyle) -> Page | None:
    """Returns the page that was chosen for a board, if any was."""
    return Page(style.page, style.portrait) if style.page in PAGE_SIZES else None


Items = Sequence[CanvasItem]
CORNERS = (-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j)
_MIN_SIDE, _MAX_SIDE = 8, 50_000  # An item's longer side.


class RotatedRect(NamedTuple):
    """A rectangle that may be rotated."""

    centre: complex
    width: float
    height: float
    angle: float = 0

    def at(self, where: complex) -> complex:
        """Returns a point of the rectangle, given from -1 to 1 on each of its axes."""
        offset = complex(where.real * self.width, where.imag * self.height) / 2
        return self.centre + offset * rotation(self.angle)


def rotation(degrees: float) -> complex:
    return cmath.rect(1, math.radians(degrees))


def centre_of(item: CanvasItem) -> complex:
    return complex(item.x, item.y)


def frame_of(items: Items) -> RotatedRect:
    """Returns one item's rotated rectangle, or the upright rectangle round several."""
    if len(items) == 1:
        return RotatedRect(centre_of(items[0]), items[0].width, items[0].height, items[0].angle)
    box = bounds(items)
    return RotatedRect(_middle(box), box.width, box.height)


def _middle(box: Box) -> complex:
    return complex(*box.centre)


def bounds(items: Items) -> Box:
    points = [frame_of([item]).at(corner) for item in items for corner in CORNERS] or [0j]
    xs, ys = [point.real for point in points], [point.imag for point in points]
    return Box(min(xs), min(ys), max(xs), max(ys))


def items_near(items: Items, box: Box) -> list[CanvasItem]:
    """Returns the items that may overlap a box, quickly and whatever their angles."""
    middle = _middle(box)
    return [
        item
        for item in items
        if max(2 * abs(item.x - middle.real) - box.width, 2 * abs(item.y - middle.imag) - box.height)
        < math.hypot(item.width, item.height)
    ]


def put_at(item: CanvasItem, centre: complex) -> CanvasItem:
    return replace(item, x=centre.real, y=centre.imag)


def moved(items: Items, by: complex) -> list[CanvasItem]:
    return [put_at(item, centre_of(item) + by) for item in items]


def resized(item: CanvasItem, width: float, height: float) -> CanvasItem:
    """Resizes an item, keeping its top left corner in place."""
    shift = complex(width - item.width, height - item.height) / 2 * rotation(item.angle)
    return replace(put_at(item, centre_of(item) + shift), width=width, height=height)


def scaled(items: Items, factor: float, about: complex) -> list[CanvasItem]:
    sides = [max(item.width, item.height) for item in items]
    factor = min(max(factor, min(_MIN_SIDE / min(sides), 1)), max(_MAX_SIDE / max(sides), 1))
    return [
        replace(
            put_at(item, about + (centre_of(item) - about) * factor),
            width=item.width * factor,
            height=item.height * factor,
            text_size=item.text_size * factor,
        )
        for item in items
    ]


def turned(items: Items, degrees: float) -> list[CanvasItem]:
    about = frame_of(items).centre
    rotated = [put_at(item, about + (centre_of(item) - about) * rotation(degrees)) for item in items]
    return [replace(item, angle=(item.angle + degrees) % 360) for item in rotated]


def flipped(items: Items, *, upside_down: bool = False) -> list[CanvasItem]:
    """Mirrors each picture in place. Text is left out, so that it stays readable."""
    return [
        replace(item, flipped=not item.flipped, angle=(180 * upside_down - item.angle) % 360)
        for item in items
        if item.shape == "photo"
    ]


Edge = Literal["left", "centre", "right", "top", "middle", "bottom"]
PHOTO_HEIGHT = 400.0
GAP = 28.0
_PAGE_ASPECT = 1.5
_MAX_AVOIDED = 40


def _block_width(items: Items, gap: float = GAP, aspect: float = _PAGE_ASPECT) -> float:
    """Returns a width at which the items make even rows, in a block shaped like the page."""
    if not items:
        return 0
    length = sum(item.width + gap for item in items)
    rows = max(math.isqrt(int(length / (aspect * (median(item.height for item in items) + gap)))), 1)
    return length / rows + 0.8 * max(item.width for item in items)


def in_rows(
    items: Items, corner: complex, width: float = 0, gap: float = GAP, indent: float = 0
) -> list[CanvasItem]:
    """Lays the items out in order, in rows from `corner`."""
    width = width or _block_width(items, gap)
    placed = []
    x, y, tallest = indent, 0.0, 0.0
    for item in items:
        if x and x + item.width > width + 1:
            x, y, tallest = 0, y + tallest + gap, 0
        placed.append(put_at(item, corner + complex(x + item.width / 2, y + item.height / 2)))
        x, tallest = x + item.width + gap, max(tallest, item.height)
    return placed


def placed_after(items: Items, others: Items) -> list[CanvasItem]:
    """Places the items clear of the others: on their lowest row of photos while it has room, then below."""
    if not (items and others):
        return in_rows(items, 0j)
    box, lowest = bounds(others), max(others, key=lambda item: bounds([item]).y2)
    width = max(box.width, _block_width([*others, *items]))
    top = bounds([lowest]).y1
    indent = max(edges.x2 for item in others if (edges := bounds([item])).y2 > top) + GAP - box.x1
    row = in_rows(items, complex(box.x1, top), width, indent=indent) if lowest.shape == "photo" else []
    first = [item for item in row if item.y - item.height / 2 < top + GAP / 2]
    return first + in_rows(items[len(first) :], complex(box.x1, bounds([*others, *first]).y2 + GAP), width)


def tidied(items: Items, page: Page | None = None) -> list[CanvasItem]:
    """Lays the items out upright and in reading order: headings, pictures at one height, swatches, notes."""
    box, ordered = bounds(items), [replace(item, angle=0) for item in in_reading_order(items)]
    height = median([item.height for item in items if item.shape == "photo"] or [PHOTO_HEIGHT])
    gap = GAP * height / PHOTO_HEIGHT
    pictures = [scaled([item], height / item.height, 0j)[0] for item in ordered if item.shape == "photo"]
    width = _block_width(pictures, gap, page.aspect if page else _PAGE_ASPECT)
    placed: list[CanvasItem] = []
    for shape in ("heading", "photo", "swatch", "note"):
        group = pictures if shape == "photo" else [item for item in ordered if item.shape == shape]
        room = width if shape == "photo" else max(width, 3 * height)
        placed += in_rows(group, complex(box.x1, bounds(placed).y2 + gap if placed else box.y1), room, gap)
    return placed


def in_reading_order(items: Items) -> list[CanvasItem]:
    """Sorts the items by line: the highest remaining item, and those whose centres lie beside it."""
    remaining, ordered = sorted(items, key=lambda item: item.y), list[CanvasItem]()
    while remaining:
        count = sum(item.y <= remaining[0].y + remaining[0].height / 2 for item in remaining)
        ordered += sorted(remaining[:count], key=lambda item: item.x)
        remaining = remaining[count:]
    return ordered


def aligned(items: Items, edge: Edge) -> list[CanvasItem]:
    """Moves the items so that the same edge, or middle, of each lies on that of their bounds."""
    axis, halves = divmod(get_args(Edge).index(edge), 3)

    def line(group: Items) -> float:
        box = bounds(group)
        return box[axis] + (box[axis + 2] - box[axis]) * halves / 2

    goal = line(items)
    return [put_at(item, centre_of(item) + (goal - line([item])) * 1j**axis) for item in items]


def stacked(items: Items, among: Items, *, on_top: bool = True) -> list[CanvasItem]:
    """Moves the items over or under all of `among`, keeping their order."""
    layers = [item.layer for item in among] or [0]
    first = max(layers) + 1 if on_top else min(layers) - len(items)
    ordered = sorted(items, key=lambda item: item.layer)
    return [replace(item, layer=layer) for layer, item in enumerate(ordered, first)]


def heading_over(heading: CanvasItem, others: Items) -> CanvasItem:
    box = bounds(others)
    return in_rows([heading], complex(box.x1, box.y1 - GAP - heading.height))[0]


def in_free_place(item: CanvasItem, others: Items, visible: Box) -> CanvasItem:
    """Places an item as near the middle of `visible` as it fits without covering another, or else there."""
    wanted = bounds([put_at(item, _middle(visible))]).padded(0.08)
    taken = [box for other in others if (box := bounds([other])).intersection(visible).area]
    spot = (nearest_free(wanted, taken, visible) if 0 < len(taken) <= _MAX_AVOIDED else None) or wanted
    return put_at(item, _middle(spot))


def centred_on(items: Items, point: complex) -> list[CanvasItem]:
    return moved(items, point - _middle(bounds(items)))


Save = Callable[[str, Items, Items], object]  # Takes the edit's name, and the items to save and remove.


class Canvas:
    """An open canvas's items and selection. An edit shows at once, and is handed to `save`."""

    def __init__(self, save: Save, changed: Callable[[], object]) -> None:
        self._save, self._changed = save, changed
        self._items: dict[int, CanvasItem] = {}
        self._unsaved: set[int] = set()
        self.selected_ids: set[int] = set()

    @property
    def items(self) -> list[CanvasItem]:
        """The items, from the bottom layer up."""
        return sorted(self._items.values(), key=lambda item: item.layer)

    @property
    def selected(self) -> list[CanvasItem]:
        return [item for item in self.items if item.id in self.selected_ids]

    def show(self, saved: Items, unsaved: Items = ()) -> None:
        """Replaces the items. `unsaved` ones were laid out by rule; the first edit saves them in place."""
        self._items = {item.id: item for item in (*saved, *unsaved)}
        self._unsaved = {item.id for item in unsaved}
        self.select(self.selected_ids)

    def select(self, ids: Iterable[int]) -> None:
        self.selected_ids = set(ids) & self._items.keys()
        self._changed()

    def select_all(self) -> None:
        self.select(self._items)

    def select_next(self, step: int) -> None:
        """Selects the next or previous item in reading order."""
        if ids := [item.id for item in in_reading_order(self.items)]:
            current = next((i for i, id_ in enumerate(ids) if id_ in self.selected_ids), min(-step, 0))
            self.select([ids[(current + step) % len(ids)]])

    def preview(self, items: Items) -> None:
        """Shows changed items without saving them."""
        self._items |= {item.id: item for item in items}
        self._changed()

    def put(self, label: str, items: Items, removed: Items = ()) -> None:
        """Saves changed and removed items as one edit, which Undo calls `label`."""
        self._items |= {item.id: item for item in items}
        for item in removed:
            self._items.pop(item.id, None)
        touched, self._unsaved = self._unsaved | {item.id for item in items}, set()
        self._save(label, [item for item in self.items if item.id in touched], removed)
        self.select(self.selected_ids)

    def add(self, label: str, items: Items) -> None:
        """Adds the items on top, and selects them."""
        self.selected_ids = {item.id for item in items}
        self.put(label, stacked(items, self.items))

    def remove_selected(self) -> None:
        self.put(_("Remove from the board"), (), self.selected)

    def duplicate_selected(self) -> None:
        copies = [replace(item, id=new_item_id()) for item in moved(self.selected, GAP + GAP * 1j)]
        self.add(_("Duplicate"), copies)


DragAction = Literal["move", "scale", "turn", "wrap"]
_TURN_HANDLE = 22  # Pixels above the frame.
_ANGLE_STEP, _SNAP_WITHIN = 15, 2  # Degrees.


def handles(items: Items, pixel: float) -> list[tuple[DragAction, complex]]:
    """Returns each handle's action and position. `pixel` is the size of a screen pixel on the canvas."""
    if not items:
        return []
    frame = frame_of(items)
    positions: list[tuple[DragAction, complex]] = [("scale", frame.at(corner)) for corner in CORNERS]
    positions.append(("turn", frame.at(-1j) - 1j * rotation(frame.angle) * _TURN_HANDLE * pixel))
    if len(items) == 1 and items[0].shape in ("note", "heading"):
        positions.append(("wrap", frame.at(1)))
    return positions


@dataclass(frozen=True)
class Drag:
    """A drag of the selected items, or of one of their handles."""

    action: DragAction
    items: Items  # As they were at the start.
    start: complex

    def to(self, point: complex, *, constrained: bool = False) -> list[CanvasItem]:
        """Returns the items as dragged to `point`. Constrained moves keep to an axis, and turns to steps."""
        frame, by = frame_of(self.items), point - self.start
        match self.action:
            case "scale":
                opposite = 2 * frame.centre - self.start
                return scaled(self.items, ((point - opposite) / (self.start - opposite)).real, opposite)
            case "turn":
                turn = cmath.phase((point - frame.centre) / (self.start - frame.centre))
                angle = frame.angle + math.degrees(turn)
                if constrained or abs(math.remainder(angle, 90)) < _SNAP_WITHIN:
                    angle -= math.remainder(angle, _ANGLE_STEP)
                return turned(self.items, round(angle, 2) - frame.angle)
            case "wrap":
                item = self.items[0]
                width = max(item.width + (by / rotation(item.angle)).real, 3 * item.text_size)
                return [resized(item, width, item.height)]
        if constrained:
            by = by.real if abs(by.real) >= abs(by.imag) else by.imag * 1j
        return moved(self.items, by)
