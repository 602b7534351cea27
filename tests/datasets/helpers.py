import io

import numpy as np
from PIL import Image

from fashion_browser.datasets.export import default_name, write_dataset
from fashion_browser.datasets.labels import extended_schema, in_wider_schema
from fashion_browser.garments import LANDMARKS, LabelSchema, Visibility


def make_photos(folder, *names, size=(60, 80)):
    """Each differs from the others in its bytes."""
    picture = io.BytesIO()
    Image.new("RGB", size, "teal").save(picture, "JPEG")
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(picture.getvalue() + name.encode())
    return [folder / name for name in names]


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


def labels_of(dataset, row):
    """A row in plain values, less whatever isn't labelled."""
    attributes = list(zip(dataset.schema.attributes, dataset.attributes[row], strict=True))
    points = zip(
        LANDMARKS,
        dataset.landmarks[row].astype(float).round(2).tolist(),
        dataset.visibility[row],
        strict=True,
    )
    landmarks = {name: (*point, Visibility(shown).name.lower()) for name, point, shown in points if shown > 0}
    labels = {
        "category": dataset.category(row),
        "has": sorted(name for name, flag in attributes if flag == 1),
        "box": dataset.box(row) and tuple(np.round(dataset.box(row), 2).tolist()),
        "outline": dataset.outlines[row] and tuple(np.round(dataset.outlines[row].box, 2).tolist()),
        "by a model": bool(dataset.model_labelled[row]),
        "split": dataset.splits[row],
        "item": dataset.items[row],
    }
    return {name: value for name, value in labels.items() if value} | landmarks


def by_photo(dataset):
    return {path.name: labels_of(dataset, row) for row, path in enumerate(dataset.paths)}


def annotations(dataset):
    """By photo, in order. A photo with none has an empty list."""
    return {
        path.name: [labels_of(dataset, row) for row in rows if not dataset.is_bare[row]]
        for path, rows in zip(dataset.photos, dataset.photo_rows, strict=True)
    }


def export(dataset, tmp_path):
    """In its own format."""
    return write_dataset(dataset, dataset.format, tmp_path / "out" / default_name(dataset, dataset.format))


def with_category(dataset, row, name):
    edited = in_wider_schema(dataset, extended_schema(dataset.schema, LabelSchema((name,)))).take(
        range(len(dataset))
    )
    edited.categories[row] = edited.schema.categories.index(name)
    return edited


def problems_of(dataset):
    return [(problem.file.name, problem.line) for problem in dataset.problems]
