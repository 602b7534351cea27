"""Options and arguments that many commands share, and opening or finding what they name."""

import inspect
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer
from typer import Argument, BadParameter, Option

from fashion_browser.cli.output import download_bar, print_json, remark
from fashion_browser.errors import FashionBrowserError, LibraryError, PhotoError
from fashion_browser.files import true_path
from fashion_browser.garments import Box, label_key
from fashion_browser.locations import default_library_dir

if TYPE_CHECKING:  # These are imported late, so that a command waits only for what it uses.
    from fashion_browser.inference.model import Model
    from fashion_browser.library.features.store import FeatureStore
    from fashion_browser.library.library import Library
    from fashion_browser.library.records import Board

Command = Callable[..., None]


def expand_option_groups(command: Command) -> Command:
    """Returns the command as Typer needs it, with a parameter for each option in its groups.

    A group is a parameter whose type is a dataclass, whose fields are written as Typer's parameters are.
    `Annotated[Group, "a", "b"]` offers only those fields, in that order, and the others keep their defaults.
    """
    signature = inspect.signature(command)
    parameters, groups = [], []
    for parameter in signature.parameters.values():
        group, *names = get_args(parameter.annotation) or [parameter.annotation]
        if isinstance(group, type) and is_dataclass(group):
            fields = inspect.signature(group).parameters
            names = names or list(fields)
            groups.append((parameter.name, group, names))
            parameters += [fields[name] for name in names]
        else:
            parameters.append(parameter)

    @wraps(command)
    def expanded(**values: object) -> None:
        for parameter_name, group, names in groups:
            values[parameter_name] = group(**{name: values.pop(name) for name in names})
        command(**values)

    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    expanded.__dict__["__signature__"] = signature.replace(parameters=parameters)
    return expanded


def with_subcommands(*commands: Command) -> typer.Typer:
    """Returns a command whose sub-commands are named after these functions, less any trailing underscore."""
    parent = typer.Typer()
    for command in commands:
        parent.command(command.__name__.rstrip("_"))(expand_option_groups(command))
    return parent


BackboneOption = Annotated[
    Path | None, Option(metavar="DIR", help="A folder with SigLIP's files, to spare the download.")
]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
ForceOption = Annotated[bool, Option("--force", help="Replace what exists, unless it is a photo of yours.")]
BoxOption = Annotated[
    str | None, Option(metavar="X1,Y1,X2,Y2", help="Look only here, in pixels of the upright photo.")
]
PhotosArgument = Annotated[list[Path], Argument(metavar="PHOTO...", help="Indexed photos, or their folders.")]


@dataclass(frozen=True)
class SharedOptions:
    """The group of options that ends most commands."""

    library: Annotated[Path | None, Option(metavar="DIR", help="The library; by default your own.")] = None
    model: Annotated[
        Path | None, Option(metavar="DIR", help="A model's folder; by default the active model.")
    ] = None
    backbone_dir: BackboneOption = None
    as_json: JsonOption = False

    @property
    def library_dir(self) -> Path:
        return (self.library or default_library_dir()).absolute()

    def open_library(self, model: "Model | None" = None) -> "Library":
        """Opens an existing library. It never creates one, so that a mistyped folder is noticed."""
        from fashion_browser.library.library import Library

        if not Library.exists(self.library_dir):
            raise LibraryError(
                f"There is no library in {self.library_dir} yet; add photos with “fashion-browser index”."
            )
        return Library(self.library_dir, model)

    def open_library_with_model(self) -> "Library":
        """Opens an existing library with the model, whose backbone isn't downloaded for it."""
        return self.open_library(self.open_model(fetch=False))

    def in_library(self, path: Path) -> bool:
        """Returns whether a file is one of the library's photos, for commands that have no library open."""
        from fashion_browser.library.library import Library

        if not Library.exists(self.library_dir):
            return False
        with Library(self.library_dir) as library:
            return library.photos.find(path) is not None

    def open_features(self) -> "FeatureStore":
        from fashion_browser.library.features.store import FeatureStore

        return FeatureStore(self.library_dir)

    def open_model(self, *, fetch: bool = True) -> "Model":
        return open_model(self.model, self.backbone_dir, fetch=fetch)

    def open_model_for_pictures(self) -> "Model":
        """Does as `open_model`, but is content with the picture half of an unfinished download."""
        model = self.open_model(fetch=False)
        if not model.backbone.can_run:
            fetch_backbone(self.backbone_dir)
        return model


