"""Whatever is done to the files, every picture has no other's work, and its own or a claim to it."""

import itertools
import tempfile
from collections import defaultdict
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from PIL import Image, ImageOps

from fashion_browser.errors import CancelledError
from fashion_browser.library.library import Library
from fashion_browser.library.records import IndexReport
from fashion_browser.library.scan.scanner import scan_folders
from tests.library.helpers import put
from tests.library.scan.pictures import dated, edited, picture, saved

DRIVES = ("disk", "stick")
drives, picks = st.sampled_from(DRIVES), st.integers(0, 50)
names = st.sampled_from([f"{folder}look{number}.bmp" for folder in ("", "best/") for number in range(5)])


def tinted(data, seed):
    """The same shapes, in colours that no other seed gives."""
    image = Image.open(BytesIO(data))
    mixture = np.random.default_rng(seed).dirichlet([0.3] * 3, 3)[::-1]
    return saved(ImageOps.invert(image).convert("RGB", tuple(np.c_[mixture, [0, 0, 0]].ravel())))


class Machine(RuleBasedStateMachine):
    model = None

    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.top = Path(self.scratch.name).resolve()
        self.counter = itertools.count()
        self.files = {}  # By path, its picture and that picture's version.
        self.data = {}  # By picture and version, its bytes.
        self.unplugged = set()
        self.steps = []  # Since the library was opened: the names of the tags and boards.
        self.given = defaultdict(set)  # By picture, names that it has ever been given.
        self.owed = defaultdict(set)  # By picture and version, names that it must have.
        self.library = Library(self.top / "library", self.model)
        for drive in DRIVES:
            put(self.top / drive / "notes.txt", b"so that it never looks unplugged")
            for number in range(3):
                self.write(self.top / drive / f"look{number}.bmp", next(self.counter), 0)
        self.library.index([self.top / drive for drive in DRIVES])
        self.listed = {}  # By id, the picture that it was when the library last looked.
        self.seen = {}  # The same, for those that have gone too.
        self.index()
        for number in range(5):
            self.tag(number, number % 2)

    def teardown(self):
        self.library.close()
        self.scratch.cleanup()

    def write(self, path, seed, version):
        """All have one date, and all but the exports one size."""
        dated(path, self.data.setdefault((seed, version), picture(seed)))
        self.files[path] = seed, version

    def at_hand(self, drive=None):
        drives = {drive or own for own in DRIVES} - self.unplugged
        return sorted(path for path in self.files if path.relative_to(self.top).parts[0] in drives)

    def pick(self, number):
        paths = self.at_hand()
        return paths[number % len(paths)] if paths else None

    def move(self, old, new):
        new.parent.mkdir(exist_ok=True)
        old.replace(new)
        self.files[new] = self.files.pop(old)

    @rule(drive=drives, name=names)
    def add_or_replace(self, drive, name):
        if drive not in self.unplugged:
            self.write(self.top / drive / name, next(self.counter), 0)

    @rule(source=picks, drive=drives, name=names)
    def rename(self, source, drive, name):
        if (path := self.pick(source)) and drive not in self.unplugged:
            self.move(path, self.top / drive / name)

    @rule(first=picks, second=picks)
    def swap(self, first, second):
        if (one := self.pick(first)) != (other := self.pick(second)):
            spare = one.with_name("spare")
            self.move(one, spare), self.move(other, one), self.move(spare, other)

    @rule(drive=drives, first=st.integers(0, 2))
    def renumber(self, drive, first):
        for number, path in enumerate(paths := self.at_hand(drive)):
            self.move(path, self.top / drive / f"spare{number}")
        for number in range(len(paths)):
            self.move(self.top / drive / f"spare{number}", self.top / drive / f"look{first + number}.bmp")

    @rule(source=picks, drive=drives, name=names)
    def copy(self, source, drive, name):
        if (path := self.pick(source)) and drive not in self.unplugged:
            self.write(self.top / drive / name, *self.files[path])

    @rule(source=picks)
    def delete(self, source):
        if path := self.pick(source):
            path.unlink()
            del self.files[path]

    @rule(source=picks)
    def edit(self, source):
        """Between two scans, so that the work that this very file had is known."""
        if path := self.pick(source):
            self.index()
            (seed, before), version = self.files[path], next(self.counter)
            had = self.work()[self.library.photos.find(path)]
            data = self.data[seed, before]  # It changes only in its last bytes.
            self.data[seed, version] = data[:-4] + version.to_bytes(4)
            self.write(path, seed, version)
            self.owed[seed, before] -= had
            self.owed[seed, version] = had
            self.index()

    @rule(source=picks, drive=drives, name=names, over_it=st.booleans())
    def add_a_look_alike(self, source, drive, name, over_it):
        """Another colourway is another picture."""
        if (path := self.pick(source)) and drive not in self.unplugged:
            seed = next(self.counter)
            self.data[seed, 0] = tinted(self.data[self.files[path][0], 0], seed)
            self.write(path if over_it else self.top / drive / name, seed, 0)

    @rule(
        source=picks,
        name=st.sampled_from(["{}-Edit.png", "exports/{}.png", "shop/final.png"]),
        how=st.sampled_from(["retouched", "cropped"]),
        keep_original=st.booleans(),
    )
    def export(self, source, name, how, keep_original):
        if path := self.pick(source):
            seed, version = self.files[path][0], next(self.counter)
            self.data[seed, version] = edited(self.data[seed, 0], how, "PNG")
            self.write(path.parent / name.format(path.stem), seed, version)
            if not keep_original:
                self.delete(self.at_hand().index(path))

    @rule(steps=st.integers(0, 30))
    def stop_a_scan(self, steps):
        """Until the next whole scan, it is unknown which picture each photo shows."""
        calls = itertools.count()

        def stop(seen):
            if next(calls) == steps:
                raise CancelledError

        catalog = self.library.data.catalog
        with suppress(CancelledError):
            scan_folders(catalog, catalog.roots(), IndexReport(), stop)
        records = self.library.photos.records(self.library.photos.ids())
        self.seen |= {
            x.id: self.files[x.path] for x in records if x.id not in self.seen and x.path in self.files
        }
        self.stopped = True

    @rule()
    def give_back_the_sure(self):
        self.index()
        if self.library.kept_aside.give_back_sure():
            self.steps.append(None)

    @rule(drive=drives)
    def unplug_or_plug_in(self, drive):
        paths = (self.top / drive, self.top / f"{drive} away")
        Path.rename(*paths[:: -1 if drive in self.unplugged else 1])
        self.unplugged ^= {drive}

    @rule(source=picks, on_board=st.booleans())
    def tag(self, source, on_board):
        """What is tagged is the picture that the window shows, though its file may have moved since."""
        if self.listed:
            photo, name = sorted(self.listed)[source % len(self.listed)], f"name {next(self.counter)}"
            if self.stopped or not self.model:  # Only analysis reads a picture before it is tagged.
                self.index()
            if photo in self.listed:
                self.library.boards.create(name, [photo]) if on_board else self.library.tags.add(
                    [photo], name
                )
                self.steps.append(name)
                self.given[self.listed[photo][0]].add(name)
                self.owed[self.listed[photo]].add(name)

    @rule()
    def undo(self):
        assert bool(self.library.history.undo()) == bool(self.steps)
        if self.steps:
            name = self.steps.pop()
            for owed in self.owed.values():
                owed.discard(name)

    @rule()
    def reopen(self):
        self.library.close()
        self.library, self.steps = Library(self.library.folder, self.model), []

    @rule()
    def index(self):
        assert self.library.index().failed == []
        records = self.library.photos.records(self.library.photos.ids())
        assert sorted(record.path for record in records if not record.offline) == self.at_hand()
        self.listed = {x.id: self.seen[x.id] if x.offline else self.files[x.path] for x in records}
        self.seen |= self.listed
        self.stopped = False

    def work(self):
        library = self.library
        work = {
            x: {tag.name for tag in tags if tag.source == "user"}
            for x, tags, _ in library.tags.each(list(self.listed))
        }
        for board in library.boards.all():
            for photo in library.boards.photos(board.id).tolist():
                work[photo].add(board.name)
        return work

    @invariant()
    def all_work_is_on_its_picture_or_waiting(self):
        if self.stopped:
            self.check_nothing_is_lost()
            return
        found = defaultdict(set)
        for photo, names in self.work().items():
            assert names <= self.given[self.listed[photo][0]]
            found[self.listed[photo][0]] |= names
        assert all(self.owed[seed, version] <= found[seed] for seed, version in self.listed.values())
        for kept in self.library.kept_aside.all():
            assert all(self.listed[x.photo][0] == self.seen[kept.former][0] for x in kept.likely if x.sure)
        self.check_nothing_is_lost()

    def check_nothing_is_lost(self):
        library = self.library
        names = {tag.name for tag in library.tags.of(library.photos.ids())}
        names |= {board.name for board in library.boards.all() if board.photos}
        names |= {name for kept in library.kept_aside.all() for name in (*kept.tags, *kept.boards)}
        assert set().union(*self.owed.values()) <= names


def run(model, examples):
    run_state_machine_as_test(
        type("Machine", (Machine,), {"model": model}),
        settings=settings(
            max_examples=examples,
            stateful_step_count=40,
            derandomize=True,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )


def test_photos_that_are_only_listed():
    run(None, 10)


def test_photos_that_are_analysed(tiny_model):
    run(tiny_model, 10)
