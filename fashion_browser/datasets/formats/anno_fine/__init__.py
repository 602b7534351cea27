"""DeepFashion's Anno_fine: for each split, a list of photos and label files that align with it by row."""

from pathlib import Path

from fashion_browser.datasets.formats.anno_fine import read, write
from fashion_browser.datasets.formats.deepfashion.shared import HOLDS
from fashion_browser.datasets.formats.format import Format
from fashion_browser.datasets.reading.source import Source
from fashion_browser.translation import N_


def _find(folder: Path) -> Source | None:
    if read.holds_labels(folder):
        return Source(
            "anno_fine", folder.parent if folder.name.lower().startswith("anno") else folder, (folder,)
        )
    return (
        Source("anno_fine", folder, (folder / read.FOLDER,))
        if read.holds_labels(folder / read.FOLDER)
        else None
    )


FORMAT = Format(
    "anno_fine",
    N_("DeepFashion Anno_fine"),
    read.read,
    write.write,
    (".txt",),
    find=_find,
    unit="row",
    holds=HOLDS,
)
