"""Public photos, labelled in the vocabulary from their own labels, titles and descriptions."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.descriptions import Reading, fill_from_descriptions, read_descriptions
from fashion_browser.garments import ACCESSORIES
from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.research import data
from fashion_browser.vocabulary import rivals_of, with_broader

SCHEMA = vocabulary.schema_of()
COLUMN = {name: column for column, name in enumerate(SCHEMA.attributes)}
LEAST_PHOTOS = 10  # A label with fewer test photos isn't scored.
_PRINTS = {
    "plain": "solid",
    "stripes": "striped",
    "dots": "polka_dot",
    "checks": "lattice",
    "animal": "animal_print",
    "skull": "skulls",
}  # The others are named as in the vocabulary.

_MOST_OF_A_PRINT = 500  # Over half of the dresses are plain.
_PATTERNS = frozenset(name for name in SCHEMA.attributes if vocabulary.labels()[name].group == "pattern")
_REPEATING = frozenset(name for name in _PATTERNS if "patterned" in with_broader(name))
# They mean what DeepFashion's labellers meant by them, so no other source says anything of them.
_DEEPFASHIONS_ALONE = ("graphic", "faux", "no_dress", "no_neckline")
# These of its labels also rule out their rivals in the vocabulary.
_DECISIVE = ("solid", "floral", "striped", "lattice", "sleeveless", "denim", "leather", "maxi_length")
_APPEARANCES = {
    "Solid": "solid",
    "Stripe": "striped",
    "Check": "lattice",
    "Dot": "polka_dot",
    "All over pattern": "patterned",
    "Melange": "marl",
    "Placement print": "motif",
    "Front print": "motif",
    "Embroidery": "embroidered",
    "Colour blocking": "colour_block",
    "Glittering/Metallic": "metallic",
    "Sequin": "sequins",
    "Transparent": "sheer",
} | {name.title(): name for name in ("denim", "lace", "jacquard", "mesh", "chambray")}
# Descriptions call these a top, a jacket or a sweatshirt, where the catalogue's type knows better.
_VAGUE = ("Top", "Jacket", "Sweatshirt")
_BETTER_TYPES = ("Blazer", "Polo", "Tee", "Tank", "Hoodie", "Waistcoat")
_NOT_ONE_GARMENT = ("Garment Set", "Costumes", "Dog wear", "Dog Wear")
_COLOUR_GROUPS = {"Greenish Khaki": "green", "Yellowish Brown": "brown", "Greyish Beige": ""}
# Clothing Co-Parsing's labellers called any top a shirt or a blouse.
_OUTFIT_NAMES = {"shirt": "", "blouse": "", "top": "", "suit": "blazer", "wedges": "heels"}


class Source(NamedTuple):
    """Photos in the vocabulary's schema."""

    dataset: Dataset
    weights: np.ndarray  # Of each attribute label: 0 where it is unknown, and under 1 where it was left out.

    def take(self, *splits: str) -> "Source":
        rows = self.dataset.rows_in(*splits)
        return Source(self.dataset.take(rows), self.weights[rows])


def blank(name: str, paths: Sequence[Path], splits: Iterable[str], items: Iterable[str] = ()) -> Dataset:
    """Returns unlabelled photos in the vocabulary's schema. Without `items`, each photo is one."""
    dataset = replace(Dataset.unlabelled(name, SCHEMA, paths), splits=list(splits))
    return replace(dataset, items=list(items) or list(map(str, paths)))


def _set(dataset: Dataset, row: int, names: Iterable[str], value: int) -> None:
    dataset.attributes[row, [COLUMN[name] for name in names]] = value


def give(dataset: Dataset, row: int, attribute: str) -> None:
    """Gives a row an attribute and those above it, and rules out their rivals."""
    _set(dataset, row, rivals_of(set(with_broader(attribute))), 0)
    _set(dataset, row, with_broader(attribute), 1)
    if attribute == "solid":
        _set(dataset, row, _PATTERNS - {"solid", "graphic"}, 0)


def labelled(dataset: Dataset) -> Source:
    return Source(dataset, (dataset.attributes != UNKNOWN).astype(np.float16))


def forget(source: Source, rows: np.ndarray | slice, names: Iterable[str]) -> None:
    """Makes these attributes unknown on these rows."""
    for column in map(COLUMN.__getitem__, names):
        source.dataset.attributes[rows, column], source.weights[rows, column] = UNKNOWN, 0


def kinds_of(dataset: Dataset) -> dict[Path, str]:
    """Returns the kind of each photo whose category is known."""
    categories = {path: dataset.category(row) for row, path in enumerate(dataset.paths)}
    return {path: vocabulary.labels()[name].kind for path, name in categories.items() if name}


def catalogue() -> Source:
    """Returns H&M's products. The column `colour` has the family of each plain one."""
    rows, folder = data.data_rows("catalogue/articles.csv"), data.data_path("catalogue/images")
    paths = [folder / row["article_id"][:3] / f"{row['article_id']}.jpg" for row in rows]
    dataset = blank("catalogue", paths, (row["split"] for row in rows), (row["product_code"] for row in rows))
    types = read_descriptions([row["product_type_name"] for row in rows])
    readings = read_descriptions([row["detail_desc"] for row in rows])
    appearances = np.array([_APPEARANCES.get(row["graphical_appearance_name"], "") for row in rows])
    for number, (row, reading, appearance) in enumerate(zip(rows, readings, appearances, strict=True)):
        # Colourways share a description, so only the appearance says which of them are patterned.
        named = reading.named - _REPEATING if appearance not in ("", "patterned") else reading.named
        category = _product_category(row["product_type_name"], types[number].category, reading.category)
        readings[number] = Reading(category, named, reading.denied - _PATTERNS)
        if appearance:
            give(dataset, number, appearance)
        if appearance in ("patterned", "motif", "colour_block", "marl"):
            _set(dataset, number, ["solid"], 0)
    colours = [_colour_family(row["colour_group_name"]) for row in rows]
    dataset.columns["colour"] = np.where(appearances == "solid", colours, "").tolist()
    source = Source(*fill_from_descriptions(dataset, readings))
    # Where these were only left out of the description, they may hold all the same.
    uncertain = dict.fromkeys(_REPEATING, appearances == "patterned")
    uncertain |= {"lettering": appearances == "motif", "solid": np.ones(len(rows), bool)}
    for name, among in uncertain.items():
        forget(source, among & (source.weights[:, COLUMN[name]] < 1), [name])
    forget(source, slice(None), _DEEPFASHIONS_ALONE)
    return source


