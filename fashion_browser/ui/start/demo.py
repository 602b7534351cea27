"""The demo's photos and library, kept apart from the user's own."""

from functools import partial
from pathlib import Path

from filelock import FileLock

from fashion_browser.demo.archive import (
    LABELS_FILE,
    write_demo_archive,
    write_demo_dataset,
    write_flawed_dataset,
    write_look,
)
from fashion_browser.files import write_atomically
from fashion_browser.imaging.scan import find_photos
from fashion_browser.inference.model import Model
from fashion_browser.library.library import Library
from fashion_browser.translation import _
from fashion_browser.ui.context import Demo
from fashion_browser.ui.start.opening import demo_library_dir
from fashion_browser.ui.tasks import StageProgress

ARCHIVE_PHOTOS = 200
DATASET_PHOTOS = 180  # Few enough for Train to keep the landmarks, and so the vectors that Review stored.
_TO_DROP = ("Dress", "Tee", "Skirt", "Jacket")
_LOOK_TO_DROP = "street-look.jpg"


def open_demo(model: Model, progress: StageProgress) -> tuple[Library, Demo]:
    """Draws and indexes whatever an earlier start left undone."""
    folder = demo_library_dir().parent
    folder.mkdir(parents=True, exist_ok=True)
    archive, to_drop, dataset = (folder / name for name in ("Drawn archive", "To drop", "Drawn dataset"))
    with FileLock(folder / "lock"):
        if not all(path.exists() for path in (folder / "drawn", archive, to_drop / _LOOK_TO_DROP, dataset)):
            write_demo_archive(archive, ARCHIVE_PHOTOS, partial(progress, _("Drawing the archive")))
            write_look(to_drop / _LOOK_TO_DROP, seed=9)
            for seed, category in enumerate(_TO_DROP, 100):
                write_demo_dataset(to_drop, 1, seed, categories=[category])
            write_flawed_dataset(
                dataset, DATASET_PHOTOS, 1, progress=partial(progress, _("Drawing a dataset"))
            )
            write_atomically(folder / "drawn", b"")
    library = Library(demo_library_dir(), model)
    try:
        library.index(
            [archive], lambda status: progress(_("Analysing the garments"), status.done, status.total)
        )
    except BaseException:
        library.close()
        raise
    return library, Demo(
        archive, (to_drop / _LOOK_TO_DROP, *_in_order(find_photos(to_drop))), dataset / LABELS_FILE
    )


def _in_order(photos: list[Path]) -> tuple[Path, ...]:
    return tuple(photo for name in _TO_DROP for photo in photos if f"-{name.lower()}-" in photo.name)
