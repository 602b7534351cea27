"""Commands that take many photos, of which a bad one never stops the rest."""

from collections.abc import Callable, Sequence
from pathlib import Path

import typer

from fashion_browser.cli.output import print_json, remark
from fashion_browser.errors import FashionBrowserError, PhotoError
from fashion_browser.imaging.scan import find_photos


def photo_paths(given: Sequence[Path]) -> list[Path]:
    """Absolute, with each folder replaced by the photos in it."""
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
    """The command fails only if every photo does."""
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
