"""`fashion-browser`: picks the command, and turns its failures into sentences."""

import difflib
import importlib
import io
import itertools
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from fashion_browser import __version__
from fashion_browser.crash_log import log_exception
from fashion_browser.errors import FashionBrowserError

_PROGRAM = "fashion-browser"
# Each is a module here, with a function of the same name, or with a Typer `app` where it has sub-commands.
COMMANDS = {
    "window": "Open the window; the same as giving no command.",
    "demo": "Try the program on an archive of drawn garments.",
    "index": "Add folders of photos to the library, or bring them up to date.",
    "analyze": "Show the landmarks, tags and colours of photos.",
    "search": "Find garments by photo, words, part or colour.",
    "duplicates": "List exact and near copies in the library.",
    "tags": "List, add, remove and export your own tags.",
    "boards": "List, fill and export boards.",
    "recover": "Restore a damaged library from its backup.",
    "train": "Train a model on labelled photos.",
    "models": "List, activate, import and export models.",
    "evaluate": "Score a model on a dataset.",
    "ablate": "Compare the paper's losses on a dataset.",
    "audit": "Rank a dataset's labels, most suspect first.",
    "convert": "Write a dataset in another format.",
    "benchmark": "Measure speed, memory and disk, each beside its baseline.",
}


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    _prepare_streams()
    try:
        _run(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # Otherwise Python complains as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except FashionBrowserError as error:
        sys.exit(str(error))
    except Exception as error:
        sys.exit(_describe(error))
    sys.exit(0)


def _run(arguments: list[str]) -> None:
    first = arguments[0] if arguments else ""
    if first == "--version":
        print(f"{_PROGRAM} {__version__}")
    elif first in ("--help", "-h", "help"):
        print(_overview())
    elif first in COMMANDS:
        _run_command(first, arguments[1:])
    elif meant := _command_meant(arguments):
        print(f"Start with the command, as in: {_PROGRAM} {meant} --help", file=sys.stderr)
        sys.exit(2)
    else:
        _run_command("window", arguments)


def _command_meant(arguments: list[str]) -> str | None:
    """For a mistyped command, or one that follows its options."""
    if arguments and arguments[0].startswith("-"):
        later = itertools.pairwise(arguments)
        return next((w for before, w in later if w in COMMANDS and not before.startswith("-")), None)
    if arguments and not os.path.lexists(arguments[0]) and Path(arguments[0]).stem == arguments[0]:
        return next(iter(difflib.get_close_matches(arguments[0].lower(), COMMANDS, cutoff=0.75)), None)
    return None


def _run_command(name: str, arguments: list[str]) -> None:
    import typer

    module = importlib.import_module(f"fashion_browser.cli.{name}")
    app = typer.Typer(
        add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]}
    )
    if hasattr(module, "app"):
        app.add_typer(module.app)
        app.info.help = COMMANDS[name]
    else:
        app.command()(getattr(module, name))
    # Windows' shells leave wildcards for the program to expand, which Typer does when it reads sys.argv.
    sys.argv[1:] = arguments
    typer.main.get_command(app).main(prog_name=f"{_PROGRAM} {name}")


def _overview() -> str:
    commands = "\n".join(f"  {name:<12}{summary}" for name, summary in COMMANDS.items())
    return (
        f"Usage: {_PROGRAM} [FOLDER or PHOTO]\n       {_PROGRAM} COMMAND [OPTIONS]\n\n"
        "Landmarks, tags and similar garments for an archive of fashion photos.\n\n"
        f"Commands:\n{commands}\n\n"
        f"“{_PROGRAM} COMMAND --help” lists a command's options; “--version” prints the version."
    )


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror}; check the path, its permissions and the free space on its disk."
    return f"Something unexpected went wrong; the details are in {log_exception(error)}."


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # A windowed bundle has no console.
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