def _product_category(type_name: str, of_type: str, described: str) -> str:
    """Returns the description's category, which is finer, unless the product's type says more."""
    if type_name in _NOT_ONE_GARMENT:
        return ""
    if not (of_type and described) or "/" in type_name:
        return described or of_type
    vague = described in with_broader(of_type) or (described in _VAGUE and of_type in _BETTER_TYPES)
    contradicts = of_type == "Dress" and vocabulary.labels()[described].kind != "dress"
    return of_type if vague or contradicts else described


def _colour_family(colour_group: str) -> str:
    last = _COLOUR_GROUPS.get(colour_group, colour_group).lower().rpartition(" ")[2]
    return last if last in FAMILIES else ""


def deepfashion_titles() -> Source:
    """Returns DeepFashion's photos with only what their folders' names say."""
    fashion = data.deepfashion()
    return Source(*fill_from_descriptions(blank("titles", fashion.paths, fashion.splits), _titles(fashion)))


def _titles(fashion: Dataset) -> list[Reading]:
    return read_descriptions([path.parent.name for path in fashion.paths])


def deepfashion() -> Source:
    """Returns DeepFashion's photos with its labels, and with what their titles add or put right."""
    fashion = data.deepfashion()
    dataset = replace(blank(fashion.name, fashion.paths, fashion.splits), boxes=fashion.boxes)
    readings = _titles(fashion)
    dataset.attributes[:, [COLUMN[name] for name in fashion.schema.attributes]] = fashion.attributes
    for row, reading in enumerate(readings):
        category, titled = str(fashion.category(row)), reading.category
        is_narrower = category in with_broader(titled) and titled not in fashion.schema.categories
        dataset.categories[row] = SCHEMA.categories.index(titled if is_narrower else category)
        for name in _DECISIVE:
            if dataset.attributes[row, COLUMN[name]] == 1:
                give(dataset, row, name)
        _set(dataset, row, reading.denied | reading.named, UNKNOWN)
    source = Source(*fill_from_descriptions(replace(dataset, terms=fashion.terms), readings))
    # Its lengths are of dresses alone, and its "graphic" is any other print.
    is_skirt = dataset.categories == SCHEMA.categories.index("Skirt")
    lengths = {"mini_length", "maxi_length"}
    forget(source, is_skirt & [lengths.isdisjoint(reading.denied) for reading in readings], lengths)
    graphic = dataset.attributes[:, COLUMN["graphic"]] == 1
    forget(source, graphic & (source.weights[:, COLUMN["patterned"]] < 1), ["patterned"])
    return source


def prints() -> Source:
    """Returns CrowdFlower's dresses, with at most 500 of a print outside the test split."""
    rows, counts = [], Counter[str]()
    for row in data.data_rows("prints/labels.csv"):
        counts[row["pattern"]] += row["split"] != "test"
        if row["split"] == "test" or counts[row["pattern"]] <= _MOST_OF_A_PRINT:
            rows.append(row)
    folder = data.data_path("prints")
    dataset = blank("prints", [folder / row["photo"] for row in rows], (row["split"] for row in rows))
    names = [_PRINTS.get(row["pattern"], row["pattern"]) for row in rows]
    dataset.attributes[:, [COLUMN[name] for name in set(names) - {"other"}]] = 0
    for number, name in enumerate(names):
        if name != "other":
            give(dataset, number, name)
    return labelled(dataset)


def worn() -> Source:
    """Returns the snapshots of people."""
    return in_vocabulary(data.worn_photos(data.deepfashion().schema))


def in_vocabulary(given: Dataset) -> Source:
    """Returns a dataset whose labels all have the vocabulary's names, with what they imply and rule out."""
    dataset = blank(given.name, given.paths, given.splits)
    dataset.attributes[:, [COLUMN[name] for name in given.schema.attributes]] = given.attributes
    for row in range(len(given)):
        if category := given.category(row):
            dataset.categories[row] = SCHEMA.categories.index(category)
        for name in np.array(given.schema.attributes)[given.attributes[row] == 1]:
            give(dataset, row, name)
    return labelled(dataset)


def outfits() -> Source:
    """Returns a row for each piece of the street photos, with its box and its category.

    Shoes, bags and hats are too small there to show their details, so those count as left out.
    """
    rows, folder = data.data_rows("outfits/pieces.csv"), data.data_path("outfits")
    dataset = blank("outfits", [folder / row["photo"] for row in rows], (row["split"] for row in rows))
    dataset.boxes[:] = [[float(row[edge]) for edge in ("x1", "y1", "x2", "y2")] for row in rows]
    names = [_OUTFIT_NAMES.get(row["name"], row["name"]) for row in rows]
    source = Source(*fill_from_descriptions(dataset, read_descriptions(names)))
    forget(source, np.array([row["kind"] not in ACCESSORIES for row in rows]), SCHEMA.attributes)
    return source