LibraryOptions = Annotated[SharedOptions, "library", "as_json"]
LibraryModelOptions = Annotated[SharedOptions, "library", "model", "as_json"]
ModelOptions = Annotated[SharedOptions, "model", "backbone_dir", "as_json"]


def open_model(folder: Path | None, backbone_dir: Path | None = None, *, fetch: bool = True) -> "Model":
    """Opens a model, by default the active one. With `fetch`, its backbone is downloaded if need be."""
    from fashion_browser.inference.model import Model
    from fashion_browser.inference.store import active_model_dir

    model = Model(folder or active_model_dir(), backbone_dir)
    if fetch and model.needs_download:
        fetch_backbone(backbone_dir)
    return model


def fetch_backbone(backbone_dir: Path | None) -> None:
    """Downloads SigLIP's files, unless they are there."""
    from fashion_browser.inference.siglip import weights

    if not weights.is_ready(backbone_dir):
        with download_bar("the backbone", weights.DOWNLOAD_SIZE) as progress:
            weights.download(progress, backbone_dir)


def one_of(*choices: str) -> Callable[[str | None], str | None]:
    """Returns an option's callback that accepts any of the choices, in any case, singular or plural."""
    spellings = {
        spelling: choice
        for choice in choices
        for spelling in (choice.removesuffix("s"), f"{choice}s", f"{choice}es", choice)
    }

    def check(text: str | None) -> str | None:
        if text is not None and text.strip().lower() not in spellings:
            raise BadParameter(f"choose {', '.join(choices[:-1])} or {choices[-1]}.")
        return text and spellings[text.strip().lower()]

    return check


def unknown_choice(given: str, choices: Collection[str], option: str | None = None) -> BadParameter:
    return BadParameter(f"“{given}” is none of {', '.join(choices)}.", param_hint=option)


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


def absolute_file(path: Path) -> Path:
    """Returns a file's absolute path. Links are followed in its folder's path, but not in its own name."""
    return path.parent.resolve() / path.name


def photo_paths(given: Sequence[Path]) -> list[Path]:
    """Returns absolute paths, with each folder replaced by the photos in it."""
    from fashion_browser.imaging.scan import find_photos

    paths = []
    for path in given:
        if not path.is_dir():
            paths.append(absolute_file(path))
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


def photo_ids(library: "Library", given: Sequence[Path]) -> list[int]:
    """Returns the ids of the pictures that have these paths now. An unknown path fails the whole command."""
    ids = indexed_ids(library, given)
    return indexed_ids(library, given) if library.folders.catch_up(ids) else ids


def indexed_ids(library: "Library", given: Sequence[Path]) -> list[int]:
    """Returns the ids of the pictures that had these paths, or were in these folders, when last indexed."""
    from fashion_browser.library.query import Filters

    ids = []
    for path in given:
        if path.is_dir():
            require_indexed(library, folders := frozenset({true_path(path)}))
            ids += library.photos.ids(Filters(folders=folders)).tolist()
        elif (photo := library.photos.find(absolute_file(path))) is not None:
            ids.append(photo)
        else:
            raise LibraryError(
                f"{path.absolute()} is not in the library; check its name, or index its folder."
            )
    return list(dict.fromkeys(ids))


def require_indexed(library: "Library", folders: Iterable[Path]) -> None:
    roots = [record.path for record in library.folders.roots()]
    for folder in folders:
        if not any(folder.is_relative_to(root) or root.is_relative_to(folder) for root in roots):
            raise LibraryError(f"The folder {folder} is not in the library; check its name, or index it.")


def find_board(library: "Library", name: str) -> "Board | None":
    return next((board for board in library.boards.all() if label_key(board.name) == label_key(name)), None)


def board_named(library: "Library", name: str) -> "Board":
    if board := find_board(library, name):
        return board
    raise LibraryError(f"There is no board “{name}”; “fashion-browser boards list” shows the names.")
