"""Running a job in the trainer process."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import cast

from pydantic import ValidationError

from fashion_browser.errors import CancelledError, TrainingError
from fashion_browser.jobs.child import Child, rank
from fashion_browser.jobs.events import Epoch, Estimate, Event, Failed, Finished, Note, parse_event
from fashion_browser.jobs.failures import known_failure
from fashion_browser.jobs.folder import own_folder, write_job
from fashion_browser.jobs.job import TrainingJob
from fashion_browser.jobs.trainer import require_trainer
from fashion_browser.translation import _

_KILLED = -9
_LOG_TAIL = 4000


class Run:
    """`stop` and `kill` may be called from any thread, before or during the run.

    If this process dies, the trainer's input closes, and it stops by itself.
    """

    def __init__(self) -> None:
        self.pid: int | None = None
        self._stop = threading.Event()
        self._kill = threading.Event()

    def stop(self) -> None:
        """The trainer exports its best checkpoint and ends."""
        self._stop.set()

    def kill(self) -> None:
        """Ends it at once. Its last checkpoint stays, to resume from."""
        self._kill.set()

    def raise_if_stopping(self) -> None:
        """For the work that comes before the trainer starts."""
        if self._stop.is_set() or self._kill.is_set():
            raise CancelledError

    def train(self, job: TrainingJob, show: Callable[[Event], object]) -> Finished:
        """Blocks, handing each event to `show`. A failure of any kind is a TrainingError."""
        return cast(Finished, self._follow(job, show))

    def estimate(self, job: TrainingJob) -> Estimate:
        outcome = self._follow(job.model_copy(update={"task": "estimate"}), lambda event: None)
        if isinstance(outcome, Finished):
            raise CancelledError
        return outcome

    def _follow(self, job: TrainingJob, show: Callable[[Event], object]) -> Finished | Estimate:
        command = [*require_trainer(), str(write_job(job))]
        log = own_folder(job.out) / "trainer.log"
        outcome: Finished | Estimate | Failed | None = None
        with log.open("wb") as errors, Child(command, errors) as trainer:
            self.pid = trainer.pid
            for line in trainer.lines():
                if self._kill.is_set():
                    raise CancelledError
                if self._stop.is_set():
                    trainer.close_input()
                if line:
                    event = _parse(line)
                    outcome = event if isinstance(event, Finished | Estimate | Failed) else outcome
                    show(event)
            status = trainer.wait()
        if isinstance(outcome, Failed):
            raise TrainingError(outcome.message)
        if outcome:
            return outcome
        if status == 0 and rank():  # Only the first process reports.
            return Finished(out=job.out)
        raise TrainingError(_explain(status, log))


def _parse(line: str) -> Event:
    try:
        return parse_event(line)
    except ValidationError:  # A library printed something.
        return Note(message=line)


def _explain(status: int, log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _LOG_TAIL, 0))
        tail = file.read().decode(errors="replace")
    if sentence := known_failure(tail):
        return sentence
    if status == _KILLED:
        return _(
            "The system ended the trainer, most likely for lack of memory; close other programs and resume."
        )
    reason = _(
        "The trainer crashed; resume to try again from its last checkpoint (the details are in {log})."
    )
    return reason.format(log=log)


def log_line(event: Epoch | Note) -> str:
    if isinstance(event, Note):
        return event.message
    if event.validation is None:
        line = _("{curve}, epoch {epoch} of {epochs}: loss {loss:.4f}")
    else:
        line = _("{curve}, epoch {epoch} of {epochs}: loss {loss:.4f}, {metric} {validation:.3f}")
    return line.format_map(event.model_dump() | {"curve": _(event.curve), "metric": _(event.metric)})
