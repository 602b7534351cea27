import shutil

import numpy as np
import pytest

from fashion_browser.inference.card import VectorLayout
from fashion_browser.research.benchmarks.libraries import mixed
from tests.cli.process import run


def test_mixed_vectors_are_new_and_repeatable_and_keep_what_real_ones_share():
    layout = VectorLayout(6, 2, 2)
    real = np.random.default_rng(0).random((50, layout.size))
    real[:, 1] = 2 * real[:, 0]
    real[:, layout.presence] = real[:, layout.presence].round()
    first, again = (mixed(real, layout, np.arange(6000) % 50, np.random.default_rng(1)) for _ in range(2))
    assert np.array_equal(first, again)
    assert len(np.unique(first, axis=0)) == 6000
    assert first[:, 1] == pytest.approx(2 * first[:, 0], abs=0.01)
    assert set(np.unique(first[:, layout.presence])) == {0, 1}


def test_rows_run_at_a_small_size_and_leave_the_large_library_fit_for_reuse(
    demo_dataset, tiny_model_dir, tmp_path
):
    (tmp_path / "photos").mkdir()
    for path in demo_dataset.paths[:32]:
        shutil.copy(path, tmp_path / "photos")
    rows = ["indexing", "large-photos", "window", "rescan", "search", "commands", "yolo"]
    options = ["--photos", "photos", "--work", "work", "--size", 400, "--sample", 2, "--json"]
    done = run(
        "benchmark", *rows, *options, "--model", tiny_model_dir, cwd=tmp_path, QT_QPA_PLATFORM="offscreen"
    )
    assert done.code == 0, done.err
    assert list(dict.fromkeys(line["row"] for line in done.lines)) == rows
    assert [line for line in done.lines if not line["value"] > 0] == []
    assert list(done.lines[0]) == ["row", "measure", "value", "unit", "baseline", "details"]
    assert all(isinstance(line["baseline"], str) for line in done.lines)
    recalls = [line["value"] for line in done.lines if "recall" in line["measure"]]
    assert len(recalls) >= 4
    assert min(recalls) == 1  # So small a library is searched exactly.
