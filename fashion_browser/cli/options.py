"""Options and arguments that many commands share, and opening what they name."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import BadParameter, Option

from fashion_browser.cli.output import print_json, progress_bar, remark
from fashion_browser.errors import FashionBrowserError, PhotoError
from fashion_browser.garments import Box
from fashion_browser.locations import default_library_dir
from fashion_browser.wording import describe_size

if TYPE_CHECKING:
    from fashion_browser.inference.model import Model

LibraryOption = Annotated[
    Path | None, Option("--library", metavar="DIR", help="The library; by default your own.")
]
ModelOption = Annotated[
    Path | None, Option("--model", metavar="DIR", help="A model's folder; by default the active model.")
]
BackboneOption = Annotated[
    Path | None,
    Option("--backbone-dir", metavar="DIR", help="A folder with SigLIP's files, to spare the download."),
]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
ForceOption = Annotated[bool, Option("--force", help="Replace what exists, unless it is a photo of yours.")]
BoxOption = Annotated[
    str | None, Option("--box", metavar="X1,Y1,X2,Y2", help="Look only here, in pixels of the upright photo.")
]


def library_dir(chosen: Path | None) -> Path:
    return (chosen or default_library_dir()).absolute()


def in_library(path: Path, chosen: Path | None = None) -> bool:
    """Whether a file is one of the library's photos, for commands that have no library open."""
    from fashion_browser.library.library import Library

    if not Library.exists(folder := library_dir(chosen)):
        return False
    with Library(folder) as library:
        return library.photos.find(path) is not None


def open_model(folder: Path | None, backbone_dir: Path | None = None, *, fetch: bool = True) -> "Model":
    """Opens a model, by default the active one. With `fetch`, its backbone is downloaded if need be."""
    from fashion_browser.inference.model import Model
    from fashion_browser.inference.store import active_model_dir

    model = Model(folder or active_model_dir(), backbone_dir)
    if fetch and model.needs_download:
        fetch_backbone(backbone_dir)
    return model


def open_for_pictures(folder: Path | None, backbone_dir: Path | None, *, fetch: bool = True) -> "Model":
    """Does as `open_model`, but is content with the picture half of an unfinished download."""
    model = open_model(folder, backbone_dir, fetch=False)
    if fetch and not model.backbone.can_run:
        fetch_backbone(backbone_dir)
    return model


def fetch_backbone(backbone_dir: Path | None = None) -> None:
    """Downloads SigLIP's files, unless they are there."""
    from fashion_browser.inference.siglip import weights

    if not weights.is_ready(backbone_dir):
        title = f"Downloading the backbone, once ({describe_size(weights.DOWNLOAD_SIZE)})"
        with progress_bar(title, in_bytes=True) as progress:
            weights.download(progress, backbone_dir)


def parse_box(text: str | None) -> Box | None:
    if text is None:
        return None
    try:
        box = Box(*map(float, text.replace(",", " ").split()))
    except (TypeError, ValueError):
        box = None
    if box is None or not (box.width > 0 and box.height > 0 and box.width + box.height < float("inf")):
        raise BadParameter(
            "give the top left corner and then the bottom right, such as 40,60,300,420.", param_hint="--box"
        )
    return box


def photo_paths(given: Sequence[Path]) -> list[Path]:
    """Returns absolute paths, with each folder replaced by the photos in it."""
    from fashion_browser.imaging.scan import find_photos

    paths = []
    for path in given:
        if not path.is_dir():
            paths.append(path.parent.resolve() / path.name)
        elif found := find_photos(path.resolve()):
            paths += found
        else:
            raise FashionBrowserError(f"The folder {path.resolve()} holds no photos; choose another.")
    return paths


def for_each_photo(paths: Sequence[Path], work: Callable[[Path], None], as_json: bool) -> None:
    """Runs `work` on each photo, and reports those that fail. The command fails only if all do."""
    failures = []
    for path in paths:
        try:
            work(path)
        except PhotoError as error:
            failures.append(f"{path}: {error}")
            if as_json:
                print_json({"path": path, "error": str(error)})
            else:
                remark(failures[-1])
    if len(failures) == len(paths):
        if as_json:
            remark(failures[0])
        raise typer.Exit(1)
