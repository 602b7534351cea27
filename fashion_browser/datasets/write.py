"""Writing a dataset in any format."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from fashion_browser.datasets.classes import class_counts
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats import FORMATS
from fashion_browser.datasets.formats.deepfashion import TERMS
from fashion_browser.datasets.formats.format import Format
from fashion_browser.datasets.load import load_dataset, read_source, recognise
from fashion_browser.datasets.options import ReadOptions, save_options
from fashion_browser.datasets.reading.source import Source
from fashion_browser.datasets.values import is_placeholder
from fashion_browser.datasets.writing import Output, Revision, describe_losses, drafted, without_spare_rows
from fashion_browser.errors import DatasetError
from fashion_browser.outputs import check_output, output_file
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _
from fashion_browser.wording import comma_list, listed


@dataclass(frozen=True)
class Written:
    path: Path  # What to open to read it again.
    losses: tuple[str, ...]  # What the format can't hold, in sentences.
    notes: tuple[str, ...]  # What is kept beside it instead.


def offered_formats(dataset: Dataset | None = None) -> dict[str, str]:
    """The titles of the formats that can be written, with the dataset's own first."""
    formats = sorted(FORMATS.values(), key=lambda format: format.name != (dataset and dataset.format))
    return {format.name: format.title for format in formats if format.write}


def default_name(dataset: Dataset, format: str) -> str:
    """A file's name, or a folder's where the format takes several files."""
    as_source = format == dataset.format and dataset.records is not None
    several = as_source and dataset.source and dataset.source.is_dir()
    return _stem(dataset) if several else _stem(dataset) + FORMATS[format].suffix


def write_dataset(
    dataset: Dataset,
    format: str,
    out: Path,
    progress: Progress = no_progress,
    *,
    overwrite: bool = True,
    afresh: bool = False,
) -> Written:
    """In the format that it was read from, this is a copy of the source with only the differences put in.

    `afresh` writes a clean one instead. `out` is a file or a folder. A format of several files needs a new or
    empty one.
    """
    if not len(dataset):
        raise DatasetError(_("There is no photo to write; keep at least one."))
    out, chosen = Path(os.path.normpath(out.expanduser().absolute())), FORMATS[format]
    dataset = without_spare_rows(dataset)
    assert chosen.write
    try:
        source = (
            recognise(dataset.source, dataset.format, dataset.options)
            if dataset.source and dataset.source.exists()
            else None
        )
        if source and source.format == format and dataset.records is not None and not afresh:
            revision = Revision.of(source, read_source(source, dataset.options), dataset, chosen.unit)
        else:
            revision = Revision.new(dataset, chosen.unit, source)
        path, files = _places(revision, chosen, out)
        _protect(source, chosen, path)
        if single := files == [Path(path.name)]:
            check_output(path, force=overwrite, is_original=dataset.photos.__contains__)
        with drafted(path.parent if single else path, files, progress) as output:
            chosen.write(revision, output)
            if single:
                with output_file(path, force=overwrite) as draft:
                    shutil.move(output.files[0], draft)
        options = _reading(revision, chosen, output)
        saved = save_options(recognise(path, format).path, options)
    except OSError as error:
        cause = _(
            "{path} can't be written ({reason}); check its folder's permissions, the free space, "
            "and that the photos are still there."
        )
        raise DatasetError(cause.format(path=out, reason=error.strerror)) from error
    afresh = revision.source is None
    losses = describe_losses(dataset, output.copies, load_dataset(path), chosen.title, chosen.unit, afresh)
    if afresh and dataset.unread and not output.carried_over:
        losses.append(
            _("These fields of the source are left out: {names}.").format(names=listed(dataset.unread))
        )
    return Written(path, tuple(losses), _describe_saved(dataset, chosen, options, saved))


def _stem(dataset: Dataset) -> str:
    return "_".join(Path(dataset.name).parts).replace(".", "_") or "labels"


def _places(revision: Revision, format: Format, out: Path) -> tuple[Path, list[Path]]:
    """The dataset's path, and its label files from the folder that is written to."""
    source = revision.source
    if format.suffix and (source is None or source.is_file):
        if out.is_dir() or out.suffix.lower() not in {
            each.suffix for each in FORMATS.values() if each.suffix
        }:
            out /= _stem(revision.dataset) + format.suffix
        elif out.suffix.lower() != format.suffix:
            cause = _("{name} is no name for {format}; end it in {suffix}.")
            raise DatasetError(cause.format(name=out.name, format=format.title, suffix=format.suffix))
        return out, [Path(out.name)]
    if out.suffix.lower() in (".yaml", ".yml") and not out.exists():
        raise DatasetError(
            _("{format} is a folder of files; name a new or empty folder.").format(format=format.title)
        )
    if out.exists() and (not out.is_dir() or any(not entry.name.startswith(".") for entry in out.iterdir())):
        raise DatasetError(_("{path} is in use; name a new or empty folder.").format(path=out))
    return out, [
        file.relative_to(source.folder) for file in revision.files
    ] if source and format.suffix else []


def _protect(source: Source | None, format: Format, path: Path) -> None:
    places = source.files if source else ()
    if source and source.format == "folders" and not format.suffix:
        places = (source.path,)  # A new folder there would be taken for a class.
    if any(
        path.resolve().is_relative_to(place.resolve()) or (path.exists() and path.samefile(place))
        for place in places
    ):
        cause = _("{path} is part of the source, which is never changed; name another place.")
        raise DatasetError(cause.format(path=path))


def _reading(revision: Revision, format: Format, output: Output) -> ReadOptions:
    """What it takes to read the written files back as they are meant."""
    dataset, source, schema = revision.dataset, revision.source, revision.dataset.schema
    photos = dataset.options.photos or format.root_of(source) if source and not output.copies else None
    return replace(
        dataset.options,
        encoding=None,
        roles=dataset.options.roles
        | dict.fromkeys(dataset.description_columns, "description")
        | output.roles,
        keep_placeholders=any(map(is_placeholder, schema.categories)),
        photos=None if photos == output.folder else photos,
        terms=dataset.terms if dataset.terms or "terms" in format.holds else None,
        labels=schema if "attributes" in format.holds else replace(schema, groups=()),
        supercategories={} if "supercategories" in format.holds else dataset.supercategories,
    )


def _describe_saved(dataset: Dataset, format: Format, options: ReadOptions, saved: Path) -> tuple[str, ...]:
    holds, schema = format.holds, dataset.schema
    kept = {
        _("where the photos are"): options.photos,
        _("the terms of use"): dataset.terms and not ("terms" in holds and dataset.terms == TERMS),
        _("garment types"): schema.garment_types and "garment types" not in holds,
        _("supercategories"): options.supercategories,
        _("categories that no photo has"): 0 in class_counts(dataset).values() and "categories" not in holds,
        _("the names of attribute groups"): schema.groups
        and "attributes" in holds
        and "group names" not in holds,
    }
    if what := [name for name, needed in kept.items() if needed]:
        note = _("Keep {name} with the labels. It holds what the format can't: {what}.")
        return (note.format(name=saved.name, what=comma_list(what)),)
    return ()
