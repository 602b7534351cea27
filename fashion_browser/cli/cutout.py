"""The `cutout` command."""

import math
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from fashion_browser.cli import options
from fashion_browser.cli.output import print_json, progress_bar, remark, say
from fashion_browser.desk.cutouts import Subject, cut_original, outline_in_file
from fashion_browser.errors import ModelError
from fashion_browser.garments import PIECE_KINDS
from fashion_browser.imaging.decode import read_header
from fashion_browser.imaging.silhouette import Point
from fashion_browser.inference.sam import weights
from fashion_browser.library.library import Library
from fashion_browser.outputs import check_output, output_file
from fashion_browser.wording import describe_size


def cutout(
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
    force: options.ForceOption = False,
    library: options.LibraryOption = None,
    model: options.ModelOption = None,
    backbone_dir: options.BackboneOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Save a piece as a transparent PNG, at the photo's resolution; by default the most prominent one."""
    subject = Subject(_parse_kind(piece), options.parse_box(box), _parse_point(point), figure)
    if sum(map(bool, subject)) > 1:
        raise BadParameter("give only one of --piece, --box, --point and --figure.")
    if out.suffix.lower() != ".png":
        raise BadParameter("a cut-out is a PNG, so end its name with .png.", param_hint="--out")
    photo, out = photo.parent.resolve() / photo.name, out.absolute()
    check_output(
        out,
        force=force,
        is_original=lambda path: path == photo.resolve() or options.in_library(path, library),
    )
    subject.check(*read_header(photo)[:2])
    clean = _fetch_segmenter(backbone_dir)
    opened = options.open_model(model, backbone_dir, fetch=not (clean and subject.box))
    if options.in_library(photo, library):
        with Library(options.library_dir(library), opened) as holder:
            silhouette, rough = outline_in_file(photo, subject, opened, holder)
    else:
        silhouette, rough = outline_in_file(photo, subject, opened)
    image, covered = cut_original(photo, silhouette)
    with output_file(out, force=force) as draft:
        image.save(draft, compress_level=3)
    if as_json:
        print_json({"path": photo, "out": out, "box": list(covered), "rough": rough})
    else:
        say(f"Saved {out}  ({image.width}×{image.height})")


def _fetch_segmenter(backbone_dir: Path | None) -> bool:
    """Downloads Segment Anything unless it is there, and returns whether it can be used."""
    try:
        if not weights.is_ready(backbone_dir):
            title = f"Downloading Segment Anything, once ({describe_size(weights.PUBLISHED.size)})"
            with progress_bar(title, in_bytes=True) as progress:
                weights.download(progress, backbone_dir)
    except ModelError as error:
        remark(f"Without Segment Anything, outlines are rough. {error}")
        return False
    return True


def _parse_kind(text: str | None) -> str | None:
    if text is not None and text.lower() not in PIECE_KINDS:
        raise BadParameter(f"choose from {', '.join(PIECE_KINDS)}.", param_hint="--piece")
    return text and text.lower()


def _parse_point(text: str | None) -> Point | None:
    if text is None:
        return None
    try:
        x, y = map(float, text.replace(",", " ").split())
    except ValueError:
        x = y = math.nan
    if not math.isfinite(x + y):
        raise BadParameter("give its x and then its y, such as 240,380.", param_hint="--point")
    return x, y
