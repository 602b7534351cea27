from contextlib import nullcontext

import pytest

from fashion_browser.progress import no_progress
from fashion_browser.research.benchmarks.bench import Bench


@pytest.fixture
def bench(tiny_model, tmp_path):
    return Bench(tiny_model, tmp_path, tmp_path, (100,), 2, step=lambda name: nullcontext(no_progress))
