import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fashion_browser.curation.edits.changes import Annotation, choice_key, tag_key
from fashion_browser.curation.edits.saved import dataset_key
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.datasets.dataset import save_snapshot
from fashion_browser.errors import LibraryError

CHANGES = st.sampled_from(
    [
        {"category": "Tee"},
        {"category": "Poncho"},
        {"category": None},
        {"excluded": True},
        {"excluded": False},
        {choice_key("pattern"): "floral"},
        {choice_key("pattern"): "=SUM(A1)"},
        {choice_key("pattern"): None},
        {tag_key("tags", "lace"): True},
        {tag_key("tags", "lace"): False},
        {tag_key("era: 100%", "1:1 copy"): True},
        {"box": [1, 2, 30, 40]},
        {"box": None},
        {"landmark:left_hem": [5.5, 6, 1]},
        {"landmark:left_hem": None},
    ]
)


def comparable(labels):
    attributes = {(group, name) for group, names in labels.attributes.items() for name in names}
    return labels.category, attributes, labels.box, labels.landmarks


@settings(
    derandomize=True,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.lists(
        st.one_of(st.tuples(st.integers(0, 2), CHANGES), st.sampled_from(["undo", "redo"])), max_size=12
    ),
    st.uuids(),
)
def test_any_edits_and_undos_agree_with_a_plain_model_and_survive_a_restart(clusters, library, steps, name):
    source = replace(clusters((2, 1))[0], name=f"{name} {np.random.default_rng().integers(2**60)}")
    session = ReviewSession(source, library)
    history, undone = [[Annotation.of(source, row) for row in range(3)]], []
    for step in steps:
        if step == "undo":
            assert bool(session.undo()) == (len(history) > 1)
            undone += [history.pop()] if len(history) > 1 else []
        elif step == "redo":
            assert bool(session.redo()) == bool(undone)
            history += [undone.pop()] if undone else []
        else:
            session.edit(dict([step]))
            history.append(
                [old.changed(step[1]) if row == step[0] else old for row, old in enumerate(history[-1])]
            )
            undone = []
    for each in (session, ReviewSession(source, library)):
        edited = each.edits.dataset
        for row, expected in enumerate(history[-1]):
            assert (
                comparable(each.labels(row)) == comparable(Annotation.of(edited, row)) == comparable(expected)
            )
        assert each.edits.corrected().paths == [
            path for path, now in zip(source.paths, history[-1], strict=True) if not now.excluded
        ]


def test_undo_reaches_back_past_a_restart_and_takes_new_names_with_it(clusters, library):
    source, _ = clusters((2, 1))
    ReviewSession(source, library).edit({0: {"category": "Poncho"}})
    session = ReviewSession(source, library)
    assert (session.next_undo.title, session.schema.categories[-1]) == ("Label as Poncho", "Poncho")
    session.undo()
    assert session.schema == source.schema and ReviewSession(source, library).changes == {}


def test_an_edit_survives_a_crash(clusters, library, tmp_path):
    source, _ = clusters((2, 1))
    save_snapshot(source, tmp_path / "dataset.npz")
    script = """
import os, sys
from pathlib import Path
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.datasets.dataset import load_snapshot
from fashion_browser.library.library import Library
session = ReviewSession(load_snapshot(Path(sys.argv[1])), Library(Path(sys.argv[2])))
session.edit({1: {"category": "Tee"}})
os._exit(9)
"""
    assert (
        subprocess.run([sys.executable, "-c", script, tmp_path / "dataset.npz", library.folder]).returncode
        == 9
    )
    assert ReviewSession(source, library).labels(1).category == "Tee"


def test_edits_follow_their_photos_when_the_source_loses_and_reorders_rows(clusters, library):
    source, _ = clusters((2, 2))
    ReviewSession(source, library).edit({0: {"category": "Tee"}, 3: {"category": "Cape"}})
    session = ReviewSession(source.take([3, 1, 2]), library)
    assert [session.labels(row).category for row in range(3)] == ["Cape", "Skirt", "Shorts"]


def test_edits_that_could_not_be_saved_are_saved_with_the_next(clusters, library, monkeypatch):
    source, _ = clusters((2, 1))
    session = ReviewSession(source, library)
    log_type = type(library.label_log("any"))
    append, failures = log_type.append, [LibraryError("The disk is full.")]

    def flaky(log, entry):
        if failures:
            raise failures.pop()
        return append(log, entry)

    monkeypatch.setattr(log_type, "append", flaky)
    with pytest.raises(LibraryError):
        session.edit({0: {"category": "Tee"}})
    session.edit({1: {"category": "Cape"}})
    assert ReviewSession(source, library).changes == {0: {"category": "Tee"}, 1: {"category": "Cape"}}


def test_the_first_stored_format_opens_and_a_newer_one_is_refused(clusters, library):
    source, _ = clusters((2, 1))
    log = library.label_log(dataset_key(source))
    changes, kept = {"/photos/0.jpg": {"category": "Tee"}}, {"/photos/1.jpg": "category"}
    log.append({"version": 1, "title": "Edit", "changes": changes, "kept": kept, "hit": True})
    session = ReviewSession(source, library)
    assert (session.labels(0).category, session.is_settled(1, "category"), session.decisions) == (
        "Tee",
        True,
        [True],
    )
    log.append({"version": 3})
    with pytest.raises(LibraryError, match="newer"):
        ReviewSession(source, library)
