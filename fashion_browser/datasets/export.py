"""Writes a dataset in any format, and reads it back to name what the format couldn't hold."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from fashion_browser.datasets import writing
from fashion_browser.datasets.dataset import Dataset, clear_labels
from fashion_browser.datasets.formats import FORMATS, Format
from fashion_browser.datasets.formats.deepfashion import TERMS
from fashion_browser.datasets.labels import class_counts, in_schema
from fashion_browser.datasets.load import load_dataset, read_source, recognise
from fashion_browser.datasets.options import ReadOptions, save_options
from fashion_browser.datasets.source import Source
from fashion_browser.datasets.values import is_placeholder
from fashion_browser.datasets.writing import Differences, Output, Revision
from fashion_browser.errors import DatasetError
from fashion_browser.garments import Visibility, label_key
from fashion_browser.outputs import check_output, output_file
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _
from fashion_browser.wording import comma_list, listed, photo_count, plural


@dataclass(frozen=True)
class WrittenDataset:
    path: Path  # What to open to read it again.
    losses: tuple[str, ...]  # What the format can't hold, in sentences.
    notes: tuple[str, ...]  # What else the user should know, such as what is kept beside it.


def offered_formats(dataset: Dataset | None = None) -> dict[str, str]:
    """Returns the titles of the formats that can be written, starting with the dataset's."""
    formats = sorted(FORMATS.values(), key=lambda format: format.name != (dataset and dataset.format))
    return {format.name: format.title for format in formats if format.write}


def default_name(dataset: Dataset, format: str) -> str:
    """Returns a name for the written file, or for the folder if the format takes several files."""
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
) -> WrittenDataset:
    """Writes a dataset to a file or, in a format of several files, to a new or empty folder.

    In the format that it was read from, the result is a copy of the source with only the differences put in,
    unless it is written `afresh`.
    """
    if not len(dataset):
        raise DatasetError(_("There is no photo to write; keep at least one."))
    out, chosen = Path(os.path.normpath(out.expanduser().absolute())), FORMATS[format]
    dataset = writing.without_spare_rows(dataset)
    assert chosen.write
    try:
        source = None
        if dataset.source and dataset.source.exists():
            source = recognise(dataset.source, dataset.format, dataset.options)
        if source and source.format == format and dataset.records is not None and not afresh:
            revision = Revision.of(source, read_source(source, dataset.options), dataset, chosen.unit)
        else:
            revision = Revision.new(dataset, chosen.unit, source)
        path, files = _output_paths(revision, chosen, out)
        _protect_source(source, chosen, path)
        if single := files == [Path(path.name)]:
            check_output(path, force=overwrite, is_original=dataset.photos.__contains__)
        with Output(path.parent if single else path, files, progress) as output:
            chosen.write(revision, output)
            if single:
                with output_file(path, force=overwrite) as draft:
                    shutil.move(output.files[0], draft)
        options = _options_to_save(revision, chosen, output)
        saved = save_options(recognise(path, format).path, options)
    except OSError as error:
        cause = _(
            "{path} can't be written ({reason}); check its folder's permissions, the free space, "
            "and that the photos are still there."
        )
        raise DatasetError(cause.format(path=out, reason=error.strerror)) from error
    afresh = revision.source is None
    losses = _describe_losses(dataset, output.copies, load_dataset(path), chosen, afresh)
    if afresh and dataset.unread and not output.carried_over:
        losses.append(_("These fields of the source are left out: {names}.", names=listed(dataset.unread)))
    notes = (*dict.fromkeys(output.notes), *_describe_saved(dataset, chosen, options, saved))
    return WrittenDataset(path, tuple(losses), notes)


def _stem(dataset: Dataset) -> str:
    return "_".join(Path(dataset.name).parts).replace(".", "_") or "labels"


def _output_paths(revision: Revision, format: Format, out: Path) -> tuple[Path, list[Path]]:
    """Returns the written dataset's path, and its label files relative to the folder written to."""
    source = revision.source
    if format.suffix and (source is None or source.is_file):
        suffixes = {other.suffix for other in FORMATS.values() if other.suffix}
        if out.is_dir() or out.suffix.lower() not in suffixes:
            out /= _stem(revision.dataset) + format.suffix
        elif out.suffix.lower() != format.suffix:
            cause = _("{name} is no name for {format}; end it in {suffix}.")
            raise DatasetError(cause.format(name=out.name, format=format.title, suffix=format.suffix))
        return out, [Path(out.name)]
    if out.suffix.lower() in (".yaml", ".yml") and not out.exists():
        cause = _("{format} is a folder of files; name a new or empty folder.", format=format.title)
        raise DatasetError(cause)
    if out.exists() and (not out.is_dir() or any(not entry.name.startswith(".") for entry in out.iterdir())):
        raise DatasetError(_("{path} is in use; name a new or empty folder.", path=out))
    files = [file.relative_to(source.folder) for file in revision.files] if source and format.suffix else []
    return out, files


