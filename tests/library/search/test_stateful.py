"""Any run of adding, moving, changing, deleting and searching agrees with looking at every file."""

import itertools
import os
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from fashion_browser.imaging.decode import load_photo
from fashion_browser.library.library import Library
from fashion_browser.library.query import Filters, Query
from tests.library.helpers import blotches, own_tags, paths_of, put

names = st.sampled_from([f"{folder}/{name}.bmp" for folder in ("a", "b", "b/c") for name in "xyz"])
picks = st.integers(0, 100)


def test_the_library_agrees_with_brute_force(tiny_model):
    @cache
    def vector(seed):
        return tiny_model.spaces.vectors("look", tiny_model.extract(load_photo(blotches(seed))).vector[None])[
            0
        ]

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.scratch = tempfile.TemporaryDirectory()
            self.root = Path(self.scratch.name).resolve() / "photos"
            put(self.root / "notes.txt", b"so that it never looks unplugged")
            self.library = Library(self.root.with_name("library"), tiny_model)
            self.counter = itertools.count()
            self.files = {}  # The seed of each path's picture.
            self.tags, self.touched = {}, set()  # Tags that must be there, and files new since the last scan.

        def teardown(self):
            self.library.close()
            self.scratch.cleanup()

        def pick(self, number):
            return sorted(self.files)[number % len(self.files)]

        def write(self, path, seed):
            os.utime(put(path, blotches(seed)), (1e9, 1e9 + next(self.counter)))
            self.files[path] = seed

        @rule(name=names)
        def add_or_change(self, name):
            path = self.root / name
            self.tags.pop(path, None)  # Another picture inherits nothing.
            self.write(path, next(self.counter))
            self.touched.add(path)

        @precondition(lambda self: self.files)
        @rule(source=picks, name=names)
        def copy(self, source, name):
            seed = self.files[self.pick(source)]
            self.write(self.root / name, seed)
            for path in self.files:  # Either of two copies may be taken for the one that moved.
                if self.files[path] == seed:
                    self.tags.pop(path, None)

        @precondition(lambda self: self.files)
        @rule(source=picks, name=names, scanned=st.booleans())
        def move(self, source, name, scanned):
            if scanned:
                self.index_and_search(0, "a")
            old, new = self.pick(source), self.root / name
            unique = list(self.files.values()).count(self.files[old]) == 1
            new.parent.mkdir(parents=True, exist_ok=True)
            old.replace(new)
            self.files[new] = self.files.pop(old)
            tags = self.tags.pop(old, set())
            self.tags[new] = tags if unique and old not in self.touched else set()
            self.touched |= {old, new}
            if scanned:
                self.index_and_search(0, "b")
            else:
                self.tags[new] = set()

        @precondition(lambda self: self.files)
        @rule(source=picks)
        def delete(self, source):
            path = self.pick(source)
            path.unlink()
            del self.files[path]
            self.tags.pop(path, None)

        @precondition(lambda self: self.files)
        @rule(source=picks)
        def tag(self, source):
            self.index_and_search(source, "b/c")
            path, name = self.pick(source), f"tag {next(self.counter)}"
            self.library.tags.add([self.library.photos.find(path)], name)
            self.tags.setdefault(path, set()).add(name)

        @rule()
        def restart(self):
            self.library.close()
            self.library = Library(self.library.folder, tiny_model)

        @rule(seed=picks, folder=st.sampled_from(["", "a", "b", "b/c"]))
        def index_and_search(self, seed, folder):
            assert self.library.index([self.root]).failed == []
            self.touched.clear()
            assert sorted(paths_of(self.library)) == sorted(self.files)
            assert all(tags <= own_tags(self.library, path) for path, tags in self.tags.items())

            inside = [path for path in self.files if path.is_relative_to(self.root / folder)]
            true = {path: float(vector(self.files[path]) @ vector(seed)) for path in inside}
            results = self.library.search(
                Query(blotches(seed)), Filters(folders=frozenset({self.root / folder})), 3
            )
            assert results.scores == pytest.approx(np.sort(list(true.values()))[::-1][:3], abs=2e-3)
            assert results.scores == pytest.approx(
                [true[p] for p in paths_of(self.library, results.ids)], abs=2e-3
            )

    run_state_machine_as_test(
        Machine,
        settings=settings(
            max_examples=15,
            stateful_step_count=30,
            derandomize=True,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
