"""Trains the two shipped piece heads, on scenes that are run through the backbone once and kept on disk."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image

from fashion_browser import vocabulary
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.demo.designs import choose_design
from fashion_browser.demo.outfits import choose_accessory, choose_outfit, draw_accessory, draw_outfit
from fashion_browser.demo.scenes import draw_flat, draw_scene
from fashion_browser.files import atomic_write, write_atomically
from fashion_browser.garments import ACCESSORIES, FOUND_KINDS, SMALL_KINDS, Box
from fashion_browser.imaging.decode import Photo, load_photo
from fashion_browser.imaging.masks import pixel_box
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference import finder
from fashion_browser.inference.backbone import Backbone, BackboneOutput
from fashion_browser.inference.outlines import MAP_SCALE, SEGMENT_NAMES
from fashion_browser.inference.siglip.backbone import SIGLIP, open_backbone
from fashion_browser.research import data, vocabulary_data
from fashion_browser.research.release import scenes
from fashion_browser.research.release.scenes import Scene, class_bits
from fashion_browser.training.examples import Crop, Tokens
from fashion_browser.training.fitting import Run, fit
from fashion_browser.training.pieces import (
    Mix,
    PieceNetwork,
    PieceSample,
    export_head,
    head_inputs,
    piece_stage,
)

_SEED = 1000  # Not the demo's.
_DRAWN_HEIGHT = 280
_SMALLEST_PIECE = 0.0006  # Of the picture. Less is neither there nor missing.
_SCALE_SAMPLE = 16  # Of each source, for the tokens' scale.
_SURE = 0.8
_HOME_KINDS = {
    **dict.fromkeys(("T-Shirt", "Polo", "Undershirt", "Top", "Blouse", "Shirt", "Hoodie"), ("top",)),
    **dict.fromkeys(("Blazer", "Outwear"), ("outerwear",)),
    "Longsleeve": ("top", "outerwear"),
    "Body": ("top", "dress"),
    "Pants": ("trousers",),
    **{label: (label.lower(),) for label in ("Dress", "Skirt", "Shorts", "Shoes", "Hat")},
}
# The classes of those of Clothing Co-Parsing's names that its table gives no kind.
_OUTFIT_CLASSES = {
    "null": ("backdrop",),
    "accessories": ("jewellery", "body"),
    "clogs": ("shoes",),
    "belt": ("belt",),
    **dict.fromkeys(("scarf", "tie"), ("scarf",)),
    **dict.fromkeys(("glasses", "sunglasses"), ("glasses",)),
    **dict.fromkeys(("socks", "stockings", "tights"), ("legwear",)),
    **dict.fromkeys(("bracelet", "earrings", "necklace", "ring", "watch"), ("jewellery",)),
}


def sample_of(scene: Scene, output: BackboneOutput, shown: Sequence[str] = ()) -> PieceSample:
    """Returns the scene's sample. `shown` are kinds that it is known to have, though at no certain pixel."""
    rows, columns, _ = output.tokens.shape
    centres = np.full((2, rows, columns), np.nan, np.float32)
    coarse, wearers = scene.resized(columns, rows).wearers, np.unique(scene.wearers[scene.wearers > 0])
    for wearer in wearers:
        y, x = np.nonzero(scene.wearers == wearer)
        centres[:, coarse == wearer] = (np.array([x.mean(), y.mean()]) / scene.size)[:, None]
    counts = np.bincount(scene.allowed.ravel())
    sets = np.flatnonzero(counts)
    whole = np.full(len(FOUND_KINDS) + 2, np.nan, np.float32)
    whole[-2:] = scene.single_piece, len(wearers) > 1 if len(wearers) else np.nan
    boxes = np.full((len(FOUND_KINDS), 4), np.nan, np.float32)
    for index, kind in enumerate(FOUND_KINDS):
        bit = class_bits(kind)
        possible = sets[sets & bit > 0]
        certain = possible if scene.boxed & bit else possible[possible == bit]
        if kind in shown or counts[certain].sum() > _SMALLEST_PIECE * scene.allowed.size:
            whole[index] = 1
            if len(wearers) == 1 and len(certain) == len(possible):
                boxes[index] = np.divide(pixel_box(scene.allowed & bit), 2 * scene.size)
        elif not len(possible):
            whole[index] = 0
    packed = Tokens.pack(output.tokens, output.pooled, Crop.whole(*scene.size))
    bits = scene.resized(MAP_SCALE * columns, MAP_SCALE * rows).allowed
    allowed = bits >> np.arange(len(SEGMENT_NAMES))[:, None, None] & 1 > 0
    return PieceSample(packed.codes, packed.scales, output.pooled, output.rgb, allowed, centres, whole, boxes)


