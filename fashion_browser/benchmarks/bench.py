"""What every row of the benchmark works with."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from fashion_browser.benchmarks.processes import Finished, run_module
from fashion_browser.errors import FashionBrowserError
from fashion_browser.imaging.scan import find_photos
from fashion_browser.inference.model import Model
from fashion_browser.progress import Progress

_FEWEST_PHOTOS = 8


@dataclass(frozen=True)
class Bench:
    model: Model
    photos: Path  # A folder of real photos.
    work: Path  # Whatever is slow to make is kept here for the next run.
    sizes: tuple[int, ...]  # Of the large libraries, smallest first.
    sample: int  # How many photos or queries a timing takes.
    step: Callable[[str], AbstractContextManager[Progress]]  # Shows that slow work is under way.
    more_photos: tuple[Path, ...] = ()  # Further folders to mix the large libraries from.

    @cached_property
    def paths(self) -> list[Path]:
        """The photos, shuffled, so that the first few are a fair sample."""
        found = find_photos(self.photos)
        if len(found) < _FEWEST_PHOTOS:
            raise FashionBrowserError(f"{self.photos} holds too few photos; give at least {_FEWEST_PHOTOS}.")
        return [found[row] for row in np.random.default_rng(0).permutation(len(found))]

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        self.work.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=self.work) as folder:
            yield Path(folder)

    def run_index(self, folder: Path, library: Path) -> Finished:
        options: list[str | Path] = ["--model", self.model.folder, "--library", library, "--json"]
        if self.model.backbone_dir:
            options += ["--backbone-dir", self.model.backbone_dir]
        return run_module("fashion_browser", "index", folder, *options)
