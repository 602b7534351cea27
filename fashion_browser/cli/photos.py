"""The commands on files that needn't be in a library: `analyze`, `cutout` and `import`."""

import math
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from fashion_browser.cli import output
from fashion_browser.cli.options import (
    BoxOption,
    ForceOption,
    JsonOption,
    ModelOptions,
    SharedOptions,
    absolute_file,
    for_each_photo,
    parse_box,
    photo_paths,
)
from fashion_browser.errors import ModelError
from fashion_browser.garments import PIECE_KINDS, display_name
from fashion_browser.imaging.decode import load_for_analysis, load_photo, read_header
from fashion_browser.imaging.overlay import OVERLAY_SIDE, draw_overlay, shown_landmarks
from fashion_browser.outputs import check_output, output_file
from fashion_browser.wording import label_text

if TYPE_CHECKING:
    from fashion_browser.inference.analysis import Analysis, Piece


def analyze(
    *,
    photos: Annotated[list[Path], Argument(metavar="PHOTO...", help="Photos, or folders of them.")],
    box: BoxOption = None,
    overlay: Annotated[
        Path | None, Option(metavar="DIR", help="Save each photo here with its heatmap and landmarks.")
    ] = None,
    force: ForceOption = False,
    library: Annotated[
        Path | None, Option(metavar="DIR", help="Reuse the analyses that this library has stored.")
    ] = None,
    options: ModelOptions,
) -> None:
    """Show the landmarks, tags and colours of photos. They needn't be in a library."""
    options = replace(options, library=library)
    region = parse_box(box)
    paths = photo_paths(photos)
    overlays = _overlay_files(paths, overlay) if overlay else {}
    given = {path.resolve() for path in paths}
    for out in overlays.values():
        check_output(out, force=force, is_original=lambda path: path in given or options.in_library(path))
    model = options.open_model_for_pictures()

    def report(path: Path) -> None:
        if store:
            analysis = store.analyze(model, path, region)
        else:
            analysis = model.analyze(load_for_analysis(path, region), region)
        if out := overlays.get(path):
            with output_file(out, force=force) as draft:
                draw_overlay(load_photo(path, OVERLAY_SIDE), analysis).save(draft, compress_level=3)
        if options.as_json:
            output.print_json({"path": path} | analysis.to_json() | ({"overlay": out} if out else {}))
        else:
            _print_analysis(path, analysis, out)

    with options.open_features() if library else nullcontext() as store:
        for_each_photo(paths, report, options.as_json)


def _overlay_files(paths: list[Path], folder: Path) -> dict[Path, Path]:
    """Returns each photo's overlay file. Photos with the same name, from different folders, get numbers."""
    files, seen = {}, Counter[str]()
    for path in dict.fromkeys(paths):
        stem = path.stem[:60]
        seen[stem.casefold()] = number = seen[stem.casefold()] + 1
        files[path] = folder.resolve() / f"{stem}-overlay{f'-{number}' * (number > 1)}.png"
    return files


def _print_analysis(path: Path, analysis: "Analysis", overlay: Path | None) -> None:
    output.say(f"{path}  ({analysis.width}×{analysis.height})")
    if analysis.tagged:
        for title, tags in (("Category", analysis.categories[:3]), ("Attributes", analysis.shown_attributes)):
            if tags:
                output.say(
                    f"{title:<12}" + ", ".join(f"{label_text(tag.name)} {tag.score:.0%}" for tag in tags)
                )
    if not analysis.garment:
        output.say("This is a swatch." if analysis.swatch else "No garment found.")
    elif analysis.colours:
        output.say(
            f"{'Colours':<12}" + ", ".join(f"{c.family} {c.hex} {c.share:.0%}" for c in analysis.colours)
        )
    if analysis.unsure:
        output.say("The model is unsure; try --box round one garment.")
    if overlay:
        output.say(f"{'Overlay':<12}{overlay}")
    output.say()
    if pieces := [_piece_row(piece) for piece in analysis.pieces]:
        output.print_table(("Piece", "Score", "Box", "Category", "Colours", "Tags"), pieces)
    if marks := [(display_name(m.name), round(m.x), round(m.y)) for m in shown_landmarks(analysis)]:
        output.print_table(("Landmark", "x", "y"), marks)


