"""Training photos as a frozen backbone sees them."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import PhotoError, TrainingError
from fashion_browser.files import content_hash
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference.backbone import Backbone
from fashion_browser.jobs.boxes import in_company
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.frozen.token_cache import TokenCache, Tokens
from fashion_browser.training.views import View
from fashion_browser.translation import _
from fashion_browser.wording import describe_size
from fashion_browser.workers import cores

_LOOK_AHEAD = 64
_MEASURED_PHOTOS = 8


class Example(NamedTuple):
    row: int
    closer: bool = False  # A mirrored crop round the garment, in place of the whole photo.
    boxed: bool = False  # Or exactly what the app analyses when it is given the garment's box.


@dataclass(frozen=True, eq=False)
class TokenBatch:
    """Examples whose grids have one shape."""

    examples: Sequence[Example]
    views: list[View]
    tokens: Tensor
    pooled: Tensor

    @classmethod
    def of(cls, examples: Sequence[Example], entries: Sequence[Tokens]) -> "TokenBatch":
        tokens = np.empty((len(entries), *entries[0].codes.shape), np.float32)
        for index, entry in enumerate(entries):
            np.multiply(entry.codes, entry.scales, out=tokens[index])
        pooled = np.stack([entry.pooled for entry in entries])
        return cls(
            examples, [entry.view for entry in entries], torch.from_numpy(tokens), torch.from_numpy(pooled)
        )


class ExampleReader:
    def __init__(self, dataset: Dataset, backbone: Backbone, preprocessing: Preprocessing, run: Run) -> None:
        self.dataset = dataset
        self.shapes: dict[Example, tuple[int, ...]] = {}  # Of the examples that are kept in the cache.
        self.cache = TokenCache(f"{backbone.checksum}{preprocessing}")
        self._backbone, self._preprocessing, self._run = backbone, preprocessing, run
        self._in_company = in_company(dataset)
        self._hashes: dict[int, str] = {}
        self._unreadable: set[int] = set()

    def first_readable(self, examples: Sequence[Example], count: int = _MEASURED_PHOTOS) -> list[Tokens]:
        found = []
        for example in examples:
            if (entry := self._tokens(example)) is not None:
                found.append(entry)
            if len(found) == count:
                break
        if not found:
            raise TrainingError(_("None of the photos can be read; check that their drive is connected."))
        return found

    def cached_share(self, examples: Sequence[Example]) -> float:
        """Judged from the first few."""
        return float(
            np.mean([(self._key(example) or "") in self.cache for example in examples[:_LOOK_AHEAD]])
        )

    def keep(self, examples: Sequence[Example], limit: int) -> None:
        """Cache the examples' tokens, in order, for as many as fit in `limit` bytes."""
        self._run.progress(_("Reading photos"))(0, len(examples))
        each = int(np.mean([entry.size for entry in self.first_readable(examples)]))
        chosen = examples[: max(limit // each, 1)]
        if len(chosen) == len(examples):
            note = _("The feature cache will take about {size}, with tokens for all examples.")
        else:
            note = _("The feature cache will take about {size}, for {kept:,} of the {total:,} examples.")
        self._run.note(
            note.format(size=describe_size(each * len(chosen)), kept=len(chosen), total=len(examples))
        )
        keys = {key for example in chosen if (key := self._key(example))}
        self.cache.make_room(limit, each * sum(key not in self.cache for key in keys), keys)
        progress, used = self._run.progress(_("Analysing photos")), 0
        for done, (example, entry) in enumerate(self.read(chosen), 1):
            if entry is not None and (key := self._key(example)):
                used += entry.size
                if used > limit and self.shapes:
                    break
                if key not in self.cache:
                    self.cache.put(key, entry)
                self.shapes[example] = entry.codes.shape
            progress(done, len(chosen))

    def read(self, examples: Sequence[Example]) -> Iterator[tuple[Example, Tokens | None]]:
        """From the cache or the backbone, in order. None stands for an unreadable photo."""
        with ThreadPoolExecutor(cores()) as pool:
            for start in range(0, len(examples), _LOOK_AHEAD):
                chunk = examples[start : start + _LOOK_AHEAD]
                yield from zip(chunk, pool.map(self._tokens, chunk), strict=True)

    def groups(self, examples: Sequence[Example], size: int) -> list[list[Example]]:
        """Kept examples, in batches of one shape."""
        by_shape: dict[tuple[int, ...], list[Example]] = {}
        for example in examples:
            by_shape.setdefault(self.shapes[example], []).append(example)
        return [
            same[start : start + size] for same in by_shape.values() for start in range(0, len(same), size)
        ]

    def batch(self, examples: Sequence[Example]) -> TokenBatch:
        entries = [entry for example in examples if (entry := self._tokens(example)) is not None]
        if len(entries) < len(examples):
            raise TrainingError(_("Photos went missing during training; reconnect their drive and resume."))
        return TokenBatch.of(examples, entries)

    def _key(self, example: Example) -> str | None:
        row = example.row
        if row not in self._hashes:
            try:
                self._hashes[row] = content_hash(self.dataset.paths[row])
            except OSError as error:
                self._skip(row, f"{error.strerror}.")
                return None
        box = f"-{self.dataset.boxes[row].tobytes().hex()}" if example.closer or example.boxed else ""
        return self._hashes[row] + box + "-boxed" * example.boxed

    def _tokens(self, example: Example) -> Tokens | None:
        if (key := self._key(example)) is None:
            return None
        if (cached := self.cache.get(key)) is not None:
            return cached
        try:
            photo = load_photo(self.dataset.paths[example.row])
        except PhotoError as error:
            self._skip(example.row, str(error))
            return None
        view = View.whole(photo.width, photo.height)
        if example.closer:
            rng = np.random.default_rng(int(key[:16], 16))  # By content, so that every run can share it.
            view = View.closer(photo.width, photo.height, self.dataset.box(example.row), rng, mirrored=True)
        elif example.boxed:
            box, shared = self.dataset.box(example.row), self._in_company[example.row]
            view = View.boxed(photo.width, photo.height, box, one_of_several=shared)
        pixels = self._preprocessing.pixels(view.render(photo, self._preprocessing))
        return Tokens.pack(*self._backbone.run(pixels, background=True), view)

    def _skip(self, row: int, cause: str) -> None:
        if row not in self._unreadable:
            self._unreadable.add(row)
            self._run.note(_("Skipped {path}: {cause}").format(path=self.dataset.paths[row], cause=cause))
