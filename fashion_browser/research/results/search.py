"""The tables of search by photo and by words, of taught tags, and of knowing an edited photo."""

import json
import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from importlib.resources import files
from io import BytesIO
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from fashion_browser.datasets.load import load_dataset
from fashion_browser.files import write_atomically
from fashion_browser.imaging.colours import Colour, piece_colours
from fashion_browser.imaging.decode import THUMBNAIL_SIDE, Photo, load_photo, make_thumbnail
from fashion_browser.imaging.likeness import Likeness, align
from fashion_browser.library.query import Query
from fashion_browser.research import data, vocabulary_data
from fashion_browser.research.benchmarks.teaching import nameless_scores, teaching_scores
from fashion_browser.research.results.scorer import Rows, Scorer, Search, mean

_QUERIES = tomllib.loads(files(__package__).joinpath("queries.toml").read_text("utf-8"))
_LANGUAGES = ("English", "Chinese", "French", "Spanish", "German", "Japanese")
_FIRST = 10  # The results that count.
_DRAWN_PRODUCTS = 150
_SWATCH_PRINTS = {
    "checkered": "checks",
    "dotted": "dots",
    "floral": "floral",
    "solid": "plain",
    "striped": "stripes",
    "zig zag": "chevron",
}


# Search by photo


def _street_to_shop(scorer: Scorer) -> Rows:
    folder = data.data_path("street-to-shop")
    pairs = [
        (folder / "scenes" / row["scene"], folder / "products" / row["product"], row["kind"])
        for row in data.data_rows("street-to-shop/pairs.csv")
    ]
    products = data.shop_products()
    scenes = sorted({scene for scene, _, _ in pairs}) + data.Outfits().photos("train", "val", "test")
    in_shop, in_street = scorer.gallery(products), scorer.gallery(scenes)
    content_hash = scorer.library.features.content_hash  # One product is there twice.

    def place_of(search: Search, photo: Path, kind: str, wanted: Iterable[Path]) -> float:
        right, results = set(map(content_hash, wanted)), search(Query(photo=photo, piece=kind), _FIRST)
        return next((place for place, path in enumerate(results, 1) if content_hash(path) in right), np.inf)

    ranks = {
        ("a street photo finds its product", len(products)): [
            place_of(in_shop, scene, kind, [product]) for scene, product, kind in pairs
        ],
        ("a product finds a street photo", len(scenes)): [
            place_of(in_street, product, kind, [scene for scene, shown, _ in pairs if shown == product])
            for _, product, kind in pairs
        ],
    }
    held_out = [not data.is_for_tuning(product) for _, product, _ in pairs]
    rows: Rows = [[f"{len(pairs)} pairs", "among", "R@1", "R@10", "R@10, products 8 to f"]]
    for titles, places in ranks.items():
        first, ten = np.less_equal(places, 1), np.less_equal(places, 10)
        rows.append([*titles, mean(first), mean(ten), mean(ten[held_out])])
    return rows


