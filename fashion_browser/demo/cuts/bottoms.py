"""Skirts and trousers, alone or as the lower half of a dress or jumpsuit."""

import numpy as np

from fashion_browser.demo.cuts.tailor import Tailor, rectangle
from fashion_browser.demo.designs import pick
from fashion_browser.demo.dyes import DYES
from fashion_browser.demo.geometry import (
    CROTCH,
    HIP,
    SIDES,
    THIGH,
    WAIST,
    Limb,
    both_halves,
    bow,
    curve,
    on_side,
    path,
    spaced,
)

SHORT_LEGGED = ("Shorts", "Romper")
_WAISTBAND = 4.0


def draw_bottom(tailor: Tailor) -> None:
    waist = (16.5 + tailor.ease) * tailor.pose.girth
    tailor.lining(path(bow((-waist, WAIST), (0, WAIST - 2), (waist, WAIST)), (0, WAIST + 4)))
    (draw_skirt if tailor.design.category == "Skirt" else draw_legs)(tailor, waist)
    tailor.mark_pair("waistline", (waist, WAIST))
    _waistband(tailor, waist)


def draw_skirt(tailor: Tailor, waist: float) -> None:
    design, rng = tailor.design, tailor.rng
    lengths = {"mini_length": (38, 52), "maxi_length": (82, 98)}
    stiff = design.fabric in ("denim", "leather", "knit")
    length = rng.uniform(*lengths.get(design.length, (38, 60 if stiff else 80)))
    flare = (
        -0.03
        if design.fit == "tight"
        else (0.06 if stiff else rng.uniform(0.14, 0.2) * (0.6 + tailor.ease / 2))
    )
    hip = waist + (5 + 9 * flare) * tailor.pose.girth
    bottom, wide = WAIST + length, hip + flare * (length - 14) * tailor.pose.girth**2
    corner = (wide, bottom - max(flare, 0.03) * 14)
    edge = curve(
        (waist, WAIST), (hip - 0.6, HIP - 2), ((hip + wide) / 2 + 0.4, (HIP + corner[1]) / 2), corner
    )
    hem = spaced(bow(corner, (0, 2 * bottom - corner[1]), on_side(-1, corner)), 73)
    top = spaced(bow((waist, WAIST), (0, WAIST + 3), (-waist, WAIST)), 73)
    flowing = flare > 0.1 and design.pattern != "pleated"
    if flowing:
        hem[:, 1] += 0.7 * np.sin(np.linspace(0, 12 * np.pi, 73))
    tailor.panel(path(edge, hem, on_side(-1, edge)[::-1], top[::-1]))
    tailor.mark_pair("hem", corner)

    def fall(index: int) -> np.ndarray:
        """The line that cloth takes from a point of the waist to the hem."""
        across, down = hem[index, 0] / wide, (edge[:, 1] - WAIST) / (corner[1] - WAIST)
        return np.column_stack([edge[:, 0] * across, top[index, 1] + down * (hem[index, 1] - top[index, 1])])

    if design.pattern == "pleated":
        for index in range(3, 72, 3):
            tailor.sketch.patch(path(fall(index), fall(index - 1)[::-1]), (10, 6, 14, 30))
            tailor.seam(fall(index))
        return
    tailor.stitch(hem - np.array([0, 1.8]))
    for index in range(9, 70, 12 if flowing else 54):
        tailor.drape(fall(index)[rng.integers(1, 8) :], 26 if flowing else 12)
        if flowing:
            tailor.seam(fall(index)[rng.integers(10, 14) :])
    if flowing and length > 60 and tailor.chance(0.4):
        for level in (10, 14):
            tailor.seam(np.array([fall(index)[level] for index in range(0, 73, 6)]))
    if design.category == "Skirt" and stiff:
        tailor.seam(path((1.5, WAIST + 2), (1.5, bottom)))
        tailor.buttons(0, WAIST + 9, bottom - 6, 5, 0.9)
        _hip_pockets(tailor, waist, hip)


