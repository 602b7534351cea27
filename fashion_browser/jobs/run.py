"""Runs a job in the trainer process, and manages the folder from which the run can be resumed."""

import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import cast

from filelock import FileLock, Timeout
from pydantic import ValidationError

from fashion_browser.errors import CancelledError, TrainingError
from fashion_browser.files import write_atomically
from fashion_browser.inference.card import CARD_FILE, MODEL_FILES
from fashion_browser.jobs.job import (
    ABLATION_FIGURES,
    ABLATION_PLOT,
    ABLATION_TABLES,
    BASELINE_FOLDER,
    WORK_FOLDER,
    Epoch,
    Event,
    Failed,
    Finished,
    Note,
    TrainingEstimate,
    TrainingJob,
    parse_event,
)
from fashion_browser.jobs.trainer import ChildProcess, rank, require_trainer
from fashion_browser.outputs import check_output
from fashion_browser.translation import N_, _

DISK_FULL = N_("The disk is full; free some space and resume, or lower the feature cache's limit.")
_MEMORY = N_("The trainer ran out of memory; close other programs and resume, or choose a smaller backbone.")
_PACKAGE = N_("A package that the trainer needs is missing; install the “train” extra again.")
_SIGNS = {
    DISK_FULL: ("no space left", "not enough space", "quota exceeded"),
    _MEMORY: ("memoryerror", "out of memory", "allocate memory", "bad_alloc"),
    _PACKAGE: ("modulenotfounderror", "importerror"),
}


def known_failure(text: str) -> str | None:
    """Returns a plain sentence for a library's error text, or None if it isn't a known one."""
    matching = (message for message, signs in _SIGNS.items() if any(sign in text.lower() for sign in signs))
    return next(map(_, matching), None)


VECTORS_FILE = "vectors.npy"
_JOB_FILE, _DATASET_FILE = "job.json", "dataset.npz"
_LOCK = ".lock"


def work_folder(out: Path) -> Path:
    """Returns the folder for the job's inputs and log. Under torchrun, each process has a separate one."""
    return out / (f"{WORK_FOLDER}-{rank()}" if rank() else WORK_FOLDER)


def new_job(out: Path, **settings: object) -> TrainingJob:
    """Returns a job with these fields of TrainingJob. It writes nothing."""
    out = out.absolute()
    return TrainingJob.model_validate({"dataset": work_folder(out) / _DATASET_FILE, "out": out, **settings})


@contextmanager
def locked_folder(out: Path) -> Iterator[None]:
    """Locks the folder, so that no other window or command trains into it."""
    if out.exists() and not out.is_dir():
        raise TrainingError(_("{out} is a file; name a folder for the model.", out=out))
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            if not rank():
                stack.enter_context(FileLock(out / _LOCK, timeout=0))
                stack.callback(_remove_lock, out)
        except Timeout as error:
            reason = _("Another run is training into {out}; wait for it to end.", out=out)
            raise TrainingError(reason) from error
        yield


def check_results(job: TrainingJob, *, force: bool) -> None:
    """Refuses a new run that would replace an earlier run's results or checkpoints, unless forced."""
    if job.task != "train":
        results = [job.out / name for name in (ABLATION_FIGURES, ABLATION_TABLES, ABLATION_PLOT)]
    else:
        folders = [job.out, job.out / BASELINE_FOLDER] if job.compare_bce else [job.out]
        results = [folder / name for folder in folders for name in (CARD_FILE, *MODEL_FILES)]
    for path in (*results, *work_folder(job.out).glob("*.safetensors")):
        check_output(path, force=force)


def discard_work(out: Path) -> None:
    """Deletes a run's working files. Its model stays, but it can no longer be resumed."""
    work = work_folder(out)
    names = {path.name for path in work.glob("[!.]*")}
    if names and not names & {_JOB_FILE, _DATASET_FILE, VECTORS_FILE}:
        reason = _("{work} holds files that no training run wrote; name another folder for the model.")
        raise TrainingError(reason.format(work=work))
    (work / _JOB_FILE).unlink(missing_ok=True)
    shutil.rmtree(work, ignore_errors=True)


def write_job(job: TrainingJob) -> Path:
    path = work_folder(job.out) / _JOB_FILE
    write_atomically(path, job.model_dump_json(indent=1).encode())
    return path


def resumable_job(out: Path) -> TrainingJob | None:
    """Returns the unfinished job in `out`, set to resume, even if the folder has moved."""
    work = out.absolute() / WORK_FOLDER
    with suppress(OSError, ValidationError):
        job = TrainingJob.model_validate_json((work / _JOB_FILE).read_bytes())
        inputs = {"dataset": work / job.dataset.name, "vectors": job.vectors and work / job.vectors.name}
        if all(path.exists() for path in inputs.values() if path):
            return job.model_copy(update={**inputs, "out": out.absolute(), "resume": True})
    return None


def _remove_lock(out: Path) -> None:
    with suppress(OSError):  # Windows refuses while the lock is held, and removes it on release.
        (out / _LOCK).unlink()


_KILLED = -9
_LOG_TAIL = 4000


class JobRunner:
    """Starts the trainer and relays its events. `stop` and `kill` may be called from any thread, at any time.

    If this process dies, the trainer's input closes, and it stops by itself.
    """

    def __init__(self) -> None:
        self.pid: int | None = None
        self._stop = threading.Event()
        self._kill = threading.Event()

    def stop(self) -> None:
        """Asks the trainer to export its best checkpoint and end."""
        self._stop.set()

    def kill(self) -> None:
        """Ends the trainer at once. Its last checkpoint stays, to resume from."""
        self._kill.set()

    def raise_if_stopping(self) -> None:
        """Raises CancelledError after `stop` or `kill`, for work done before the trainer starts."""
        if self._stop.is_set() or self._kill.is_set():
            raise CancelledError

    def train(self, job: TrainingJob, show: Callable[[Event], object]) -> Finished:
        """Runs the job to its end, handing each event to `show`. Any failure raises TrainingError."""
        return cast(Finished, self._follow(job, show))

    def estimate(self, job: TrainingJob) -> TrainingEstimate:
        outcome = self._follow(job.model_copy(update={"task": "estimate"}), lambda event: None)
        if isinstance(outcome, Finished):
            raise CancelledError
        return outcome

    def _follow(self, job: TrainingJob, show: Callable[[Event], object]) -> Finished | TrainingEstimate:
        command = [*require_trainer(job.task), str(write_job(job))]
        log = work_folder(job.out) / "trainer.log"
        outcome: Finished | TrainingEstimate | Failed | None = None
        with log.open("wb") as errors, ChildProcess(command, errors) as trainer:
            self.pid = trainer.pid
            for line in trainer.lines():
                if self._kill.is_set():
                    raise CancelledError
                if self._stop.is_set():
                    trainer.stdin.close()
                if line:
                    event = _parse(line)
                    outcome = event if isinstance(event, Finished | TrainingEstimate | Failed) else outcome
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
    """Returns why a trainer that reported nothing ended."""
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
