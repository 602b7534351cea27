import os
import shutil
from dataclasses import replace
from functools import cache
from io import BytesIO

import numpy as np
from PIL import Image

from fashion_browser.demo.designs import choose_design
from fashion_browser.demo.scenes import draw_flat
from fashion_browser.inference.card import read_card, write_card
from fashion_browser.inference.model import Model


class CountingModel(Model):
    passes = 0

    def extract(self, *args, **kwargs):
        self.passes += 1
        return super().extract(*args, **kwargs)


@cache
def garment(seed, height=128):
    random = np.random.default_rng(seed)
    buffer = BytesIO()
    draw_flat(choose_design(random), random, height).image.convert("RGB").save(buffer, "JPEG", quality=92)
    return buffer.getvalue()


@cache
def blotches(seed):
    """Quicker than a garment. BMP, so that all have one size and only their hashes tell them apart."""
    cells = np.random.default_rng(seed).integers(0, 256, (6, 5, 3), np.uint8)
    buffer = BytesIO()
    Image.fromarray(cells).resize((40, 48), Image.Resampling.BICUBIC).save(buffer, "BMP")
    return buffer.getvalue()


def put(path, data):
    """A file saved again gets a later date, however coarse the file system's clock."""
    before = path.stat().st_mtime_ns if path.exists() else 0
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    later = max(path.stat().st_mtime_ns, before + 1000)
    os.utime(path, ns=(later, later))
    return path


def paths_of(library, ids=None):
    return [record.path for record in library.photos.records(library.photos.ids() if ids is None else ids)]


def own_tags(library, path):
    return {tag.name for tag in library.tags.of([library.photos.find(path)]) if tag.source == "user"}


def counts_of(report):
    return {name: count for name, count in report.to_json().items() if isinstance(count, int) and count}


def _variant(source, folder, **changes):
    shutil.copytree(source, folder)
    write_card(folder, read_card(folder).model_copy(update=changes))
    return CountingModel(folder)


def with_other_labels(source, folder):
    """The same features under other category names."""
    labels = read_card(source).labels
    renamed = replace(
        labels, categories=tuple(f"Autre {name}" for name in labels.categories), garment_types={}
    )
    return _variant(source, folder, labels=renamed)


def with_other_features(source, folder):
    """A model that has to look at every photo again."""
    preprocessing = read_card(source).preprocessing
    return _variant(source, folder, preprocessing=replace(preprocessing, spread=(0.4, 0.4, 0.4)))
