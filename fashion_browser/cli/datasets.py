"""The commands on a dataset: `audit` and `convert`."""

from pathlib import Path
from typing import Annotated

import numpy as np
from typer import BadParameter, Option

from fashion_browser.cli import dataset_options, options
from fashion_browser.cli.dataset_options import open_dataset, with_review_edits
from fashion_browser.cli.options import BackboneOption, ForceOption, JsonOption, LibraryOption, ModelOption
from fashion_browser.cli.output import print_json, progress_bar, remark, say
from fashion_browser.curation.audit.findings import FIELD_TITLES, field_of
from fashion_browser.curation.audit.reasons import explain_all
from fashion_browser.datasets.write import offered_formats, write_dataset
from fashion_browser.wording import photo_count


def audit(
    dataset: dataset_options.DatasetArgument,
    field: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"Only {', '.join(FIELD_TITLES)}. Repeatable.")
    ] = None,
    suspects: Annotated[
        bool, Option("--suspects", help="Only the labels that look wrong, as on the Review page.")
    ] = False,
    blanks: Annotated[
        bool, Option("--blanks", help="Only the labels that are missing, with the surest guess first.")
    ] = False,
    new_groups: Annotated[
        bool, Option("--new-groups", help="Only the model's guesses in groups that the dataset doesn't have.")
    ] = False,
    edits: dataset_options.EditsOption = False,
    top: Annotated[int | None, Option("--top", "-k", metavar="N", min=1, help="Only the first N.")] = None,
    encoding: dataset_options.EncodingOption = None,
    column: dataset_options.ColumnOption = None,
    frame: dataset_options.FrameOption = None,
    photos: dataset_options.PhotosOption = None,
    keep_placeholders: dataset_options.PlaceholdersOption = False,
    library: LibraryOption = None,
    model: ModelOption = None,
    backbone_dir: BackboneOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rank a dataset's labels, most suspect first, each with a reason."""
    from fashion_browser.curation.audit.run import AuditRun
    from fashion_browser.library.features.store import FeatureStore

    if unknown := [name for name in field or () if name not in FIELD_TITLES]:
        raise BadParameter(f"“{unknown[0]}” is none of {', '.join(FIELD_TITLES)}.", param_hint="--field")
    labelled = open_dataset(dataset, encoding, column, frame, photos, keep_placeholders, library)
    labelled = with_review_edits(labelled, library, edits)
    chosen = options.open_model(model, backbone_dir)
    with FeatureStore(options.library_dir(library)) as store:
        run = AuditRun(labelled, chosen, store)
        with progress_bar("Analysing photos") as progress:
            run.features.collect(progress)
        with progress_bar("Checking labels") as progress:
            result = run.audit(progress)
    wanted = [result.suspects] * suspects + [result.blanks] * blanks + [result.offers] * new_groups
    entries = np.concatenate(wanted) if wanted else result.entries
    if field:
        entries = entries[np.isin(field_of(entries), field)]
    for finding in explain_all(result, entries[:top]):
        if as_json:
            print_json(finding.to_json())
        else:
            score = finding.chance if wanted and finding.chance is not None else finding.score
            say(f"{score:.3f}  {finding.field:<10}  {finding.path}  {finding.reason}")
    if not as_json:
        counts = map(len, (result.suspects, result.entries, result.blanks))
        remark("{:,} of {:,} labels are suspect, and {:,} are blank.".format(*counts))


_TITLES = offered_formats()


def convert(
    dataset: dataset_options.DatasetArgument,
    to: Annotated[
        str, Option(metavar="FORMAT", help=f"{', '.join(_TITLES)}; or sheet, to go by --out's extension.")
    ],
    out: Annotated[Path, Option(metavar="PATH", help="The file or folder to write.")],
    force: ForceOption = False,
    encoding: dataset_options.EncodingOption = None,
    column: dataset_options.ColumnOption = None,
    frame: dataset_options.FrameOption = None,
    photos: dataset_options.PhotosOption = None,
    keep_placeholders: dataset_options.PlaceholdersOption = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a dataset in another format, and name whatever that format can't hold."""
    format = to.strip().lower().replace("-", "_")
    if format == "sheet":
        format = {".tsv": "tsv", ".xlsx": "xlsx", ".jsonl": "jsonl"}.get(out.suffix.lower(), "csv")
    if format not in _TITLES:
        raise BadParameter(f"choose from sheet, {', '.join(_TITLES)}.", param_hint="--to")
    source = open_dataset(dataset, encoding, column, frame, photos, keep_placeholders, library)
    with progress_bar("Writing") as progress:
        written = write_dataset(source, format, out, progress, overwrite=force, afresh=True)
    photo_total, annotations = len(source.photos), int((~source.bare).sum())
    if as_json:
        problems = [{"file": each.file, "line": each.line, "cause": each.cause} for each in source.problems]
        counts = {"format": format, "photos": photo_total, "annotations": annotations}
        print_json(counts | vars(written) | {"notes": [*source.notes, *written.notes], "problems": problems})
        return
    several = f" with {annotations:,} annotations" * (len(source) > photo_total)
    say(f"Wrote {photo_count(photo_total)}{several} to {written.path} as {_TITLES[format]}.")
    for line in (*written.losses, *written.notes):
        say(line)
