"""COCO's boxes, outlines and keypoints, and Fashionpedia, which adds a list of attributes."""

import mmap
from dataclasses import replace
from functools import partial
from pathlib import Path

from fashion_browser.datasets.formats.coco import read, write
from fashion_browser.datasets.formats.format import Format
from fashion_browser.translation import N_


def _holds_labels(path: Path, numbered_attributes: bool) -> bool:
    if not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        data = mapped[:].replace(b"\0", b"") if b"\0" in mapped[:4] else mapped
        is_coco = data.find(b'"images"') >= 0 and data.find(b'"file_name"') >= 0
        return is_coco and (data.find(b'"attribute_ids"') >= 0) == numbered_attributes


COCO = Format(
    "coco",
    N_("COCO"),
    read.read,
    write.write,
    (".json",),
    partial(_holds_labels, numbered_attributes=False),
    holds=frozenset({"attributes", "group names", "categories", "garment types", "terms", "supercategories"}),
)
FASHIONPEDIA = replace(
    COCO,
    name="fashionpedia",
    english_title=N_("Fashionpedia"),
    write=partial(write.write, numbered_attributes=True),
    holds_labels=partial(_holds_labels, numbered_attributes=True),
)
