"""The benchmark's rows for speed, memory and disk: indexing, rescanning, search and the window."""

import importlib.util
import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from PIL import Image, ImageChops

from fashion_browser.errors import FashionBrowserError
from fashion_browser.garments import PIECE_KINDS
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip import weights
from fashion_browser.inference.siglip.weights import weights_dir
from fashion_browser.library.library import Library
from fashion_browser.library.query import NO_FILTERS, Filters, Query
from fashion_browser.library.search.neighbours import nearest
from fashion_browser.library.search.planning import plan_search
from fashion_browser.library.search.ranking import Hits, Target
from fashion_browser.library.storage.cache_files import CACHES
from fashion_browser.library.storage.database import chunks
from fashion_browser.locations import CACHE_VARIABLE, HOME_VARIABLE, cache_dir
from fashion_browser.research.benchmarks.audit import measure_audit
from fashion_browser.research.benchmarks.bench import (
    Bench,
    Measurement,
    ProcessResult,
    amount,
    cpu_seconds,
    run_module,
)
from fashion_browser.research.benchmarks.commands import EVERYDAY_SIZE, measure_commands, measure_yolo
from fashion_browser.research.benchmarks.libraries import PART, LargeLibrary, large_library, measured_spaces
from fashion_browser.research.benchmarks.teaching import measure_teaching

_CAMERA_SIZE = (4000, 3000)
_GRAIN = 7  # Makes the file as large, and so as slow to decode, as a camera's.


def measure_indexing(bench: Bench) -> Iterator[Measurement]:
    bench.model.backbone.load(background=True)  # The first start ever also quantises it.
    with bench.scratch() as scratch:
        with Library(scratch / "estimate", bench.model) as library:
            estimate = library.estimate(bench.photos)
        with bench.step(f"Indexing {len(bench.paths):,} photos"):
            run = bench.run_command(scratch / "library", "index", bench.photos)
        disk = sum(map(_room_taken, (scratch / "library").rglob("*")))
    photos = run.result["added"]
    rate = photos / run.seconds
    yield Measurement(
        "indexing, whole process", rate, "photos/s", "", {"photos": photos, "seconds": run.seconds}
    )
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
    return Measurement(
        "indexing, CPU time outside the backbone", share, "%", f"{in_passes} a pass, of {in_all} a photo"
    )


def measure_large_photos(bench: Bench) -> Iterator[Measurement]:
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
                    start = time.perf_counter()
                    library.index([half / size])
                    seconds[size] += time.perf_counter() - start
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
    model, paths = bench.model, bench.paths[: bench.sample]
    if model.has_text and importlib.util.find_spec("openvino"):
        folders = bench.work, weights_dir(model.backbone_dir)
        with bench.step("Running the OpenVINO baselines"):
            run = run_module(f"{__package__}.openvino_baseline", *folders, *paths)
        yield "against OpenVINO's bare backbone", run.result["float"]
        if "int8" in run.result:
            yield "against OpenVINO's bare backbone in int8", run.result["int8"]
    if model.has_text and all(map(importlib.util.find_spec, ("torch", "transformers"))):
        checkpoint = weights.checked_file(weights.CHECKPOINT, model.backbone_dir)
        with bench.step("Running the PyTorch baseline"):
            run = run_module(f"{__package__}.pytorch_baseline", checkpoint, *paths)
        yield "against a PyTorch loop", run.result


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


RESCANNED = 100_000


def measure_rescan(bench: Bench, large: LargeLibrary) -> Iterator[Measurement]:
    if not large.root.exists():
        with bench.step(f"Making {large.size:,} files"):
            _write_placeholders(bench, large)
    with bench.step(f"Rescanning {large.size:,} photos"):
        run = bench.run_command(large.library, "index", large.root)
        start = time.perf_counter()
        for folder, _, names in os.walk(large.root):
            for name in names:
                os.lstat(f"{folder}/{name}")
        walk = time.perf_counter() - start
    if run.result["unchanged"] != large.size:
        raise FashionBrowserError(
            f"The files in {large.folder} have changed; delete that folder and run again."
        )
    measure = f"rescanning {large.size:,} unchanged photos, whole process"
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


def measure_search(bench: Bench, large: LargeLibrary) -> Iterator[Measurement]:
    with Library(large.library, bench.model) as library, bench.step(f"Searching {large.size:,}"):
        filters = _filters(library)
        exact_ms: dict[str, float] = {}
        for space in measured_spaces(bench.model):
            yield from _measure_space(bench, large, library, space, filters, exact_ms)
    if indexes := sum(path.stat().st_size for path in (large.library / CACHES).glob("*")):
        measure = f"{large.size:,}: search indexes on disk, a photo"
        yield Measurement(measure, indexes / large.size / 1e3, "KB")