def _piece_row(piece: "Piece") -> tuple[str, ...]:
    analysis = piece.analysis
    box = ",".join(f"{edge:.0f}" for edge in piece.box)
    category = label_text(analysis.categories[0].name) if analysis.tagged and analysis.categories else ""
    colours = ", ".join(dict.fromkeys(colour.family for colour in analysis.colours))
    tags = ", ".join(label_text(tag.name) for tag in analysis.shown_attributes)
    return piece.kind, f"{piece.score:.0%}", box, category, colours, tags


def cutout(
    *,
    photo: Annotated[Path, Argument(metavar="PHOTO", help="It needn't be in a library.")],
    out: Annotated[Path, Option(metavar="FILE.png", help="Where to save the cut-out.")],
    piece: Annotated[
        str | None, Option(metavar="KIND", help=f"The piece of this kind: {', '.join(PIECE_KINDS)}.")
    ] = None,
    box: Annotated[
        str | None, Option(metavar="X1,Y1,X2,Y2", help="What fills this box, in pixels of the upright photo.")
    ] = None,
    point: Annotated[str | None, Option(metavar="X,Y", help="What lies at this point.")] = None,
    figure: Annotated[bool, Option("--figure", help="The whole figure.")] = False,
    force: ForceOption = False,
    options: SharedOptions,
) -> None:
    """Save a piece as a transparent PNG, at the photo's resolution; by default the most prominent one."""
    from fashion_browser.desk.cutouts import Subject, cut_original, outline_in_file

    if piece is not None and piece.lower() not in PIECE_KINDS:
        raise BadParameter(f"choose from {', '.join(PIECE_KINDS)}.", param_hint="--piece")
    subject = Subject(piece and piece.lower(), parse_box(box), _parse_point(point), figure)
    if sum(map(bool, subject)) > 1:
        raise BadParameter("give only one of --piece, --box, --point and --figure.")
    if out.suffix.lower() != ".png":
        raise BadParameter("a cut-out is a PNG, so end its name with .png.", param_hint="--out")
    photo, out = absolute_file(photo), out.absolute()
    check_output(
        out, force=force, is_original=lambda path: path == photo.resolve() or options.in_library(path)
    )
    subject.check(*read_header(photo)[:2])
    has_segmenter = _fetch_segmenter(options.backbone_dir)
    model = options.open_model(fetch=not (has_segmenter and subject.box))
    with options.open_library(model) if options.in_library(photo) else nullcontext() as library:
        silhouette, rough = outline_in_file(photo, subject, model, library)
    image, covered = cut_original(photo, silhouette)
    with output_file(out, force=force) as draft:
        image.save(draft, compress_level=3)
    record = {"path": photo, "out": out, "box": list(covered), "rough": rough}
    output.print_result(record, f"Saved {out}  ({image.width}×{image.height})", options.as_json)


def _fetch_segmenter(backbone_dir: Path | None) -> bool:
    """Downloads Segment Anything unless it is there, and returns whether it can be used."""
    from fashion_browser.inference import sam

    try:
        if not sam.is_ready(backbone_dir):
            with output.download_bar("Segment Anything", sam.PUBLISHED.size) as progress:
                sam.download(progress, backbone_dir)
    except ModelError as error:
        output.remark(f"Without Segment Anything, outlines are rough. {error}")
        return False
    return True


def _parse_point(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        x, y = map(float, text.replace(",", " ").split())
    except ValueError:
        x = y = math.nan
    if not math.isfinite(x + y):
        raise BadParameter("give its x and then its y, such as 240,380.", param_hint="--point")
    return x, y


def import_(
    lookbook: Annotated[
        Path, Argument(metavar="FILE", help="A PDF, or an Illustrator file saved with PDF content.")
    ],
    to: Annotated[
        Path, Option(metavar="DIR", help="The folder for the pictures. Nothing in it is replaced.")
    ],
    as_json: JsonOption = False,
) -> None:
    """Save a lookbook's photos as ordinary files, and draw the pages that have none."""
    from fashion_browser.imaging.lookbooks import save_pictures

    with output.progress_bar("Reading pages") as progress:
        saved = save_pictures(lookbook, to.absolute(), progress)
    output.print_records([picture._asdict() for picture in saved], {"Page": "page", "File": "path"}, as_json)