class PieceData:
    """Gives each source's samples. Sample n of a framing shows outfit n, starting over at the last."""

    def __init__(self, backbone: Backbone, run: Run) -> None:
        self._backbone, self._run = backbone, run
        self._outfits = outfits = data.Outfits()
        self._photos = outfits.photos("train", "val")
        self._classes = [  # Of each mask value.
            _OUTFIT_CLASSES.get(name, (kind or "body",))
            for name, kind in zip(outfits.names, outfits.kinds, strict=True)
        ]

    def encode(self, image: Image.Image) -> BackboneOutput:
        return self._backbone.encode(Photo(image, *image.size), Preprocessing(), background=True)

    def outfit(self, number: int) -> Scene:
        photo = self._photos[number % len(self._photos)]
        allowed = np.array([class_bits(*names) for names in self._classes])[self._outfits.mask(photo)]
        return Scene.outlined(np.asarray(load_photo(photo, None).image), allowed, single_piece=0)

    def samples(self, name: str, count: int, make: Callable[[int, Generator], Scene]) -> list[PieceSample]:
        """Returns the samples of the scenes that `make` gives for the numbers below `count`."""

        def sample(number: int) -> PieceSample:
            scene = make(number, np.random.default_rng([_SEED, number, *name.encode()]))
            return sample_of(scene, self.encode(Image.fromarray(scene.rgb)))

        return self._cached(name, [partial(sample, number) for number in range(count)])

    def whole(self) -> list[PieceSample]:
        return self.samples("whole", len(self._photos), lambda number, _: self.outfit(number))

    def framed(self, frame: Callable[[Scene, Generator], Scene]) -> list[PieceSample]:
        """Returns each outfit in this framing. In a second round, it is mirrored and recoloured."""

        def make(number: int, rng: Generator) -> Scene:
            outfit = self.outfit(number)
            return frame(outfit if number < len(self._photos) else outfit.mirrored().recoloured(rng), rng)

        rounds = 2 if frame in (scenes.full_length, scenes.in_box) else 1
        return self.samples(frame.__name__, rounds * len(self._photos), make)

    def people(self, number: int, rng: Generator) -> Scene:
        outfits = self._any_outfits((1, 2, 2, 3, 4)[number % 5], rng)
        if len(outfits) > 1 and rng.random() < 0.35:
            return scenes.side_by_side(outfits, rng)
        return scenes.far_or_together(outfits, rng)

    def catwalk(self, number: int, rng: Generator) -> Scene:
        return scenes.catwalk(self._any_outfits(2 + number % 2, rng), rng)

    def empty_street(self, number: int, _rng: Generator) -> Scene:
        return scenes.street(self.outfit(number), 448, 320)

    def at_home(self) -> list[PieceSample]:
        def make(path: Path, kinds: tuple[str, ...]) -> PieceSample:
            output = self.encode(load_photo(path).image)
            return sample_of(scenes.unworn(output.rgb, output.tokens, kinds), output)

        return self._cached("home", [partial(make, *photo) for photo in self._home])

    def products(self, count: int) -> list[PieceSample]:
        """Returns pieces from home on a plain backdrop, shoes most often, and flat lays of several."""
        home = self.at_home()
        odds = np.array([4 if kinds[0] in ACCESSORIES else len(kinds) == 1 for _, kinds in self._home])

        def any_product(rng: Generator) -> Scene:
            sample = home[rng.choice(len(home), p=odds / odds.sum())]
            bits = np.tensordot(1 << np.arange(len(SEGMENT_NAMES)), sample.allowed, 1)
            return Scene.outlined(sample.rgb, bits.repeat(4, axis=0).repeat(4, axis=1), single_piece=1)

        def make(number: int, rng: Generator) -> Scene:
            if number % 3:
                product = any_product(rng)
                return scenes.shop_photo(product, rng) if product.areas() else product
            return scenes.flat_lay([any_product(rng) for _ in range(rng.choice((2, 4)))])

        return self.samples("products", count, make)

    def more_outfits(self) -> list[PieceSample]:
        """Returns the street photos that have only a list of what is worn. The lists skip small things."""

        def make(path: Path, values: list[int]) -> PieceSample:
            output = self.encode(load_photo(path).image)
            shown = [self._classes[value][0] for value in values if len(self._classes[value]) == 1]
            sample = sample_of(scenes.from_list(output.rgb, [*shown, "jewellery"]), output, shown)
            sample.whole[-1] = 0
            return sample

        return self._cached("more-outfits", [partial(make, *photo) for photo in data.more_outfits().items()])

    def bloggers(self) -> list[PieceSample]:
        """Returns the boxed outfits as they are, and then mirrored and reframed."""
        dataset = data.bloggers()
        # The val split is left for choosing how maps become boxes.
        photos = [rows for rows in dataset.photo_rows if dataset.splits[rows[0]] == "train"]
        photos = [rows for rows in photos if dataset.box(rows[0])]

        def make(number: int, rng: Generator) -> Scene:
            rows = photos[number % len(photos)]
            rgb = np.asarray(load_photo(dataset.paths[rows[0]]).image)
            boxes = [(dataset.columns["kind"][row], Box(*dataset.boxes[row])) for row in rows]
            scene = scenes.from_boxes(rgb, boxes, list(data.BLOGGERS_KINDS.values()))
            if number < len(photos):
                return scene
            return scenes.full_length(scene.mirrored().recoloured(rng), rng, studio=0)

        return self.samples("bloggers", 2 * len(photos), make)

    def catalogue(self, most: int) -> list[PieceSample]:
        """Returns products on white: at most so many of a category, and more of the small kinds."""

        def make(path: Path, kinds: tuple[str, ...]) -> PieceSample:
            output = self.encode(load_photo(path).image)
            return sample_of(scenes.on_white(output.rgb, kinds), output, kinds if len(kinds) == 1 else ())

        dataset = vocabulary_data.catalogue().take("train", "val").dataset
        makers, counts = [], Counter[str]()
        for row in np.random.default_rng(_SEED).permutation(len(dataset)).tolist():
            category = dataset.category(row) or ""
            counts[category] += 1
            kinds = _found_kinds(category)
            if kinds and counts[category] <= (2 * most if kinds[0] in SMALL_KINDS else most):
                makers.append(partial(make, dataset.paths[row], kinds))
        return self._cached("catalogue", makers)

    def deepfashion(self, count: int) -> list[PieceSample]:
        dataset = data.deepfashion()

        def make(row: int) -> PieceSample:
            photo, kind = load_photo(dataset.paths[row]), _found_kinds(str(dataset.category(row)))[0]
            output = self.encode(photo.image)
            scale = np.divide(output.rgb.shape[1::-1], (photo.width, photo.height))
            box, landmarks = Box(*dataset.boxes[row]).scaled(*scale), dataset.landmarks[row] * scale
            return sample_of(scenes.from_box(output.rgb, kind, box, landmarks), output, [kind])

        rows = [row for row in dataset.rows_in("train").tolist() if _usable(dataset, row)]
        return self._cached("deepfashion", [partial(make, row) for row in rows[:count]])

    @cached_property
    def _home(self) -> list[tuple[Path, tuple[str, ...]]]:
        home = data.home_photos()
        labels = ((home.paths[row], home.category(row)) for row in home.rows_in("train"))
        return [(path, _HOME_KINDS[label]) for path, label in labels if label in _HOME_KINDS]

    def _any_outfits(self, count: int, rng: Generator) -> list[Scene]:
        outfits = map(self.outfit, rng.integers(len(self._photos), size=count))
        return [outfit.mirrored().recoloured(rng) if rng.random() < 0.5 else outfit for outfit in outfits]

    def _cached(self, name: str, makers: Sequence[Callable[[], PieceSample]]) -> list[PieceSample]:
        """Returns each maker's sample. It is made once and kept on disk, so that a run resumes."""

        def read(number: int) -> PieceSample:
            path = self._run.job.out / "scenes" / name / f"{number}.npz"
            if not path.exists():
                sample = makers[number]()
                with atomic_write(path) as file:
                    np.savez(file, allow_pickle=False, **sample._asdict())
            with np.load(path, allow_pickle=False) as arrays:
                return PieceSample(**arrays)

        return list(self._run.map(f"Scenes: {name}", read, range(len(makers))))


