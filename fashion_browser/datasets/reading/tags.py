"""The tags that a user has given photos."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from fashion_browser.datasets.answers import Answer
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.reading.builder import DatasetBuilder
from fashion_browser.datasets.reading.row import Row
from fashion_browser.garments import AttributeGroup

_GROUP = "tags"


def dataset_from_tags(name: str, photos: Iterable[tuple[Path, str | None, Sequence[str]]]) -> Dataset:
    """From each photo's path, category and other tags.

    Where no photo has a category and none has two tags, the tags sort the photos: they become the categories.
    """
    listed = list(photos)
    sorting = all(not category and len(tags) <= 1 for _, category, tags in listed)
    builder = DatasetBuilder(name, ReadOptions(keep_placeholders=True))
    builder.groups[_GROUP] = AttributeGroup(_GROUP, (), exclusive=False)
    for path, category, tags in listed:
        if sorting:
            builder.rows.append(Row(path, category="".join(tags)))
        else:
            builder.rows.append(Row(path, category=category or "", answers={_GROUP: Answer(tuple(tags))}))
    return builder.build()
