"""Following the trainer from a terminal."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from fashion_browser.cli.output import print_json, remark, stage_bars
from fashion_browser.jobs.job import Epoch, Event, Note, Step
from fashion_browser.jobs.run import JobRunner, log_line
from fashion_browser.jobs.trainer import rank

_SECONDS_BETWEEN_STEPS = 0.5


@contextmanager
def following(as_json: bool) -> Iterator[tuple[JobRunner, Callable[[Event], None]]]:
    """A run that Ctrl+C stops in good order, and a second one at once; and a display for its events."""
    run = JobRunner()

    def stop(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        remark("Stopping, and keeping the best checkpoint; Ctrl+C again ends it at once.")
        run.stop()

    usual = signal.signal(signal.SIGINT, stop)
    try:
        with stage_bars() as progress:
            show = _Lines().show if as_json else partial(_show_to_people, progress)
            yield (
                run,
                (lambda _: None) if rank() else show,
            )  # Under torchrun, the first process speaks for all.
    finally:
        signal.signal(signal.SIGINT, usual)


def _show_to_people(progress: Callable[[str, int, int], None], event: Event) -> None:
    if isinstance(event, Step):
        progress(event.stage, event.done, event.total)
    elif isinstance(event, Epoch | Note):
        remark(log_line(event))


class _Lines:
    _due = 0.0

    def show(self, event: Event) -> None:
        if isinstance(event, Step) and 0 < event.done < event.total:
            if time.monotonic() < self._due:
                return
            self._due = time.monotonic() + _SECONDS_BETWEEN_STEPS
        print_json(event.model_dump())
