"""Runs the trainer as the app does: in a process of its own, from a job file."""

import subprocess
import sys

from fashion_browser.datasets.dataset import save_snapshot
from fashion_browser.jobs.job import WORK_FOLDER, TrainingJob, parse_event


def write_job(dataset, out, **settings):
    work = out / WORK_FOLDER
    save_snapshot(dataset, work / "dataset.npz")
    job = TrainingJob(**{"dataset": work / "dataset.npz", "out": out, "backbone": "tiny"} | settings)
    (work / "job.json").write_text(job.model_dump_json(), "utf-8")
    return work / "job.json"


def start_trainer(dataset, out, **settings):
    command = [sys.executable, "-m", "fashion_browser.training", write_job(dataset, out, **settings)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def run_trainer(dataset, out, **settings):
    """Every event that it printed."""
    with start_trainer(dataset, out, **settings) as trainer:
        return [parse_event(line) for line in trainer.stdout]
