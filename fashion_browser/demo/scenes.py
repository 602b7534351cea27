"""Draws one garment: flat as in a line sheet, or as people photograph it on a floor, a hanger or a figure."""

from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from fashion_browser.demo.designs import Design, Rgb, choose_design, darker, is_dark, mix, pick, tiled, weave
from fashion_browser.demo.paths import both_halves, bow, curve, on_side, oval, path, rectangle
from fashion_browser.demo.sketch import HIP, SIDES, WAIST, Limb, Pose, Sketch
from fashion_browser.demo.tailoring import SHORT_LEGGED, STEEL, sketch_garment
from fashion_browser.garments import Box


@dataclass(frozen=True, eq=False)
class Picture:
    """A drawn image, with what each of its pixels shows."""

    image: Image.Image
    segments: np.ndarray  # (height, width) uint8: each pixel's index in `SEGMENTS`.


@dataclass(frozen=True, eq=False)
class Drawing(Picture):
    """A picture of one garment, with its labels."""

    landmarks: np.ndarray  # (8, 2) pixels, NaN where the garment has none.
    box: Box


def draw_flat(design: Design, rng: np.random.Generator, height: int) -> Drawing:
    """Draws the garment laid flat on a plain ground."""
    size = np.array([height * 3 // 4, height])
    arm = (rng.uniform(23, 27), -14.0) if design.sleeve == "long_sleeve" else (rng.uniform(38, 48), 0.0)
    leg = (rng.uniform(3, 4.5) + 6 * (design.category in SHORT_LEGGED) + 2 * (design.fit == "loose"), -1.0)
    sketch = Sketch()
    landmarks = sketch_garment(design, Pose(dict.fromkeys(SIDES, arm), dict.fromkeys(SIDES, leg)), sketch)
    bounds = sketch.bounds()
    scale = min(*(size * (0.86, 0.87) / (bounds[1] - bounds[0])), height / 95)
    origin = size / 2 - scale * bounds.mean(axis=0)
    cutout, segments = sketch.render((int(size[0]), height), scale, origin)
    box = Box(*(bounds * scale + origin).ravel().tolist())
    return Drawing(on_paper(cutout, design.colour), np.asarray(segments), landmarks * scale + origin, box)


def on_paper(cutout: Image.Image, colour: Rgb) -> Image.Image:
    """Returns the cut-out on a plain ground that sets off its colour."""
    height = cutout.height
    paper = mix((245, 242, 237) if is_dark(colour, 215) else (219, 217, 214), colour, 0.07)
    image = Image.new("RGB", cutout.size, paper)
    image.paste(darker(paper, 0.24), (height // 200, height // 90), _soft_shadow(cutout, height / 75))
    image.paste(cutout, mask=cutout)
    return image


def _soft_shadow(cutout: Image.Image, radius: float) -> Image.Image:
    small = cutout.getchannel("A").reduce(4).filter(ImageFilter.GaussianBlur(radius / 4))
    return small.resize(cutout.size, Image.Resampling.BILINEAR)


_HAIR = ((28, 22, 22), (62, 42, 30), (104, 70, 44), (186, 150, 98), (128, 62, 36))
_OPEN_FRONTED = ("Blazer", "Cardigan", "Coat")
_SHOULDER, _HIP_WIDTH = 18.5, 16.5


class Figure:
    """A simple person to wear garments."""

    def __init__(self, pose: Pose, rng: np.random.Generator) -> None:
        self._pose, self._rng = pose, rng
        self._skin = mix((242, 208, 186), (96, 60, 42), rng.beta(1.1, 2))
        self._hair, self._hair_end = pick(rng, _HAIR), pick(rng, (-14, -6, 6, 22, 30))

    def ankle(self, side: int) -> np.ndarray:
        return on_side(side, self._pose.leg(side, _HIP_WIDTH).at(72))

    def hand(self, side: int) -> np.ndarray:
        return on_side(side, self._pose.arm(side, _SHOULDER).at(61))

    def draw_body(self, sketch: Sketch, feet: Rgb | None = None) -> None:
        """Draws what goes under clothes. It ends at the ankles, unless `feet` have a colour."""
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
        """Draws the feet turned outwards, as far as a low shoe shows them."""
        instep = curve((-2.7, -3), (-3, 4), (1, 7.5), (8, 8.5), (4.6, 3.5), (2.7, -3))
        with sketch.showing("skin"):
            for side in SIDES:
                sketch.panel(on_side(side, instep) + self.ankle(side), self._skin)

    def dress_for(self, design: Design, sketch: Sketch) -> None:
        """Draws the body, in plain clothes that go under that garment."""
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
    outer, inner = limb.edges(stops, widths)
    return on_side(side, curve(*outer, *inner[::-1]))


def _draw_hanger(design: Design, rng: np.random.Generator, sketch: Sketch) -> None:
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


Size = tuple[int, int]


def _noise(rng: np.random.Generator, size: Size, cells: Size) -> np.ndarray:
    """Returns smooth noise of about unit spread, with `cells` bumps across and down."""
    coarse = Image.fromarray(rng.standard_normal(cells[::-1], np.float32))
    return np.asarray(coarse.resize(size, Image.Resampling.BICUBIC))


def _creases(rng: np.random.Generator, size: Size) -> np.ndarray:
    """Returns the light and shade of rumpled cloth, which is the slope of a surface with ridges."""
    across, down = int(rng.integers(5, 14)), int(rng.integers(3, 7))
    relief = np.sqrt(_noise(rng, size, (across, down)) ** 2 + 0.03)
    relief += 0.4 * np.sqrt(_noise(rng, size, (down + 3, across + 3)) ** 2 + 0.03)
    slope = np.gradient(relief, axis=1) + 0.5 * np.gradient(relief, axis=0)
    return slope / slope.std() * (0.7 + 0.45 * _noise(rng, size, (4, 4)))


def _floor(rng: np.random.Generator, size: Size) -> np.ndarray:
    """Returns a random floor or bed. Like all backdrops, it is an array of floating-point RGB."""
    floors = (_wood, _wood, _tiles, _carpet, _carpet, _sheet, _sheet, _printed_sheet, wall)
    return pick(rng, floors)(rng, size)


def wall(rng: np.random.Generator, size: Size) -> np.ndarray:
    paint = _lit_colour(_neutral(rng, 150), 1 + 0.02 * _noise(rng, size, (9, 9)))
    image = Image.fromarray(paint.clip(0, 255).astype(np.uint8))
    draw = ImageDraw.Draw(image, "RGBA")
    for _ in range(pick(rng, (0, 0, 1, 2, 6))):  # Doors, skirting boards and furniture.
        x, y = (rng.uniform(-0.3, 1, 2) * size).tolist()
        shares = pick(rng, ((0.02, 2), (2, 0.05), (0.3, 2), (2, 1), (0.2, 0.3)))
        width, height = np.multiply(shares, size).tolist()
        draw.rectangle((x, y, x + width, y + height), (*_neutral(rng, 30).astype(int).tolist(), 150))
    return np.asarray(image, np.float32)


def studio(rng: np.random.Generator, size: Size) -> np.ndarray:
    """Returns a backdrop for a figure, which is mostly plain and light."""
    if rng.random() < 0.3:
        return pick(rng, (wall, wall, _tiles, _blurred_street))(rng, size)
    return _lit_colour(np.full(3, rng.uniform(222, 262), np.float32), 1 + 0.01 * _noise(rng, size, (3, 3)))


def _neutral(rng: np.random.Generator, darkest: float) -> np.ndarray:
    """Returns a random grey or beige."""
    tint = np.array([1, 0.1, -1]) * rng.uniform(-4, 22) + rng.normal(0, pick(rng, (2, 2, 5, 22)), 3)
    return (rng.uniform(darkest, 232) + tint).clip(0, 255).astype(np.float32)


def _lit_colour(colour: np.ndarray, light: np.ndarray) -> np.ndarray:
    return light[..., None] * colour


def _slanted_grid(rng: np.random.Generator, size: Size, most: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns each pixel's x and y, in shares of the long side, in a grid that is turned by up to `most`."""
    y, x = np.indices(size[::-1], np.float32) / max(size)
    turn = float(rng.uniform(-most, most))
    return x + turn * y + 2, y - turn * x + 2


def _wood(rng: np.random.Generator, size: Size) -> np.ndarray:
    if rng.random() < 0.35:
        return _wood(rng, size[::-1]).swapaxes(0, 1)
    colour = pick(rng, ((190, 140, 88), (128, 82, 50), (214, 190, 152), (150, 146, 142), (84, 52, 38)))
    planks = _slanted_grid(rng, size, 0.08)[0] * rng.uniform(3, 9)
    light = rng.normal(1, 0.07, 64).astype(np.float32)[planks.astype(int)] - 0.3 * (planks % 1 < 0.025)
    grain = 0.05 * _noise(rng, size, (120, 7)) + 0.05 * _noise(rng, size, (26, 5))
    return _lit_colour(np.array(colour, np.float32), light + grain)


def _tiles(rng: np.random.Generator, size: Size) -> np.ndarray:
    x, y = _slanted_grid(rng, size, pick(rng, (0.1, 1)))
    count = rng.uniform(1.5, 6)
    grout = (x * count % 1 < 0.02) | (y * count % 1 < 0.02)
    colour = _neutral(rng, 110)
    return _lit_colour(colour, 1 + 0.035 * _noise(rng, size, (24, 24)) - rng.uniform(0.15, 0.5) * grout)


def _carpet(rng: np.random.Generator, size: Size) -> np.ndarray:
    tufts = int(rng.integers(90, 260))
    pile = rng.uniform(0.04, 0.14) * _noise(rng, size, (tufts, tufts))
    return _lit_colour(_neutral(rng, 60), 1 + pile + 0.04 * _noise(rng, size, (14, 14)))


def _sheet(rng: np.random.Generator, size: Size) -> np.ndarray:
    return _lit_colour(_neutral(rng, 140), 1 + rng.uniform(0.02, 0.08) * _creases(rng, size))


def _printed_sheet(rng: np.random.Generator, size: Size) -> np.ndarray:
    cloth = tiled(weave(choose_design(rng, ("Blouse",)), rng.uniform(0.008, 0.02) * max(size)), size)
    faded = rng.uniform(0.2, 0.75)
    printed = np.asarray(cloth, np.float32) * (1 - faded) + faded * _neutral(rng, 110)
    return printed * (1 + 0.05 * _creases(rng, size))[..., None]


def _blurred_street(rng: np.random.Generator, size: Size) -> np.ndarray:
    light = 1 + 0.3 * _noise(rng, size, (12, 5)) + 0.12 * _noise(rng, size, (30, 30))
    grey = _lit_colour(_neutral(rng, 90), light)
    return grey + 7 * np.dstack([_noise(rng, size, (6, 6)) for _ in range(3)])


_MESH = 16


class Warp:
    """Rotates, stretches, tilts and ripples a cut-out about `centre`, as a camera and loose cloth would."""

    def __init__(self, rng: np.random.Generator, centre: np.ndarray, reach: float, most_turn: float) -> None:
        self._centre, self._reach = centre, reach
        turn = np.radians(np.clip(rng.normal(0, most_turn / 2.5), -most_turn, most_turn))
        rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        self._matrix = rotation @ np.diag([rng.uniform(0.88, 1.15), 1])
        self._tilt = rng.normal(0, (0.04, 0.08)).clip(-0.15, 0.15)
        frequencies = np.array([1.5, 2, 2.5, 4, 5, 8, 11])
        headings = rng.uniform(0, 2 * np.pi, len(frequencies))
        self._waves = frequencies * np.array([np.cos(headings), np.sin(headings)])
        self._phases = rng.uniform(0, 2 * np.pi, len(frequencies))
        sways = rng.uniform(0.03, 0.09) * rng.uniform(-1, 1, (len(frequencies), 2))
        self._sways = sways / frequencies[:, None]

    def source_of(self, points: np.ndarray) -> np.ndarray:
        """Returns where points of the warped picture come from."""
        unit = (points - self._centre) / self._reach
        unit = unit / np.maximum(1 + unit @ self._tilt, 0.3)[..., None] @ self._matrix
        return self._centre + self._reach * (unit + np.sin(unit @ self._waves + self._phases) @ self._sways)

    def target_of(self, points: np.ndarray) -> np.ndarray:
        """Returns where points go, by inverting `source_of` iteratively."""
        guess = points
        for _ in range(30):
            guess = guess + 0.7 * (points - self.source_of(guess)) @ np.linalg.inv(self._matrix)
        return guess

    def apply(
        self, image: Image.Image, size: tuple[int, int], corner: np.ndarray, zoom: float, smooth: bool = True
    ) -> Image.Image:
        """Returns the warped image from `corner` on, enlarged by `zoom`."""
        xs, ys = (np.linspace(0, side, _MESH + 1).astype(int).tolist() for side in size)
        nodes = self.source_of(np.stack(np.meshgrid(xs, ys, indexing="ij"), axis=-1) / zoom + corner)
        quads = np.concatenate([nodes[:-1, :-1], nodes[:-1, 1:], nodes[1:, 1:], nodes[1:, :-1]], axis=-1)
        boxes = [(x1, y1, x2, y2) for (x1, x2), (y1, y2) in product(pairwise(xs), pairwise(ys))]
        mesh = list(zip(boxes, quads.reshape(-1, 8).tolist(), strict=True))
        resampling = Image.Resampling.BILINEAR if smooth else Image.Resampling.NEAREST
        return image.transform(size, Image.Transform.MESH, mesh, resampling)


_SETTINGS = ("laid", "laid", "laid", "hung", "worn", "worn")
_ASPECTS = (3 / 4, 3 / 4, 3 / 4, 2 / 3, 9 / 16, 1, 4 / 3)


def draw_scene(design: Design, rng: np.random.Generator, longer_side: int) -> Drawing:
    """Draws the garment as a snapshot, which is what the landmarks are trained on."""
    setting = pick(rng, _SETTINGS)
    worn = setting == "worn"
    aspect = pick(rng, _ASPECTS)
    size = (round(longer_side * min(aspect, 1)), round(longer_side / max(aspect, 1)))
    sketch, landmarks, outline = _stage(_faded(design, rng), setting, rng)

    bounds = sketch.bounds()
    scale = longer_side / np.ptp(outline, axis=0).max()
    origin = 4 - bounds[0] * scale
    width, height = ((bounds[1] - bounds[0]) * scale + 8).astype(int).tolist()
    cutout, segments = sketch.render((width, height), scale, origin, edge=int(rng.integers(0, 50)))

    outline = outline * scale + origin
    middle = (outline.min(axis=0) + outline.max(axis=0)) / 2
    warp = Warp(rng, middle, longer_side / 2, 20 if setting == "laid" else 8)
    outline = warp.target_of(outline)
    low, high = outline.min(axis=0), outline.max(axis=0)
    share = rng.uniform(0.42, 0.9) if worn else rng.triangular(0.45, 0.93, 1.05)
    zoom = (size / (high - low)).min() * share
    slack = np.array(size) / zoom - (high - low)
    corner = low - slack * rng.beta(9, 9, 2)
    cutout = warp.apply(cutout, size, corner, zoom)

    backdrop = {"laid": _floor, "hung": wall, "worn": studio}[setting](rng, size)
    image = photograph(cutout, backdrop, rng, 0.4 if worn else 1)
    box = Box(*((np.array([low, high]) - corner) * zoom).ravel().tolist()).clipped(*size)
    landmarks = (warp.target_of(landmarks * scale + origin) - corner) * zoom
    return Drawing(image, np.asarray(warp.apply(segments, size, corner, zoom, smooth=False)), landmarks, box)


def _faded(design: Design, rng: np.random.Generator) -> Design:
    grey = sum(design.colour) // 3
    colour = mix(design.colour, (grey, grey, grey), pick(rng, (0, 0, 0.2, 0.5, 0.9)))
    return replace(design, colour=darker(colour, pick(rng, (0, 0, 0.1, 0.3, 0.6))))


def _stage(design: Design, setting: str, rng: np.random.Generator) -> tuple[Sketch, np.ndarray, np.ndarray]:
    """Returns the sketch of a garment in its setting, its landmarks, and the points round its panels."""
    sketch, pose = Sketch(), _pose(design, setting, rng)
    figure = Figure(pose, rng) if pose.worn else None
    if figure:
        figure.dress_for(design, sketch)
    elif setting == "hung":
        _draw_hanger(design, rng, sketch)
    start = len(sketch.marks)
    landmarks = sketch_garment(design, pose, sketch)
    outline = sketch.panel_points(start)
    if figure:
        figure.draw_hands_and_head(sketch, design.sleeve != "long_sleeve" and design.garment_type != "lower")
    return sketch, landmarks, outline


def _pose(design: Design, setting: str, rng: np.random.Generator) -> Pose:
    """Chooses how a garment is laid, hung or worn."""

    def arm() -> tuple[float, float]:
        down, elbow = (rng.uniform(6, 15), rng.uniform(-12, 0)), rng.uniform(24, 44)
        on_hip = (elbow, -elbow - rng.uniform(0, 34))
        if setting == "worn":
            return pick(rng, (down, down, down, on_hip))
        if design.sleeve == "short_sleeve":
            return rng.uniform(*((12, 40) if setting == "hung" else (25, 75))), 0
        slanted = rng.uniform(15, 42), rng.uniform(-24, 0)
        spread = rng.uniform(40, 80), rng.uniform(-40, 0)
        return down if setting == "hung" else pick(rng, (down, slanted, slanted, slanted, spread, on_hip))

    left = arm()
    unlike = rng.random() < (0.6 if setting == "worn" else 0.25)
    right = arm() if unlike else (left[0] + rng.normal(0, 3), left[1])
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
    relief = rng.uniform(0.02, 0.12) * _creases(rng, size) + 0.05 * _noise(rng, size, (6, 6))
    fibres = rng.uniform(0, 0.04) * _noise(rng, size, (size[0] // 2, size[1] // 2))
    cloth = (pixels[..., :3] + 25) * (0.95 + relief + fibres)[..., None] - 22
    shadow = np.asarray(_soft_shadow(cutout, rng.uniform(0.005, 0.025) * max(size)), np.float32) / 255
    shadow = np.roll(shadow, (rng.uniform(-0.008, 0.014, 2) * max(size)).astype(int), (0, 1))
    ground = backdrop * (1 - rough * rng.uniform(0.2, 0.6) * shadow)[..., None]
    photo = ground + pixels[..., 3:] / 255 * (cloth - ground)
    light = 1 + rough * (rng.uniform(-0.2, 0.05) + 0.08 * _noise(rng, size, (3, 3)))
    photo *= light[..., None] * (1 + rough * rng.normal(0, 0.025, 3)).astype(np.float32)
    photo += rough * rng.uniform(0, 4) * rng.standard_normal((*size[::-1], 1), np.float32)
    image = Image.fromarray(photo.clip(0, 255).astype(np.uint8))
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(0.1, 0.6)))
