"""Sketches each category of garment: skirts and trousers, then bodies and sleeves, then fronts and trims."""

from dataclasses import dataclass

import numpy as np

from fashion_browser.demo.designs import CHEST_PRINTS, DYES, Design, darker, is_dark, lighter, pick
from fashion_browser.demo.paths import Point, both_halves, bow, curve, on_side, oval, path, rectangle, spaced
from fashion_browser.demo.sketch import CROTCH, HIP, SIDES, THIGH, UPPER_ARM, WAIST, Limb, Pose, Sketch
from fashion_browser.garments import LANDMARKS, PART_LANDMARKS

BRASS, STEEL = (196, 156, 88), (188, 190, 196)


class _Tailor:
    """Draws one design in one pose on a sketch, and notes where its landmarks fall."""

    def __init__(self, design: Design, pose: Pose, sketch: Sketch) -> None:
        self.design, self.pose, self.sketch = design, pose, sketch
        self.rng = np.random.default_rng(design.seed)
        self.landmarks = np.full((len(LANDMARKS), 2), np.nan)
        room = {"tight": 0.0, "conventional": 1.0, "loose": 2.0}[design.fit]
        self.ease = room + self.rng.uniform(-0.3, 0.3)
        self.ink = (255, 255, 255, 48) if is_dark(design.colour, 70) else (20, 14, 22, 72)
        self._thread = (222, 176, 110, 200) if design.fabric == "denim" else self.ink

    def chance(self, share: float) -> bool:
        return bool(self.rng.random() < share)

    def set_landmark(self, part: str, side: int, point: Point) -> None:
        """Records a landmark, from its position on the right half."""
        self.landmarks[PART_LANDMARKS[part][side > 0]] = side * point[0], point[1]

    def set_landmarks(self, part: str, point: Point) -> None:
        self.set_landmark(part, -1, point)
        self.set_landmark(part, 1, point)

    def panel(self, points: np.ndarray, tone: int = 0, grain: float = 0) -> None:
        self.sketch.panel(points, self.design, tone, grain)

    def lining(self, points: np.ndarray) -> None:
        """Draws the inside of the back, unless a wearer hides it."""
        if not self.pose.worn:
            self.sketch.panel(points, darker(self.design.colour, 0.2), -8)

    def seam(self, points: np.ndarray) -> None:
        self.sketch.line(points, self.ink)

    def stitch(self, points: np.ndarray) -> None:
        self.sketch.dashes(spaced(points, 2 * int(_length(points) / 1.3) + 2), self._thread)

    def drape(self, points: np.ndarray, depth: int) -> None:
        """Draws a soft fold: a shadow with a highlight beside it."""
        self.sketch.fold(points + np.array([1.3, 0]), depth // 3, 1.4)
        self.sketch.fold(points, -depth, 1.0)

    def band(self, first: np.ndarray, second: np.ndarray, ribbed: bool = False) -> None:
        """Draws a cuff, waistband or neckband between two edges that run the same way."""
        outline = path(first, second[::-1])
        if not ribbed:
            self.panel(outline)
            return
        self.sketch.panel(outline, darker(self.design.colour, 0.04))
        count = int(_length(first) / 0.9) + 2
        self.sketch.dashes(np.hstack([spaced(first, count), spaced(second, count)]).reshape(-1, 2), self.ink)

    def button(self, centre: Point, radius: float = 0.65) -> None:
        colour = self.design.colour
        fill = lighter(colour, 0.8) if radius < 0.7 or is_dark(colour, 70) else darker(colour, 0.6)
        rim = oval(centre, radius, radius)[::2]
        self.sketch.patch(rim, BRASS if self.design.fabric == "denim" else fill)
        self.sketch.line(rim, (20, 14, 22, 110), 0.12)

    def buttons(self, x: float, top: float, bottom: float, count: int, radius: float = 0.65) -> None:
        for y in np.linspace(top, bottom, count):
            self.button((x, y), radius)

    def belt(self, y: float, half_width: float, height: float) -> None:
        colour = darker(self.design.colour, 0.25) if self.chance(0.6) else (92, 58, 40)
        self.sketch.panel(rectangle(-half_width, y - height / 2, half_width, y + height / 2), colour)
        buckle = rectangle(-2, y - height / 2 - 0.2, 2, y + height / 2 + 0.2)
        self.sketch.line(path(buckle, buckle[:2]), BRASS, 0.5)
        self.sketch.line(path((-2, y), (0.8, y)), BRASS, 0.35)


def _length(points: np.ndarray) -> float:
    return np.hypot(*np.diff(points, axis=0).T).sum()


SHORT_LEGGED = ("Shorts", "Romper")
_LEG_LENGTHS = {**dict.fromkeys(SHORT_LEGGED, (8, 22)), "Culottes": (44, 52)}
_WAISTBAND = 4.0


def _draw_bottom(tailor: _Tailor) -> None:
    waist = (16.5 + tailor.ease) * tailor.pose.girth
    tailor.lining(path(bow((-waist, WAIST), (0, WAIST - 2), (waist, WAIST)), (0, WAIST + 4)))
    (_draw_skirt if tailor.design.category == "Skirt" else _draw_legs)(tailor, waist)
    tailor.set_landmarks("waistline", (waist, WAIST))
    _waistband(tailor, waist)


def _draw_skirt(tailor: _Tailor, waist: float) -> None:
    design, rng = tailor.design, tailor.rng
    lengths = {"mini_length": (38, 52), "maxi_length": (82, 98)}
    stiff = design.fabric in ("denim", "leather", "knit")
    length = rng.uniform(*lengths.get(design.length, (38, 60 if stiff else 80)))
    if design.fit == "tight":
        flare = -0.03
    else:
        flare = 0.06 if stiff else rng.uniform(0.14, 0.2) * (0.6 + tailor.ease / 2)
    hip = waist + (5 + 9 * flare) * tailor.pose.girth
    bottom, wide = WAIST + length, hip + flare * (length - 14) * tailor.pose.girth**2
    corner = (wide, bottom - max(flare, 0.03) * 14)
    thigh = ((hip + wide) / 2 + 0.4, (HIP + corner[1]) / 2)
    edge = curve((waist, WAIST), (hip - 0.6, HIP - 2), thigh, corner)
    hem = spaced(bow(corner, (0, 2 * bottom - corner[1]), on_side(-1, corner)), 73)
    top = spaced(bow((waist, WAIST), (0, WAIST + 3), (-waist, WAIST)), 73)
    flowing = flare > 0.1 and design.pattern != "pleated"
    if flowing:
        hem[:, 1] += 0.7 * np.sin(np.linspace(0, 12 * np.pi, 73))
    tailor.panel(path(edge, hem, on_side(-1, edge)[::-1], top[::-1]))
    tailor.set_landmarks("hem", corner)

    def fall(index: int) -> np.ndarray:
        """Returns the line that cloth takes from a point of the waist to the hem."""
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


def _draw_legs(tailor: _Tailor, waist: float) -> None:
    design, girth, category = tailor.design, tailor.pose.girth, tailor.design.category
    hip = waist + (5 + 0.5 * tailor.ease) * girth
    length = tailor.rng.uniform(*_LEG_LENGTHS.get(category, (63, 73)))
    knee = 7.2 + 1.9 * tailor.ease
    ankle = {"tight": 4.8, "conventional": 7.8, "loose": 12.5}[design.fit]
    if category in _LEG_LENGTHS:
        knee, ankle = 8.5 + 2 * tailor.ease, 14
    ankle = 6 if category == "Joggers" else ankle
    stops = [*(stop for stop in (THIGH / 2, THIGH, 50) if stop < length - 8), length]
    widths = np.interp(stops, (0, THIGH, 70), (hip / 2, knee * girth, ankle * girth))
    for side in SIDES:
        leg = tailor.pose.leg(side, hip)
        outer, inner = leg.edges(stops, widths)
        outseam = curve((waist, WAIST), (hip - 0.8, HIP - 2), *outer)
        inseam = curve(*inner[::-1], (0, CROTCH))
        top = bow((0, WAIST + 1.5), (9, WAIST + 1.5), outseam[0])
        tailor.panel(on_side(side, path(outseam, inseam, top)))
        tailor.set_landmark("hem", side, outer[-1])
        _finish_leg(tailor, side, leg, length, widths[-1])
    if design.garment_type == "lower" and category != "Leggings":
        _hip_pockets(tailor, waist, hip)
    if category in ("Jeans", "Chinos", "Shorts"):
        tailor.stitch(path((3.4, WAIST + 5), bow((3.4, HIP - 4), (3.4, HIP), (0, HIP + 1))))


def _finish_leg(tailor: _Tailor, side: int, leg: Limb, length: float, width: float) -> None:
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


def _hip_pockets(tailor: _Tailor, waist: float, hip: float) -> None:
    start, end = (waist - 8, WAIST + 4), (waist + 0.55 * (hip - waist), WAIST + 11.5)
    denim = tailor.design.fabric == "denim"
    mouth = bow(start, (start[0], end[1]), end) if denim else path((waist - 3, WAIST + 4), (hip - 1, HIP - 1))
    for side in SIDES:
        tailor.seam(on_side(side, mouth))
        tailor.stitch(on_side(side, mouth + np.array([-0.7, 0.6])))


def _waistband(tailor: _Tailor, waist: float) -> None:
    category = tailor.design.category
    upper = bow((-waist, WAIST), (0, WAIST + 3), (waist, WAIST))
    lower = upper * (1 + 1.1 / waist, 1) + (0, _WAISTBAND)
    tailor.band(upper, lower, ribbed=category == "Joggers")
    if category == "Joggers":
        cord = pick(tailor.rng, (DYES["white"], tailor.design.accents[0]))
        end = curve((3.5, WAIST + 17), (3, WAIST + 9), (0.4, WAIST + 3.5))
        tailor.sketch.line(both_halves(end), cord, 0.55)
    elif category in ("Jeans", "Chinos", "Shorts") or tailor.design.fabric == "denim":
        tailor.stitch(lower - np.array([0, 0.7]))
        tailor.button((0, WAIST + 3.4), 0.9)
        for x in (-0.58 * waist, 0.58 * waist):
            tailor.panel(rectangle(x - 0.6, WAIST + 1, x + 0.6, WAIST + 6), 4)


_RIBBED = ("Sweater", "Cardigan", "Hoodie", "Turtleneck")
_TAILORED = ("Blazer", "Coat")
_ONE_PIECE = ("Dress", "Jumpsuit", "Romper")
_LENGTHS = {
    "Jacket": (52, 62),
    "Coat": (92, 108),
    "Blazer": (64, 72),
    "Button-Down": (66, 74),
    "Cardigan": (56, 78),
}


@dataclass(frozen=True)
class _Body:
    """The half-widths and heights of a garment's body."""

    neck: float
    neck_depth: float
    shoulder: float
    chest: float
    armpit: float
    waist: float
    hem: float
    length: float


def _measure_body(tailor: _Tailor) -> _Body:
    design, rng, ease, girth = tailor.design, tailor.rng, tailor.ease, tailor.pose.girth
    category, fitted = design.category, design.category in _ONE_PIECE
    necks = {"crew_neckline": (8.5, 8.0), "v_neckline": (8.8, 17.0), "square_neckline": (10.5, 13.0)}
    neck, depth = necks.get(design.neckline, (7.5, 7))
    if design.sleeve == "sleeveless":
        neck, depth = neck + 1, depth + 2
    depth = 33 if category in (*_TAILORED, "Cardigan") else depth * rng.uniform(0.9, 1.2)
    shoulder = 17.5 + ease * (0.6 if fitted or category in _TAILORED else 2)
    chest = (18.5 + ease if fitted else 19.2 + 2.1 * ease) * girth
    taper = 2.2 if category in _TAILORED else 2 - ease
    waist = chest - (4.2 if fitted else taper) * girth
    length = WAIST + 2 if fitted or tailor.pose.tucked else rng.uniform(*_LENGTHS.get(category, (55, 68)))
    spread = {"Coat": 10, "Blazer": 3.5, "Blouse": 3}.get(category, -1 if category in _RIBBED else 1.5)
    hem = waist if length < WAIST + 5 else waist + spread * girth
    if tailor.pose.worn and length > WAIST + 5:
        hem = max(hem, 21.5 * girth)  # It has to pass the hips.
    armpit = 21 + ease * (0.5 if fitted else 1.5)
    return _Body(neck, depth, shoulder, chest, armpit, waist, hem, length)


def _neckline(tailor: _Tailor, body: _Body, inset: float = 0) -> np.ndarray:
    """Returns the right half of the front neck edge, from the middle up to the shoulder."""
    x, y, top = body.neck + inset, body.neck_depth + inset, inset * 0.35
    if tailor.design.neckline == "v_neckline":
        return bow((0, y + 0.5 * inset), (0.72 * x, 0.55 * y), (x, top))
    if tailor.design.neckline == "square_neckline":
        return path((0, y), (x - 0.8, y), (x, top))
    return bow((0, y), (0.97 * x, y), (x, top))


def _draw_body(tailor: _Tailor, body: _Body) -> None:
    """Draws the body and its sleeves, which go under it unless they hang or fold over it."""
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
        tailor.sketch.patch(rectangle(-1.6, 4, 1.6, 5.6), (245, 240, 230, 215))  # The label.
    for side in SIDES:
        if sleeveless:
            tailor.set_landmark("sleeve", side, armpit)
        elif side not in in_front:
            _draw_sleeve(tailor, body, side, armhole)
    tailor.panel(both_halves(path(_neckline(tailor, body), armhole, flank, hem)))
    for side in SIDES:
        start = (body.chest - 3, body.armpit + 3)
        fall = bow(start, (body.waist - 6, WAIST - 4), (body.hem - tailor.rng.uniform(4, 9), body.length - 4))
        tailor.drape(on_side(side, fall), 13)
        if sleeveless:
            tailor.stitch(on_side(side, armhole + np.array([-0.9, 0.4])))
    tailor.set_landmarks("collar", (body.neck, 0))
    if design.category not in _ONE_PIECE:
        tailor.set_landmarks("hem", corner)
        edge = path(hem, on_side(-1, hem)[::-1])
        if design.category in (*_RIBBED, "Jacket"):
            tailor.band(edge - np.array([0, 5]), edge, ribbed=design.category in _RIBBED)
        else:
            tailor.stitch(edge - np.array([0, 1.8]))
    if design.garment_type == "full":
        tailor.set_landmarks("waistline", (body.waist, WAIST))
    if not sleeveless:
        for side in in_front:
            _draw_sleeve(tailor, body, side, armhole)


def _draw_sleeve(tailor: _Tailor, body: _Body, side: int, armhole: np.ndarray) -> None:
    design, arm = tailor.design, tailor.pose.arm(side, body.shoulder)
    variation = np.random.default_rng([design.seed, 2]).random(2)  # The same for both sleeves.
    girth, long = tailor.pose.girth**1.3, design.sleeve == "long_sleeve"
    full = (6.7 + 0.6 * tailor.ease) * girth
    bishop = design.fabric == "chiffon" and variation[1] < 0.6
    if long:
        length = 2 * UPPER_ARM - 6 * variation[0]
        cuff = (5.6 if design.category in _TAILORED else 4.3) * girth
        forearm = full * 0.95 if bishop else cuff + 1.2
        stops = [(9, full * 0.95), (UPPER_ARM, full * 0.88), (length - 10, forearm)]
        stops += [(length - 5, cuff + 0.3), (length, cuff)]
    else:
        length, cuff = 11 + 10 * variation[0], full * (1.12 if bishop else 0.95)
        stops = [(6, full), (length, cuff)]
    outer = curve(armhole[0], *(arm.at(stop, width) for stop, width in stops))
    inner = curve(*(arm.at(stop, -width) for stop, width in stops[:0:-1]), armhole[-1])
    tailor.panel(on_side(side, path(outer, inner, armhole[::-1])), -1, side * arm.angle)
    tailor.set_landmark("sleeve", side, outer[-1])
    tailor.drape(on_side(side, curve(arm.at(10, -2), arm.at(0.6 * length, -1), arm.at(length - 4, 1))), 16)
    end = on_side(side, arm.across(length, cuff))
    if long and design.category not in _TAILORED:
        ribbed = design.fabric == "knit" or design.category in _RIBBED
        tailor.band(on_side(side, arm.across(length - 5, cuff + 0.3)), end, ribbed)
    else:
        tailor.stitch(on_side(side, arm.across(length - 2, cuff)))


def _draw_front(tailor: _Tailor, body: _Body) -> None:
    design = tailor.design
    if design.pattern == "graphic" and design.category in CHEST_PRINTS:
        _chest_print(tailor, body.neck_depth + 16)
    if design.pattern == "embroidered":
        _embroidery(tailor, body)
    _FRONTS.get(design.category, _plain_front)(tailor, body)
    if design.category in _ONE_PIECE:
        if tailor.chance(0.35):
            tailor.belt(WAIST + 0.3, body.waist + 0.2, 3)
        elif tailor.chance(0.55):
            waist = bow((-body.waist, WAIST - 1.5), (0, WAIST), (body.waist, WAIST - 1.5))
            tailor.band(waist, waist + np.array([0, 2.6]))


def _plain_front(tailor: _Tailor, body: _Body) -> None:
    design = tailor.design
    ribbed = design.fabric == "knit" or design.category == "Tee"
    rib_width = 2.6 if design.fabric == "knit" else 1.7
    inner, outer = _neckline(tailor, body), _neckline(tailor, body, rib_width if ribbed else 1.1)
    for side in SIDES:
        tailor.band(on_side(side, inner), on_side(side, outer), ribbed)
    if design.category in ("Blouse", *_ONE_PIECE) and not ribbed and tailor.chance(0.45):
        tailor.seam(path((1.2, body.neck_depth + 1), (1.2, body.length - 1)))
        tailor.buttons(0, body.neck_depth + 4, body.length - 6, int(body.length - body.neck_depth) // 7, 0.55)
    elif design.category == "Sweater" and design.pattern == "solid":
        y = np.linspace(body.neck_depth + 5, body.length - 7, 60)
        for x in (-10, 0, 10):
            for side in SIDES:
                cable = np.column_stack([x + side * 1.9 * np.sin(y * 0.7), y])
                tailor.sketch.line(cable + 0.35, (10, 6, 14, 55), 1.1)
                tailor.sketch.line(cable, (255, 255, 255, 42), 0.9)


def _cardigan(tailor: _Tailor, body: _Body) -> None:
    for side in SIDES:
        inner = path((-1.5, body.length), (-1.5, body.neck_depth + 2), _neckline(tailor, body))
        outer = path((1.5, body.length), (1.5, body.neck_depth + 4), _neckline(tailor, body, 2.8)[1:])
        tailor.band(on_side(side, inner), on_side(side, outer), ribbed=True)
        if body.length > 62:
            _pocket(tailor, side, 7, body.length - 21, 11, 12)
    tailor.buttons(0, body.neck_depth + 3, body.length - 3, 4, 0.95)


def _shirt(tailor: _Tailor, body: _Body) -> None:
    tailor.panel(rectangle(-1.5, body.neck_depth, 1.5, body.length))
    tailor.buttons(0, body.neck_depth + 4, body.length - 7, 7, 0.55)
    _pocket(tailor, 1, 6, 20, 9.5, 10.5)
    _collar(tailor, body, 0)


def _jacket(tailor: _Tailor, body: _Body) -> None:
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


def _tailored(tailor: _Tailor, body: _Body) -> None:
    coat, neck, depth = tailor.design.category == "Coat", body.neck, body.neck_depth
    overlap = 7 if coat else 2
    tailor.seam(path((0, depth), (overlap, depth + 4), (overlap, body.length)))
    _collar_stand(tailor, neck, 2.5)
    for side in SIDES:
        y = 58 if coat else body.length - 19
        flap = path((9, y), (body.waist - 1, y - 1), (body.waist - 0.6, y + 3.5), (9.3, y + 4.5))
        tailor.panel(on_side(side, flap), 3)
        tailor.seam(on_side(side, path((11, 26), (11.5, y))))
        wing = path((neck - 1.2, -2.5), (neck + 3, 0.8), (neck + 6, 9), (neck + 2, 11), (neck - 2, 9))
        roll = bow((neck + 6.5, 12.5), (neck + 3, 25), (-1, depth + 2))
        lapel = path((neck - 1.6, 8), (neck + 2, 11), roll)
        tailor.panel(on_side(side, wing), 4, side * 30)
        tailor.panel(on_side(side, lapel), 5, side * -22)
    if coat:
        for x in (-4.8, 4.8):
            tailor.buttons(x, depth + 14, depth + 34, 3, 1.15)
        if tailor.chance(0.6):
            tailor.belt(WAIST, body.waist + 0.3, 4.5)
    else:
        tailor.buttons(0, depth + 5, depth + 14, 2, 1)


def _hoodie(tailor: _Tailor, body: _Body) -> None:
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
    for side in SIDES:  # The drawstrings.
        tailor.sketch.line(on_side(side, curve((3.5, 7), (4.2, 15), (3.8, 24 + side))), (246, 242, 234), 0.6)
    tailor.set_landmarks("collar", (body.neck + 1.5, 0))


def _turtleneck(tailor: _Tailor, body: _Body) -> None:
    top = bow((0.8 - body.neck, -6), (0, -4), (body.neck - 0.8, -6))
    tailor.panel(both_halves(_neckline(tailor, body)))
    tailor.band(top, bow((-body.neck - 0.4, 1), (0, 9), (body.neck + 0.4, 1)), ribbed=True)
    tailor.set_landmarks("collar", (body.neck - 0.3, -2))


def _collar_stand(tailor: _Tailor, neck: float, height: float) -> None:
    """Draws the back of a collar, unless a wearer's neck hides it."""
    if not tailor.pose.worn:
        top = bow((1.2 - neck, -height), (0, -height - 0.6), (neck - 1.2, -height))
        tailor.panel(path(top, bow((neck, 1), (0, 3), (-neck, 1))), -14)


def _collar(tailor: _Tailor, body: _Body, extra: float) -> None:
    neck, depth = body.neck, body.neck_depth
    _collar_stand(tailor, neck, 3)
    inner = bow((0, depth + 0.5), (neck - 1.5, 3.5), (neck - 1.2, -3))
    leaf = path(inner, (neck + 2 + extra / 2, 1), (neck + extra - 0.5, depth + 6 + extra / 2))
    for side in SIDES:
        tailor.panel(on_side(side, leaf), 5, side * 55)


def _pocket(tailor: _Tailor, side: int, x: float, y: float, width: float, height: float) -> None:
    right, low = x + width, y + height - 1.3
    outline = path((x, y), (right, y), (right, low), (x + width / 2, y + height), (x, low))
    tailor.panel(on_side(side, outline))
    tailor.stitch(on_side(side, path((x, y + 3), (x + width, y + 3))))


def _chest_print(tailor: _Tailor, y: float) -> None:
    sketch, colours, motif = tailor.sketch, tailor.design.accents, tailor.rng.integers(4)
    if motif == 0:  # A sun over the sea.
        sketch.patch(oval((0, y + 1), 9, 9, 180, 360), colours[1])
        x = np.linspace(-1, 1, 40)
        for row in range(4):
            wave = np.column_stack([x * (10 - 1.6 * row), y + 2.6 + 2 * row + 0.4 * np.sin(x * 13)])
            sketch.line(wave, colours[0], 0.8)
    elif motif == 1:  # A rainbow.
        for ring, colour in enumerate((*colours, colours[0])):
            outer, inner = 11 - 2.4 * ring, 9.2 - 2.4 * ring
            arc = path(oval((0, y + 4), outer, outer, 180, 360), oval((0, y + 4), inner, inner, 360, 180))
            sketch.patch(arc, colour)
    elif motif == 2:  # Mountains in a ring.
        sketch.line(oval((0, y), 10, 10), colours[0], 0.55)
        sketch.patch(oval((3.5, y - 4.5), 2.2, 2.2), colours[1])
        sketch.patch(path((-1, y + 5), (4, y - 1), (8.2, y + 5)), colours[2])
        sketch.patch(path((-8.2, y + 5), (-2.5, y - 4), (3.5, y + 5)), colours[0])
    else:
        _daisy(tailor, np.array([0, y]), 9, 12)


def _embroidery(tailor: _Tailor, body: _Body) -> None:
    edge = _neckline(tailor, body, 4)[: 3 if tailor.design.neckline == "square_neckline" else 8]
    for centre in spaced(edge, 5)[:4]:
        for side in SIDES:
            _daisy(tailor, on_side(side, centre), 1.9, 6)
            leaf = oval(on_side(side, centre + np.array([0.8, 3.6])), 0.5, 1.1)[::3]
            tailor.sketch.patch(leaf, tailor.design.accents[2])


def _daisy(tailor: _Tailor, centre: np.ndarray, radius: float, petals: int) -> None:
    angles = np.linspace(0, 2 * np.pi, 10 * petals)
    reach = radius * (0.3 + 0.7 * np.abs(np.sin(angles * petals / 2)) ** 0.5)
    bloom = centre + reach[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    tailor.sketch.patch(bloom, tailor.design.accents[0])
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


def sketch_garment(design: Design, pose: Pose, sketch: Sketch) -> np.ndarray:
    """Adds the garment to the sketch, and returns its landmarks."""
    tailor = _Tailor(design, pose, sketch)
    with sketch.showing(design.kind):
        if design.garment_type == "lower":
            _draw_bottom(tailor)
        else:
            body = _measure_body(tailor)
            if design.category in _ONE_PIECE:
                (_draw_skirt if design.category == "Dress" else _draw_legs)(tailor, body.waist)
            _draw_body(tailor, body)
            _draw_front(tailor, body)
    return tailor.landmarks
