"""The `fashion-browser` command: picks a sub-command, and turns its failures into sentences."""

import glob
import importlib
import io
import keyword
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn, cast

from fashion_browser import __version__
from fashion_browser.errors import FashionBrowserError, log_exception

_PROGRAM = "fashion-browser"
_FOLDER_OPTIONS = ("--library", "--model", "--backbone-dir")
# Each command's module and summary. The module has a function of the command's name, or a Typer with
# sub-commands, and is imported only when the command runs.
COMMANDS = {
    "window": ("window", "Open the window; the same as giving no command."),
    "demo": ("window", "Try the program on an archive of drawn garments."),
    "index": ("library", "Add folders of photos to the library, or bring them up to date."),
    "import": ("photos", "Save a PDF lookbook's pictures as ordinary files."),
    "analyze": ("photos", "Show the landmarks, tags and colours of photos."),
    "search": ("search", "Find garments by photo, words, part or colour."),
    "cutout": ("photos", "Save a piece of a photo as a transparent PNG."),
    "duplicates": ("search", "List exact and near copies in the library."),
    "tags": ("tags", "List, add, remove, rename, teach and export your own tags."),
    "stars": ("tags", "Give photos 0 to 5 stars."),
    "boards": ("boards", "List, fill and export boards."),
    "compare": ("boards", "Show what sets two folders, boards or saved searches apart."),
    "publish": ("library", "Send the library's pieces, tags and thumbnails to a shared archive."),
    "locate": ("library", "Reconnect a folder that was moved."),
    "tidy": ("library", "Free the space that no photo or model needs."),
    "recover": ("library", "Restore a damaged library from its backup."),
    "train": ("train", "Train a model on labelled photos."),
    "models": ("models", "List, activate, import and export models."),
    "evaluate": ("evaluate", "Score a model on a dataset."),
    "ablate": ("research", "Compare the paper's losses on a dataset."),
    "audit": ("datasets", "Rank a dataset's labels, most suspect first."),
    "convert": ("datasets", "Write a dataset in another format."),
    "benchmark": ("research", "Measure speed, memory and disk, each beside its baseline."),
}


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    _prepare_streams()
    if "--json" in arguments and sys.stdout is sys.__stdout__:
        from fashion_browser.cli.output import reserve_stdout

        reserve_stdout()
    # Photos are analysed one a core. NumPy's own threads would take those cores, spinning between products.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # Finding them reads every package's files.
    try:
        _run(arguments)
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
    elif index := _command_index(arguments):
        _run_command(arguments[index], arguments[index + 1 :] + arguments[:index])
    elif closest := _closest_command(first):
        print(f"There is no command or folder “{first}”; did you mean “{closest}”?", file=sys.stderr)
        sys.exit(2)
    else:
        _run_command("window", arguments)


def _command_index(arguments: list[str]) -> int | None:
    """Returns where the command is in the arguments, since the shared options may come before it."""
    index = 0
    while index < len(arguments) and arguments[index].partition("=")[0] in (*_FOLDER_OPTIONS, "--json"):
        index += 2 if arguments[index] in _FOLDER_OPTIONS else 1
    return index if index < len(arguments) and arguments[index] in COMMANDS else None


def _closest_command(word: str) -> str | None:
    import difflib

    if word.startswith("-") or os.path.lexists(word) or Path(word).stem != word:
        return None
    return next(iter(difflib.get_close_matches(word.lower(), COMMANDS, cutoff=0.75)), None)


def _run_command(name: str, arguments: list[str]) -> None:
    from fashion_browser.workers import importing

    module, summary = COMMANDS[name]
    function = f"{name}_" if keyword.iskeyword(name) else name
    with importing():
        import typer

        from fashion_browser.cli.options import expand_option_groups

        target = getattr(importlib.import_module(f"fashion_browser.cli.{module}"), function)
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    if isinstance(target, typer.Typer):
        app.add_typer(target, name=name, help=summary)
        command = cast(typer.core.TyperGroup, typer.main.get_command(app)).commands[name]
    else:
        app.command()(expand_option_groups(target))
        command = typer.main.get_command(app)
    if sys.platform == "win32":
        arguments = [match for argument in arguments for match in expand_wildcards(argument)]
    command.main(arguments, prog_name=f"{_PROGRAM} {name}", help_option_names=["-h", "--help"])


def expand_wildcards(argument: str) -> list[str]:
    """Expands `~`, `*` and `?`, which Windows' shells leave to the program.

    Typer would also expand brackets, `%` and `$`, which are ordinary characters in Windows' file names.
    """
    if argument == "~" or argument.startswith(("~/", "~\\")):
        argument = str(Path(argument).expanduser())
    if "*" not in argument and "?" not in argument:
        return [argument]
    return sorted(glob.glob(argument.replace("[", "[[]"), recursive=True)) or [argument]  # noqa: PTH207


def _overview() -> str:
    commands = "\n".join(f"  {name:<12}{summary}" for name, (_module, summary) in COMMANDS.items())
    return (
        f"Usage: {_PROGRAM} [FOLDER or PHOTO]\n       {_PROGRAM} COMMAND [OPTIONS]\n\n"
        "Landmarks, tags and similar garments for an archive of fashion photos.\n\n"
        f"Commands:\n{commands}\n\n"
        f"“{_PROGRAM} COMMAND --help” lists a command's options; “--version” prints the version."
    )


def _describe(error: Exception) -> str:
    if isinstance(error, FileExistsError | NotADirectoryError) and error.filename:
        return f"{error.filename} can't be a folder, as a file is in the way; choose another name."
    if isinstance(error, OSError) and error.strerror:
        path = f"{error.filename}: " if error.filename else ""
        return f"{path}{error.strerror}; check the path, its permissions and the free space on its disk."
    return f"Something unexpected went wrong; the details are in {log_exception(error)}."


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # A windowed bundle has no console.
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
