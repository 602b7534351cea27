"""What goes on a body's front: collars, lapels, hoods, fastenings, pockets and prints."""

import numpy as np

from fashion_browser.demo.cloth import CHEST_PRINTS
from fashion_browser.demo.cuts.tailor import STEEL, Tailor, rectangle
from fashion_browser.demo.cuts.tops import ONE_PIECE, Body, neckline
from fashion_browser.demo.dyes import darker
from fashion_browser.demo.geometry import (
    SIDES,
    WAIST,
    both_halves,
    bow,
    curve,
    on_side,
    oval,
    path,
    spaced,
)


def draw_front(tailor: Tailor, body: Body) -> None:
    design = tailor.design
    if design.pattern == "graphic" and design.category in CHEST_PRINTS:
        _chest_print(tailor, body.neck_depth + 16)
    if design.pattern == "embroidered":
        _embroidery(tailor, body)
    _FRONTS.get(design.category, _plain_front)(tailor, body)
    if design.category in ONE_PIECE:
        if tailor.chance(0.35):
            tailor.belt(WAIST + 0.3, body.waist + 0.2, 3)
        elif tailor.chance(0.55):
            waist = bow((-body.waist, WAIST - 1.5), (0, WAIST), (body.waist, WAIST - 1.5))
            tailor.band(waist, waist + np.array([0, 2.6]))


