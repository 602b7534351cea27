"""The benchmark's rows for speed, memory and disk: indexing, search, the window, and everyday waits."""

import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from PIL import Image, ImageChops

from fashion_browser.arrays import chunks
from fashion_browser.datasets.load import load_dataset
from fashion_browser.errors import FashionBrowserError
from fashion_browser.garments import FOUND_KINDS, PIECE_KINDS
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip.weights import weights_dir
from fashion_browser.library.library import Library
from fashion_browser.library.query import NO_FILTERS, Filters, Query
from fashion_browser.library.search.neighbours import nearest
from fashion_browser.library.search.planning import plan_search
from fashion_browser.library.search.ranking import Hits, Target
from fashion_browser.library.storage.cache_files import CACHES
from fashion_browser.locations import CACHE_VARIABLE, HOME_VARIABLE, cache_dir
from fashion_browser.research.benchmarks.audit import measure_audit
from fashion_browser.research.benchmarks.bench import (
    Bench,
    Measurement,
    ProcessResult,
    amount,
    cpu_seconds,
    run_module,
    wall_seconds,
)
from fashion_browser.research.benchmarks.libraries import (
    PART,
    PIECES_PER_PHOTO,
    LargeLibrary,
    large_library,
    measured_spaces,
)
from fashion_browser.research.benchmarks.teaching import measure_teaching

_CAMERA_SIZE = (4000, 3000)
_GRAIN = 7  # Makes the file as large, and so as slow to decode, as a camera's.


def _indexing(bench: Bench) -> Iterator[Measurement]:
    bench.model.backbone.load(background=True)  # The first start ever also quantises it.
    with bench.scratch() as scratch:
        with Library(scratch / "estimate", bench.model) as library:
            estimate = library.estimate(bench.photos)
        with bench.step(f"Indexing {len(bench.paths):,} photos"):
            run = bench.run_command(scratch / "library", "index", bench.photos)
        disk = sum(map(_room_taken, (scratch / "library").rglob("*")))
    photos = run.result["added"]
    rate = photos / run.seconds
    details: dict[str, object] = {"photos": photos, "seconds": run.seconds}
    yield Measurement("indexing, whole process", rate, "photos/s", "", details)
    for measure, peer in _indexing_baselines(bench):
        theirs = peer["photos"] / peer["seconds"]
        details = peer if "precision" in peer else {}
        yield Measurement(measure, rate / theirs, "×", amount(theirs, "photos/s"), details)

    yield _measure_share_outside_backbone(bench)

    # The first quarter holds the start, and the loading of the backbone.
    _, early, _, late = (float(np.median(quarter)) for quarter in np.array_split(run.megabytes, 4))
    baseline, peak = f"{amount(early, 'MB')} in the second quarter", max(run.megabytes)
    yield Measurement("memory, last quarter of indexing", late, "MB", baseline, {"peak_megabytes": peak})
    estimated = amount(estimate.disk_bytes / estimate.to_analyse / 1e3, "KB")
    yield Measurement("disk a photo", disk / photos / 1e3, "KB", f"{estimated} estimated")


def _measure_share_outside_backbone(bench: Bench) -> Measurement:
    backbone, passes = bench.model.backbone, []
    run = backbone.run

    def timed(*arguments: Any, **options: Any) -> object:
        start = time.thread_time()  # While indexing, a pass stays on the thread that asks for it.
        outputs = run(*arguments, **options)
        passes.append(time.thread_time() - start)
        return outputs

    with bench.scratch() as scratch, Library(scratch / "library", bench.model) as library:
        library.index([bench.unseen_copies(scratch / "first", 1)])  # Loads the heads.
        photos = bench.unseen_copies(scratch / "photos", 2 * bench.sample)
        with bench.step("Timing the backbone's passes"), patch.object(backbone, "run", timed):
            total = cpu_seconds(partial(library.index, [photos]))
    in_passes, in_all = (amount(1000 * seconds / len(passes), "ms") for seconds in (sum(passes), total))
    share = 100 * (1 - sum(passes) / total)
    baseline = f"{in_passes} a pass, of {in_all} a photo"
    return Measurement("indexing, CPU time outside the backbone", share, "%", baseline)


