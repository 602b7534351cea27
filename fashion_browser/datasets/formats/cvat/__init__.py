"""CVAT's XML, version 1.1."""

import re
from pathlib import Path

from fashion_browser.datasets.formats.cvat import read, write
from fashion_browser.datasets.formats.format import Format
from fashion_browser.datasets.reading.files import start_of
from fashion_browser.translation import N_


def _holds_labels(path: Path) -> bool:
    return bool(re.search(rb"<annotations[\s>]", start_of(path)))


FORMAT = Format(
    "cvat",
    N_("CVAT XML"),
    read.read,
    write.write,
    (".xml",),
    _holds_labels,
    holds=frozenset({"attributes", "group names", "categories"}),
)
