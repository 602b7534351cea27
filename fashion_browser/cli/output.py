"""Printing. Results go to stdout, and progress and remarks to stderr. Text is never read as markup."""

import json
import math
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from fashion_browser.progress import Progress, TimeLeft
from fashion_browser.wording import describe_duration, describe_size, photo_count

if TYPE_CHECKING:
    from fashion_browser.library.records import SkippedFile

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_NUMBER = re.compile(r"[-+−]?[\d.,]+ ?[%×]?|[-–]?")
_SECONDS_BETWEEN_LINES = 15
_reserved: list[TextIO] = []


def reserve_stdout() -> None:
    """Keeps stdout for `print_json`. Whatever a library prints there, from any thread, goes to stderr."""
    with suppress(OSError):
        original = os.dup(1)
        os.dup2(2, 1)
        _reserved.append(os.fdopen(original, "w", encoding="ascii"))


def print_json(record: Mapping[str, object]) -> None:
    """Prints one line of ASCII JSON. Paths and NumPy values are converted; NaN and infinity become null."""
    line = json.dumps(_jsonable(record), allow_nan=False)
    print(line, file=_reserved[0] if _reserved else None, flush=True)


def say(text: str = "") -> None:
    """Prints a line of the result, for people."""
    print(_printable(text), flush=True)


def remark(text: str) -> None:
    """Prints a line that isn't part of the result, on stderr."""
    print(_printable(text), file=sys.stderr, flush=True)


def print_result(record: Mapping[str, object], text: str, as_json: bool) -> None:
    """Prints a result as JSON, or as text for people."""
    if as_json:
        print_json(record)
    else:
        say(text)


def print_outcome(action: str, photos: int, as_json: bool, failed: Sequence["SkippedFile"] = ()) -> None:
    """Prints the result of doing something to many photos. The command fails if every photo did."""
    done = photos - len(failed)
    if as_json:
        print_json({"photos": done, "failed": [file.to_json() for file in failed]})
        failed = () if done else failed[:1]  # The JSON lists them, but a failure needs its one sentence.
    for file in failed:
        remark(f"{file.path}: {file.reason}")
    if failed and not done:
        sys.exit(1)
    if not as_json:
        say(f"{action}: {photo_count(done)}.")


def print_records(records: Sequence[Mapping[str, object]], columns: Mapping[str, str], as_json: bool) -> None:
    """Prints records as JSON lines, or as a table. `columns` has the field under each header."""
    if as_json:
        for record in records:
            print_json(record)
    else:
        print_table(list(columns), [[record[field] for field in columns.values()] for record in records])


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], title: str = "", floats: str = ".3f"
) -> None:
    """Prints a table, with numbers aligned right. Nothing is wrapped or cut, so paths can be copied."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [
        [_printable(format(cell, floats) if isinstance(cell, float) else str(cell)) for cell in row]
        for row in rows
    ]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, header in enumerate(headers):
        numeric = all(_NUMBER.fullmatch(row[column]) for row in cells if column < len(row))
        table.add_column(Text(_printable(header)), justify="right" if numeric else "left")
    for row in cells:
        table.add_row(*map(Text, row))
    console = Console(width=10_000)
    with console.capture() as captured:
        if title:
            console.print(Text(_printable(title), "bold"))
        console.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip() if line.strip("─") else line[: Console().width])
    print(flush=True)


@contextmanager
def progress_bar(title: str, *, in_bytes: bool = False) -> Iterator[Progress]:
    """Shows a bar on a terminal. In a log it prints a line now and then, and none for quick work."""
    time_left = TimeLeft()
    amount = describe_size if in_bytes else "{:,}".format

    def status(done: int, total: int) -> str:
        seconds = time_left.update(done, total) if total else None
        text = f"{amount(done)} of {amount(total)}" if total else amount(done)
        return f"{text}, {describe_duration(seconds)} left" if seconds else text

    if not sys.stderr.isatty():
        due = time.monotonic() + (0 if in_bytes else _SECONDS_BETWEEN_LINES)  # A download says so at once.

        def log(done: int, total: int) -> None:
            nonlocal due
            text = status(done, total)
            if done and time.monotonic() >= due:
                due = time.monotonic() + _SECONDS_BETWEEN_LINES
                remark(f"{title}: {text}")

        yield log
        return

    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[status]}", markup=False),
    )
    with bars.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task(_printable(title), total=None, status="")
        yield lambda done, total: bar.update(
            task, completed=done, total=total or None, status=status(done, total)
        )


def download_bar(name: str, size: int) -> AbstractContextManager[Progress]:
    return progress_bar(f"Downloading {name}, once ({describe_size(size)})", in_bytes=True)


@contextmanager
def stage_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Shows one progress bar after another, each named by its stage."""
    bars: dict[str, Progress] = {}
    with ExitStack() as current:

        def advance(stage: str, done: int, total: int) -> None:
            if stage not in bars:
                current.close()
                bars.clear()
                bars[stage] = current.enter_context(progress_bar(stage))
            bars[stage](done, total)

        yield advance


def _printable(text: str) -> str:
    """Replaces terminal codes and bytes that aren't text, which file names can hold."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


def _jsonable(value: object) -> object:
    if isinstance(value, Mapping):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if hasattr(value, "tolist"):
        return _jsonable(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fsdecode(value) if isinstance(value, os.PathLike | bytes) else value
