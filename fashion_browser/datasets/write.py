"""Writing a dataset in any format."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from fashion_browser.datasets.classes import class_counts
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats import deepfashion, deepfashion_lists
from fashion_browser.datasets.load import FORMAT_TITLES, load_dataset
from fashion_browser.datasets.names import is_placeholder
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.recognise import recognise
from fashion_browser.datasets.saved_options import save_options
from fashion_browser.datasets.source import Source
from fashion_browser.datasets.writers import anno_fine, coco, folders, sheet
from fashion_browser.datasets.writers import deepfashion_lists as lists
from fashion_browser.datasets.writers.losses import describe_losses
from fashion_browser.datasets.writers.output import Output, drafted
from fashion_browser.datasets.writers.revision import Revision
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LabelSchema
from fashion_browser.outputs import check_output
from fashion_browser.progress import Progress, no_progress

_WRITERS: dict[str, Callable[[Revision, Output], None]] = {
    "csv": sheet.write,
    "tsv": sheet.write,
    "xlsx": sheet.write,
    "coco": coco.write,
    "anno_fine": anno_fine.write,
    "deepfashion": lists.write,
    "folders": folders.write,
}
SUFFIXES = {"csv": ".csv", "tsv": ".tsv", "xlsx": ".xlsx", "coco": ".json"}  # The others write a folder.
_DEEPFASHION = ("anno_fine", "deepfashion")


@dataclass(frozen=True)
class Written:
    path: Path  # What to open to read it again.
    losses: tuple[str, ...]  # What the format can't hold, in sentences.
    notes: tuple[str, ...]  # What is kept beside it instead.


def offered_formats(dataset: Dataset) -> dict[str, str]:
    """Titles by format, with the dataset's own first."""
    return {name: FORMAT_TITLES[name] for name in sorted(_WRITERS, key=lambda name: name != dataset.format)}


def default_name(dataset: Dataset, format: str) -> str:
    """A file's name, or a folder's where the format takes several files."""
    as_source = format == dataset.format and dataset.records is not None
    several = as_source and dataset.source and dataset.source.is_dir()
    stem = "_".join(Path(dataset.name).parts).replace(".", "_") or "labels"
    return stem if several else stem + SUFFIXES.get(format, "")


def write_dataset(
    dataset: Dataset, format: str, out: Path, progress: Progress = no_progress, *, overwrite: bool = True
) -> Written:
    """In the format that it was read from, this is a copy of the source with only the differences put in.

    `out` is a file or a folder. A format of several files needs a new or empty one.
    """
    if not len(dataset):
        raise DatasetError("There is no photo to write; keep at least one.")
    out = Path(os.path.normpath(out.expanduser().absolute()))
    try:
        source = recognise(dataset.source) if dataset.source and dataset.source.exists() else None
        if source and source.format == format and dataset.records is not None:
            revision = Revision.of(source, dataset, dataset.records)
        else:
            revision = Revision.new(dataset)
        path, files = _places(revision, format, out)
        _protect(source, format, path)
        if path.is_file():
            check_output(path, force=overwrite, is_original=lambda file: file in dataset.paths)
        folder = path.parent if files == [Path(path.name)] else path
        with drafted(folder, files, dataset.paths, progress) as output:
            _WRITERS[format](revision, output)
        options = _reading(revision, format, output)
        saved = save_options(path, options)
    except OSError as error:
        raise DatasetError(
            f"{out} can't be written ({error.strerror}); check its folder's permissions, "
            "the free space, and that the photos are still there."
        ) from error
    losses = describe_losses(dataset, output.photos, load_dataset(path), FORMAT_TITLES[format])
    return Written(path, tuple(losses), _describe_saved(dataset, format, options, saved))


def _places(revision: Revision, format: str, out: Path) -> tuple[Path, list[Path]]:
    """The dataset's path, and its label files from the folder that is written to."""
    source, suffix = revision.source, SUFFIXES.get(format)
    if suffix and (source is None or source.is_file):
        if out.is_dir() or out.suffix.lower() not in SUFFIXES.values():
            out /= default_name(revision.dataset, format)
        elif out.suffix.lower() != suffix:
            raise DatasetError(f"{out.name} is no name for {FORMAT_TITLES[format]}; end it in {suffix}.")
        return out, [Path(out.name)]
    if out.exists() and (not out.is_dir() or any(not entry.name.startswith(".") for entry in out.iterdir())):
        raise DatasetError(f"{out} is in use; name a new or empty folder.")
    return out, [file.relative_to(source.folder) for file in source.files] if source and suffix else []


def _protect(source: Source | None, format: str, path: Path) -> None:
    places = source.files if source else ()
    if source and source.format == "folders" and format not in SUFFIXES:
        places = (source.path,)  # A new folder there would be taken for a class.
    if any(
        path.resolve().is_relative_to(place.resolve()) or (path.exists() and path.samefile(place))
        for place in places
    ):
        raise DatasetError(f"{path} is part of the source, which is never changed; name another place.")


def _reading(revision: Revision, format: str, output: Output) -> ReadOptions:
    """What it takes to read the written files back as they are meant."""
    dataset, source, schema = revision.dataset, revision.source, revision.dataset.schema
    photos = None
    if source and format != "folders":
        root = deepfashion_lists.root_of(source) if format == "deepfashion" else source.folder
        photos = dataset.options.photos or root
    return replace(
        dataset.options,
        encoding=None,
        roles=dataset.options.roles | output.roles,
        keep_placeholders=any(map(is_placeholder, schema.categories)),
        photos=None if photos == output.folder else photos,
        terms=dataset.terms if dataset.terms or format in (*_DEEPFASHION, "coco") else None,
        labels=LabelSchema(schema.categories, garment_types=schema.garment_types)
        if format == "folders"
        else schema,
    )


def _describe_saved(dataset: Dataset, format: str, options: ReadOptions, saved: Path) -> tuple[str, ...]:
    lists_categories = format in (*_DEEPFASHION, "coco")
    kept = {
        "where the photos are": options.photos,
        "the terms of use": dataset.terms and not (lists_categories and dataset.terms == deepfashion.TERMS),
        "garment types": dataset.schema.garment_types and not lists_categories,
        "categories that no photo has": 0 in class_counts(dataset).values() and not lists_categories,
        "the names of attribute groups": dataset.schema.groups and format in _DEEPFASHION,
    }
    if what := [name for name, needed in kept.items() if needed]:
        return (f"Keep {saved.name} with the labels. It holds what the format can't: {'; '.join(what)}.",)
    return ()
