"""DeepFashion's coarse, In-shop and landmark benchmarks: lists in which each row starts with its photo."""

from pathlib import Path

from fashion_browser.datasets.formats.deepfashion import read, shared, write
from fashion_browser.datasets.formats.format import Format
from fashion_browser.datasets.reading.source import Source
from fashion_browser.translation import N_


def _find(folder: Path) -> Source | None:
    root = folder.parent if folder.name in read.FOLDERS else folder
    if not (folders := read.label_folders(root)):
        return None
    # The full download has two sets of labels, so the coarse one goes by its own folder.
    return Source("deepfashion", folders[0] if (root / "Anno_fine").is_dir() else root, folders)


FORMAT = Format(
    "deepfashion",
    N_("DeepFashion lists"),
    read.read,
    write.write,
    (".txt",),
    find=_find,
    unit="photo",
    holds=shared.HOLDS,
    root_of=read.root_of,
)
