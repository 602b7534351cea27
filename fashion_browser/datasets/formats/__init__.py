"""The table of label formats. Each has one module, which recognises, reads and writes it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fashion_browser.datasets.builder import DatasetBuilder
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats import (
    coco,
    cvat,
    deepfashion,
    deepfashion2,
    folders,
    label_studio,
    labelme,
    voc,
    yolo,
)
from fashion_browser.datasets.formats.sheet.read import guess_sheet, read_sheet
from fashion_browser.datasets.formats.sheet.table import JSON_LINES_SUFFIXES, is_json_array
from fashion_browser.datasets.formats.sheet.write import write_sheet
from fashion_browser.datasets.options import Guesses
from fashion_browser.datasets.source import Source
from fashion_browser.datasets.writing import Output, Revision, Unit
from fashion_browser.translation import N_, _


@dataclass(frozen=True)
class Format:
    """How a label format is recognised, read and written."""

    name: str  # As `convert --to` takes it.
    english_title: str
    suffixes: tuple[str, ...]  # Of its label files.
    read: Callable[[Source, DatasetBuilder], Dataset]
    write: Callable[[Revision, Output], None] | None = None
    # It is recognised by one label file, by its folder, or either way.
    is_label_file: Callable[[Path], bool] | None = None
    find: Callable[[Path], Source | None] | None = None
    guess: Callable[[Source, DatasetBuilder], Guesses] | None = None
    unit: Unit = "annotation"
    holds: frozenset[str] = frozenset()  # Which of `_EVERYTHING` it keeps without a .reading file.

    @property
    def title(self) -> str:
        return _(self.english_title)

    @property
    def suffix(self) -> str:
        """The suffix of the file that is written, or nothing if the format is a folder."""
        return "" if self.find or not self.suffixes else self.suffixes[0]


_GROUPS = frozenset({"attributes", "group names"})
_CLASSES = frozenset({"categories"})
_EVERYTHING = _GROUPS | _CLASSES | {"garment types", "terms", "supercategories"}


def _sheet(name: str, title: str, *suffixes: str) -> Format:
    """Returns a kind of sheet. Any file with its suffix may hold labels: `merit` chooses among a folder's."""
    sheet = Format(name, title, suffixes, read_sheet, write_sheet, Path.is_file)
    return replace(sheet, guess=guess_sheet, unit="row", holds=_GROUPS)


def _coco(name: str, title: str, numbered_attributes: bool) -> Format:
    write = partial(coco.write, numbered_attributes=numbered_attributes)
    is_label_file = partial(coco.is_label_file, numbered_attributes=numbered_attributes)
    return Format(name, title, (".json",), coco.read, write, is_label_file, holds=_EVERYTHING)


# Where two formats would claim a file or a folder, the earlier has it.
_IN_ORDER = (
    Format(
        "label_studio",
        N_("Label Studio"),
        (".json", ".csv", ".tsv", ".xlsx"),
        label_studio.read,
        is_label_file=label_studio.is_label_file,
        guess=label_studio.guess,
    ),
    _sheet("csv", N_("Sheet (CSV)"), ".csv"),
    _sheet("tsv", N_("Sheet (TSV)"), ".tsv", ".tab", ".txt"),
    _sheet("xlsx", N_("Sheet (Excel)"), ".xlsx", ".xlsm"),
    _sheet("jsonl", N_("Sheet (JSON Lines)"), *JSON_LINES_SUFFIXES),
    replace(_sheet("json", N_("Sheet (JSON)"), ".json"), write=None, is_label_file=is_json_array),
    _coco("coco", N_("COCO"), numbered_attributes=False),
    _coco("fashionpedia", N_("Fashionpedia"), numbered_attributes=True),
    Format(
        "anno_fine",
        N_("DeepFashion Anno_fine"),
        (".txt",),
        deepfashion.read_fine,
        deepfashion.write_fine,
        find=deepfashion.find_fine,
        unit="row",
        holds=_EVERYTHING - {"group names", "supercategories"},
    ),
    Format(
        "deepfashion",
        N_("DeepFashion lists"),
        (".txt",),
        deepfashion.read_lists,
        deepfashion.write_lists,
        find=deepfashion.find_lists,
        unit="photo",
        holds=_EVERYTHING - {"group names", "supercategories"},
    ),
    Format("yolo", N_("YOLO"), yolo.SUFFIXES, yolo.read, yolo.write, yolo.is_yaml, yolo.find, holds=_CLASSES),
    Format("voc", N_("Pascal VOC"), (".xml",), voc.read, voc.write, find=voc.find, holds=_GROUPS),
    Format(
        "cvat", N_("CVAT XML"), (".xml",), cvat.read, cvat.write, cvat.is_label_file, holds=_GROUPS | _CLASSES
    ),
    Format("deepfashion2", N_("DeepFashion2"), (".json",), deepfashion2.read, find=deepfashion2.find),
    Format("labelme", N_("labelme"), (".json",), labelme.read, find=labelme.find),
    Format("folders", N_("One folder a class"), (), folders.read, folders.write, unit="photo"),
)
FORMATS = {format.name: format for format in _IN_ORDER}