def _large_photos(bench: Bench) -> Iterator[Measurement]:
    """Indexes the same pictures at two sizes, in turns, with the backbone loaded beforehand."""
    bench.model.backbone.load(background=True)
    paths = bench.paths[: bench.sample]
    seconds = {"small": 0.0, "large": 0.0}
    with bench.scratch() as scratch, Library(scratch / "library", bench.model) as library:
        halves = {scratch / "first": paths[::2], scratch / "second": paths[1::2]}
        with bench.step("Making 12-megapixel photos"):
            megabytes = [size for half, some in halves.items() for size in _write_both_sizes(some, half)]
        with bench.step("Indexing small and large photos"):
            for half, order in zip(halves, (("small", "large"), ("large", "small")), strict=True):
                for size in order:
                    seconds[size] += wall_seconds(partial(library.index, [half / size]))
    rates = {size: amount(len(paths) / taken, "photos/s") for size, taken in seconds.items()}
    yield Measurement(
        "indexing 12-megapixel JPEGs, share of the rate",
        100 * seconds["small"] / seconds["large"],
        "%",
        f"{rates['large']} against {rates['small']}",
        {"photos": len(paths), "megabytes_a_file": float(np.mean(megabytes))},
    )


def _room_taken(path: Path) -> int:
    """Returns a file's size, in whole blocks where the system reports them."""
    status = path.stat()
    return max(status.st_size, 512 * getattr(status, "st_blocks", 0))


def _indexing_baselines(bench: Bench) -> Iterator[tuple[str, dict[str, Any]]]:
    """Runs the SigLIP baselines that are installed, and yields each one's measure and result."""

    def run(engine: str, step: str) -> dict[str, Any]:
        arguments = bench.work, weights_dir(bench.model.backbone_dir), *bench.paths[: bench.sample]
        with bench.step(step):
            return run_module(f"{__package__}.baselines", engine, *arguments).result

    if bench.model.has_text and find_spec("openvino"):
        results = run("openvino", "Running the OpenVINO baselines")
        yield "against OpenVINO's bare backbone", results["float"]
        if "int8" in results:
            yield "against OpenVINO's bare backbone in int8", results["int8"]
    if bench.model.has_text and find_spec("torch") and find_spec("transformers"):
        yield "against a PyTorch loop", run("pytorch", "Running the PyTorch baseline")