def _protect_source(source: Source | None, format: Format, path: Path) -> None:
    places = source.files if source else ()
    if source and source.format == "folders" and not format.suffix:
        places = (source.path,)  # A new folder there would be taken for a class.
    if any(
        path.resolve().is_relative_to(place.resolve()) or (path.exists() and path.samefile(place))
        for place in places
    ):
        cause = _("{path} is part of the source, which is never changed; name another place.", path=path)
        raise DatasetError(cause)


def _options_to_save(revision: Revision, format: Format, output: Output) -> ReadOptions:
    """Returns the options that read the written files back as they are meant."""
    dataset, source, schema = revision.dataset, revision.source, revision.dataset.schema
    photos = dataset.options.photos or source.folder if source and not output.copies else None
    descriptions = dict.fromkeys(dataset.description_columns, "description")
    return replace(
        dataset.options,
        encoding=None,
        roles=dataset.options.roles | descriptions | output.roles,
        keep_placeholders=any(map(is_placeholder, schema.categories)),
        photos=output.photo_root or (None if photos == output.folder else photos),
        terms=dataset.terms if dataset.terms or "terms" in format.holds else None,
        labels=schema if "attributes" in format.holds else replace(schema, groups=()),
        supercategories={} if "supercategories" in format.holds else dataset.supercategories,
    )


def _describe_saved(dataset: Dataset, format: Format, options: ReadOptions, saved: Path) -> tuple[str, ...]:
    """Returns a note about the saved options, if they hold anything that the labels don't."""
    holds, schema = format.holds, dataset.schema
    loses_group_names = "attributes" in holds and "group names" not in holds
    kept = {
        _("where the photos are"): options.photos,
        _("the terms of use"): dataset.terms and not ("terms" in holds and dataset.terms == TERMS),
        _("garment types"): schema.garment_types and "garment types" not in holds,
        _("supercategories"): options.supercategories,
        _("categories that no photo has"): 0 in class_counts(dataset).values() and "categories" not in holds,
        _("the names of attribute groups"): schema.groups and loses_group_names,
    }
    if what := [name for name, needed in kept.items() if needed]:
        note = _("Keep {name} with the labels. It holds what the format can't: {what}.")
        return (note.format(name=saved.name, what=comma_list(what)),)
    return ()


def _describe_losses(
    dataset: Dataset, copies: Mapping[Path, Path], written: Dataset, format: Format, afresh: bool
) -> list[str]:
    """Returns a sentence for each kind of loss. `copies` are what the labels name in place of the photos."""
    written = in_schema(written, dataset.schema, label_key)
    partners = _pair_rows(dataset, [copies.get(path, path) for path in dataset.paths], written)
    kept, read = dataset.take(list(partners)), written.take(list(partners.values()))
    # A row that had a box or a category, and has left only its photo behind, is left out as a whole.
    needs_shapes = format.unit == "annotation"
    emptied = read.is_bare & ((kept.categories >= 0) | kept.has_box) & needs_shapes
    clear_labels(kept, np.flatnonzero(emptied))
    several = len(dataset) > len(dataset.photos)
    ids_matter = afresh and writing.has_meaningful_ids(dataset)
    title = format.title
    losses = [
        sentence.format(format=title, names=listed(names), count=_count(int(mask.sum()), several))
        for sentence, mask, names in _kinds_of_loss(kept, read, afresh, ids_matter)
        if mask.any()
    ]
    written_photos = set(written.paths)
    missing = np.array([copies.get(path, path) not in written_photos for path in dataset.photos])
    left_out = ~missing[dataset.photo_of] & ~dataset.is_bare
    left_out[list(partners)] = emptied
    unplaced = left_out & (~dataset.has_box | (dataset.categories < 0)) & needs_shapes
    counts = {
        _("{format} can't hold an annotation that lacks a box or a category ({count})."): unplaced.sum(),
        _("{format} can't hold more than one annotation a photo, so others are left out ({count})."): (
            left_out & ~unplaced
        ).sum(),
        _("{format} can't hold crowd regions ({count})."): _crowds(dataset) - _crowds(written),
    }
    losses += [text.format(format=title, count=_count(int(n), True)) for text, n in counts.items() if n > 0]
    if missing.any():
        text = _("Some photos won't read back, as they are missing or can't be told apart ({count}).")
        losses.append(text.format(count=photo_count(int(missing.sum()))))
    return losses


def _count(count: int, annotations: bool) -> str:
    return plural("{count} annotation", "{count} annotations", count) if annotations else photo_count(count)


def _crowds(dataset: Dataset) -> int:
    return sum(len(dataset.crowds.get(path, ())) for path in dataset.photos)


