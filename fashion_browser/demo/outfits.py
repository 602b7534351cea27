"""Draws shoes, bags and hats, and figures that wear several pieces.

An accessory's coordinates are centimetres from the ankle, the top of the handle or the brow.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from fashion_browser.demo import designs
from fashion_browser.demo.designs import DYES, LEATHERS, Design, Rgb, darker, is_dark, lighter, pick
from fashion_browser.demo.paths import both_halves, bow, curve, on_side, oval, path, rectangle, spaced
from fashion_browser.demo.scenes import Figure, Picture, on_paper, photograph, studio, wall
from fashion_browser.demo.sketch import SIDES, WAIST, Pose, Sketch
from fashion_browser.demo.tailoring import BRASS, sketch_garment

_RUBBER, _SOLE = (244, 241, 234), (48, 36, 32)


@dataclass(frozen=True)
class Accessory:
    kind: str
    style: str
    colour_name: str
    colour: Rgb

    def sketch(self) -> Sketch:
        """Sketches the accessory. Of shoes it gives one, with its toe to the right."""
        sketch = Sketch()
        with sketch.showing(self.kind):
            _STYLES[self.kind][self.style](sketch, self.colour)
        return sketch


def choose_accessory(rng: np.random.Generator, kind: str) -> Accessory:
    dyes = LEATHERS if kind != "hat" and rng.random() < 0.45 else DYES
    return Accessory(kind, pick(rng, list(_STYLES[kind])), *pick(rng, list(dyes.items())))


def _thread_colour(colour: Rgb) -> Rgb:
    """Returns a colour for stitches that shows on this one."""
    return lighter(colour, 0.35) if is_dark(colour, 110) else darker(colour, 0.3)


def _stitch(sketch: Sketch, points: np.ndarray, colour: Rgb) -> None:
    sketch.dashes(spaced(points, 36), _thread_colour(colour))


def _sneakers(sketch: Sketch, colour: Rgb) -> None:
    vamp = curve((4.6, -0.8), (9, 3), (16, 5.4), (20, 6.8), (21, 9))
    sketch.panel(path(curve((-5, 9), (-5.4, 4), (-4.6, 0)), bow((-4.6, 0), (0, 3.4), vamp[0]), vamp), colour)
    sketch.panel(path(bow((15, 9), (14.4, 6.6), (16, 5.4)), vamp[12:]), lighter(colour, 0.5))
    sketch.patch(path((0, 9), (5, 3.4), (6.8, 4.4), (2.8, 9)), _thread_colour(colour))
    for x, y in spaced(vamp[1:10], 5):
        sketch.line(path((x + 0.2, y), (x - 1.1, y + 1.7)), _RUBBER, 0.45)
    sole = path((-5.4, 8.6), (21.3, 8.6), bow((21.5, 9.6), (21, 11.4), (17, 11.4)), (-5.2, 11.4))
    sketch.panel(sole, _RUBBER)
    sketch.line(path((-5.2, 9.9), (21.2, 9.9)), _thread_colour(colour))


def _boots(sketch: Sketch, colour: Rgb) -> None:
    front = curve((5, -11), (4.8, -3), (7.5, 2.4), (15, 6), (19.6, 7.8), (20, 10.4))
    sole = curve((20, 10.4), (11, 10.4), (2, 8), (-5.2, 7.6))
    sketch.panel(path((-5, 7), (1.4, 7), (1, 11.4), (-4.4, 11.4)), _SOLE)
    sketch.panel(path(sole, sole[::-1] + np.array([0.2, 1])), _SOLE)
    sketch.panel(path(front, sole, curve((-5.2, 7.6), (-5.6, 3), (-4.6, -3), (-5.2, -11.6))), colour)
    sketch.panel(path((-2.6, -11.4), bow((-2, -2), (0, 2), (2, -2)), (2.6, -11.1)), darker(colour, 0.5))
    sketch.fold(front[10:24] + np.array([-0.6, 1.2]), 26, 0.8)


def _heels(sketch: Sketch, colour: Rgb) -> None:
    sketch.panel(path((-4.8, 3), (-0.6, 5), (-2.4, 7.4), (-2.6, 13), (-3.6, 13)), darker(colour, 0.3))
    rim = curve((-4, -1.2), (1, 2.4), (6.6, 7.6), (11.6, 7.8))
    sole = curve((19.6, 12.4), (12, 13), (7.4, 12.2), (2, 7), (-4.6, 4.2), (-5.2, 1.4), rim[0])
    sketch.panel(path(rim, bow(rim[-1], (17, 10), sole[0]), sole), colour)
    sketch.line(sole[:24], _SOLE, 0.35)
    sketch.fold(path((11.6, 9.4), (16, 11)), 30, 0.7)


def _loafers(sketch: Sketch, colour: Rgb) -> None:
    vamp = curve((6, 2.6), (11, 5.2), (18, 7), (20.4, 9.8))
    sole = path((-5.2, 9), (20.8, 9.6), (20.4, 10.8), (9, 11), (1.4, 10), (1.4, 11.4), (-5, 11.4))
    sketch.panel(sole, _SOLE)
    heel = bow((-5, 9.4), (-5.8, 5.6), (-4.4, 2.6))
    sketch.panel(path(heel, bow((-4.4, 2.6), (3, 6.4), vamp[0]), vamp), colour)
    sketch.panel(path((7.6, 3.3), (10.6, 4.9), (7.6, 9.4), (4.8, 9.4)), darker(colour, 0.2))
    sketch.line(path((8.6, 4.6), (7.6, 6.4)), BRASS, 0.6)
    _stitch(sketch, bow((10, 6.6), (15, 7.8), (18.6, 7.8)), colour)


def _handle(sketch: Sketch, colour: Rgb, half_width: float, drop: float) -> None:
    outer = oval((0, drop), half_width, drop, 180, 360)
    sketch.panel(path(outer, oval((0, drop), half_width - 1.3, drop - 1.3, 360, 180)), darker(colour, 0.25))


def _tote(sketch: Sketch, colour: Rgb) -> None:
    _handle(sketch, colour, 8, 14)
    sketch.panel(both_halves(path((0, 13), (17.5, 13), bow((15, 37), (14.8, 40), (12, 40)))), colour)
    _stitch(sketch, path((-17, 14.6), (17, 14.6)), colour)
    for side in SIDES:
        sketch.panel(on_side(side, rectangle(6.5, 12.6, 8.2, 20)), darker(colour, 0.25))
        sketch.patch(oval((7.35 * side, 18.6), 0.5, 0.5), BRASS)
        sketch.fold(on_side(side, bow((14, 18), (11, 28), (12, 38))), -14)


def _handbag(sketch: Sketch, colour: Rgb) -> None:
    _handle(sketch, colour, 6.5, 10)
    sketch.panel(both_halves(path((0, 9.5), (11, 9.5), bow((14, 27), (14.3, 29.5), (12, 29.5)))), colour)
    flap = both_halves(path((0, 9.5), (11.1, 9.5), bow((12.4, 17), (12, 20), (0, 21))))
    sketch.panel(flap, colour, 4)
    _stitch(sketch, bow((-11, 17), (0, 23), (11, 17)), colour)
    sketch.panel(rectangle(-1.7, 18.6, 1.7, 22.4), BRASS)


def _saddle_bag(sketch: Sketch, colour: Rgb) -> None:
    _handle(sketch, colour, 11, 19)
    sketch.panel(both_halves(path((0, 18), curve((11.6, 18), (13, 27), (9.4, 35), (0, 37.4)))), colour)
    sketch.panel(both_halves(path((0, 18), curve((11.8, 18), (12, 24), (8, 29.6), (0, 31.4)))), colour, 5)
    sketch.panel(rectangle(-1.3, 25, 1.3, 34), darker(colour, 0.25))
    sketch.line(oval((0, 29), 2, 2), BRASS, 0.5)


def _brimmed(sketch: Sketch, colour: Rgb, brim: float, crown: np.ndarray) -> None:
    sketch.panel(oval((0, -0.6), brim, 0.17 * brim), colour, -4)
    foot = bow((10, -1.4), (0, 1.4), (-10, -1.4))
    sketch.panel(path(on_side(-1, crown)[::-1], crown, foot), colour)
    sketch.panel(path(foot, foot[::-1] * (0.97, 1) - np.array([0, 2.8])), _thread_colour(colour))


def _fedora(sketch: Sketch, colour: Rgb) -> None:
    _brimmed(sketch, colour, 17.5, curve((0, -11.4), (5, -12.6), (8.6, -9.6), (10, -1.4)))
    sketch.fold(path((0, -11), (0, -6)), -24)


def _sun_hat(sketch: Sketch, colour: Rgb) -> None:
    _brimmed(sketch, colour, 23, curve((0, -11.4), (6, -10.2), (9.2, -6.4), (10, -1.4)))


def _beanie(sketch: Sketch, colour: Rgb) -> None:
    sketch.panel(oval((0, -16), 3.4, 3.2), lighter(colour, 0.25))
    sketch.panel(oval((0, -2), 10.4, 12, 180, 360), colour)
    for x in np.linspace(-8.6, 8.6, 9):
        sketch.line(bow((x, -3), (x, -10), (x / 5, -13.6)), _thread_colour(colour), 0.12)
    edge = spaced(bow((-11, 2), (0, 0), (11, 2)), 24)
    turned = edge * (0.98, 1) - np.array([0, 5.4])
    sketch.panel(path(edge, turned[::-1]), darker(colour, 0.08))
    sketch.dashes(np.hstack([edge, turned]).reshape(-1, 2), _thread_colour(colour))


def _cap(sketch: Sketch, colour: Rgb) -> None:
    sketch.panel(oval((0, -11.2), 1.1, 0.8), colour)
    sketch.panel(oval((0, 0.4), 10.6, 11.6, 180, 360), colour)
    for x in (-6, 3):
        sketch.line(bow((0, -11), (x, -9), (x * 1.1, 0)), _thread_colour(colour), 0.14)
    peak = curve((-4, 0.2), (4, -1.8), (11, -1.2), (19, 2.8), (10, 2.6), (-4, 0.2))
    sketch.panel(peak, darker(colour, 0.15))


_STYLES: dict[str, dict[str, Callable[[Sketch, Rgb], None]]] = {
    "shoes": {"sneakers": _sneakers, "boots": _boots, "heels": _heels, "loafers": _loafers},
    "bag": {"tote": _tote, "handbag": _handbag, "saddle-bag": _saddle_bag},
    "hat": {"fedora": _fedora, "sun-hat": _sun_hat, "beanie": _beanie, "cap": _cap},
}


_CROWN, _GROUND = -44, 153  # Room for a hat and for heels.


@dataclass(frozen=True)
class Outfit:
    clothes: tuple[Design, ...]  # From the skin outwards.
    accessories: tuple[Accessory, ...]


def choose_outfit(rng: np.random.Generator) -> Outfit:
    layers = [("dress",)] if rng.random() < 0.28 else [("skirt", "trousers", "shorts"), ("top",)]
    if rng.random() < 0.45:
        layers.append(("outerwear",))
    kinds = [kind for kind, share in (("shoes", 1), ("bag", 0.55), ("hat", 0.35)) if rng.random() < share]
    return Outfit(
        tuple(designs.choose_design(rng, designs.categories_of(*layer)) for layer in layers),
        tuple(choose_accessory(rng, kind) for kind in kinds),
    )


def draw_outfit(outfit: Outfit, rng: np.random.Generator, height: int, *, snapshot: bool = False) -> Picture:
    """Draws a figure on plain paper. A `snapshot` is off centre instead, with a backdrop and uneven light."""
    size = (round(height * (pick(rng, (2 / 3, 3 / 4, 1)) if snapshot else 3 / 4)), height)
    scale = height * (rng.uniform(0.65, 1) if snapshot else 0.95) / (_GROUND - _CROWN)
    slack = np.array(size) - scale * np.array([90, _GROUND - _CROWN])
    origin = slack * (rng.uniform(0, 1, 2) if snapshot else 0.5) + scale * np.array([45, -_CROWN])
    cutout, segments = Image.new("RGBA", size), np.zeros(size[::-1], np.uint8)
    for layer in _layers(outfit, rng):
        picture, layer_segments = layer.render(size, scale, origin, edge=30 if snapshot else 80)
        cutout.alpha_composite(picture)
        shown = np.asarray(layer_segments)
        segments = np.where(shown, shown, segments)
    if snapshot:
        backdrop = pick(rng, (studio, wall))(rng, size)
        return Picture(photograph(cutout, backdrop, rng, 0.5), segments)
    return Picture(on_paper(cutout, outfit.clothes[-1].colour), segments)


def draw_accessory(accessory: Accessory, rng: np.random.Generator, height: int) -> Picture:
    sketch, size = Sketch(), (height * 3 // 4, height)
    facing = (pick(rng, SIDES), rng.uniform(0.92, 1.1))
    if accessory.kind == "shoes":
        sketch.add(accessory.sketch(), np.array([3.5 * facing[0], -3.5]), facing)
    sketch.add(accessory.sketch(), np.zeros(2), facing)
    bounds = sketch.bounds()
    scale = (size / (bounds[1] - bounds[0])).min() * rng.uniform(0.7, 0.84)
    origin = np.array(size) / 2 - scale * bounds.mean(axis=0)
    cutout, segments = sketch.render(size, scale, origin)
    return Picture(on_paper(cutout, accessory.colour), np.asarray(segments))


def _layers(outfit: Outfit, rng: np.random.Generator) -> list[Sketch]:
    """Returns the outfit's sketches from back to front. Outerwear has its own, so that it can hang open."""
    accessories = {accessory.kind: accessory.sketch() for accessory in outfit.accessories}
    carrying = pick(rng, SIDES)
    pose = _standing_pose(rng, carrying)
    figure, layers = Figure(pose, rng), [Sketch()]
    figure.draw_body(layers[0])
    figure.draw_feet(layers[0])
    for side in SIDES if "shoes" in accessories else ():
        layers[0].add(accessories["shoes"], figure.ankle(side), (0.72 * side, 1))
    covered, tucked = outfit.clothes[-1].kind == "outerwear", rng.random() < 0.5
    for design in outfit.clothes:
        if design.kind == "outerwear":
            layers.append(Sketch())
            sketch_garment(design, replace(pose, girth=pose.girth * 1.1), layers[-1])
            _hang_open(layers[-1], rng.uniform(3.5, 7.5))
        else:
            worn = replace(design, sleeve="sleeveless") if covered else design
            sketch_garment(worn, replace(pose, tucked=tucked), layers[0])
    front = layers[-1]
    if "bag" in accessories:
        front.add(accessories["bag"], figure.hand(carrying), (0.85, 0.9))
    figure.draw_hands_and_head(front, outfit.clothes[-1].sleeve != "long_sleeve")
    if "hat" in accessories:
        front.add(accessories["hat"], np.array([0, -24.5]), (carrying, 1))
    return layers


def _hang_open(sketch: Sketch, half_width: float) -> None:
    edge = curve((4.5, -12), (5, 4), (half_width, WAIST), (half_width + 2.5, 120))
    for side in SIDES:
        sketch.line(on_side(side, edge), (20, 14, 22, 110), 0.7)
    sketch.gap(both_halves(edge))


def _standing_pose(rng: np.random.Generator, carrying: int) -> Pose:
    """Chooses a standing pose, in which the arm that may carry a bag hangs down."""
    arms = {side: (rng.uniform(9, 16), rng.uniform(-10, -2)) for side in SIDES}
    if rng.random() < 0.4:
        elbow = rng.uniform(28, 40)
        arms[-carrying] = (elbow, -elbow - rng.uniform(14, 30))
    legs = {side: (rng.uniform(-0.5, 4), rng.normal(-1.5, 1.5)) for side in SIDES}
    return Pose(arms, legs, rng.uniform(0.78, 0.86), worn=True)