def _plain_front(tailor: Tailor, body: Body) -> None:
    design = tailor.design
    ribbed = design.fabric == "knit" or design.category == "Tee"
    width = 2.6 if design.fabric == "knit" else 1.7 if ribbed else 1.1
    for side in SIDES:
        tailor.band(
            on_side(side, neckline(tailor, body)), on_side(side, neckline(tailor, body, width)), ribbed
        )
    if design.category in ("Blouse", *ONE_PIECE) and not ribbed and tailor.chance(0.45):
        tailor.seam(path((1.2, body.neck_depth + 1), (1.2, body.length - 1)))
        tailor.buttons(0, body.neck_depth + 4, body.length - 6, int(body.length - body.neck_depth) // 7, 0.55)
    elif design.category == "Sweater" and design.pattern == "solid":
        y = np.linspace(body.neck_depth + 5, body.length - 7, 60)
        for x in (-10, 0, 10):
            for side in SIDES:
                cable = np.column_stack([x + side * 1.9 * np.sin(y * 0.7), y])
                tailor.sketch.line(cable + 0.35, (10, 6, 14, 55), 1.1)
                tailor.sketch.line(cable, (255, 255, 255, 42), 0.9)


def _cardigan(tailor: Tailor, body: Body) -> None:
    for side in SIDES:
        inner = path((-1.5, body.length), (-1.5, body.neck_depth + 2), neckline(tailor, body))
        outer = path((1.5, body.length), (1.5, body.neck_depth + 4), neckline(tailor, body, 2.8)[1:])
        tailor.band(on_side(side, inner), on_side(side, outer), ribbed=True)
        if body.length > 62:
            _pocket(tailor, side, 7, body.length - 21, 11, 12)
    tailor.buttons(0, body.neck_depth + 3, body.length - 3, 4, 0.95)


def _shirt(tailor: Tailor, body: Body) -> None:
    tailor.panel(rectangle(-1.5, body.neck_depth, 1.5, body.length))
    tailor.buttons(0, body.neck_depth + 4, body.length - 7, 7, 0.55)
    _pocket(tailor, 1, 6, 20, 9.5, 10.5)
    _collar(tailor, body, 0)


def _jacket(tailor: Tailor, body: Body) -> None:
    zipped = tailor.design.fabric in ("leather", "faux")
    for side in SIDES:
        tailor.stitch(on_side(side, path((2, 16), (body.chest - 4, 16))))
        slit = on_side(side, path((12, body.length - 22), (15, body.length - 10)))
        tailor.sketch.line(slit, STEEL if zipped else tailor.ink, 0.6)
        if not zipped:
            for x in (7.5, 11.5):
                tailor.stitch(on_side(side, path((x, 26), (x / 2 + 4, body.length - 5))))
            _pocket(tailor, side, 5, 17, 10, 10.5)
            tailor.button((side * 10, 19), 0.7)
    if zipped:
        tailor.sketch.line(path((0, body.neck_depth), (0, body.length)), STEEL, 0.7)
    else:
        tailor.panel(rectangle(-1.8, body.neck_depth, 1.8, body.length))
        tailor.buttons(0, body.neck_depth + 4, body.length - 2.5, 6, 0.8)
    _collar(tailor, body, 2.5)


def _tailored(tailor: Tailor, body: Body) -> None:
    coat, neck, depth = tailor.design.category == "Coat", body.neck, body.neck_depth
    overlap = 7 if coat else 2
    tailor.seam(path((0, depth), (overlap, depth + 4), (overlap, body.length)))
    _stand(tailor, neck, 2.5)
    for side in SIDES:
        y = 58 if coat else body.length - 19
        tailor.panel(
            on_side(side, path((9, y), (body.waist - 1, y - 1), (body.waist - 0.6, y + 3.5), (9.3, y + 4.5))),
            3,
        )
        tailor.seam(on_side(side, path((11, 26), (11.5, y))))
        wing = path((neck - 1.2, -2.5), (neck + 3, 0.8), (neck + 6, 9), (neck + 2, 11), (neck - 2, 9))
        lapel = path(
            (neck - 1.6, 8), (neck + 2, 11), bow((neck + 6.5, 12.5), (neck + 3, 25), (-1, depth + 2))
        )
        tailor.panel(on_side(side, wing), 4, side * 30)
        tailor.panel(on_side(side, lapel), 5, side * -22)
    if coat:
        for x in (-4.8, 4.8):
            tailor.buttons(x, depth + 14, depth + 34, 3, 1.15)
        if tailor.chance(0.6):
            tailor.belt(WAIST, body.waist + 0.3, 4.5)
    else:
        tailor.buttons(0, depth + 5, depth + 14, 2, 1)


def _hoodie(tailor: Tailor, body: Body) -> None:
    bottom = body.length - 6.5
    pouch = both_halves(path(bow((10, bottom - 16), (11, bottom - 8), (16, bottom - 6)), (15, bottom)))
    tailor.panel(pouch, 2)
    hood = curve((0, 10), (9, 6), (14, -1), (12.5, -12), (7, -19), (0, -20.5))
    opening = curve((0, 8), (5.5, 3), (9, -4), (7.5, -11), (4, -14.5), (0, -15))
    if tailor.pose.worn:
        hood, opening = hood[:15], opening[:15] * (0.8, 1)
        for side in SIDES:
            tailor.panel(on_side(side, path(hood, opening[::-1])), 3)
    else:
        tailor.panel(both_halves(hood), 3)
        tailor.sketch.panel(both_halves(opening), darker(tailor.design.colour, 0.3), -8)
        tailor.seam(path((0, -20.5), (0, 10)))
    for side in SIDES:
        tailor.sketch.line(on_side(side, curve((3.5, 7), (4.2, 15), (3.8, 24 + side))), (246, 242, 234), 0.6)
    tailor.mark_pair("collar", (body.neck + 1.5, 0))


def _turtleneck(tailor: Tailor, body: Body) -> None:
    top = bow((0.8 - body.neck, -6), (0, -4), (body.neck - 0.8, -6))
    tailor.panel(both_halves(path(neckline(tailor, body))))
    tailor.band(top, bow((-body.neck - 0.4, 1), (0, 9), (body.neck + 0.4, 1)), ribbed=True)
    tailor.mark_pair("collar", (body.neck - 0.3, -2))


def _stand(tailor: Tailor, neck: float, height: float) -> None:
    if not tailor.pose.worn:
        top = bow((1.2 - neck, -height), (0, -height - 0.6), (neck - 1.2, -height))
        tailor.panel(path(top, bow((neck, 1), (0, 3), (-neck, 1))), -14)


def _collar(tailor: Tailor, body: Body, extra: float) -> None:
    neck, depth = body.neck, body.neck_depth
    _stand(tailor, neck, 3)
    inner = bow((0, depth + 0.5), (neck - 1.5, 3.5), (neck - 1.2, -3))
    leaf = path(inner, (neck + 2 + extra / 2, 1), (neck + extra - 0.5, depth + 6 + extra / 2))
    for side in SIDES:
        tailor.panel(on_side(side, leaf), 5, side * 55)


def _pocket(tailor: Tailor, side: int, x: float, y: float, width: float, height: float) -> None:
    right, low = x + width, y + height - 1.3
    outline = path((x, y), (right, y), (right, low), (x + width / 2, y + height), (x, low))
    tailor.panel(on_side(side, outline))
    tailor.stitch(on_side(side, path((x, y + 3), (x + width, y + 3))))


def _chest_print(tailor: Tailor, y: float) -> None:
    sketch, colours, motif = tailor.sketch, tailor.design.accents, tailor.rng.integers(4)
    if motif == 0:  # A sun over the sea.
        sketch.patch(oval((0, y + 1), 9, 9, 180, 360), colours[1])
        x = np.linspace(-1, 1, 40)
        for row in range(4):
            sketch.line(
                np.column_stack([x * (10 - 1.6 * row), y + 2.6 + 2 * row + 0.4 * np.sin(x * 13)]),
                colours[0],
                0.8,
            )
    elif motif == 1:  # A rainbow.
        for ring, colour in enumerate((*colours, colours[0])):
            outer, inner = 11 - 2.4 * ring, 9.2 - 2.4 * ring
            sketch.patch(
                path(oval((0, y + 4), outer, outer, 180, 360), oval((0, y + 4), inner, inner, 360, 180)),
                colour,
            )
    elif motif == 2:  # Mountains in a ring.
        sketch.line(oval((0, y), 10, 10), colours[0], 0.55)
        sketch.patch(oval((3.5, y - 4.5), 2.2, 2.2), colours[1])
        sketch.patch(path((-1, y + 5), (4, y - 1), (8.2, y + 5)), colours[2])
        sketch.patch(path((-8.2, y + 5), (-2.5, y - 4), (3.5, y + 5)), colours[0])
    else:
        _daisy(tailor, np.array([0, y]), 9, 12)


def _embroidery(tailor: Tailor, body: Body) -> None:
    for centre in spaced(
        neckline(tailor, body, 4)[: 3 if tailor.design.neckline == "square_neckline" else 8], 5
    )[:4]:
        for side in SIDES:
            _daisy(tailor, on_side(side, centre), 1.9, 6)
            tailor.sketch.patch(
                oval(on_side(side, centre + np.array([0.8, 3.6])), 0.5, 1.1)[::3], tailor.design.accents[2]
            )


def _daisy(tailor: Tailor, centre: np.ndarray, radius: float, petals: int) -> None:
    angles = np.linspace(0, 2 * np.pi, 10 * petals)
    reach = radius * (0.3 + 0.7 * np.abs(np.sin(angles * petals / 2)) ** 0.5)
    tailor.sketch.patch(
        centre + reach[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]), tailor.design.accents[0]
    )
    tailor.sketch.patch(oval(centre, radius / 3.5, radius / 3.5), tailor.design.accents[1])


_FRONTS = {
    "Blazer": _tailored,
    "Button-Down": _shirt,
    "Cardigan": _cardigan,
    "Coat": _tailored,
    "Hoodie": _hoodie,
    "Jacket": _jacket,
    "Turtleneck": _turtleneck,
}
