"""Bodies and sleeves: tops, jackets and coats, and the upper half of dresses and jumpsuits."""

from dataclasses import dataclass

import numpy as np

from fashion_browser.demo.cuts.tailor import Tailor
from fashion_browser.demo.geometry import (
    FOREARM,
    SIDES,
    UPPER_ARM,
    WAIST,
    both_halves,
    bow,
    curve,
    on_side,
    path,
)

RIBBED = ("Sweater", "Cardigan", "Hoodie", "Turtleneck")
TAILORED = ("Blazer", "Coat")
ONE_PIECE = ("Dress", "Jumpsuit", "Romper")
_LENGTHS = {
    "Jacket": (52, 62),
    "Coat": (92, 108),
    "Blazer": (64, 72),
    "Button-Down": (66, 74),
    "Cardigan": (56, 78),
}


@dataclass(frozen=True)
class Body:
    """Half-widths and heights."""

    neck: float
    neck_depth: float
    shoulder: float
    chest: float
    armpit: float
    waist: float
    hem: float
    length: float


def measure_body(tailor: Tailor) -> Body:
    design, rng, ease, girth = tailor.design, tailor.rng, tailor.ease, tailor.pose.girth
    category, fitted = design.category, design.category in ONE_PIECE
    necks = {"crew_neckline": (8.5, 8.0), "v_neckline": (8.8, 17.0), "square_neckline": (10.5, 13.0)}
    neck, depth = necks.get(design.neckline, (7.5, 7))
    if design.sleeve == "sleeveless":
        neck, depth = neck + 1, depth + 2
    depth = 33 if category in (*TAILORED, "Cardigan") else depth * rng.uniform(0.9, 1.2)
    shoulder = 17.5 + ease * (0.6 if fitted or category in TAILORED else 2)
    chest = (18.5 + ease if fitted else 19.2 + 2.1 * ease) * girth
    waist = chest - (4.2 if fitted else 2.2 if category in TAILORED else 2 - ease) * girth
    length = WAIST + 2 if fitted or tailor.pose.tucked else rng.uniform(*_LENGTHS.get(category, (55, 68)))
    spread = {"Coat": 10, "Blazer": 3.5, "Blouse": 3}.get(category, -1 if category in RIBBED else 1.5)
    hem = waist if length < WAIST + 5 else waist + spread * girth
    if tailor.pose.worn and length > WAIST + 5:
        hem = max(hem, 21.5 * girth)  # It has to pass the hips.
    return Body(neck, depth, shoulder, chest, 21 + ease * (0.5 if fitted else 1.5), waist, hem, length)


def neckline(tailor: Tailor, body: Body, inset: float = 0) -> np.ndarray:
    """The right half of the front neck edge, from the middle up to the shoulder."""
    x, y, top = body.neck + inset, body.neck_depth + inset, inset * 0.35
    if tailor.design.neckline == "v_neckline":
        return bow((0, y + 0.5 * inset), (0.72 * x, 0.55 * y), (x, top))
    if tailor.design.neckline == "square_neckline":
        return path((0, y), (x - 0.8, y), (x, top))
    return bow((0, y), (0.97 * x, y), (x, top))