def _like_with_like(scorer: Scorer) -> Rows:
    products = vocabulary_data.catalogue().take("test").dataset
    kinds, design = vocabulary_data.kinds_of(products), dict(zip(products.paths, products.items, strict=True))
    in_shop, colourways = scorer.gallery(design), Counter(design.values())

    street, swatches = defaultdict(list), defaultdict(list)
    for row in data.data_rows("outfits/pieces.csv"):
        if row["split"] == "test":
            found = in_shop(Query(data.data_path("outfits") / row["photo"], piece=row["kind"]), _FIRST)
            street[row["kind"]].append(mean(kinds.get(path) == row["kind"] for path in found))

    rows = [row for row in data.data_rows("prints/labels.csv") if row["split"] == "test"]
    prints = {data.data_path("prints") / row["photo"]: row["pattern"] for row in rows}
    among_dresses = scorer.gallery(prints)
    for folder, name in _SWATCH_PRINTS.items():
        for number, swatch in enumerate(sorted(data.data_path(f"swatches/{folder}").iterdir())):
            if number % 4:  # Every fourth is for tuning.
                found = among_dresses(Query(swatch), _FIRST)
                swatches[name].append(mean(prints[path] == name for path in found))

    by_cut, drawn = [], []
    for path in design:
        if colourways[design[path]] > 1:
            nearest = next(other for other in in_shop(Query(path, colour_weight=0), 2) if other != path)
            by_cut.append(design[nearest] == design[path])
    for path in products.paths[:: max(len(products) // _DRAWN_PRODUCTS, 1)]:
        drawing = data.line_drawing(load_photo(path).image)
        drawn.append(design[path] in map(design.get, in_shop(Query(Photo(drawing, *drawing.size)), _FIRST)))

    def figures(*groups: Sequence[float]) -> tuple[int, float]:
        return sum(map(len, groups)), mean(map(mean, groups))

    return [
        ["", "queries", "share"],
        ["a street piece's first ten in `catalogue` that are of its kind", *figures(*street.values())],
        ["a swatch's first ten in `prints` that have its print", *figures(*swatches.values())],
        ["by cut alone, another colourway is the first result", *figures(by_cut)],
        ["a product's line drawing finds its design among the first ten", *figures(drawn)],
    ]


def _same_item(scorer: Scorer, source: str) -> Rows:
    dataset = load_dataset(data.data_path(source))
    runs = {name: scorer.evaluate(dataset, model).retrieval for name, model in scorer.models.items()}
    rows: Rows = []
    for title, model, method in (
        ("the whole look", "default", "exact"),
        ("no piece chosen", "default", "piece"),
        ("the whole look, nearest K-means cell only", "default", "kmeans_one_cell"),
        ("the backbone's raw pooled vector", "default", "raw_pooled"),
        ("the commercial model, the whole look", "commercial", "exact"),
    ):
        run = runs[model]
        assert run
        by_items = {result.items: result for result in run.results if result.method == method}
        rows.append([title, *by_items["all"].recall.values(), by_items["odd"].recall[1]])
        header = [f"{by_items['all'].queries} queries", *(f"R@{k}" for k in by_items["all"].recall)]
    return [[*header, "R@1, odd items"], *rows]


def _parts(scorer: Scorer) -> Rows:
    rows: Rows = [["", "queries", "by that part", "by the whole photo"]]
    for row in scorer.evaluate(data.deepfashion().take_splits("test")).parts:
        macro = row.macro
        rows.append([f"{row.group}, from the {row.part}", macro.queries, macro.by_part, macro.by_whole_photo])
    return rows


# Search by words, and teaching


def _r_precision(search: Search, words: str, relevant: set[Path]) -> float:
    """Returns the share of the first R results that are relevant, where R photos are."""
    return len(relevant.intersection(search(Query(words=words), len(relevant)))) / len(relevant)


def _true_colours(scorer: Scorer) -> dict[Path, list[str]]:
    """Returns each test outfit's pieces, as in "white trousers", by the main colour within the true mask."""
    outfits, cached = data.Outfits(), scorer.library.folder.parent / "outfit-colours.json"
    colours = json.loads(cached.read_bytes()) if cached.exists() else {}
    photos = {photo: str(scorer.library.features.content_hash(photo)) for photo in outfits.photos("test")}
    for photo, key in photos.items():
        if key not in colours:
            pixels, kinds = np.asarray(load_photo(photo, None).image), outfits.kind_mask(photo)
            colours[key] = {
                kind: piece_colours(pixels, (kinds == kind).astype(np.float32))[0][0].lab
                for kind in np.unique(kinds[kinds != ""]).tolist()
            }
    write_atomically(cached, json.dumps(colours).encode())
    return {
        photo: [f"{Colour(tuple(lab)).family} {kind}" for kind, lab in colours[key].items()]
        for photo, key in photos.items()
    }


def _words(scorer: Scorer) -> Rows:
    outfits = _true_colours(scorer)
    search = scorer.gallery(outfits)
    rows: Rows = [["", "queries", "R-precision", "by chance"]]
    for title, size, count in (("“white trousers”", 1, 20), ("“black outerwear with black shoes”", 2, 13)):
        commonest = Counter(group for worn in outfits.values() for group in combinations(worn, size))
        relevant = {
            " with ".join(group): {photo for photo, worn in outfits.items() if set(group) <= set(worn)}
            for group, _ in commonest.most_common(count)
        }
        precision = mean(_r_precision(search, text, photos) for text, photos in relevant.items())
        rows.append([title, len(relevant), precision, mean(map(len, relevant.values())) / len(outfits)])
    return rows


def _exclusions(scorer: Scorer) -> Rows:
    folder = data.data_path("worn/photos")
    rows = data.data_rows("worn/labels.csv")
    labels = {folder / row["photo"]: row for row in rows if row["split"] == "test"}
    search, broken, by_chance = scorer.gallery(labels), {}, []
    for text, (column, value) in _QUERIES["exclusions"].items():
        breaks = {photo: value in row[column].split("|") for photo, row in labels.items()}
        broken[text] = mean(breaks[photo] for photo in search(Query(words=text), 20))
        by_chance.append(mean(breaks.values()))
    worst = max(broken, key=broken.__getitem__)
    return [
        ["queries", "mean", "by chance", "worst", "worst query"],
        [len(broken), mean(broken.values()), mean(by_chance), broken[worst], f"“{worst}”"],
    ]


def _languages(scorer: Scorer) -> Rows:
    home = data.home_photos().take_splits("test")
    labels = {home.paths[row]: home.category(row) for row in range(len(home)) if home.category(row)}
    search = scorer.gallery(labels)
    precisions = [
        [_r_precision(search, name, {photo for photo in labels if labels[photo] == label}) for name in names]
        for label, names in _QUERIES["names"].items()
    ]
    by_language = np.mean(precisions, axis=0)
    return [["", "mean", *_LANGUAGES], ["R-precision", float(np.mean(precisions)), *by_language]]


def _taught_tags(scorer: Scorer) -> Rows:
    dataset = load_dataset(data.data_path("worn/labels.csv"))
    dataset = dataset.take([*dataset.rows_in("train"), *dataset.rows_in("test")])
    features = scorer.features(dataset.paths)
    rows: Rows = [["average precision", "tags", "taught", "the name alone", "the examples' mean vector"]]
    for group in ("pattern", "neckline"):
        scores = teaching_scores(dataset, group, scorer.default, features)
        rows.append([group, len(scores), *np.mean(list(scores.values()), axis=0)])
    return rows


def _nameless_tags(scorer: Scorer) -> Rows:
    home = data.home_photos().take_splits("test")
    rows: Rows = [["R-precision", "tags", "in a lesson", "with `tags suggest`", "the examples' mean vector"]]
    for name, model in scorer.models.items():
        scores = nameless_scores(home, model, scorer.features(home.paths, model))
        rows.append([name, len(scores), *np.mean(list(scores.values()), axis=0)])
    return rows


# Work that follows a picture


_DESIGN_PAIRS, _EDITED_PHOTOS = 100, 30


def _paint_a_spot(image: Image.Image) -> Image.Image:
    painted, (x, y) = image.copy(), (image.width // 2, image.height // 2)
    ImageDraw.Draw(painted).circle((x, y), image.width // 16, "grey")
    return painted


_EDITS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "halved and saved again": lambda x: x.reduce(2),
    "a spot painted over": _paint_a_spot,
    "10% brighter": lambda x: ImageEnhance.Brightness(x).enhance(1.1),
    "10% more contrast": lambda x: ImageEnhance.Contrast(x).enhance(1.1),
    "cropped to 80%": lambda x: x.crop((x.width // 8, x.height // 20, x.width * 0.925, x.height * 0.85)),
    "mirrored": ImageOps.mirror,
    "padded to a square": lambda x: ImageOps.pad(x, (max(x.size),) * 2, color="white"),
}


def _colourways() -> Rows:
    """Counts how often a scan takes another product for an edit of a photo, and how often a real edit.

    The other products are each product's two closest colourways, and the closest designs.
    """
    articles = [row for row in data.data_rows("catalogue/articles.csv") if row["split"] != "train"]
    paths = [data.data_path("catalogue/images/{0:.3}/{0}.jpg".format(row["article_id"])) for row in articles]
    products = np.array([row["product_code"] for row in articles])
    colourways: dict[str, tuple[Path, Path]] = {}
    designs: list[tuple[Path, Path]] = []
    for first, second in _closest_first(paths):
        if products[first] == products[second]:
            colourways.setdefault(products[first], (paths[first], paths[second]))
        elif len(designs) < _DESIGN_PAIRS:
            designs.append((paths[first], paths[second]))

    rows: Rows = [["the new file is", "pairs", "work passes by itself"]]
    for title, pairs in (("another colourway", list(colourways.values())), ("another design", designs)):
        rows.append([title, len(pairs), sum(_is_same_photo(*pair) for pair in pairs)])
    photos = paths[:: len(paths) // _EDITED_PHOTOS][:_EDITED_PHOTOS]
    for title, edit in _EDITS.items():
        passed = sum(_is_same_photo(photo, _as_jpeg(edit(load_photo(photo).image))) for photo in photos)
        rows.append([f"the photo, {title}", len(photos), passed])
    return rows


def _closest_first(paths: Sequence[Path]) -> list[list[int]]:
    """Returns all pairs of positions, by the distance between their photos' miniatures."""
    miniatures = [np.asarray(load_photo(path, 64).image.resize((16, 24))).ravel() for path in paths]
    pixels = np.array(miniatures, np.float64)
    squares = (pixels**2).sum(axis=1)
    distances = squares[:, None] + squares - 2 * pixels @ pixels.T
    pairs = np.transpose(np.triu_indices(len(paths), 1))
    return pairs[distances[*pairs.T].argsort(kind="stable")].tolist()


def _is_same_photo(before: Path, after: Path | bytes) -> bool:
    thumbnails = (make_thumbnail(load_photo(file, THUMBNAIL_SIDE)) for file in (before, after))
    old, new = (load_photo(thumbnail).image for thumbnail in thumbnails)
    return align(old, new).likeness == Likeness.SAME


def _as_jpeg(image: Image.Image) -> bytes:
    buffer = BytesIO()
    image.save(buffer, "JPEG", quality=88)
    return buffer.getvalue()


TABLES: dict[str, Callable[[Scorer], Rows]] = {
    "street-to-shop": _street_to_shop,
    "like-with-like": _like_with_like,
    "inshop": lambda scorer: _same_item(scorer, "inshop"),
    "studio": lambda scorer: _same_item(scorer, "studio/items.csv"),
    "parts": _parts,
    "words": _words,
    "exclusions": _exclusions,
    "languages": _languages,
    "taught-tags": _taught_tags,
    "nameless-tags": _nameless_tags,
    "colourways": lambda scorer: _colourways(),
}
