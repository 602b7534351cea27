"""The commands on a dataset: `audit` and `convert`."""

from pathlib import Path
from typing import Annotated

import numpy as np
from typer import BadParameter, Option

from fashion_browser.cli.dataset_options import DatasetOptions, EditsOption
from fashion_browser.cli.options import ForceOption, LibraryOptions, SharedOptions, unknown_choice
from fashion_browser.cli.output import print_json, progress_bar, remark, say
from fashion_browser.curation.audit.findings import FIELD_TITLES, field_of
from fashion_browser.curation.audit.reasons import explain_all
from fashion_browser.datasets.export import offered_formats, write_dataset
from fashion_browser.wording import photo_count

_FORMATS = offered_formats()


def audit(
    *,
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
    edits: EditsOption = False,
    top: Annotated[int | None, Option("--top", "-k", metavar="N", min=1, help="Only the first N.")] = None,
    source: DatasetOptions,
    options: SharedOptions,
) -> None:
    """Rank a dataset's labels, most suspect first, each with a reason."""
    from fashion_browser.curation.audit.run import AuditRun

    if unknown := [name for name in field or () if name not in FIELD_TITLES]:
        raise unknown_choice(unknown[0], FIELD_TITLES, "--field")
    dataset = source.open(options, edits)
    model = options.open_model()
    with options.open_features() as store:
        run = AuditRun(dataset, model, store)
        with progress_bar("Analysing photos") as progress:
            run.features.collect(progress)
        with progress_bar("Checking labels") as progress:
            result = run.audit(progress)
    wanted = [result.suspects] * suspects + [result.blanks] * blanks + [result.new_groups] * new_groups
    entries = np.concatenate(wanted) if wanted else result.entries
    if field:
        entries = entries[np.isin(field_of(entries), field)]
    for finding in explain_all(result, entries[:top]):
        if options.as_json:
            print_json(finding.to_json())
        else:
            score = finding.chance if wanted and finding.chance is not None else finding.score
            say(f"{score:.3f}  {finding.field:<10}  {finding.path}  {finding.reason}")
    if not options.as_json:
        counts = map(len, (result.suspects, result.entries, result.blanks))
        remark("{:,} of {:,} labels are suspect, and {:,} are blank.".format(*counts))


def convert(
    *,
    to: Annotated[
        str, Option(metavar="FORMAT", help=f"{', '.join(_FORMATS)}; or sheet, to go by --out's extension.")
    ],
    out: Annotated[Path, Option(metavar="PATH", help="The file or folder to write.")],
    force: ForceOption = False,
    source: DatasetOptions,
    options: LibraryOptions,
) -> None:
    """Write a dataset in another format, and name whatever that format can't hold."""
    format = to.strip().lower().replace("-", "_")
    if format == "sheet":
        format = {".tsv": "tsv", ".xlsx": "xlsx", ".jsonl": "jsonl"}.get(out.suffix.lower(), "csv")
    if format not in _FORMATS:
        raise BadParameter(f"choose from sheet, {', '.join(_FORMATS)}.", param_hint="--to")
    dataset = source.open(options)
    with progress_bar("Writing") as progress:
        written = write_dataset(dataset, format, out, progress, overwrite=force, afresh=True)
    photos, annotations = len(dataset.photos), int((~dataset.is_bare).sum())
    if options.as_json:
        problems = [{"file": row.file, "line": row.line, "cause": row.cause} for row in dataset.problems]
        counts = {"format": format, "photos": photos, "annotations": annotations}
        print_json(counts | vars(written) | {"notes": [*dataset.notes, *written.notes], "problems": problems})
        return
    several = f" with {annotations:,} annotations" * (len(dataset) > photos)
    say(f"Wrote {photo_count(photos)}{several} to {written.path} as {_FORMATS[format]}.")
    for line in (*written.losses, *written.notes):
        say(line)
