"""Writes folders of drawn garments: the demo's archive and colour story, and datasets, one with mistakes."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.demo.designs import DYES, SCHEMA, Design, choose_design, pick
from fashion_browser.demo.outfits import (
    Accessory,
    Outfit,
    choose_accessory,
    choose_outfit,
    draw_accessory,
    draw_outfit,
)
from fashion_browser.demo.scenes import Drawing, Picture, draw_flat, draw_scene
from fashion_browser.garments import ACCESSORIES, LANDMARKS, MIRRORED_LANDMARKS, Visibility
from fashion_browser.progress import Progress, no_progress
from fashion_browser.tables import write_table

LABELS_FILE = "labels.csv"
Style = Literal["flats", "scenes"]
_STYLES = {"flats": draw_flat, "scenes": draw_scene}
_SPLIT_CYCLE = ("train", "train", "test", "train", "val", "train", "train")


def write_demo_dataset(
    folder: Path,
    count: int,
    seed: int = 0,
    *,
    style: Style = "flats",
    height: int = 640,
    categories: Sequence[str] = SCHEMA.categories,
    progress: Progress = no_progress,
) -> Dataset:
    """Draws `count` photos into sub-folders. Each depends only on its number and the options."""
    folder = folder.absolute()
    dataset = Dataset.unlabelled("Drawn garments", SCHEMA, [folder] * count)
    for row in range(count):
        rng = np.random.default_rng([seed, row])
        design = choose_design(rng, categories)
        drawing = _STYLES[style](design, rng, height)
        dataset.paths[row] = folder / _collection(design) / _file_name(design, row)
        _save(drawing, dataset.paths[row])
        _set_labels(dataset, row, design, drawing)
        progress(row + 1, count)
    return _write_labels(dataset, folder)


def write_demo_archive(folder: Path, count: int, progress: Progress = no_progress) -> None:
    """Draws unlabelled photos: a fifth outfits, a sixth shoes, bags and hats, and the rest garments."""
    outfits, accessories = count // 5, count // 6
    garments = count - outfits - accessories
    write_demo_dataset(folder, garments, progress=lambda done, _: progress(done, count))
    (folder / LABELS_FILE).unlink()  # A library would list it as a skipped file.
    for row in range(outfits + accessories):
        if row < outfits:
            write_look(folder / "Lookbook" / f"look-{row + 1:04}.jpg", [1, row])
        else:
            rng = np.random.default_rng([1, row])
            accessory = choose_accessory(rng, ACCESSORIES[row % len(ACCESSORIES)])
            name = f"{accessory.colour_name}-{accessory.style}-{row + 1:04}.jpg"
            _save(draw_accessory(accessory, rng, 640), folder / "Shoes, bags and hats" / name)
        progress(garments + row + 1, count)


def write_look(path: Path, seed: int | Sequence[int]) -> None:
    """Draws one figure in a random outfit."""
    rng = np.random.default_rng(seed)
    _save(draw_outfit(choose_outfit(rng), rng, 900), path)


def _write_labels(dataset: Dataset, folder: Path) -> Dataset:
    """Writes the dataset's labels as a CSV file in the folder, and returns the dataset with that source."""
    sheet = folder / LABELS_FILE
    points = [f"{name}_{axis}" for name in LANDMARKS for axis in "xy"]
    groups = [group.name for group in SCHEMA.groups]
    rows = [["path", "category", "split", *groups, "x1", "y1", "x2", "y2", *points]]
    for row, path in enumerate(dataset.paths):
        numbers = np.r_[dataset.boxes[row], dataset.landmarks[row].ravel()]
        cells = [path.relative_to(folder).as_posix(), dataset.category(row), dataset.splits[row]]
        cells += [SCHEMA.attributes[column] for column in np.flatnonzero(dataset.attributes[row])]
        rows.append(cells + ["" if np.isnan(number) else f"{abs(number):.1f}" for number in numbers])
    write_table(sheet, rows)
    return replace(dataset, source=sheet, format="csv")


