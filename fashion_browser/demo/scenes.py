"""A garment as people photograph one: on a floor or bed, on a hanger, or worn. For training landmarks."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageFilter

from fashion_browser.demo.camera import backdrops
from fashion_browser.demo.camera.warp import Warp
from fashion_browser.demo.cuts.bottoms import SHORT_LEGGED
from fashion_browser.demo.designs import Design, pick
from fashion_browser.demo.dyes import darker, mix
from fashion_browser.demo.figure import Figure, draw_hanger
from fashion_browser.demo.flats import Drawing, sketch_garment, soft_shadow
from fashion_browser.demo.geometry import SIDES, Pose
from fashion_browser.demo.sketch import Sketch
from fashion_browser.garments import Box

_SETTINGS = ("laid", "laid", "laid", "hung", "worn", "worn")
_ASPECTS = (3 / 4, 3 / 4, 3 / 4, 2 / 3, 9 / 16, 1, 4 / 3)


def draw_scene(design: Design, rng: np.random.Generator, longer_side: int) -> Drawing:
    setting = pick(rng, _SETTINGS)
    worn = setting == "worn"
    aspect = pick(rng, _ASPECTS)
    size = (round(longer_side * min(aspect, 1)), round(longer_side / max(aspect, 1)))
    sketch, landmarks, outline = _stage(_faded(design, rng), setting, rng)

    bounds = sketch.bounds()
    scale = longer_side / np.ptp(outline, axis=0).max()
    origin = 4 - bounds[0] * scale
    width, height = ((bounds[1] - bounds[0]) * scale + 8).astype(int).tolist()
    cutout = sketch.render((width, height), scale, origin, edge=int(rng.integers(0, 50)))
    segments = sketch.segments((width, height), scale, origin)

    outline = outline * scale + origin
    middle = (outline.min(axis=0) + outline.max(axis=0)) / 2
    warp = Warp(rng, middle, longer_side / 2, 20 if setting == "laid" else 8)
    outline = warp.target_of(outline)
    low, high = outline.min(axis=0), outline.max(axis=0)
    zoom = (size / (high - low)).min() * (
        rng.uniform(0.42, 0.9) if worn else rng.triangular(0.45, 0.93, 1.05)
    )
    slack = np.array(size) / zoom - (high - low)
    corner = low - slack * rng.beta(9, 9, 2)
    cutout = warp.apply(cutout, size, corner, zoom)

    backdrop = {"laid": backdrops.floor, "hung": backdrops.wall, "worn": backdrops.studio}[setting](rng, size)
    image = photograph(cutout, backdrop, rng, 0.4 if worn else 1)
    box = Box(*((np.array([low, high]) - corner) * zoom).ravel().tolist()).clipped(*size)
    landmarks = (warp.target_of(landmarks * scale + origin) - corner) * zoom
    return Drawing(image, np.asarray(warp.apply(segments, size, corner, zoom, smooth=False)), landmarks, box)


def _faded(design: Design, rng: np.random.Generator) -> Design:
    grey = sum(design.colour) // 3
    colour = mix(design.colour, (grey, grey, grey), pick(rng, (0, 0, 0.2, 0.5, 0.9)))
    return replace(design, colour=darker(colour, pick(rng, (0, 0, 0.1, 0.3, 0.6))))


def _stage(design: Design, setting: str, rng: np.random.Generator) -> tuple[Sketch, np.ndarray, np.ndarray]:
    """The sketch, the garment's landmarks, and points round its panels."""
    sketch, pose = Sketch(), _pose(design, setting, rng)
    figure = Figure(pose, rng) if pose.worn else None
    if figure:
        figure.dress_for(design, sketch)
    elif setting == "hung":
        draw_hanger(design, rng, sketch)
    start = len(sketch.marks)
    landmarks = sketch_garment(design, pose, sketch)
    outline = sketch.panel_points(start)
    if figure:
        figure.draw_hands_and_head(sketch, design.sleeve != "long_sleeve" and design.garment_type != "lower")
    return sketch, landmarks, outline


def _pose(design: Design, setting: str, rng: np.random.Generator) -> Pose:
    def arm() -> tuple[float, float]:
        down, elbow = (rng.uniform(6, 15), rng.uniform(-12, 0)), rng.uniform(24, 44)
        on_hip = (elbow, -elbow - rng.uniform(0, 34))
        if setting == "worn":
            return pick(rng, (down, down, down, on_hip))
        if design.sleeve == "short_sleeve":
            return rng.uniform(*((12, 40) if setting == "hung" else (25, 75))), 0
        slanted, spread = (
            (rng.uniform(15, 42), rng.uniform(-24, 0)),
            (rng.uniform(40, 80), rng.uniform(-40, 0)),
        )
        return down if setting == "hung" else pick(rng, (down, slanted, slanted, slanted, spread, on_hip))

    left = arm()
    right = (
        arm()
        if rng.random() < (0.6 if setting == "worn" else 0.25)
        else (left[0] + rng.normal(0, 3), left[1])
    )
    apart = rng.triangular(-2, 2, 15) if setting == "laid" else rng.uniform(-1, 4.5)
    if design.category in SHORT_LEGGED and setting != "worn":
        apart += rng.uniform(3, 12)
    legs = {side: (apart + rng.normal(0, 1.5), rng.normal(-1, 2.5)) for side in SIDES}
    girth = rng.uniform(*{"laid": (0.92, 1.15), "hung": (0.85, 1.02), "worn": (0.76, 0.86)}[setting])
    return Pose({-1: left, 1: right}, legs, girth, setting == "worn")


def photograph(
    cutout: Image.Image, backdrop: np.ndarray, rng: np.random.Generator, rough: float
) -> Image.Image:
    """Adds creases, a shadow, uneven light and a camera's noise. `rough` is 1 for a snapshot at home."""
    size, pixels = cutout.size, np.asarray(cutout, np.float32)
    relief = rng.uniform(0.02, 0.12) * backdrops.creases(rng, size) + 0.05 * backdrops.noise(
        rng, size, (6, 6)
    )
    fibres = rng.uniform(0, 0.04) * backdrops.noise(rng, size, (size[0] // 2, size[1] // 2))
    cloth = (pixels[..., :3] + 25) * (0.95 + relief + fibres)[..., None] - 22
    shadow = np.asarray(soft_shadow(cutout, rng.uniform(0.005, 0.025) * max(size)), np.float32) / 255
    shadow = np.roll(shadow, (rng.uniform(-0.008, 0.014, 2) * max(size)).astype(int), (0, 1))
    ground = backdrop * (1 - rough * rng.uniform(0.2, 0.6) * shadow)[..., None]
    photo = ground + pixels[..., 3:] / 255 * (cloth - ground)
    light = 1 + rough * (rng.uniform(-0.2, 0.05) + 0.08 * backdrops.noise(rng, size, (3, 3)))
    photo *= light[..., None] * (1 + rough * rng.normal(0, 0.025, 3)).astype(np.float32)
    photo += rough * rng.uniform(0, 4) * rng.standard_normal((*size[::-1], 1), np.float32)
    image = Image.fromarray(photo.clip(0, 255).astype(np.uint8))
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(0.1, 0.6)))
