"""A run's folder, which holds all that is needed to resume it."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from fashion_browser.errors import TrainingError
from fashion_browser.files import write_atomically
from fashion_browser.inference.card import CARD_FILE, MODEL_FILES
from fashion_browser.jobs.child import rank
from fashion_browser.jobs.job import (
    ABLATION_FIGURES,
    ABLATION_PLOT,
    ABLATION_TABLES,
    BASELINE_FOLDER,
    WORK_FOLDER,
    TrainingJob,
)
from fashion_browser.outputs import check_output
from fashion_browser.translation import _

VECTORS_FILE = "vectors.npy"
_JOB_FILE, _DATASET_FILE = "job.json", "dataset.npz"
_LOCK = ".lock"


def own_folder(out: Path) -> Path:
    """For the job's inputs and log. Under torchrun, each process has one to itself."""
    return out / (f"{WORK_FOLDER}-{rank()}" if rank() else WORK_FOLDER)


def new_job(out: Path, **settings: object) -> TrainingJob:
    """`settings` are fields of TrainingJob. Nothing is written yet."""
    out = out.absolute()
    return TrainingJob.model_validate({"dataset": own_folder(out) / _DATASET_FILE, "out": out, **settings})


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Keeps a second window or command from training into the same folder."""
    if out.exists() and not out.is_dir():
        raise TrainingError(_("{out} is a file; name a folder for the model.").format(out=out))
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        try:
            if not rank():
                held.enter_context(FileLock(out / _LOCK, timeout=0))
                held.callback(_remove_lock, out)
        except Timeout as error:
            raise TrainingError(
                _("Another run is training into {out}; wait for it to end.").format(out=out)
            ) from error
        yield


def check_results(job: TrainingJob, *, force: bool) -> None:
    """Before a new run: it would replace the results of an earlier one, and a stopped one's checkpoints."""
    if job.task != "train":
        results = [job.out / name for name in (ABLATION_FIGURES, ABLATION_TABLES, ABLATION_PLOT)]
    else:
        folders = [job.out, job.out / BASELINE_FOLDER] if job.compare_bce else [job.out]
        results = [folder / name for folder in folders for name in (CARD_FILE, *MODEL_FILES)]
    for path in (*results, *own_folder(job.out).glob("*.safetensors")):
        check_output(path, force=force)


def discard_work(out: Path) -> None:
    """Frees a run's disk. Its model stays, but it can no longer be resumed."""
    work = own_folder(out)
    names = {path.name for path in work.glob("[!.]*")}
    if names and not names & {_JOB_FILE, _DATASET_FILE, VECTORS_FILE}:
        raise TrainingError(
            _("{work} holds files that no training run wrote; name another folder for the model.").format(
                work=work
            )
        )
    (work / _JOB_FILE).unlink(missing_ok=True)
    shutil.rmtree(work, ignore_errors=True)


def write_job(job: TrainingJob) -> Path:
    path = own_folder(job.out) / _JOB_FILE
    write_atomically(path, job.model_dump_json(indent=1).encode())
    return path


def resumable_job(out: Path) -> TrainingJob | None:
    """The unfinished job in `out`, set to resume, even if the folder has moved since."""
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
