from collections import defaultdict

import pytest

from fashion_browser.curation.audit.reasons import explain_all
from fashion_browser.curation.audit.run import AuditRun
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.datasets.load import load_dataset
from fashion_browser.demo.folders import LABELS_FILE, write_flawed_dataset
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.library import Library
from tests.cli.process import run


@pytest.fixture(scope="module")
def flawed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flawed")
    dataset, mistakes = write_flawed_dataset(folder, 56, share=0.15, height=320)
    return folder / LABELS_FILE, dataset, mistakes


def test_every_label_is_ranked_worst_first(flawed, tiny_model_dir, tmp_path):
    sheet, dataset, mistakes = flawed
    options = ("--model", tiny_model_dir, "--library", tmp_path)
    lines = run("audit", sheet, *options, "--json").lines
    assert all({"path", "field", "given", "suggested", "score", "reason"} <= line.keys() for line in lines)
    assert [line["score"] for line in lines] == sorted((line["score"] for line in lines), reverse=True)
    categories = [(line["path"], line["given"]) for line in lines if line["field"] == "category"]
    names = [dataset.schema.categories[code] for code in dataset.categories]
    assert sorted(categories) == sorted(zip(map(str, dataset.paths), names, strict=True))

    (leak,) = [mistake for mistake in mistakes if mistake.kind == "leak"]
    (line,) = run("audit", sheet, *options, "--field", "leak", "--suspects", "--top", 1).out.splitlines()
    assert str(dataset.paths[leak.original]) in line and line.endswith("a copy of it is in the test split")


def test_reviews_edits_are_seen_only_when_asked_for(flawed, tiny_model_dir, tmp_path):
    sheet, dataset, _ = flawed
    with Library(tmp_path) as library:
        ReviewSession(load_dataset(sheet), library).edit({3: {"category": None}, 4: {"excluded": True}})
    options = ("--model", tiny_model_dir, "--library", tmp_path, "--json", "--field", "category")
    assert run("audit", sheet, *options, "--blanks").lines == []
    lines = run("audit", sheet, *options, "--edits").lines
    assert [line["path"] for line in lines if "chance" in line] == [str(dataset.paths[3])]
    assert len(lines) == len(dataset) - 1


def test_bad_input_is_one_sentence(tiny_model_dir, tmp_path):
    assert "nowhere" in run("audit", tmp_path / "nowhere", "--model", tiny_model_dir, "--json").sentence
    assert run("audit", tmp_path, "--field", "colour").code == 2


def test_the_default_model_finds_the_demos_planted_mistakes(flawed, real_model, tmp_path):
    sheet, dataset, mistakes = flawed
    with FeatureStore(tmp_path) as store:
        audit_run = AuditRun(load_dataset(sheet), real_model, store)
        audit_run.features.collect()
        audit = audit_run.audit()
    worst = {
        (found.field, path)
        for found in explain_all(audit, audit.suspects[:25])
        for path in (found.path, *found.copies)
    }
    fields = {"conflict": "duplicate", "swapped": "landmarks", "displaced": "landmarks"}
    planted = [(fields.get(mistake.kind, mistake.kind), dataset.paths[mistake.row]) for mistake in mistakes]
    assert {each for each in planted if each[0] in ("duplicate", "leak", "landmarks")} <= worst
    assert len(set(planted) & worst) >= len(planted) - 2


def test_deepfashions_own_conflicts_and_leaks_are_found(shared_data, tiny_model, tmp_path):
    dataset = load_dataset(shared_data / "deepfashion-fine")
    by_size, by_content = defaultdict(list), defaultdict(list)
    for row, path in enumerate(dataset.paths):
        by_size[path.stat().st_size].append(row)
    for row in (row for rows in by_size.values() if len(rows) > 1 for row in rows):
        by_content[dataset.paths[row].read_bytes()].append(row)
    groups = [rows for rows in by_content.values() if len(rows) > 1]
    with FeatureStore(tmp_path) as store:
        audit_run = AuditRun(dataset.take([row for rows in groups for row in rows]), tiny_model, store)
        audit_run.features.collect()
        audit = audit_run.audit()
    found = {
        (each.field, each.name, path)
        for each in explain_all(audit, audit.suspects)
        for path in (each.path, *each.copies)
    }
    for field, name, labels in (
        ("duplicate", "category", dataset.categories),
        ("leak", "split", dataset.splits),
    ):
        differing = [row for rows in groups if len({labels[row] for row in rows}) > 1 for row in rows]
        assert differing and {(field, name, dataset.paths[row]) for row in differing} <= found