def draw_legs(tailor: Tailor, waist: float) -> None:
    design, girth, category = tailor.design, tailor.pose.girth, tailor.design.category
    hip = waist + (5 + 0.5 * tailor.ease) * girth
    length = tailor.rng.uniform(
        *((8, 22) if category in SHORT_LEGGED else (44, 52) if category == "Culottes" else (63, 73))
    )
    knee = 7.2 + 1.9 * tailor.ease
    ankle = {"tight": 4.8, "conventional": 7.8, "loose": 12.5}[design.fit]
    if category in (*SHORT_LEGGED, "Culottes"):
        knee, ankle = 8.5 + 2 * tailor.ease, 14
    ankle = 6 if category == "Joggers" else ankle
    profile = ((0, THIGH, 70), (hip / 2, knee * girth, ankle * girth))
    for side in SIDES:
        leg = tailor.pose.leg(side, hip)
        stops = [*(stop for stop in (THIGH / 2, THIGH, 50) if stop < length - 8), length]
        widths = np.interp(stops, *profile)
        outer = [leg.at(stop, width) for stop, width in zip(stops, widths, strict=True)]
        inner = [leg.at(stop, -width) for stop, width in zip(stops, widths, strict=True)]
        outseam = curve((waist, WAIST), (hip - 0.8, HIP - 2), *outer)
        inseam = curve(*inner[::-1], (0, CROTCH))
        tailor.panel(
            on_side(side, path(outseam, inseam, bow((0, WAIST + 1.5), (9, WAIST + 1.5), outseam[0])))
        )
        tailor.mark("hem", side, outer[-1])
        _finish_leg(tailor, side, leg, length, widths[-1])
    if design.garment_type == "lower" and category != "Leggings":
        _hip_pockets(tailor, waist, hip)
    if category in ("Jeans", "Chinos", "Shorts"):
        tailor.stitch(path((3.4, WAIST + 5), bow((3.4, HIP - 4), (3.4, HIP), (0, HIP + 1))))


def _finish_leg(tailor: Tailor, side: int, leg: Limb, length: float, width: float) -> None:
    design = tailor.design
    crease = curve(leg.at(-16, -1), leg.at(length / 2), leg.at(length - 3))
    if design.fabric == "denim":
        tailor.sketch.fold(on_side(side, crease[1:8]), 5, 9)
        tailor.sketch.fold(on_side(side, crease[2:7]), 10, 4)
        for y in (HIP, HIP + 3.5, HIP + 7):
            tailor.sketch.fold(on_side(side, path((4, y), (15, y - 2.5))), 24, 0.7)
    else:
        tailor.drape(on_side(side, crease), 14)
    if design.category in ("Chinos", "Culottes"):
        tailor.seam(on_side(side, crease))
    if design.pattern == "pleated":
        for share in (-0.7, -0.35, 0.35, 0.7):
            tailor.seam(on_side(side, path(leg.at(-22, share * 7 - 2), leg.at(length, share * width))))
    end, above = (on_side(side, leg.across(length - rise, width)) for rise in (0, 4))
    if design.category == "Joggers" or (design.category == "Shorts" and design.seed % 2):
        tailor.band(above, end, ribbed=design.category == "Joggers")
    else:
        tailor.stitch((above + end) / 2)


def _hip_pockets(tailor: Tailor, waist: float, hip: float) -> None:
    start, end = (waist - 8, WAIST + 4), (waist + 0.55 * (hip - waist), WAIST + 11.5)
    denim = tailor.design.fabric == "denim"
    mouth = bow(start, (start[0], end[1]), end) if denim else path((waist - 3, WAIST + 4), (hip - 1, HIP - 1))
    for side in SIDES:
        tailor.seam(on_side(side, mouth))
        tailor.stitch(on_side(side, mouth + np.array([-0.7, 0.6])))


def _waistband(tailor: Tailor, waist: float) -> None:
    category = tailor.design.category
    upper = bow((-waist, WAIST), (0, WAIST + 3), (waist, WAIST))
    lower = upper * (1 + 1.1 / waist, 1) + (0, _WAISTBAND)
    tailor.band(upper, lower, ribbed=category == "Joggers")
    if category == "Joggers":
        cord = pick(tailor.rng, (DYES["white"], tailor.design.accents[0]))
        tailor.sketch.line(
            both_halves(curve((3.5, WAIST + 17), (3, WAIST + 9), (0.4, WAIST + 3.5))), cord, 0.55
        )
    elif category in ("Jeans", "Chinos", "Shorts") or tailor.design.fabric == "denim":
        tailor.stitch(lower - np.array([0, 0.7]))
        tailor.button((0, WAIST + 3.4), 0.9)
        for x in (-0.58 * waist, 0.58 * waist):
            tailor.panel(rectangle(x - 0.6, WAIST + 1, x + 0.6, WAIST + 6), 4)