def _pair_rows(dataset: Dataset, photos: list[Path], written: Dataset) -> dict[int, int]:
    """Returns the written row that each row became. A format may sort a photo's rows, or leave some out."""

    def clues(rows: Dataset, paths: list[Path]) -> list[tuple[object, ...]]:
        corners = map(tuple, np.nan_to_num(rows.boxes + 0.25).round().tolist())
        return list(zip(paths, rows.categories.tolist(), corners, rows.splits, strict=True))

    wanted, offered = clues(dataset, photos), clues(written, written.paths)
    partners: dict[int, int] = {}
    for length in (4, 3, 2, 1):  # Rows are paired by all four clues at first, and by the photo alone at last.
        taken = set(partners.values())
        if len(taken) == min(len(dataset), len(written)):
            break
        waiting = defaultdict(list)
        for row in reversed(range(len(written))):
            if row not in taken:
                waiting[offered[row][:length]].append(row)
        for row, key in enumerate(wanted):
            if row not in partners and (candidates := waiting.get(key[:length])):
                partners[row] = candidates.pop()
    return dict(sorted(partners.items()))


def _kinds_of_loss(
    dataset: Dataset, read: Dataset, afresh: bool, ids_matter: bool
) -> Iterator[tuple[str, np.ndarray, list[str]]]:
    """Yields each loss's sentence, a mask of its rows, and the names that the sentence lists."""
    lost = Differences(read, dataset)
    names = dict.fromkeys(dataset.category(row) or "–" for row in np.flatnonzero(lost.categories).tolist())
    yield _("{format} can't hold the category {names} ({count})."), lost.categories, list(names)
    groups = [group.name for group in compress(dataset.schema.groups, map(np.any, lost.groups))]
    yield _("{format} can't hold attributes in {names} ({count})."), lost.attributes, groups
    boxed, outlined = read.has_box, np.array(list(map(bool, read.outlines)), bool)
    reshaped = lost.boxes & boxed
    rounded = reshaped & ~outlined & (np.abs(read.boxes - dataset.boxes).max(axis=1, initial=0) <= 1)
    cut = _reaches_outside(dataset, reshaped & ~rounded)
    rounded |= reshaped & ~outlined & ~cut
    to_val = lost.splits & (np.array(read.splits, str) == "val")
    drawn = lost.outlines & np.array(list(map(bool, dataset.outlines)), bool)
    marks = lost.visibility & ~lost.points.any(axis=1, keepdims=True)
    hidden, splits = dataset.visibility == Visibility.HIDDEN, np.array(dataset.splits, str)
    merged, to_train = drawn & outlined & ~cut, lost.splits & (splits == "") & ~to_val
    revealed = (lost.visibility & ~lost.points & hidden).any(axis=1)
    renumbered = (np.array(dataset.ids) != np.array(read.ids)) & ~dataset.is_bare & ids_matter
    plain = {
        _("{format} can't hold boxes ({count})."): lost.boxes & ~boxed,
        _("{format} can't hold a box that differs from its outline's ({count})."): reshaped & ~cut & ~rounded,
        _("{format} can't hold what lies outside a photo, so shapes are cut at its edge ({count})."): cut,
        _("{format} can't hold fractions of a pixel, so boxes are rounded ({count})."): rounded,
        _("{format} can't hold outlines ({count})."): drawn & ~outlined,
        _("{format} can't hold an outline exactly, so it becomes one polygon ({count})."): merged,
        _("{format} can't hold some or all of the landmarks ({count})."): lost.points.any(axis=1),
        _("{format} can't hold that a landmark is hidden, so it becomes visible ({count})."): revealed,
        _("{format} can't hold the difference between an absent landmark and an unlabelled one ({count})."): (
            marks & ~hidden
        ).any(axis=1),
        _("{format} can't hold keypoints other than the eight landmarks ({count})."): lost.keypoints,
        _("{format} can't hold that an annotation is model-labelled ({count})."): lost.model_labelled,
        _("{format} can't hold the annotations' ids ({count})."): renumbered,
        _("{format} can't hold a photo with no split, so it goes to train ({count})."): to_train,
        _("{format} needs a val split, so some of the training photos become one ({count})."): to_val,
    }
    yield from ((sentence, mask, []) for sentence, mask in plain.items())
    moved = lost.splits & (splits != "") & ~to_val
    yield _("{format} can't hold the split {names} ({count})."), moved, np.unique(splits[moved]).tolist()
    yield _("{format} can't hold which item a photo shows ({count})."), lost.items, []
    for heading, mask in lost.columns.items() if afresh else ():  # A copy of the source keeps them.
        yield _("{format} can't hold the column {names} ({count})."), mask, [heading]


def _reaches_outside(dataset: Dataset, mask: np.ndarray) -> np.ndarray:
    """Returns a mask of those masked rows whose box reaches outside its photo."""
    outside = np.zeros_like(mask)
    for row in np.flatnonzero(mask).tolist():
        size = np.array([*writing.size_of(dataset.paths[row]).values()] or np.inf)
        outside[row] = (dataset.boxes[row, :2] < 0).any() or (dataset.boxes[row, 2:] > size).any()
    return outside