def _found_kinds(category: str) -> tuple[str, ...]:
    """Returns the kinds that the head may find a category as: only its first, if that is outlined."""
    kinds = vocabulary.labels()[category].kinds if category else ()
    found = tuple(kind for kind in kinds if kind in FOUND_KINDS)
    return found[:1] if found[:1] == kinds[:1] else found


def _usable(dataset: Dataset, row: int) -> bool:
    """Returns whether the row has a category and a box that isn't tiny, as misplaced ones are."""
    box = dataset.box(row)
    return bool(box and min(box.width, box.height) > 40 and dataset.categories[row] != UNKNOWN)


def _drawing(number: int, rng: Generator) -> Scene:
    if number % 2:
        picture = draw_outfit(choose_outfit(rng), rng, _DRAWN_HEIGHT, snapshot=rng.random() < 0.4)
    elif number % 6 == 0:
        picture = draw_accessory(choose_accessory(rng, str(rng.choice(ACCESSORIES))), rng, _DRAWN_HEIGHT)
    else:
        picture = (draw_scene if number % 6 == 2 else draw_flat)(choose_design(rng), rng, _DRAWN_HEIGHT)
    return scenes.from_drawing(picture)


def _free_mix(sources: PieceData) -> Mix:
    """Returns the samples that may be used commercially."""
    return [
        (sources.whole(), 555),
        (sources.framed(scenes.full_length), 700),
        (sources.framed(scenes.in_one_colour), 300),
        (sources.framed(scenes.part_length), 400),
        (sources.framed(scenes.close_up), 250),
        (sources.framed(scenes.in_box), 450),
        (sources.framed(scenes.shop_photo), 200),
        (sources.samples("people", 500, sources.people), 350),
        (sources.samples("catwalks", 400, sources.catwalk), 300),
        (sources.more_outfits(), 550),
        (sources.at_home(), 300),
        (sources.products(240), 120),
        (sources.samples("drawings", 300, _drawing), 120),
        (sources.samples("streets", 40, sources.empty_street), 20),
    ]


