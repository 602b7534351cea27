"""Drawn garments to train on, which have exact landmarks and no limits on their use."""

from dataclasses import replace
from pathlib import Path

from fashion_browser.datasets.dataset import Dataset, load_snapshot, save_snapshot
from fashion_browser.demo.archive import Style, write_demo_dataset
from fashion_browser.training.fitting.run import Run

_SEED = 1000  # Not the demo's, so that the demo shows garments that no model has seen.
_HEIGHT = 320


def drawn_garments(work: Path, style: Style, count: int, run: Run) -> Dataset:
    """Drawn once, and kept in `work`."""
    kept = work / f"{style}-{count}.npz"
    if not kept.exists():
        progress = run.progress(f"Drawing {style}")
        dataset = write_demo_dataset(
            work / style, count, _SEED, style=style, height=_HEIGHT, progress=progress
        )
        save_snapshot(
            replace(dataset, splits=[split.replace("test", "train") for split in dataset.splits]), kept
        )
    return load_snapshot(kept)
