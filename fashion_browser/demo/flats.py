"""A garment laid flat on a plain ground, as in a line sheet."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFilter

from fashion_browser.demo.cuts.bottoms import SHORT_LEGGED, draw_bottom, draw_legs, draw_skirt
from fashion_browser.demo.cuts.fronts import draw_front
from fashion_browser.demo.cuts.tailor import Tailor
from fashion_browser.demo.cuts.tops import ONE_PIECE, draw_body, measure_body
from fashion_browser.demo.designs import Design
from fashion_browser.demo.dyes import Rgb, darker, is_dark, mix
from fashion_browser.demo.geometry import SIDES, Pose
from fashion_browser.demo.sketch import Sketch
from fashion_browser.garments import Box


@dataclass(frozen=True, eq=False)
class Picture:
    image: Image.Image
    segments: np.ndarray  # (height, width) uint8: each pixel's place in `SEGMENTS`.


@dataclass(frozen=True, eq=False)
class Drawing(Picture):
    """A picture of one garment, with its labels."""

    landmarks: np.ndarray  # (8, 2) pixels, NaN where the garment has none.
    box: Box


def sketch_garment(design: Design, pose: Pose, sketch: Sketch) -> np.ndarray:
    """Adds the garment to the sketch, and returns its landmarks."""
    tailor = Tailor(design, pose, sketch)
    with sketch.showing(design.kind):
        (draw_bottom if design.garment_type == "lower" else _draw_from_shoulders)(tailor)
    return tailor.landmarks


def _draw_from_shoulders(tailor: Tailor) -> None:
    design = tailor.design
    body = measure_body(tailor)
    if design.category in ONE_PIECE:
        (draw_skirt if design.category == "Dress" else draw_legs)(tailor, body.waist)
    draw_body(tailor, body)
    draw_front(tailor, body)


def draw_flat(design: Design, rng: np.random.Generator, height: int) -> Drawing:
    size = np.array([height * 3 // 4, height])
    arm = (rng.uniform(23, 27), -14.0) if design.sleeve == "long_sleeve" else (rng.uniform(38, 48), 0.0)
    leg = (rng.uniform(3, 4.5) + 6 * (design.category in SHORT_LEGGED) + 2 * (design.fit == "loose"), -1.0)
    sketch = Sketch()
    landmarks = sketch_garment(design, Pose(dict.fromkeys(SIDES, arm), dict.fromkeys(SIDES, leg)), sketch)
    bounds = sketch.bounds()
    scale = min(*(size * (0.86, 0.87) / (bounds[1] - bounds[0])), height / 95)
    origin = size / 2 - scale * bounds.mean(axis=0)
    image = on_paper(sketch.render((int(size[0]), height), scale, origin), design.colour)
    segments = np.asarray(sketch.segments(image.size, scale, origin))
    box = Box(*(bounds * scale + origin).ravel().tolist())
    return Drawing(image, segments, landmarks * scale + origin, box)


def on_paper(cutout: Image.Image, colour: Rgb) -> Image.Image:
    """On a plain ground that sets off that colour."""
    height = cutout.height
    paper = mix((245, 242, 237) if is_dark(colour, 215) else (219, 217, 214), colour, 0.07)
    image = Image.new("RGB", cutout.size, paper)
    image.paste(darker(paper, 0.24), (height // 200, height // 90), soft_shadow(cutout, height / 75))
    image.paste(cutout, mask=cutout)
    return image


def soft_shadow(cutout: Image.Image, radius: float) -> Image.Image:
    small = cutout.getchannel("A").reduce(4).filter(ImageFilter.GaussianBlur(radius / 4))
    return small.resize(cutout.size, Image.Resampling.BILINEAR)
