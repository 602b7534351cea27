"""What holds a garment up: a simple figure in the rest of an outfit, or a hanger."""

from dataclasses import replace

import numpy as np

from fashion_browser.demo.cuts.tailor import STEEL, rectangle
from fashion_browser.demo.designs import Design, choose_design, pick
from fashion_browser.demo.dyes import Rgb, darker, mix
from fashion_browser.demo.flats import sketch_garment
from fashion_browser.demo.geometry import (
    HIP,
    SIDES,
    WAIST,
    Limb,
    Pose,
    both_halves,
    bow,
    curve,
    on_side,
    oval,
    path,
)
from fashion_browser.demo.sketch import Sketch

_HAIR = ((28, 22, 22), (62, 42, 30), (104, 70, 44), (186, 150, 98), (128, 62, 36))
_OPEN_FRONTED = ("Blazer", "Cardigan", "Coat")
_SHOULDER, _HIP_WIDTH = 18.5, 16.5


class Figure:
    def __init__(self, pose: Pose, rng: np.random.Generator) -> None:
        self._pose, self._rng = pose, rng
        self._skin = mix((242, 208, 186), (96, 60, 42), rng.beta(1.1, 2))
        self._hair, self._hair_end = pick(rng, _HAIR), pick(rng, (-14, -6, 6, 22, 30))

    def ankle(self, side: int) -> np.ndarray:
        return on_side(side, self._pose.leg(side, _HIP_WIDTH).at(72))

    def hand(self, side: int) -> np.ndarray:
        return on_side(side, self._pose.arm(side, _SHOULDER).at(61))

    def draw_body(self, sketch: Sketch, feet: Rgb | None = None) -> None:
        """What goes under clothes. It ends at the ankles, unless `feet` have a colour."""
        with sketch.showing("hair"):
            hair = curve((0, -32), (8, -28), (10.5, -18), (11, self._hair_end))
            sketch.panel(both_halves(hair), self._hair)
        with sketch.showing("skin"):
            for side in SIDES:
                leg = self._pose.leg(side, _HIP_WIDTH)
                sketch.panel(_limb(side, leg, (-10, 10, 33, 46, 72), (7, 6.6, 4.3, 4.3, 2.7)), self._skin)
                if feet:
                    with sketch.showing("skin" if feet == self._skin else "shoes"):
                        sketch.panel(_limb(side, leg, (71, 78, 84), (3.2, 4.4, 2.6)), feet)
            neck = curve((4.4, -12), (4.8, -3), (10, 1.5), (16.5, 5.5))
            trunk = curve((14.5, 22), (11.5, WAIST), (14.5, HIP), (14, HIP + 7))
            sketch.panel(both_halves(path(neck, trunk)), self._skin)
            for side in SIDES:
                arm, stops = self._pose.arm(side, _SHOULDER), (-6, 0, 14, 27, 36, 52)
                sketch.panel(_limb(side, arm, stops, (1.5, 4.4, 4.2, 3.4, 3.5, 2.3)), self._skin)

    def draw_feet(self, sketch: Sketch) -> None:
        """Turned outwards, as far as a low shoe shows them."""
        instep = curve((-2.7, -3), (-3, 4), (1, 7.5), (8, 8.5), (4.6, 3.5), (2.7, -3))
        with sketch.showing("skin"):
            for side in SIDES:
                sketch.panel(on_side(side, instep) + self.ankle(side), self._skin)

    def dress_for(self, design: Design, sketch: Sketch) -> None:
        """The body, in plain clothes that go under that garment."""
        rng = self._rng
        self.draw_body(sketch, pick(rng, ((30, 28, 30), (236, 234, 230), (120, 80, 52), self._skin)))
        if design.garment_type == "upper":
            self._wear(sketch, ("Jeans", "Leggings", "Shorts", "Skirt"))
        elif design.garment_type == "lower":
            self._wear(sketch, ("Tee", "Tank", "Blouse"))
        elif design.category == "Coat":
            self._wear(sketch, ("Jeans", "Leggings"))
        if design.category in _OPEN_FRONTED:
            shirt = pick(rng, ((240, 238, 234), (34, 32, 36), design.accents[0]))
            with sketch.showing("top"):
                sketch.panel(path(bow((-8, 1), (0, 16), (8, 1)), (10, WAIST), (-10, WAIST)), shirt)

    def draw_hands_and_head(self, sketch: Sketch, bare_arms: bool) -> None:
        skin = self._skin
        with sketch.showing("skin"):
            for side in SIDES:
                arm = self._pose.arm(side, _SHOULDER)
                if bare_arms:
                    sketch.patch(_limb(side, arm, (24, 27, 36, 52), (3.5, 3.4, 3.5, 2.3)), skin)
                sketch.panel(_limb(side, arm, (52, 58, 66), (2.3, 3.4, 1.6)), skin)
            sketch.panel(both_halves(curve((0, -29), (7, -25), (7.4, -16), (5, -9), (0, -6.5))), skin, 5)
        for side in SIDES:
            sketch.patch(oval((3.1 * side, -18.5), 1.3, 0.6), (44, 32, 30))
            sketch.line(on_side(side, bow((1.5, -20.4), (3.3, -21.4), (5, -20.2))), self._hair, 0.45)
            with sketch.showing("hair"):
                self._draw_lock(sketch, side)
        sketch.line(bow((-1.1, -14), (0, -13.2), (1.1, -14)), darker(skin, 0.3), 0.4)
        sketch.patch(oval((0, -11), 2.1, 0.8), mix(skin, (168, 52, 62), 0.55))

    def _draw_lock(self, sketch: Sketch, side: int) -> None:
        lock = path(curve((0, -31), (8, -27), (10.5, -17)), curve((7.2, -17), (5.5, -24), (0, -26.5)))
        sketch.panel(on_side(side, lock), self._hair)
        if self._hair_end > 10 and self._rng.random() < 0.5:
            fall = curve((10.3, -19), (12, -4), (13.5, 8), (11, self._hair_end - 4), (8.5, 4), (7, -19))
            sketch.panel(on_side(side, fall), self._hair)

    def _wear(self, sketch: Sketch, categories: tuple[str, ...]) -> None:
        other = replace(choose_design(self._rng, categories), pattern="solid", fit="tight")
        sketch_garment(other, replace(self._pose, girth=self._pose.girth * 0.96, tucked=True), sketch)


def _limb(side: int, limb: Limb, stops: tuple[float, ...], widths: tuple[float, ...]) -> np.ndarray:
    edges = np.array([limb.across(stop, width) for stop, width in zip(stops, widths, strict=True)])
    return on_side(side, curve(*edges[:, 0], *edges[::-1, 1]))


def draw_hanger(design: Design, rng: np.random.Generator, sketch: Sketch) -> None:
    colour = pick(rng, ((26, 26, 28), (26, 26, 28), (196, 152, 100), (236, 236, 236), (110, 60, 36)))
    y = WAIST - 4 if design.garment_type == "lower" else -2
    hook = curve((0, y), (0, y - 5), (2.8, y - 8), (0.5, y - 11.5), (-2.6, y - 9))
    sketch.panel(path(hook - 0.35, hook[::-1] + 0.35), pick(rng, (STEEL, colour)))
    if design.garment_type == "lower":
        sketch.panel(rectangle(-18, y - 1, 18, y + 1), colour)
        for x in (-12, 12):
            sketch.panel(rectangle(x - 1.3, y - 2, x + 1.3, y + 7), colour)
    else:
        sketch.panel(both_halves(path((0, y - 1), (4, y + 0.5), (18, 5), (17.5, 7), (0, y + 3.5))), colour)
