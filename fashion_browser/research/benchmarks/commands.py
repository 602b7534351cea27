"""The benchmark's rows for everyday waits, in CPU time: commands, a tag edit, and opening a YOLO set."""

from collections.abc import Iterator, Sequence
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np

from fashion_browser.datasets.load import load_dataset
from fashion_browser.garments import FOUND_KINDS
from fashion_browser.imaging.decode import load_photo
from fashion_browser.library.library import Library
from fashion_browser.research.benchmarks.bench import Bench, Measurement, amount, cpu_seconds
from fashion_browser.research.benchmarks.libraries import PIECES_A_PHOTO, LargeLibrary

EVERYDAY_SIZE = 20_000

_RUNS = 3
_EDITS = 20
_HALVES = ("First half", "Second half")


def measure_commands(bench: Bench, large: LargeLibrary) -> Iterator[Measurement]:
    bench.model.backbone.load()  # The first start ever also quantises it.
    with bench.scratch() as scratch, bench.step(f"Running commands on {large.size:,}"):
        with Library(large.library, bench.model) as library:
            _delete_boards(library)  # A run may have been cut short.
            photo = library.photos.record(int(library.photos.ids()[0])).path
            yield _measure_edit(library, large.size)
        runs = min(_RUNS, bench.sample - 1)
        unseen = sorted(bench.unseen_copies(scratch / "queries", runs).iterdir())
        timed = partial(_measure_command, bench, large)
        yield timed("stars", [("stars", str(run + 1), photo) for run in range(runs)], with_model=False)
        yield timed("tags list", [("tags", "list", photo)] * runs, with_model=False)
        yield timed("search by photo", [("search", path) for path in unseen])
        yield timed("search by the vocabulary's words", [("search", "--text", "red floral dress")] * runs)
        if bench.model.has_text:
            yield timed("search by other words", [("search", "--text", "dress for a garden party")] * runs)
        with Library(large.library) as library:
            for name, half in zip(_HALVES, np.array_split(library.photos.ids(), 2), strict=True):
                library.boards.create(name, half)
        yield timed("compare its halves", [("compare", *_HALVES)] * runs)
        with Library(large.library) as library:
            _delete_boards(library)


def _delete_boards(library: Library) -> None:
    for board in library.boards.all():
        library.boards.delete(board.id)


def _measure_command(
    bench: Bench,
    large: LargeLibrary,
    name: str,
    commands: Sequence[Sequence[str | Path]],
    with_model: bool = True,
) -> Measurement:
    runs = [bench.run_command(large.library, *command, with_model=with_model) for command in commands]
    cpu, wall = np.median([(run.cpu_seconds, run.seconds) for run in runs], axis=0).tolist()
    return Measurement(f"{large.size:,}: {name}, whole process", cpu, "s of CPU", "", {"wall_seconds": wall})


def _measure_edit(library: Library, size: int) -> Measurement:
    """Adds a tag to one photo after another, and then undoes that."""
    photos = library.photos.ids()[:_EDITS].tolist()
    seconds = [cpu_seconds(partial(library.tags.add, [photo], "to order")) for photo in photos]
    for _photo in photos:
        library.history.undo()
    return Measurement(f"{size:,}: one tag edit", 1000 * float(np.median(seconds)), "ms of CPU")


_PICTURES = 8
_PICTURE_SIDE = 160
_PHOTOS_A_VAL_PHOTO = 10


def measure_yolo(bench: Bench, size: int) -> Iterator[Measurement]:
    folder = bench.work / f"yolo-{size}"
    with bench.step(f"Opening a YOLO set of {size:,}"):
        if not (folder / "data.yaml").exists():
            _write_yolo(bench, folder, size)
        # The first reading brings the files into the system's cache.
        reading = min(cpu_seconds(partial(_read_files, folder)) for _ in range(2))
        seconds = cpu_seconds(lambda: load_dataset(folder))
    baseline = f"{amount(reading, 's')} to read its files"
    yield Measurement(f"opening a YOLO set of {size:,} photos", seconds, "s of CPU", baseline)


def _read_files(folder: Path) -> None:
    for file in folder.glob("*/*/*"):
        file.read_bytes()


def _write_yolo(bench: Bench, folder: Path, size: int) -> None:
    """Writes small copies of a few photos, each with four random boxes."""
    pictures, random = [BytesIO() for _ in range(_PICTURES)], np.random.default_rng(0)
    for path, picture in zip(bench.paths, pictures, strict=False):
        image = load_photo(path).image
        image.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
        image.save(picture, "JPEG")
    for name in ("images/train", "images/val", "labels/train", "labels/val"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number in range(size):
        name = f"{'train' if number % _PHOTOS_A_VAL_PHOTO else 'val'}/{number:06}"
        (folder / f"images/{name}.jpg").write_bytes(pictures[number % _PICTURES].getvalue())
        kinds = random.integers(len(FOUND_KINDS), size=PIECES_A_PHOTO)
        boxes = random.uniform((0.3, 0.3, 0.1, 0.1), (0.7, 0.7, 0.5, 0.5), (PIECES_A_PHOTO, 4)).round(6)
        lines = (" ".join(map(str, (kind, *box))) for kind, box in zip(kinds, boxes, strict=True))
        (folder / f"labels/{name}.txt").write_text("\n".join(lines))
    description = f"train: images/train\nval: images/val\nnames: [{', '.join(FOUND_KINDS)}]\n"
    (folder / "data.yaml").write_text(description)
