"""The window's rows. `ui.benchmark` drives the real window, in a process of its own."""

import json
import os
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fashion_browser.benchmarks.bench import Bench
from fashion_browser.benchmarks.figure import Figure, amount
from fashion_browser.benchmarks.large import LargeLibrary
from fashion_browser.benchmarks.processes import Finished, run_module
from fashion_browser.inference.siglip.weights import weights_dir
from fashion_browser.library.library import Library
from fashion_browser.locations import CACHE_VARIABLE, HOME_VARIABLE, cache_dir

_MOST_PHOTOS = 24


def measure_window(bench: Bench, large: LargeLibrary) -> Iterator[Figure]:
    bench.model.backbone.load()  # The first start ever also quantises it.
    with bench.scratch() as scratch, bench.step(f"Using the window on {large.size:,}"):
        dropped, added = (_unseen_copies(bench, scratch / name) for name in ("dropped", "added"))
        try:
            run = _drive(bench, scratch, cache_dir(), library=large.library, dropped=dropped, added=added)
        finally:
            with Library(large.library, bench.model) as library:
                for root in library.folders.roots():
                    if root.path != large.root:
                        library.folders.remove(root.path)
    seen, label = run.result, f"{large.size:,}"
    details = {"platform": seen["platform"]}
    yield Figure(
        f"{label}: start to a usable grid", seen["ready_at"] - run.started, "s", ("<", 2), "", details
    )
    stalls = seen["stalls_ms"]
    idle = stalls.pop("idle")
    worst = max(stalls, key=stalls.get)
    yield Figure(
        f"{label}: longest stall ({worst})",
        stalls[worst],
        "ms",
        ("<", 50),
        f"{amount(idle, 'ms')} idle",
        stalls,
    )
    drop, backbone = (float(np.median(seen[name])) for name in ("drops_ms", "passes_ms"))
    yield Figure(
        f"{label}: drop to tags and neighbours",
        drop / backbone,
        "×",
        ("≤", 1.5),
        f"{amount(drop, 'ms')} against {amount(backbone, 'ms')} a backbone pass",
        {"drops_ms": seen["drops_ms"]},
    )
    yield Figure(f"{label}: peak memory", max(run.megabytes) / 1000, "GB", ("<", 3))


def measure_demo(bench: Bench) -> Iterator[Figure]:
    """As on a first start: no library, and no cache."""
    with bench.scratch() as scratch, bench.step("Setting up the demo"):
        run = _drive(bench, scratch, scratch / "cache")
    seconds = run.result["ready_at"] - run.started
    yield Figure("demo, from a first start to searchable", seconds, "s", ("<", 60), "", run.result)


def _drive(bench: Bench, scratch: Path, cache: Path, **plan: Path) -> Finished:
    environment = {HOME_VARIABLE: str(scratch / "home"), CACHE_VARIABLE: str(cache)}
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        environment["QT_QPA_PLATFORM"] = "offscreen"
    plan |= {"model": bench.model.folder, "backbone_dir": weights_dir(bench.model.backbone_dir)}
    return run_module("fashion_browser.ui.benchmark", json.dumps(plan, default=str), environment=environment)


def _unseen_copies(bench: Bench, folder: Path) -> Path:
    """Extra bytes at the end, which decoders ignore, keep a stored analysis from being used."""
    folder.mkdir()
    for number, path in enumerate(bench.paths[: min(bench.sample, _MOST_PHOTOS)]):
        (folder / f"{number}{path.suffix}").write_bytes(path.read_bytes() + uuid.uuid4().bytes)
    return folder
