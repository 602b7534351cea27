"""`fashion-browser benchmark`."""

import platform
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from fashion_browser.cli.options import BackboneOption, JsonOption, ModelOption, open_model
from fashion_browser.cli.output import print_json, print_table, progress_bar, remark
from fashion_browser.errors import FashionBrowserError
from fashion_browser.imaging.scan import require_folder
from fashion_browser.jobs.trainer import is_bundled
from fashion_browser.locations import cache_dir
from fashion_browser.research.benchmarks.bench import Bench, Measurement, amount
from fashion_browser.research.benchmarks.speed import DATASET_ROWS, ROWS, run_rows
from fashion_browser.workers import cores

_DRAWN_PHOTOS = 400


def benchmark(
    rows: Annotated[
        list[str] | None,
        typer.Argument(metavar="ROW...", help=f"Of {', '.join(ROWS + DATASET_ROWS)}. By default, all."),
    ] = None,
    photos: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Real photos to measure on. By default, drawn ones.")
    ] = None,
    mix: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="More photos for the large libraries. Repeatable."),
    ] = None,
    dataset: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Labelled photos, for the audit and teaching rows.")
    ] = None,
    size: Annotated[
        list[int] | None,
        typer.Option(
            metavar="N", help="A large library's size. Repeatable; by default three, up to a million."
        ),
    ] = None,
    sample: Annotated[int, typer.Option(metavar="N", min=2, help="Photos for each shorter timing.")] = 64,
    work: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keeps the large libraries; by default, in the cache.")
    ] = None,
    model: ModelOption = None,
    backbone_dir: BackboneOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure speed, memory and disk, each beside its baseline. Your own library isn't touched."""
    if unknown := [row for row in rows or () if row not in ROWS + DATASET_ROWS]:
        raise typer.BadParameter(f"“{unknown[0]}” is none of {', '.join(ROWS + DATASET_ROWS)}.")
    chosen = rows or [*ROWS, *(DATASET_ROWS if dataset else ())]
    if not dataset and (needing := [row for row in chosen if row in DATASET_ROWS]):
        raise typer.BadParameter(f"the {needing[0]} row needs --dataset.")
    if size and min(size) < 100:
        raise typer.BadParameter("give at least 100.", param_hint="--size")
    if is_bundled():
        raise FashionBrowserError("The benchmark starts Python processes; run it from an installed package.")
    for folder in filter(None, (photos, *(mix or ()))):
        require_folder(folder)
    work = (work or cache_dir() / "benchmark").resolve()
    bench = Bench(
        model=open_model(model, backbone_dir),
        photos=photos.resolve() if photos else work / "drawn",
        more_photos=tuple(folder.resolve() for folder in mix or ()),
        work=work,
        sizes=tuple(sorted(set(size or (10_000, 100_000, 1_000_000)))),
        sample=sample,
        step=progress_bar,
    )
    if not photos and set(chosen) - {*DATASET_ROWS, "demo"}:
        _draw_photos(bench.photos)
    table = []
    try:
        for row, figure in run_rows(bench, chosen, dataset):
            if as_json:
                print_json({"row": row, **asdict(figure), "met": figure.met})
            else:
                table.append(_cells(figure))
    finally:  # What was measured before a failure is still worth having.
        if table:
            title = f"{bench.model.card.name}, on {cores()} cores ({platform.system()}, {platform.machine()})"
            print_table(("Measure", "Value", "Target", "Met", "Baseline"), table, title)


def _cells(figure: Measurement) -> tuple[str, ...]:
    target = f"{figure.target[0]} {amount(figure.target[1], figure.unit)}" if figure.target else ""
    met = {True: "yes", False: "NO", None: ""}[figure.met]
    return figure.measure, amount(figure.value, figure.unit), target, met, figure.baseline


def _draw_photos(folder: Path) -> None:
    from fashion_browser.demo.archive import write_demo_dataset

    remark("Measuring on drawn garments; --photos DIR uses real ones.")
    if not folder.exists():
        with progress_bar("Drawing garments") as progress:
            write_demo_dataset(folder.with_suffix(".part"), _DRAWN_PHOTOS, progress=progress)
        folder.with_suffix(".part").rename(folder)
