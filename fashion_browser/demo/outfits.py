"""A figure in several pieces, and an accessory alone as a shop shows it."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from fashion_browser.demo.accessories import Accessory, choose_accessory
from fashion_browser.demo.camera import backdrops
from fashion_browser.demo.designs import Design, categories_of, choose_design, pick
from fashion_browser.demo.figure import Figure
from fashion_browser.demo.flats import Picture, on_paper, sketch_garment
from fashion_browser.demo.geometry import SIDES, WAIST, Pose, both_halves, curve, on_side
from fashion_browser.demo.scenes import photograph
from fashion_browser.demo.sketch import Sketch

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
        tuple(choose_design(rng, categories_of(*layer)) for layer in layers),
        tuple(choose_accessory(rng, kind) for kind in kinds),
    )


def draw_outfit(outfit: Outfit, rng: np.random.Generator, height: int, *, snapshot: bool = False) -> Picture:
    """Full length, on plain paper. A `snapshot` is off centre instead, with a backdrop and uneven light."""
    size = (round(height * (pick(rng, (2 / 3, 3 / 4, 1)) if snapshot else 3 / 4)), height)
    scale = height * (rng.uniform(0.65, 1) if snapshot else 0.95) / (_GROUND - _CROWN)
    slack = np.array(size) - scale * np.array([90, _GROUND - _CROWN])
    origin = slack * (rng.uniform(0, 1, 2) if snapshot else 0.5) + scale * np.array([45, -_CROWN])
    cutout, segments = Image.new("RGBA", size), np.zeros(size[::-1], np.uint8)
    for layer in _layers(outfit, rng):
        cutout.alpha_composite(layer.render(size, scale, origin, edge=30 if snapshot else 80))
        shown = np.asarray(layer.segments(size, scale, origin))
        segments = np.where(shown, shown, segments)
    if snapshot:
        backdrop = pick(rng, (backdrops.studio, backdrops.wall))(rng, size)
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
    image = on_paper(sketch.render(size, scale, origin), accessory.colour)
    return Picture(image, np.asarray(sketch.segments(size, scale, origin)))


def _layers(outfit: Outfit, rng: np.random.Generator) -> list[Sketch]:
    """Outerwear has a layer of its own, so that it can hang open."""
    accessories = {accessory.kind: accessory.sketch() for accessory in outfit.accessories}
    carrying = pick(rng, SIDES)
    pose = _pose(rng, carrying)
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


def _pose(rng: np.random.Generator, carrying: int) -> Pose:
    """The arm that may carry a bag hangs down."""
    arms = {side: (rng.uniform(9, 16), rng.uniform(-10, -2)) for side in SIDES}
    if rng.random() < 0.4:
        elbow = rng.uniform(28, 40)
        arms[-carrying] = (elbow, -elbow - rng.uniform(14, 30))
    legs = {side: (rng.uniform(-0.5, 4), rng.normal(-1.5, 1.5)) for side in SIDES}
    return Pose(arms, legs, rng.uniform(0.78, 0.86), worn=True)
