"""The trainer process: `python -m fashion_browser.training JOB.json`."""

import errno
import os
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from fashion_browser.datasets.dataset import Dataset, load_snapshot
from fashion_browser.errors import CancelledError, FashionBrowserError
from fashion_browser.jobs.job import Event, Failed, Finished, TrainingJob
from fashion_browser.jobs.run import DISK_FULL, known_failure
from fashion_browser.training.fitting import Run
from fashion_browser.translation import ENGLISH, LANGUAGE_VARIABLE, _, use_language

Task = Callable[[Dataset, Run], Event]

_printing = threading.Lock()


def training_tasks() -> dict[str, Task]:
    from fashion_browser.training.train import estimate, train

    return {"train": train, "estimate": estimate}


def serve(load_tasks: Callable[[], dict[str, Task]]) -> None:
    """Runs the job that the command line names, prints its events, and ends the process."""
    use_language(os.environ.get(LANGUAGE_VARIABLE, ENGLISH))
    job = TrainingJob.model_validate_json(Path(sys.argv[1]).read_bytes())
    run = Run(job, _print_event)
    try:
        # The imports come first: on Windows, loading a DLL can hang while a thread reads stdin.
        task = load_tasks()[job.task]
        threading.Thread(target=_stop_with_stdin, args=[run], daemon=True).start()
        outcome = task(load_snapshot(job.dataset), run)
    except CancelledError:
        outcome = Finished(out=job.out, stopped=True, has_model=False)
    except Exception as error:
        if not isinstance(error, FashionBrowserError):
            traceback.print_exc()
        outcome = Failed(message=explain(error))
    _print_event(outcome)
    # Skips the interpreter's shutdown, where a closed pipe or a library's threads could change the status.
    os._exit(1 if isinstance(outcome, Failed) else 0)


def _stop_with_stdin(run: Run) -> None:
    """Requests a stop once stdin gives a byte, or closes because the app has gone."""
    os.read(sys.stdin.fileno(), 1)  # Unbuffered: a held buffer lock would abort the exit.
    run.stop_requested.set()


def explain(error: Exception) -> str:
    """Returns a plain sentence for an error."""
    if isinstance(error, FashionBrowserError):
        return str(error)
    if sentence := known_failure(f"{type(error).__name__}: {error}"):
        return sentence
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return _(DISK_FULL)
    if isinstance(error, OSError) and error.filename:
        reason = _("Training can't use {path} ({cause}); choose another folder.")
        return reason.format(path=error.filename, cause=error.strerror)
    reason = _("The trainer crashed ({error}); its log has the details, and the run can be resumed.")
    return reason.format(error=type(error).__name__)


def _print_event(event: Event) -> None:
    # With the app gone there is nobody to tell, but the checkpoint is still worth saving.
    with _printing, suppress(OSError):
        sys.stdout.buffer.write(event.model_dump_json().encode() + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve(training_tasks)