def _research_mix(sources: PieceData, teacher: finder.PieceHead) -> Mix:
    """Returns the further samples of the default head. The `teacher` fills in what their boxes leave open."""
    bloggers, shops = sources.bloggers(), sources.deepfashion(1500)
    for sample in bloggers:
        cloth = teacher.maps(sample.output).segments[:-2].sum(axis=0) > _SURE
        sample.allowed[-2:] &= ~(cloth & sample.allowed[:-2][sample.whole[:-2] == 1].any(axis=0))
    for sample in shops:  # Left unlabelled, photos from shops would drift towards "an outfit".
        sample.whole[-2] = teacher.maps(sample.output).single_piece
    return [(bloggers, 3400), (sources.catalogue(25), 700), (shops, 600)]


def write_piece_heads(run: Run) -> None:
    """Trains the commercial head, and from it the default one, which learns from the other sets too."""
    sources = PieceData(open_backbone(SIGLIP), run)
    free = _free_mix(sources)
    by_shape = {sample.codes.shape: sample for sample in (*sources.whole(), *sources.at_home())}
    two_shapes = list(by_shape.values())[:2]
    torch.manual_seed(run.job.seed)
    head = PieceNetwork(two_shapes[0].codes.shape[2], len(two_shapes[0].pooled))
    typical = (sample for samples, _ in free for sample in samples[:_SCALE_SAMPLE])
    head.fit_token_scale(head_inputs([sample])["tokens"] for sample in typical)

    def train(name: str, mix: Mix, epochs: int, rate: float) -> finder.PieceHead:
        fit(piece_stage(head, mix, name, epochs, rate), run)
        graph = export_head(head, two_shapes)
        write_atomically(finder.head_file(name), graph)
        return finder.PieceHead(graph)

    teacher = train(finder.COMMERCIAL_HEAD, free, epochs=12, rate=2e-3)
    train(finder.DEFAULT_HEAD, [*free, *_research_mix(sources, teacher)], epochs=10, rate=1.5e-3)
