"""Label Studio's JSON and JSON-MIN."""

import re
from pathlib import Path

from fashion_browser.datasets.formats.format import Format
from fashion_browser.datasets.formats.label_studio import read
from fashion_browser.datasets.reading.files import start_of
from fashion_browser.translation import N_


def _holds_labels(path: Path) -> bool:
    keys = set(re.findall(rb'"(\w+)"\s*:', start_of(path, 1_000_000)))
    full = b"data" in keys and bool(keys & {b"annotations", b"completions", b"predictions"})
    return full or (
        bool(keys & {b"from_name", b"annotation_id", b"original_width"}) and b"images" not in keys
    )


FORMAT = Format(
    "label_studio", N_("Label Studio"), read.read, suffixes=(".json",), holds_labels=_holds_labels
)
