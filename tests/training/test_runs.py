import errno
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import CancelledError, TrainingError
from fashion_browser.garments import AttributeGroup, LabelSchema, Visibility
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.card import read_card
from fashion_browser.inference.learned import LearnedPhotos
from fashion_browser.inference.model import Model
from fashion_browser.jobs.job import parse_event
from fashion_browser.locations import cache_dir
from fashion_browser.training import tags
from fashion_browser.training.__main__ import explain
from fashion_browser.training.saving import export_graph
from fashion_browser.training.train import estimate, train
from tests.trainer import start_trainer


def notes(run):
    return " ".join(event.message for event in run.events if event.event == "note")


def stop_after(run, curve, epoch):
    def report(event):
        run.events.append(event)
        if event.event == "epoch" and (event.curve, event.epoch) == (curve, epoch):
            run.stop_requested.set()

    run.report = report
    return run


def without_landmarks(dataset):
    return replace(dataset, visibility=np.full_like(dataset.visibility, Visibility.UNKNOWN))


def test_the_tiny_model_has_learned(tiny_model):
    assert tiny_model.card.scores["landmark_ne_median"] < 0.08
    assert tiny_model.card.scores["category_top3"] > 0.6


@pytest.mark.parametrize(("curve", "fine_tune"), [("tags", False), ("fine-tuning", True)])
def test_a_seed_repeats_even_across_a_stop_and_another_differs(few, new_run, curve, fine_tune):
    def files(run):
        return read_card(train(few, run).out).files

    unbroken = files(new_run("unbroken", fine_tune=fine_tune))
    stopped = train(few, stop_after(new_run(fine_tune=fine_tune), curve, 1))
    assert stopped.stopped
    assert Model(stopped.out).card.files != unbroken  # The best checkpoint so far is a model.
    assert files(new_run(fine_tune=fine_tune, resume=True)) == unbroken
    assert files(new_run("other", fine_tune=fine_tune, seed=1)) != unbroken


def test_a_killed_run_resumes_from_its_last_epoch(few, new_run, tmp_path):
    with start_trainer(few, tmp_path / "model", epochs=8) as trainer:
        next(event for event in map(parse_event, trainer.stdout) if event.event == "epoch")
        trainer.kill()
    run = new_run(epochs=8, resume=True)
    Model(train(few, run).out)
    assert ("landmarks", 1) not in [
        (event.curve, event.epoch) for event in run.events if event.event == "epoch"
    ]


def test_a_stop_before_any_checkpoint_leaves_no_model(few, new_run):
    run = new_run()
    run.stop_requested.set()
    with pytest.raises(CancelledError):
        train(few, run)
    assert not (run.job.out / "card.json").exists()


def test_test_photos_are_never_read_and_bad_photos_are_named(few, new_run, tmp_path):
    (tmp_path / "broken.jpg").write_bytes(b"not a photo")
    paths = [
        tmp_path / "held out.jpg" if split == "test" else path
        for path, split in zip(few.paths, few.splits, strict=True)
    ]
    run = new_run(compare_bce=True)
    out = train(replace(few, paths=[tmp_path / "broken.jpg", *paths[1:]]), run).out
    assert "broken.jpg" in notes(run)
    assert "held out" not in notes(run)
    learned = LearnedPhotos.read(out, read_card(out)).splits(few.paths[1:])
    assert learned.tolist() == [split.replace("test", "") for split in few.splits[1:]]
    assert [read_card(folder).training.loss for folder in (out, out / "baseline")] == [
        "cost-sensitive",
        "bce",
    ]


def test_on_stored_vectors_the_base_models_head_and_terms_are_kept(few, new_run, tiny_model, tmp_path):
    shutil.copytree(tiny_model.folder, tmp_path / "base")
    card = read_card(tmp_path / "base").model_copy(update={"terms": ["Research only."]})
    (tmp_path / "base" / "card.json").write_text(card.model_dump_json(), "utf-8")
    np.save(tmp_path / "vectors.npy", [tiny_model.extract(load_photo(path)).vector for path in few.paths])
    model = Model(train(few, new_run(base_model=tmp_path / "base", vectors=tmp_path / "vectors.npy")).out)
    assert model.features_key == tiny_model.features_key
    assert model.card.terms == ["Research only."]


