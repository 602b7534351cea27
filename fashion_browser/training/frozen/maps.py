"""A frozen backbone's maps of a dataset, computed once for every head that learns from them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import PhotoError, TrainingError
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference.backbone import Backbone
from fashion_browser.inference.card import BACKBONE_FILE
from fashion_browser.inference.siglip.backbone import open_backbone
from fashion_browser.jobs.boxes import in_company
from fashion_browser.training.backbones.specs import SPECS, build_backbone, export_backbone
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.frozen.examples import Example, ExampleReader, TokenBatch
from fashion_browser.training.frozen.vector_file import VectorFile
from fashion_browser.training.landmarks.stage import BATCH
from fashion_browser.training.saving.model_folder import FeatureParts
from fashion_browser.training.views import View
from fashion_browser.translation import _
from fashion_browser.wording import describe_size

_TYPICAL_PHOTOS = 16


def frozen_backbone(dataset: Dataset, run: Run) -> tuple[Backbone, FeatureParts]:
    """The backbone as the app will run it, so that training sees exactly the same features."""
    job, spec = run.job, SPECS[run.job.backbone]
    if shared := spec.shared:
        info, preprocessing = shared.info, shared.preprocessing
        files = {path.name: path.read_bytes() for path in shared.files}
    else:
        preprocessing = spec.preprocessing
        typical = list(islice(_training_pixels(dataset, preprocessing), _TYPICAL_PHOTOS * spec.int8))
        graph, info = export_backbone(build_backbone(run), job.backbone, typical)
        files = {BACKBONE_FILE: graph}
    backbone = open_backbone(info, files.get(BACKBONE_FILE), job.backbone_dir)
    return backbone, FeatureParts(info, preprocessing, spec.new_locator().layout, files)


def _training_pixels(dataset: Dataset, preprocessing: Preprocessing) -> Iterator[np.ndarray]:
    for row in dataset.rows_in("train"):
        with suppress(PhotoError):
            photo = load_photo(dataset.paths[row])
            yield preprocessing.pixels(View.whole(photo.width, photo.height).render(photo, preprocessing))


def plain_examples(dataset: Dataset, rows: Sequence[int] | np.ndarray) -> list[Example]:
    """The whole photo, or the box where the photo has several."""
    shared = in_company(dataset)
    return [Example(int(row), boxed=bool(shared[row])) for row in rows]


def training_examples(dataset: Dataset, run: Run) -> list[Example]:
    """Shuffled, so that the first so many are a fair sample. Test photos are never among them."""
    train, val = dataset.rows_in("train").tolist(), dataset.rows_in("val").tolist()
    examples, shared = plain_examples(dataset, [*train, *val]), in_company(dataset)
    alone = [row for row in train if not shared[row]]
    examples += [Example(row, closer=True) for row in alone if run.job.second_view]
    examples += [Example(row, boxed=True) for row in alone if run.job.boxed_view and dataset.box(row)]
    return [examples[index] for index in np.random.default_rng(0).permutation(len(examples))]


def token_budget(examples: int, parts: FeatureParts, run: Run) -> int:
    """What is left of the disk limit once every example has its vector."""
    limit, vectors = int(run.job.cache_limit_gb * 1e9), 2 * examples * parts.layout.learned.stop
    if vectors >= limit:
        reason = _("The photos' vectors alone take {size}, more than the feature cache may; raise the limit.")
        raise TrainingError(reason.format(size=describe_size(vectors)))
    return limit - vectors


@dataclass(frozen=True)
class Maps:
    parts: FeatureParts  # The backbone's share of the model.
    reader: ExampleReader
    examples: list[Example]
    train: list[Example]  # Those that heads learn from: as many as fit in the cache.
    val: list[Example]

    @classmethod
    def of(cls, dataset: Dataset, run: Run, others: Sequence[Example] = ()) -> "Maps":
        """`others` are only looked at, never learned from."""
        backbone, parts = frozen_backbone(dataset, run)
        reader = ExampleReader(dataset, backbone, parts.preprocessing, run)
        learned = training_examples(dataset, run)
        examples = [*learned, *others]
        reader.keep(examples, token_budget(len(examples), parts, run))
        train, val = (
            [one for one in learned if one in reader.shapes and dataset.splits[one.row] == split]
            for split in ("train", "val")
        )
        if not train:
            raise TrainingError(
                _("No training photo can be read within the feature cache's limit; check both.")
            )
        return cls(parts, reader, examples, train, val)

    def sample(self, count: int, size: int = BATCH) -> Iterator[TokenBatch]:
        return map(self.reader.batch, self.reader.groups(self.train[:count], size))


@torch.no_grad()
def pool_examples(
    reader: ExampleReader,
    examples: Sequence[Example],
    pool: Callable[[TokenBatch], Tensor],
    size: int,
    path: Path,
    run: Run,
) -> np.ndarray:
    """What `pool` makes of each example's map, kept in `path`. NaN where the photo can't be read."""
    file = VectorFile(path, len(examples), size, resume=run.job.resume)
    for places in file.missing(run.progress(_("Pooling parts"))):
        by_shape: dict[tuple[int, ...], list] = {}
        for place, (example, entry) in zip(
            places, reader.read([examples[place] for place in places]), strict=True
        ):
            if entry is not None:
                by_shape.setdefault(entry.codes.shape, []).append((place, example, entry))
        for same in by_shape.values():
            own_places, own_examples, entries = zip(*same, strict=True)
            file.vectors[list(own_places)] = pool(TokenBatch.of(own_examples, entries)).numpy()
    return file.vectors