def draw_body(tailor: Tailor, body: Body) -> None:
    """The sleeves go under the body, unless they hang or fold over it."""
    design, pose = tailor.design, tailor.pose
    sleeveless = design.sleeve == "sleeveless"
    tip = (body.neck + tailor.rng.uniform(2, 6), 1.4) if sleeveless else (body.shoulder, 4.2)
    armpit = (body.chest, body.armpit)
    armhole = bow(tip, (min(tip[0], body.chest - 2) - 0.5, body.armpit - 3), armpit)
    rounded = 5 if design.category == "Button-Down" else 1.2
    corner = (body.hem, body.length - rounded)
    flank = curve(armpit, (body.waist, WAIST), corner) if body.length > WAIST + 5 else path(armpit, corner)
    hem = bow(corner, (0.6 * body.hem, body.length), (0, body.length))
    in_front = [side for side in SIDES if pose.arms[side][0] < 16 or pose.arms[side][1] < -25]
    back = bow((-body.neck, 0), (0, 3.5), (body.neck, 0))
    tailor.lining(path(back, (body.neck, body.neck_depth + 1), (-body.neck, body.neck_depth + 1)))
    if not pose.worn:
        tailor.band(back, back + np.array([0, 1.5]))
        tailor.sketch.patch(path((-1.6, 4), (1.6, 4), (1.6, 5.6), (-1.6, 5.6)), (245, 240, 230, 215))
    for side in SIDES:
        if sleeveless:
            tailor.mark("sleeve", side, armpit)
        elif side not in in_front:
            _draw_sleeve(tailor, body, side, armhole)
    tailor.panel(both_halves(path(neckline(tailor, body), armhole, flank, hem)))
    for side in SIDES:
        start = (body.chest - 3, body.armpit + 3)
        fall = bow(start, (body.waist - 6, WAIST - 4), (body.hem - tailor.rng.uniform(4, 9), body.length - 4))
        tailor.drape(on_side(side, fall), 13)
        if sleeveless:
            tailor.stitch(on_side(side, armhole + np.array([-0.9, 0.4])))
    tailor.mark_pair("collar", (body.neck, 0))
    if design.category not in ONE_PIECE:
        tailor.mark_pair("hem", corner)
        edge = path(hem, on_side(-1, hem)[::-1])
        if design.category in (*RIBBED, "Jacket"):
            tailor.band(edge - np.array([0, 5]), edge, ribbed=design.category in RIBBED)
        else:
            tailor.stitch(edge - np.array([0, 1.8]))
    if design.garment_type == "full":
        tailor.mark_pair("waistline", (body.waist, WAIST))
    for side in in_front if not sleeveless else ():
        _draw_sleeve(tailor, body, side, armhole)


def _draw_sleeve(tailor: Tailor, body: Body, side: int, armhole: np.ndarray) -> None:
    design, arm = tailor.design, tailor.pose.arm(side, body.shoulder)
    quirk = np.random.default_rng([design.seed, 2]).random(2)  # The same for both sleeves.
    girth, long = tailor.pose.girth**1.3, design.sleeve == "long_sleeve"
    full = (6.7 + 0.6 * tailor.ease) * girth
    bishop = design.fabric == "chiffon" and quirk[1] < 0.6
    if long:
        length, cuff = (
            UPPER_ARM + FOREARM - 6 * quirk[0],
            (5.6 if design.category in TAILORED else 4.3) * girth,
        )
        forearm = full * 0.95 if bishop else cuff + 1.2
        stops = [
            (9, full * 0.95),
            (UPPER_ARM, full * 0.88),
            (length - 10, forearm),
            (length - 5, cuff + 0.3),
            (length, cuff),
        ]
    else:
        length, cuff = 11 + 10 * quirk[0], full * (1.12 if bishop else 0.95)
        stops = [(6, full), (length, cuff)]
    outer = curve(armhole[0], *(arm.at(stop, width) for stop, width in stops))
    inner = curve(*(arm.at(stop, -width) for stop, width in stops[:0:-1]), armhole[-1])
    tailor.panel(on_side(side, path(outer, inner, armhole[::-1])), -1, side * arm.angle)
    tailor.mark("sleeve", side, outer[-1])
    tailor.drape(on_side(side, curve(arm.at(10, -2), arm.at(0.6 * length, -1), arm.at(length - 4, 1))), 16)
    end = on_side(side, arm.across(length, cuff))
    if long and design.category not in TAILORED:
        tailor.band(
            on_side(side, arm.across(length - 5, cuff + 0.3)),
            end,
            ribbed=design.fabric == "knit" or design.category in RIBBED,
        )
    else:
        tailor.stitch(on_side(side, arm.across(length - 2, cuff)))
