"""Pascal VOC: an XML file for each photo, in Annotations or beside the photo."""

import re
from pathlib import Path

from fashion_browser.datasets.formats.format import Format
from fashion_browser.datasets.formats.voc import read, write
from fashion_browser.datasets.reading.files import start_of
from fashion_browser.datasets.reading.source import Source, label_folders
from fashion_browser.translation import N_


def _find(folder: Path) -> Source | None:
    root, folders = label_folders(
        folder, ".xml", lambda file: re.search(rb"<annotation[\s>]", start_of(file))
    )
    return Source("voc", root, folders) if folders else None


FORMAT = Format(
    "voc",
    N_("Pascal VOC"),
    read.read,
    write.write,
    (".xml",),
    find=_find,
    holds=frozenset({"attributes", "group names"}),
)
