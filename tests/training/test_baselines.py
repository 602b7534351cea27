import csv
import json

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from fashion_browser.garments import MIRRORED_LANDMARKS
from fashion_browser.research.studies.baselines import (
    PointEmbedding,
    point_patches,
    triplet_loss,
    triplet_stage,
)
from fashion_browser.training.fitting import fit
from tests.cli.process import run


def test_one_command_makes_tables_3_and_4(demo_dataset, tiny_model_dir, tmp_path):
    rows = [("image", "item")]
    for number, path in enumerate(demo_dataset.paths[:12]):
        with Image.open(path) as photo:
            ImageOps.crop(photo, 2).save(tmp_path / f"{number}.png")
        rows += [(path, f"sku{number}"), (f"{number}.png", f"SKU{number}")]
    with (tmp_path / "items.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    study = ("--study", "rivals", "--search", tmp_path / "items.csv", "--out", tmp_path / "out")
    options = ("--model", tiny_model_dir, "--backbone", "tiny", "--epochs", "2", "--json")
    outcome = run("ablate", demo_dataset.source, *study, *options)
    assert outcome.code == 0, outcome.err
    report = json.loads((tmp_path / "out" / "results.json").read_bytes())
    assert outcome.lines[-1] == {"event": "results"} | report

    tags, search = (
        {row["name"]: row["figures"] for row in report[name]["rows"]} for name in ("tags", "search")
    )
    assert list(tags) == ["FashionNet, tiny", "The paper's network, tiny", "The model “Tiny”, tiny"]
    assert "Localized Triplet, tiny" in search
    assert report["search"]["queries"] == 24
    assert all(figures["R@5"]["value"] > 0.5 for figures in search.values())  # Chance is 0.22.
    tried = [line["message"] for line in outcome.lines if "learning rate" in line.get("message", "")]
    assert len(tried) == 4 * 3

    scores = run("evaluate", demo_dataset.source, "--model", tiny_model_dir, "--json").lines[-1]["scores"]
    last = tags["The model “Tiny”, tiny"]
    assert last["category top-3"]["value"] == pytest.approx(scores["category_top3"], abs=1e-4)
    assert last["landmark NE, median"]["value"] == pytest.approx(scores["landmark_ne_median"], abs=1e-4)
    assert f"{100 * scores['category_top3']:.1f}" in (tmp_path / "out" / "results.md").read_text("utf-8")


def test_a_triplet_costs_only_while_a_negative_is_within_the_margin():
    assert triplet_loss(torch.eye(3), torch.eye(3)) == 0
    assert triplet_loss(torch.eye(3), torch.ones(3, 3)) == pytest.approx(0.2)


def test_localized_triplets_learn_what_mirrored_points_share(new_run):
    """Eight channels tell the item at each point, and eight louder ones are noise."""
    torch.manual_seed(0)
    cloth = torch.randn(200, 1, 4, 2, 8).expand(-1, 2, -1, -1, -1).clone()
    cloth[:, 1] = cloth[:, 1].flip(2)
    tokens = torch.cat([cloth, 2 * torch.randn(cloth.shape)], dim=-1).flatten(0, 1)
    tokens = tokens.repeat_interleave(4, 1).repeat_interleave(8, 2)
    points = torch.tensor([[x, y] for y in (0.125, 0.375, 0.625, 0.875) for x in (0.25, 0.75)])
    assert points[list(MIRRORED_LANDMARKS), 0].tolist() == (1 - points[:, 0]).tolist()
    rows = point_patches(tokens, points.expand(400, -1, -1), torch.ones(400, 8)).numpy()
    pairs = np.arange(400).reshape(-1, 2)
    model = PointEmbedding(rows)

    def found():
        first, second = (model.describe(rows[places]) for places in pairs[150:].T)
        return ((first @ second.T).argmax(1) == torch.arange(50)).float().mean()

    before, stage = found(), triplet_stage(model, rows, pairs[:150], pairs[:0])
    stage.learning_rate = 0.05
    fit(stage, new_run())
    assert before < 0.5 < 0.9 < found()