def _measure_space(
    bench: Bench,
    large: LargeLibrary,
    library: Library,
    space: str,
    choices: dict[str, Filters],
    exact_ms: dict[str, float],
) -> Iterator[Measurement]:
    """Measures one search space, and adds its exact time to `exact_ms` for later spaces to stand beside."""
    part = PART if space == PART else None
    model, by = bench.model, f"by {part or ('piece' if bench.model.finds_pieces else 'photo')}"
    asked = [question for analysis in large.queries if (question := _question(model, analysis, part))]
    rows, gallery = large.gallery(model, space)
    if not (asked and len(rows)):
        return
    queries, targets = zip(*asked, strict=True)
    vectors = np.concatenate([target.queries[0].vectors for target in targets])
    exact_ms[by] = _exact_milliseconds(gallery, vectors)
    library.prepare_search(space)
    table = library.pieces.table()
    for name, filters in choices.items():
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
    pieces: dict[int | None, Analysis] = {at: piece.analysis for at, piece in enumerate(analysis.pieces)}
    for piece, example in (pieces if model.finds_pieces else {None: analysis}).items():
        if not part or example.part_box(part):
            query = Query(analysis=analysis, part=part, piece=piece)
            return query, plan_search(query, model).targets[0]
    return None


def _true_photos(
    gallery: np.ndarray, passing: np.ndarray, photos: np.ndarray, kinds: np.ndarray, targets: Sequence[Target]
) -> list[np.ndarray]:
    """Returns each target's best photos, by reading every vector that passes the filter."""
    best = [Hits.joined()] * len(targets)
    queries = np.concatenate([target.queries[0].vectors for target in targets])
    for rows in chunks(passing, _ROWS_AT_ONCE):
        for place, (target, scores) in enumerate(zip(targets, queries @ gallery[rows].T, strict=True)):
            hits = Hits(
                photos[rows], rows, scores - target.kind_loss(partial(_of_kinds, kinds[rows]), scores)
            )
            best[place] = Hits.joined(best[place], hits).top(_K)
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


def _exact_milliseconds(gallery: np.ndarray, queries: np.ndarray) -> float:
    times = []
    for query in queries[:_EXACT_QUERIES].astype(np.float32):
        start = time.perf_counter()
        nearest(gallery, query[None], _K)
        times.append(1000 * (time.perf_counter() - start))
    return float(np.median(times))


_MOST_PHOTOS = 24


def measure_window(bench: Bench, large: LargeLibrary) -> Iterator[Measurement]:
    bench.model.backbone.load()  # The first start ever also quantises it.
    with bench.scratch() as scratch, bench.step(f"Using the window on {large.size:,}"):
        count = min(bench.sample, _MOST_PHOTOS)
        dropped, added = (bench.unseen_copies(scratch / name, count) for name in ("dropped", "added"))
        try:
            run = _drive(bench, scratch, cache_dir(), library=large.library, dropped=dropped, added=added)
        finally:
            with Library(large.library, bench.model) as library:
                for root in library.folders.roots():
                    if root.path != large.root:
                        library.folders.remove(root.path)
    seen, label = run.result, f"{large.size:,}"
    details = {"platform": seen["platform"]}
    yield Measurement(f"{label}: start to a usable grid", seen["ready_at"] - run.started, "s", "", details)
    stalls = seen["stalls_ms"]
    idle = stalls.pop("idle")
    worst, baseline = max(stalls, key=stalls.get), f"{amount(idle, 'ms')} idle"
    yield Measurement(f"{label}: longest stall ({worst})", stalls[worst], "ms", baseline, stalls)
    drop, backbone = (float(np.median(seen[name])) for name in ("drops_ms", "passes_ms"))
    baseline = f"{amount(drop, 'ms')} against {amount(backbone, 'ms')} a backbone pass"
    details = {"drops_ms": seen["drops_ms"]}
    yield Measurement(f"{label}: drop to tags and neighbours", drop / backbone, "×", baseline, details)
    yield Measurement(f"{label}: peak memory", max(run.megabytes) / 1000, "GB")


def measure_demo(bench: Bench) -> Iterator[Measurement]:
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


ROWS = ("indexing", "large-photos", "rescan", "search", "window", "commands", "yolo", "demo")
_FEWEST = 100  # Photos in a large library.
DATASET_ROWS = ("audit", "teaching")  # They need a labelled dataset.


def run_rows(
    bench: Bench, names: Sequence[str], dataset: Path | None = None
) -> Iterator[tuple[str, Measurement]]:
    large = cache(partial(large_library, bench))
    everyday = min(EVERYDAY_SIZE, bench.sizes[-1])
    rows: dict[str, Callable[[], Iterator[Measurement]]] = {
        "indexing": lambda: measure_indexing(bench),
        "large-photos": lambda: measure_large_photos(bench),
        "rescan": lambda: measure_rescan(bench, large(min(RESCANNED, bench.sizes[-1]))),
        "search": lambda: (figure for size in bench.sizes for figure in measure_search(bench, large(size))),
        "window": lambda: (figure for size in bench.sizes for figure in measure_window(bench, large(size))),
        "commands": lambda: (
            figure
            for size in (max(everyday // 10, _FEWEST), everyday)
            for figure in measure_commands(bench, large(size))
        ),
        "yolo": lambda: (
            figure for size in (everyday // 10, everyday) for figure in measure_yolo(bench, size)
        ),
        "demo": lambda: measure_demo(bench),
    }
    if dataset:
        rows["audit"] = lambda: measure_audit(bench, dataset)
        rows["teaching"] = lambda: measure_teaching(bench, dataset)
    for name in names:
        for figure in rows[name]():
            yield name, figure