def _save(picture: Picture, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.image.save(path, quality=90)


def _collection(design: Design) -> str:
    """Returns the name of the sub-folder that a garment is filed in."""
    if design.fabric == "denim" or design.category in ("Tee", "Hoodie", "Joggers", "Leggings"):
        return "Everyday"
    if design.fabric in ("knit", "leather", "faux") or design.category in ("Coat", "Jacket"):
        return "Autumn Winter"
    smart = design.category in ("Blazer", "Button-Down", "Chinos", "Culottes")
    return "Workwear" if smart else "Spring Summer"


def _file_name(design: Design, row: int) -> str:
    plain = design.fabric if design.fabric != "faux" else "faux-fur"
    look = {"solid": plain, "lattice": "checked"}.get(design.pattern, design.pattern)
    return f"{design.colour_name}-{look}-{design.category.lower()}-{row + 1:04}.jpg"


def _set_labels(dataset: Dataset, row: int, design: Design, drawing: Drawing) -> None:
    dataset.categories[row] = SCHEMA.categories.index(design.category)
    dataset.attributes[row] = np.isin(SCHEMA.attributes, design.attributes)
    dataset.boxes[row] = np.round(drawing.box, 1)
    dataset.landmarks[row] = drawing.landmarks.round(1)
    inside = ((drawing.landmarks >= 0) & (drawing.landmarks < drawing.image.size)).all(axis=1)
    dataset.landmarks[row, ~inside] = np.nan
    dataset.visibility[row] = np.where(inside, Visibility.VISIBLE, Visibility.ABSENT)
    dataset.splits[row] = _SPLIT_CYCLE[row % len(_SPLIT_CYCLE)]


MistakeKind = Literal["category", "attribute", "swapped", "displaced", "conflict", "leak"]


@dataclass(frozen=True)
class Mistake:
    """A planted mistake. A "conflict" is a copy in another category, and a "leak" one in the test split."""

    kind: MistakeKind
    row: int
    original: int  # The row in the true dataset, which differs only for copies.


def write_flawed_dataset(
    folder: Path,
    count: int,
    seed: int = 0,
    *,
    share: float = 0.12,
    height: int = 640,
    progress: Progress = no_progress,
) -> tuple[Dataset, list[Mistake]]:
    """Draws a dataset and two copies, with mistakes of every kind in about `share` of its rows."""
    true = write_demo_dataset(folder, count, seed, height=height, progress=progress)
    rng, folder, training = np.random.default_rng(seed), folder.absolute(), true.rows_in("train")
    kinds: list[MistakeKind] = [*get_args(MistakeKind)]
    more = min(round(share * len(true)), len(training)) - len(kinds)
    common: tuple[MistakeKind, ...] = ("attribute", "displaced", "swapped")
    kinds += [common[index // 2 % len(common)] if index % 2 else "category" for index in range(more)]
    rows, mistakes = list(range(len(true))), []
    for kind, original in zip(kinds, rng.permutation(training).tolist(), strict=False):
        copied = kind in ("conflict", "leak")
        mistakes.append(Mistake(kind, len(rows) if copied else original, original))
        if copied:
            rows.append(original)
    flawed = replace(true.take(rows), name="Drawn garments, with planted mistakes")
    for mistake in mistakes:
        _plant_mistake(flawed, mistake, rng, folder)
    return _write_labels(flawed, folder), mistakes


def _plant_mistake(dataset: Dataset, mistake: Mistake, rng: np.random.Generator, folder: Path) -> None:
    row = mistake.row
    if row != mistake.original:
        original = dataset.paths[row]
        dataset.paths[row] = folder / "Inbox" / f"{original.stem}-copy{original.suffix}"
        dataset.paths[row].parent.mkdir(exist_ok=True)
        shutil.copyfile(original, dataset.paths[row])
    match mistake.kind:
        case "category" | "conflict":
            others = dataset.categories[dataset.categories != dataset.categories[row]].tolist()
            following = (dataset.categories[row] + 1) % len(SCHEMA.categories)
            dataset.categories[row] = pick(rng, others or [following])
        case "attribute":
            patterns = dataset.attributes[row, SCHEMA.group_columns[0]]
            patterns[:] = np.roll(patterns, rng.integers(1, len(patterns)))
        case "swapped":
            dataset.landmarks[row] = dataset.landmarks[row, list(MIRRORED_LANDMARKS)]
            dataset.visibility[row] = dataset.visibility[row, list(MIRRORED_LANDMARKS)]
        case "displaced":
            landmark = rng.choice(np.flatnonzero(dataset.visibility[row] == Visibility.VISIBLE))
            corners = dataset.boxes[row].reshape(2, 2)
            inwards = np.sign(corners.mean(axis=0) - dataset.landmarks[row, landmark])
            dataset.landmarks[row, landmark] += (0.4 * inwards * (corners[1] - corners[0])).round()
        case "leak":
            dataset.splits[row] = "test"


class StoryPhoto(NamedTuple):
    path: Path
    kind: str | None  # None for the outfit.
    mask: np.ndarray  # Of all but the backdrop.


def _design(dye: str, labels: str, seed: int) -> Design:
    category, pattern, sleeve, length, neckline, fabric, fit = labels.split()
    accents = DYES["cream"], DYES["camel"], DYES["sage"]
    return Design(category, pattern, sleeve, length, neckline, fabric, fit, dye, DYES[dye], accents, seed)


_COAT = _design("camel", "Coat solid long_sleeve no_dress v_neckline cotton conventional", 2)
_SKIRT = _design("burgundy", "Skirt pleated sleeveless maxi_length no_neckline chiffon conventional", 1)
_SWEATER = _design("cream", "Sweater solid long_sleeve no_dress crew_neckline knit conventional", 1)
_BLOUSE = _design("forest", "Blouse floral long_sleeve no_dress v_neckline chiffon conventional", 4)
_BOOTS = Accessory("shoes", "boots", "chocolate", DYES["chocolate"])
_BAG = Accessory("bag", "saddle-bag", "burgundy", DYES["burgundy"])
_HAT = Accessory("hat", "fedora", "forest", DYES["forest"])


def write_story(folder: Path) -> dict[str, StoryPhoto]:
    """Draws the story's photos, and returns them by a short name."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, photos = np.random.default_rng(3), {}

    def keep(name: str, stem: str, kind: str | None, picture: Picture) -> None:
        photos[name] = StoryPhoto(folder / f"{stem}.jpg", kind, picture.segments > 0)
        picture.image.save(photos[name].path, quality=90)

    look = draw_outfit(Outfit((_SKIRT, _SWEATER, _COAT), (_BOOTS, _BAG, _HAT)), rng, 1200)
    keep("look", "autumn-look", None, look)
    for design in (_COAT, _SKIRT, _SWEATER, _BLOUSE):
        name = design.category.lower()
        keep(name, f"{design.colour_name}-{name}", design.kind, draw_flat(design, rng, 800))
    for accessory in (_BOOTS, _BAG, _HAT):
        picture = draw_accessory(accessory, rng, 640)
        keep(accessory.kind, f"{accessory.colour_name}-{accessory.style}", accessory.kind, picture)
    return photos
