"""These tests import torch, so `packaging/run.py test` gives them a process without FAISS."""

import pytest

from fashion_browser.jobs.job import TrainingJob
from fashion_browser.training.fitting import Run


@pytest.fixture
def few(demo_dataset):
    """25 photos to train on, 5 to validate on and 5 to test on."""
    return demo_dataset.take(range(35))


@pytest.fixture
def new_run(tmp_path):
    """A run in this process, on the tiny backbone. `run.events` collects what it reports."""

    def new_run(folder="model", **settings):
        out, events = tmp_path / folder, []
        job = TrainingJob(**{"dataset": out, "out": out, "backbone": "tiny", "epochs": 2} | settings)
        run = Run(job, events.append)
        run.events = events
        return run

    return new_run