@pytest.mark.parametrize("fine_tune", [False, True])
def test_any_kind_of_label_may_be_missing(few, new_run, fine_tune):
    only_points = replace(
        few, schema=LabelSchema(), categories=few.categories * 0 - 1, attributes=few.attributes[:, :0]
    )
    only_tags = replace(without_landmarks(few), splits=["train"] * len(few))
    points, tags = (
        Model(train(dataset, new_run(name, fine_tune=fine_tune, epochs=1)).out).analyze(
            load_photo(few.paths[0])
        )
        for name, dataset in (("points", only_points), ("tags", only_tags))
    )
    assert (points.categories, points.attributes) == ((), ())
    assert tags.categories
    assert not any(landmark.visible for landmark in tags.landmarks)


def test_the_papers_label_sizes_train_within_a_cache_limit(demo_dataset, new_run):
    groups = tuple(
        AttributeGroup(f"group {g}", tuple(f"tag {g} {n}" for n in range(200)), False) for g in range(5)
    )
    schema, rng = LabelSchema(tuple(f"category {n}" for n in range(50)), groups), np.random.default_rng(0)
    dataset = replace(
        demo_dataset,
        schema=schema,
        categories=rng.integers(0, 50, len(demo_dataset), np.int32),
        attributes=rng.choice(np.int8([-1, 0, 1]), (len(demo_dataset), 1000), p=[0.1, 0.89, 0.01]),
    )
    run = new_run(cache_limit_gb=0.0003, epochs=1)
    analysis = Model(train(dataset, run).out).analyze(load_photo(dataset.paths[0]))
    assert len(analysis.attributes) == 1000
    assert " of the 120 examples" in notes(run)
    stored = [*(cache_dir() / "tokens").rglob("*.npz"), *run.work.glob("vectors-*")]
    assert sum(path.stat().st_size for path in stored) <= 300_000
    with pytest.raises(TrainingError, match="raise the limit"):
        train(dataset, new_run("none", cache_limit_gb=1e-6))


def test_divergence_is_explained_and_saves_nothing(few, new_run, monkeypatch):
    monkeypatch.setattr(tags, "softmax_loss", lambda *_: torch.tensor(float("nan")))
    run = new_run(epochs=1)
    with pytest.raises(TrainingError, match="diverged"):
        train(few, run)
    assert not (run.job.out / "card.json").exists()


def test_export_fails_when_the_runtimes_disagree():
    class Branching(torch.nn.Module):
        def forward(self, x):
            return (x * 2 if x.sum() > 0 else x * 3,)  # A trace keeps one branch.

    with pytest.raises(TrainingError, match="differ between ONNX Runtime and PyTorch"):
        export_graph(Branching(), [{"x": torch.ones(2)}, {"x": -torch.ones(2)}], ["y"], {})


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (MemoryError(), "out of memory"),
        (RuntimeError("CUDA out of memory"), "out of memory"),
        (OSError(errno.ENOSPC, "No space left on device"), "disk is full"),
        (KeyError("x"), "can be resumed"),
    ],
)
def test_failures_become_plain_sentences(error, words):
    assert words in explain(error)


@pytest.mark.parametrize("fine_tune", [False, True])
def test_an_estimate_grows_with_the_dataset(few, new_run, fine_tune):
    many: Dataset = few.take(np.arange(200 * len(few)) % len(few))
    small, large = (estimate(dataset, new_run(fine_tune=fine_tune)) for dataset in (few, many))
    assert 0 < small.seconds < large.seconds
    assert 0 < small.disk_bytes <= large.disk_bytes