def _write_both_sizes(paths: Sequence[Path], folder: Path) -> Iterator[float]:
    """Writes each photo small and at 12 megapixels, and yields each large file's megabytes."""
    for size in ("small", "large"):
        (folder / size).mkdir(parents=True)
    noise = np.random.default_rng(0).standard_normal(_CAMERA_SIZE[::-1], np.float32) * _GRAIN + 128
    grain = Image.fromarray(noise.clip(0, 255).astype(np.uint8)).convert("RGB")
    grains = {True: grain, False: grain.transpose(Image.Transpose.TRANSPOSE)}
    for number, path in enumerate(paths):
        image = load_photo(path).image
        grain = grains[image.width > image.height]
        image = image.resize((grain.width // 8, grain.height // 8))
        image.save(folder / "small" / f"{number}.jpg", quality=90)
        large = folder / "large" / f"{number}.jpg"
        enlarged = image.resize(grain.size, Image.Resampling.BILINEAR)
        ImageChops.add(enlarged, grain, offset=-128).save(large, quality=90)
        yield large.stat().st_size / 1e6


def _rescan(bench: Bench, size: int) -> Iterator[Measurement]:
    large = large_library(bench, size)
    if not large.root.exists():
        with bench.step(f"Making {size:,} files"):
            _write_placeholders(bench, large)
    with bench.step(f"Rescanning {size:,} photos"):
        run = bench.run_command(large.library, "index", large.root)
        start = time.perf_counter()
        for folder, _, names in os.walk(large.root):
            for name in names:
                os.lstat(f"{folder}/{name}")
        walk = time.perf_counter() - start
    if run.result["unchanged"] != size:
        raise FashionBrowserError(
            f"The files in {large.folder} have changed; delete that folder and run again."
        )
    measure = f"rescanning {size:,} unchanged photos, whole process"
    yield Measurement(measure, run.seconds, "s", f"{amount(walk, 's')} to walk the folders")


def _write_placeholders(bench: Bench, large: LargeLibrary) -> None:
    """Writes blank files with the recorded sizes and dates. A rescan that opened one would report it."""
    draft = large.root.with_suffix(".part")
    with Library(large.library, bench.model) as library:
        for record in library.photos.records(library.photos.ids()):
            path = draft / record.path.relative_to(large.root)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                file.truncate(record.size)
            os.utime(path, (record.modified, record.modified))
        draft.rename(large.root)
        library.index([])  # Brings them online.


_K = 10
_RARE_SHARE = 0.01
_EXACT_QUERIES = 15
_ROWS_AT_ONCE = 100_000
_SPEED_UP_SHOWN_FROM = 1_000_000


def _search(bench: Bench, size: int) -> Iterator[Measurement]:
    large = large_library(bench, size)
    with Library(large.library, bench.model) as library, bench.step(f"Searching {size:,}"):
        exact_ms: dict[str, float] = {}
        filters_by_name = _filters(library)
        for space in measured_spaces(bench.model):
            yield from _measure_space(large, library, space, filters_by_name, exact_ms)
    if indexes := sum(path.stat().st_size for path in (large.library / CACHES).glob("*")):
        measure = f"{size:,}: search indexes on disk, a photo"
        yield Measurement(measure, indexes / size / 1e3, "KB")


def _measure_space(
    large: LargeLibrary,
    library: Library,
    space: str,
    filters_by_name: dict[str, Filters],
    exact_ms: dict[str, float],
) -> Iterator[Measurement]:
    """Measures one search space, and adds its exact time to `exact_ms` for later spaces to stand beside."""
    model, part = library.required_model(), PART if space == PART else None
    by = f"by {part or ('piece' if model.finds_pieces else 'photo')}"
    questions = [question for analysis in large.queries if (question := _question(model, analysis, part))]
    rows, gallery = large.gallery(model, space)
    if not (questions and len(rows)):
        return
    queries, targets = zip(*questions, strict=True)
    vectors = np.concatenate([target.queries[0].vectors for target in targets]).astype(np.float32)
    exact = [wall_seconds(partial(nearest, gallery, row[None], _K)) for row in vectors[:_EXACT_QUERIES]]
    exact_ms[by] = 1000 * float(np.median(exact))
    library.prepare_search(space)
    table = library.pieces.table()
    for name, filters in filters_by_name.items():
        passing = np.flatnonzero(np.isin(table.keys[rows], library.pieces.table(filters).keys))
        if not len(passing):
            continue
        times, recalls = [], []
        truths = _true_photos(gallery, passing, table.photos[rows], table.kinds[rows], targets)
        for query, true in zip(queries, truths, strict=True):
            start = time.perf_counter()
            found = library.search(query, filters, k=_K).ids
            times.append(1000 * (time.perf_counter() - start))
            recalls.append(np.isin(true, found).mean())
        label, median = f"{large.size:,}, {by}, {name}", float(np.median(times))
        details: dict[str, object] = {
            "queries": len(queries),
            "candidates": len(passing),
            "first_ms": times[0],
            "p95_ms": float(np.percentile(times, 95)),
        }
        baseline = f"{amount(exact_ms[by], 'ms')} exact"
        yield Measurement(f"{label}: median", median, "ms", baseline, details)
        if large.size >= _SPEED_UP_SHOWN_FROM:
            for way, milliseconds in exact_ms.items():
                yield Measurement(f"{label}: against exact {way}", milliseconds / median, "×")
        yield Measurement(f"{label}: recall@{_K}", float(np.mean(recalls)), "")


def _question(model: Model, analysis: Analysis, part: str | None) -> tuple[Query, Target] | None:
    """Returns a query by the photo's most prominent piece, of those that have the part."""
    pieces: dict[int | None, Analysis] = dict(enumerate(piece.analysis for piece in analysis.pieces))
    for piece, example in (pieces if model.finds_pieces else {None: analysis}).items():
        if not part or example.part_box(part):
            query = Query(analysis=analysis, part=part, piece=piece)
            return query, plan_search(query, model).targets[0]
    return None


def _true_photos(
    gallery: np.ndarray,
    passing: np.ndarray,
    photos: np.ndarray,
    kinds: np.ndarray,
    targets: Sequence[Target],
) -> list[np.ndarray]:
    """Returns each target's best photos, by reading every vector that passes the filter."""
    best = [Hits.joined()] * len(targets)
    queries = np.concatenate([target.queries[0].vectors for target in targets])
    for rows in chunks(passing, _ROWS_AT_ONCE):
        for place, (target, scores) in enumerate(zip(targets, queries @ gallery[rows].T, strict=True)):
            penalty = target.kind_penalties(partial(_of_kinds, kinds[rows]), scores)
            best[place] = Hits.joined(best[place], Hits(photos[rows], rows, scores - penalty)).top(_K)
    return [hits.photos for hits in best]


def _of_kinds(kinds: np.ndarray, names: Sequence[str]) -> np.ndarray:
    return np.isin(kinds, [PIECE_KINDS.index(name) for name in names])


def _filters(library: Library) -> dict[str, Filters]:
    """Returns no filter, the commonest category, and the one nearest to a hundredth of the library."""
    counts = library.photos.counts(NO_FILTERS)
    shares = {name: count / counts.total for name, count in counts.categories.items() if count}
    choices = {"no filter": NO_FILTERS}
    if shares:
        common = max(shares, key=shares.__getitem__)
        rare = min(shares, key=lambda name: abs(np.log(shares[name] / _RARE_SHARE)))
        for name in (common, rare):
            choices[f"{name} only ({shares[name]:.1%})"] = Filters(categories=frozenset([name]))
    return choices


_MOST_DROPPED_PHOTOS = 24


def _window(bench: Bench, size: int) -> Iterator[Measurement]:
    large = large_library(bench, size)
    bench.model.backbone.load()  # The first start ever also quantises it.
    with bench.scratch() as scratch, bench.step(f"Using the window on {size:,}"):
        count = min(bench.sample, _MOST_DROPPED_PHOTOS)
        dropped, added = (bench.unseen_copies(scratch / name, count) for name in ("dropped", "added"))
        try:
            run = _drive(bench, scratch, cache_dir(), library=large.library, dropped=dropped, added=added)
        finally:
            with Library(large.library, bench.model) as library:
                for root in library.folders.roots():
                    if root.path != large.root:
                        library.folders.remove(root.path)
    timings, label = run.result, f"{size:,}"
    details = {"platform": timings["platform"]}
    yield Measurement(f"{label}: start to a usable grid", timings["ready_at"] - run.started, "s", "", details)
    stalls = timings["stalls_ms"]
    idle = stalls.pop("idle")
    worst, baseline = max(stalls, key=stalls.get), f"{amount(idle, 'ms')} idle"
    yield Measurement(f"{label}: longest stall ({worst})", stalls[worst], "ms", baseline, stalls)
    drop, backbone = (float(np.median(timings[name])) for name in ("drops_ms", "passes_ms"))
    baseline = f"{amount(drop, 'ms')} against {amount(backbone, 'ms')} a backbone pass"
    details = {"drops_ms": timings["drops_ms"]}
    yield Measurement(f"{label}: drop to tags and neighbours", drop / backbone, "×", baseline, details)
    yield Measurement(f"{label}: peak memory", max(run.megabytes) / 1000, "GB")


def _demo(bench: Bench) -> Iterator[Measurement]:
    """Times the demo on a first start, with no library and no cache."""
    with bench.scratch() as scratch, bench.step("Setting up the demo"):
        run = _drive(bench, scratch, scratch / "cache")
    seconds = run.result["ready_at"] - run.started
    yield Measurement("demo, from a first start to searchable", seconds, "s", "", run.result)


def _drive(bench: Bench, scratch: Path, cache: Path, **plan: Path) -> ProcessResult:
    environment = {HOME_VARIABLE: str(scratch / "home"), CACHE_VARIABLE: str(cache)}
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        environment["QT_QPA_PLATFORM"] = "offscreen"
    plan |= {"model": bench.model.folder, "backbone_dir": weights_dir(bench.model.backbone_dir)}
    return run_module(f"{__package__}.window_driver", json.dumps(plan, default=str), environment=environment)


_RUNS = 3
_EDITS = 20
_HALVES = ("First half", "Second half")


def _commands(bench: Bench, size: int) -> Iterator[Measurement]:
    large, runs = large_library(bench, size), min(_RUNS, bench.sample - 1)

    def timed(name: str, commands: Sequence[Sequence[str | Path]], with_model: bool = True) -> Measurement:
        results = [bench.run_command(large.library, *command, with_model=with_model) for command in commands]
        cpu, wall = np.median([(run.cpu_seconds, run.seconds) for run in results], axis=0).tolist()
        return Measurement(f"{size:,}: {name}, whole process", cpu, "s of CPU", "", {"wall_seconds": wall})

    bench.model.backbone.load()  # The first start ever also quantises it.
    with bench.scratch() as scratch, bench.step(f"Running commands on {size:,}"):
        with Library(large.library, bench.model) as library:
            _delete_boards(library)  # A run may have been cut short.
            ids = library.photos.ids()[:_EDITS].tolist()
            photo = library.photos.record(ids[0]).path
            edits = [cpu_seconds(partial(library.tags.add, [photo_id], "to order")) for photo_id in ids]
            for _edit in edits:
                library.history.undo()
        yield Measurement(f"{size:,}: one tag edit", 1000 * float(np.median(edits)), "ms of CPU")
        unseen = sorted(bench.unseen_copies(scratch / "queries", runs).iterdir())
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


_PICTURES = 8
_PICTURE_SIDE = 160
_PHOTOS_PER_VAL_PHOTO = 10


def _yolo(bench: Bench, size: int) -> Iterator[Measurement]:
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
        name = f"{'train' if number % _PHOTOS_PER_VAL_PHOTO else 'val'}/{number:06}"
        (folder / f"images/{name}.jpg").write_bytes(pictures[number % _PICTURES].getvalue())
        kinds = random.integers(len(FOUND_KINDS), size=PIECES_PER_PHOTO)
        boxes = random.uniform((0.3, 0.3, 0.1, 0.1), (0.7, 0.7, 0.5, 0.5), (PIECES_PER_PHOTO, 4)).round(6)
        lines = (" ".join(map(str, (kind, *box))) for kind, box in zip(kinds, boxes, strict=True))
        (folder / f"labels/{name}.txt").write_text("\n".join(lines))
    description = f"train: images/train\nval: images/val\nnames: [{', '.join(FOUND_KINDS)}]\n"
    (folder / "data.yaml").write_text(description)


ROWS = ("indexing", "large-photos", "rescan", "search", "window", "commands", "yolo", "demo")
DATASET_ROWS = ("audit", "teaching")  # They need a labelled dataset.
_RESCANNED, _EVERYDAY_SIZE, _SMALLEST_LIBRARY = 100_000, 20_000, 100


def run_rows(
    bench: Bench, names: Sequence[str], dataset: Path | None = None
) -> Iterator[tuple[str, Measurement]]:
    everyday = min(_EVERYDAY_SIZE, bench.sizes[-1])
    once = {"indexing": _indexing, "large-photos": _large_photos, "demo": _demo}
    on_dataset = {"audit": measure_audit, "teaching": measure_teaching}
    at_sizes = {
        "rescan": (_rescan, [min(_RESCANNED, bench.sizes[-1])]),
        "search": (_search, bench.sizes),
        "window": (_window, bench.sizes),
        "commands": (_commands, [max(everyday // 10, _SMALLEST_LIBRARY), everyday]),
        "yolo": (_yolo, [everyday // 10, everyday]),
    }
    for name in names:
        if name in once:
            figures = once[name](bench)
        elif dataset and name in on_dataset:
            figures = on_dataset[name](bench, load_dataset(dataset))
        else:
            measure, sizes = at_sizes[name]
            figures = (figure for size in sizes for figure in measure(bench, size))
        for figure in figures:
            yield name, figure
