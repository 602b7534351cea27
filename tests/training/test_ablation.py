import json
from xml.etree import ElementTree

import numpy as np
import pytest

from fashion_browser.jobs.job import LOSSES
from fashion_browser.research.studies.ablation import with_wrong_labels
from fashion_browser.training.tags import VectorSet
from tests.cli.process import run


def test_ablate_tabulates_every_loss(demo_dataset, tiny_model_dir, tmp_path):
    options = ["--model", tiny_model_dir, "--seeds", "2", "--epochs", "1", "--json"]
    outcome = run("ablate", demo_dataset.source, "--out", tmp_path, *options)
    assert outcome.code == 0, outcome.err
    results = outcome.lines[-1]["results"]

    assert results == json.loads((tmp_path / "results.json").read_bytes())["results"]
    assert [result["loss"] for result in results[:6]] == list(LOSSES)
    assert sum(result["wrong_labels"] > 0 for result in results) == 3
    assert sum(not result["landmark_pooling"] for result in results) == 1
    assert len({json.dumps(result["tuned"]) for result in results}) > 6
    mean, spread = results[0]["best"]["categories"]["f1"]
    assert f"{100 * mean:.1f} ± {100 * spread:.1f}" in (tmp_path / "results.md").read_text("utf-8")
    assert "Dress" in ElementTree.parse(tmp_path / "long-tail.svg").getroot().itertext()


def test_wrong_labels_touch_a_fifth_of_the_training_photos_only(demo_dataset):
    clean = demo_dataset.take(np.arange(20 * len(demo_dataset)) % len(demo_dataset))
    spoilt = with_wrong_labels(VectorSet(clean, None, None, None), 0.2, seed=0).dataset
    train = np.array(clean.splits) == "train"
    changed = spoilt.categories != clean.categories
    assert changed[train].mean() == pytest.approx(0.2, abs=0.03)
    assert not changed[~train].any()
    assert (spoilt.attributes.sum(axis=1) == len(clean.schema.groups)).all()
    assert (spoilt.attributes != clean.attributes).sum(axis=1)[train].mean() == pytest.approx(2.4, abs=0.2)
