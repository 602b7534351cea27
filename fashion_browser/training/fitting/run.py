"""One training run's link to whoever started it: events out, a request to stop in."""

import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from fashion_browser.errors import CancelledError
from fashion_browser.jobs.events import Event, Note, Step
from fashion_browser.jobs.job import WORK_FOLDER, TrainingJob
from fashion_browser.progress import Progress, TimeLeft

_SECONDS_BETWEEN_STEPS = 0.5


class Run:
    def __init__(self, job: TrainingJob, report: Callable[[Event], None]) -> None:
        self.job = job
        self.report = report
        self.stop_requested = threading.Event()

    @property
    def work(self) -> Path:
        return self.job.out / WORK_FOLDER

    def quietly(self, seed: int) -> "Run":
        """For one of many short runs within this one: it reports nothing, and stops when this does."""
        quiet = self.within(self.job.out, seed=seed)
        quiet.report = lambda event: None
        return quiet

    def within(self, out: Path, **settings: object) -> "Run":
        """For a part of this run that has a folder and settings of its own."""
        part = Run(self.job.model_copy(update={"out": out, **settings}), self.report)
        part.stop_requested = self.stop_requested
        return part

    def note(self, message: str) -> None:
        self.report(Note(message=message))

    def progress(self, stage: str, *, stoppable: bool = True) -> Progress:
        time_left, last_report = TimeLeft(), -_SECONDS_BETWEEN_STEPS

        def step(done: int, total: int) -> None:
            nonlocal last_report
            if stoppable and self.stop_requested.is_set():
                raise CancelledError
            if done == total or time.monotonic() - last_report >= _SECONDS_BETWEEN_STEPS:
                last_report = time.monotonic()
                self.report(
                    Step(stage=stage, done=done, total=total, seconds_left=time_left.update(done, total))
                )

        return step

    def stop_with_stdin(self) -> None:
        """A line is a request to stop, and the pipe's end means that the app has gone."""

        def wait() -> None:
            os.read(sys.stdin.fileno(), 1)  # Unbuffered: a held buffer lock would abort the exit.
            self.stop_requested.set()

        threading.Thread(target=wait, daemon=True).start()
