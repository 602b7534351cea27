"""Indexing: its rate against its peers and on large photos, its memory, and its use of the disk."""

import importlib.util
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageChops

from fashion_browser.benchmarks.bench import Bench
from fashion_browser.benchmarks.figure import Figure, amount
from fashion_browser.benchmarks.processes import run_module
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.siglip import weights
from fashion_browser.library.library import Library

_CAMERA_SIZE = (4000, 3000)
_GRAIN = 7  # Makes the file as large, and so as slow to decode, as a camera's.


def measure_indexing(bench: Bench) -> Iterator[Figure]:
    bench.model.backbone.load(background=True)  # The first start ever also quantises it.
    with bench.scratch() as scratch:
        with Library(scratch / "estimate", bench.model) as library:
            estimate = library.estimate(bench.photos)
        with bench.step(f"Indexing {len(bench.paths):,} photos"):
            run = bench.run_index(bench.photos, scratch / "library")
        disk = sum(map(_room_taken, (scratch / "library").rglob("*")))
    photos = run.result["added"]
    rate = photos / run.seconds
    yield Figure(
        "indexing, whole process", rate, "photos/s", details={"photos": photos, "seconds": run.seconds}
    )
    if peer := _openvino(bench):
        theirs = peer["photos"] / peer["seconds"]
        yield Figure(
            "against OpenVINO's bare backbone",
            rate / theirs,
            "×",
            ("≥", 1.6),
            amount(theirs, "photos/s"),
            peer,
        )
    if baseline := _pytorch_rate(bench):
        yield Figure("against a PyTorch loop", rate / baseline, "×", ("≥", 2), amount(baseline, "photos/s"))

    # The first quarter holds the start, and the loading of the backbone.
    _, early, _, late = (float(np.median(quarter)) for quarter in np.array_split(run.megabytes, 4))
    yield Figure(
        "memory, last quarter of indexing",
        late,
        "MB",
        ("≤", round(1.1 * early)),
        f"{amount(early, 'MB')} in the second quarter",
        {"peak_megabytes": max(run.megabytes)},
    )
    estimated = amount(estimate.disk_bytes / estimate.to_analyse / 1e3, "KB")
    yield Figure("disk a photo", disk / photos / 1e3, "KB", ("≤", 30), f"{estimated} estimated")


def measure_large_photos(bench: Bench) -> Iterator[Figure]:
    """The same pictures at two sizes, in turns, with the backbone loaded beforehand."""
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
    yield Figure(
        "indexing 12-megapixel JPEGs, share of the rate",
        100 * seconds["small"] / seconds["large"],
        "%",
        ("≥", 80),
        f"{rates['large']} against {rates['small']}",
        {"photos": len(paths), "megabytes_a_file": float(np.mean(megabytes))},
    )


def _room_taken(path: Path) -> int:
    """In whole blocks, where the system tells."""
    status = path.stat()
    return max(status.st_size, 512 * getattr(status, "st_blocks", 0))


def _openvino(bench: Bench) -> dict[str, Any] | None:
    """None without the `benchmark` extra, or for a model on another backbone."""
    if not (bench.model.has_text and importlib.util.find_spec("openvino")):
        return None
    with bench.step("Running the OpenVINO baseline"):
        folder = weights.weights_dir(bench.model.backbone_dir)
        return run_module(
            "fashion_browser.benchmarks.openvino_baseline", folder, *bench.paths[: bench.sample]
        ).result


def _pytorch_rate(bench: Bench) -> float | None:
    """None without the `train` extra, or for a model on another backbone."""
    if not (bench.model.has_text and all(map(importlib.util.find_spec, ("torch", "transformers")))):
        return None
    checkpoint = weights.checked_file(weights.CHECKPOINT, bench.model.backbone_dir)
    with bench.step("Running the PyTorch baseline"):
        run = run_module("fashion_browser.training.siglip.baseline", checkpoint, *bench.paths[: bench.sample])
    return run.result["photos"] / run.result["seconds"]


def _write_both_sizes(paths: Sequence[Path], folder: Path) -> Iterator[float]:
    """Yields each large file's megabytes."""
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
        ImageChops.add(image.resize(grain.size, Image.Resampling.BILINEAR), grain, offset=-128).save(
            large, quality=90
        )
        yield large.stat().st_size / 1e6
