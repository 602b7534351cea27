"""A run's folder, which holds all that is needed to resume it."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from pydantic import ValidationError

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.snapshot import save_snapshot
from fashion_browser.errors import TrainingError
from fashion_browser.files import atomic_write, write_atomically
from fashion_browser.jobs.child import rank
from fashion_browser.jobs.job import WORK_FOLDER, TrainingJob

_LOCK = ".lock"


def new_job(out: Path, **settings: object) -> TrainingJob:
    """`settings` are fields of TrainingJob. Nothing is written yet."""
    out = out.absolute()
    return TrainingJob.model_validate({"dataset": out / WORK_FOLDER / "dataset.npz", "out": out, **settings})


def job_file(out: Path) -> Path:
    return out / WORK_FOLDER / "job.json"


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Keeps a second window or command from training into the same folder."""
    if out.exists() and not out.is_dir():
        raise TrainingError(f"{out} is a file; name a folder for the model.")
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        try:
            if not rank():
                held.enter_context(FileLock(out / _LOCK, timeout=0))
        except Timeout as error:
            raise TrainingError(f"Another run is training into {out}; wait for it to end.") from error
        yield


def discard_work(out: Path) -> None:
    """Frees a run's disk. Its model stays, but it can no longer be resumed."""
    job_file(out).unlink(missing_ok=True)
    shutil.rmtree(out / WORK_FOLDER, ignore_errors=True)


def write_inputs(job: TrainingJob, dataset: Dataset, vectors: np.ndarray | None = None) -> TrainingJob:
    """Every write is atomic, since under torchrun each process makes the same ones."""
    save_snapshot(dataset, job.dataset)
    if vectors is None:
        return job
    path = job.dataset.with_name("vectors.npy")
    with atomic_write(path) as file:
        np.save(file, vectors, allow_pickle=False)
    return job.model_copy(update={"vectors": path})


def write_job(job: TrainingJob) -> Path:
    write_atomically(job_file(job.out), job.model_dump_json(indent=1).encode())
    return job_file(job.out)


def resumable_job(out: Path) -> TrainingJob | None:
    """The job last run in `out`, set to resume, even if the folder has moved since."""
    try:
        job = TrainingJob.model_validate_json(job_file(out).read_bytes())
    except (OSError, ValidationError):
        return None
    work = out.absolute() / WORK_FOLDER
    inputs = {"dataset": work / job.dataset.name, "vectors": job.vectors and work / job.vectors.name}
    if not all(path.exists() for path in inputs.values() if path):
        return None
    return job.model_copy(update={**inputs, "out": out.absolute(), "resume": True})
