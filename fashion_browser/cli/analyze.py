"""The `analyze` command."""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fashion_browser.cli import options
from fashion_browser.cli.options import open_for_pictures, photo_paths
from fashion_browser.cli.output import print_json, print_table, say
from fashion_browser.garments import display_name
from fashion_browser.imaging.decode import load_for_analysis, load_photo
from fashion_browser.imaging.overlay import OVERLAY_SIDE, draw_overlay, shown_landmarks
from fashion_browser.inference.analysis import Analysis, Piece
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.outputs import check_output, output_file
from fashion_browser.wording import label_text


def analyze(
    photos: Annotated[list[Path], Argument(metavar="PHOTO...", help="Photos, or folders of them.")],
    box: options.BoxOption = None,
    overlay: Annotated[
        Path | None, Option(metavar="DIR", help="Save each photo here with its heatmap and landmarks.")
    ] = None,
    force: options.ForceOption = False,
    library: Annotated[
        Path | None, Option(metavar="DIR", help="Reuse the analyses that this library has stored.")
    ] = None,
    model: options.ModelOption = None,
    backbone_dir: options.BackboneOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Show the landmarks, tags and colours of photos. They needn't be in a library."""
    region = options.parse_box(box)
    paths = photo_paths(photos)
    overlays = _overlay_files(paths, overlay) if overlay else {}
    given = {path.resolve() for path in paths}
    for out in overlays.values():
        check_output(
            out, force=force, is_original=lambda path: path in given or options.in_library(path, library)
        )
    opened = open_for_pictures(model, backbone_dir)

    def report(path: Path) -> None:
        if store:
            analysis = store.analyze(opened, path, region)
        else:
            analysis = opened.analyze(load_for_analysis(path, region), region)
        saved = {"overlay": overlays[path]} if overlay else {}
        if overlay:
            with output_file(overlays[path], force=force) as draft:
                draw_overlay(load_photo(path, OVERLAY_SIDE), analysis).save(draft, compress_level=3)
        if as_json:
            print_json({"path": path, **analysis.to_json(), **saved})
        else:
            _print_analysis(path, analysis, saved.get("overlay"))

    with ExitStack() as stack:
        store = stack.enter_context(FeatureStore(options.library_dir(library))) if library else None
        options.for_each_photo(paths, report, as_json)


def _overlay_files(paths: list[Path], folder: Path) -> dict[Path, Path]:
    """Returns each photo's overlay file. Photos with the same name, from different folders, get numbers."""
    files, seen = {}, Counter[str]()
    for path in dict.fromkeys(paths):
        stem = path.stem[:60]
        seen[stem.casefold()] = number = seen[stem.casefold()] + 1
        files[path] = folder.resolve() / f"{stem}-overlay{f'-{number}' * (number > 1)}.png"
    return files


def _print_analysis(path: Path, analysis: Analysis, overlay: Path | None) -> None:
    say(f"{path}  ({analysis.width}×{analysis.height})")
    if analysis.tagged:
        for title, tags in (("Category", analysis.categories[:3]), ("Attributes", analysis.tags)):
            if tags:
                say(f"{title:<12}" + ", ".join(f"{label_text(tag.name)} {tag.score:.0%}" for tag in tags))
    if not analysis.garment:
        say("This is a swatch." if analysis.swatch else "No garment found.")
    elif analysis.colours:
        say(f"{'Colours':<12}" + ", ".join(f"{c.family} {c.hex} {c.share:.0%}" for c in analysis.colours))
    if analysis.unsure:
        say("The model is unsure; try --box round one garment.")
    if overlay:
        say(f"{'Overlay':<12}{overlay}")
    say()
    if analysis.pieces:
        print_table(
            ("Piece", "Score", "Box", "Category", "Colours", "Tags"), map(_piece_row, analysis.pieces)
        )
    if marks := shown_landmarks(analysis):
        print_table(("Landmark", "x", "y"), [(display_name(m.name), round(m.x), round(m.y)) for m in marks])


def _piece_row(piece: Piece) -> tuple[str, ...]:
    analysis = piece.analysis
    category = label_text(analysis.categories[0].name) if analysis.tagged and analysis.categories else ""
    colours = ", ".join(dict.fromkeys(colour.family for colour in analysis.colours))
    box, tags = ",".join(f"{edge:.0f}" for edge in piece.box), (label_text(x.name) for x in analysis.tags)
    return piece.kind, f"{piece.score:.0%}", box, category, colours, ", ".join(tags)
