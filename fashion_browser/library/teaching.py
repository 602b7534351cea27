"""Taught tags: learned from a few examples and answers, on stored vectors, and predicted over the library.

What lasts is the person's answers, which are ordinary tags and removals, so Undo covers them. A classifier
is a cache, and is fitted to them again under any new model.
"""

import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fashion_browser.arrays import chunks
from fashion_browser.errors import LibraryError
from fashion_browser.library.edits.history import History
from fashion_browser.library.edits.tags import Tags
from fashion_browser.library.learner import Learner, Sample, TaughtClassifier
from fashion_browser.library.listing.data import LibraryData
from fashion_browser.library.listing.photos import Pieces, PieceTable
from fashion_browser.library.query import Query, Results
from fashion_browser.library.records import PieceRecord, PieceRef
from fashion_browser.library.storage.catalog import State, latest_revision
from fashion_browser.library.storage.database import Database, Ids
from fashion_browser.library.storage.labels import TAG, Label, Labels, as_text, photos_with_keyword
from fashion_browser.library.storage.regions import restored_piece, update_shown
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _

# In a larger library, a lesson holds the photos answered for, those like the examples, and so many others.
LESSON_SIZE = 2000
_SEARCHED_EXAMPLES = 5
_READ_AT_ONCE = 1000
_MORE_ANSWERS = 0.2  # The share by which they may grow or shrink before a tag is learned again unasked.

Search = Callable[[Query], Results]


class Guess(NamedTuple):
    photo: int
    piece: PieceRecord | None  # What it is about, or None for a photo that has no pieces.
    chance: float


class _TaughtTag(NamedTuple):
    label: int
    name: str
    lesson: int  # The catalog's revision when it was last taught.
    key: str | None  # The lesson and model that its stored classifier is from.
    answers: int | None  # How many answers that was fitted to.
    weights: bytes | None  # The classifier, unless it had no example.


class _SampleReader:
    """Reads the stored vectors of the library's photos and their pieces."""

    def __init__(self, table: PieceTable) -> None:
        self._table, self.model, self.hashes = table, table.gallery.model, table.gallery.hashes
        self.photos = np.unique(table.photos)
        self._wholes = np.zeros(len(self.hashes), np.int64)
        wholes = np.flatnonzero(table.gallery.searchable["photos"])
        self._wholes[table.gallery.photo_of[wholes]] = wholes

    def readable(self, photos: Ids) -> np.ndarray:
        """Returns those of the photos that have vectors, in order."""
        return np.intersect1d(self.photos, np.asarray(photos, np.int64))

    def read(self, photos: np.ndarray) -> Sample:
        table, (rows, owners) = self._table, self._rows(photos)
        wholes = table.gallery.read(self._wholes[photos])
        return Sample.of(self.model, wholes, table.stored(rows), table.kinds[rows], owners)

    def pieces(self, photo: int) -> list[PieceRecord | None]:
        """Returns the piece of each of a photo's rows in a sample."""
        return self._table.records(self._rows(np.array([photo]))[0])

    def _rows(self, photos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        starts, ends = np.searchsorted(self._table.photos, [photos, photos + 1])
        owners = np.repeat(np.arange(len(photos)), ends - starts)
        return starts[owners] + np.arange(len(owners)) - np.searchsorted(owners, owners), owners


class Lesson:
    """Rounds of guesses at one tag."""

    def __init__(self, database: Database, reader: _SampleReader, label: Label, search: Search) -> None:
        self._database, self._reader, self.label = database, reader, label
        model, random, answers = reader.model, np.random.default_rng(0), _answers(database, label)
        yes = reader.readable([photo for photo in answers if answers[photo]])
        no = reader.readable([photo for photo in answers if not answers[photo]])
        reads_words = model.has_text and not model.needs_download
        if not len(reader.photos):
            raise LibraryError(_("No photo has been analysed yet; let indexing finish first."))
        if not (len(yes) or reads_words):
            message = _("No analysed photo is tagged “{name}”; tag about five that show it first.")
            raise LibraryError(message.format(name=label.name))
        self._words = model.encode_words(label.name.replace("_", " ")) if reads_words else None
        chosen = [random.permutation(photos)[:LESSON_SIZE] for photos in (yes, no, reader.photos)]
        if len(reader.photos) > LESSON_SIZE:
            chosen += [search(Query(example)).ids for example in chosen[0][:_SEARCHED_EXAMPLES].tolist()]
            chosen += [search(Query(words=label.name)).ids] if reads_words else []
        self._photos = reader.readable(np.concatenate(chosen))
        self._sample = reader.read(self._photos)
        self._rows: dict[tuple[int, PieceRef], int] = {}
        self.yeses = self.noes = 0

    def learn(self) -> Learner:
        """Learns from the answers as they stand now."""
        answers, pieces = _answers(self._database, self.label), _meant_pieces(self._database, self.label)
        photos = {position: photo for position, photo in enumerate(self._photos.tolist()) if photo in answers}
        by_position = {position: answers[photo] for position, photo in photos.items()}
        self.yeses = sum(by_position.values())
        self.noes = len(photos) - self.yeses
        meant = {place: self._row(place, pieces[photo]) for place, photo in photos.items() if photo in pieces}
        return Learner(self._sample, self._words, by_position, meant)

    def ask(self, count: int, skipped: Collection[int] = ()) -> list[Guess]:
        """Returns the guesses whose answers would teach it most, the likeliest first."""
        learner, guesses = self.learn(), []
        passed_over = np.flatnonzero(np.isin(self._photos, list(skipped))).tolist()
        for place in learner.questions(count, passed_over).tolist():
            photo, row = int(self._photos[place]), learner.rows[place] - self._sample.firsts[place]
            guesses.append(Guess(photo, self._reader.pieces(photo)[row], float(learner.chances[place])))
        return sorted(guesses, key=lambda guess: -guess.chance)

    def _row(self, position: int, meant: PieceRef) -> int:
        """Returns the sample's row for the piece that best fits the one that a person meant."""
        if (position, meant) not in self._rows:
            pieces = self._reader.pieces(int(self._photos[position]))
            fits = [
                piece.box.iou(meant.box) + (piece.kind == meant.kind) / 2 if piece else 0 for piece in pieces
            ]
            self._rows[position, meant] = int(self._sample.firsts[position] + np.argmax(fits))
        return self._rows[position, meant]


class Teaching:
    def __init__(
        self, data: LibraryData, pieces: Pieces, tags: Tags, history: History, search: Search
    ) -> None:
        self._data, self._database = data, data.catalog.database
        self._pieces, self._tags, self._history, self._search = pieces, tags, history, search

    def names(self) -> list[str]:
        return [tag.name for tag in self._taught()]

    def lesson(self, name: str) -> Lesson:
        return Lesson(
            self._database, _SampleReader(self._pieces.table()), self._tags.label_in_use(name), self._search
        )

    def answer(self, name: str, answers: Sequence[tuple[Guess, bool]]) -> None:
        pieces = [guess.piece for guess, right in answers if right]
        self._tags.answer(name, {guess.photo: right for guess, right in answers}, pieces)

    def suggest(self, name: str, count: int, progress: Progress = no_progress) -> dict[int, float]:
        """Returns chances by id, likeliest first, among the photos that nobody has answered for."""
        from scipy.special import expit

        reader, label = _SampleReader(self._pieces.table()), self._tags.label_in_use(name)
        classifier = Lesson(self._database, reader, label, self._search).learn().classifier
        photos = np.setdiff1d(reader.photos, list(_answers(self._database, label)))
        batches = [logits[0] for _batch, logits in _batch_logits(reader, photos, [classifier], progress)]
        logits = np.concatenate([np.zeros(0), *batches])
        best = np.argsort(-logits, kind="stable")[:count]
        return dict(zip(photos[best].tolist(), expit(logits[best]).tolist(), strict=True))

    def teach(self, name: str) -> None:
        """Has the tag predicted from the next `update` on, as the answers so far have taught it."""
        label = self._tags.label_in_use(name)
        if label.type != TAG:
            message = _(
                "“{name}” is a category or an attribute, which the model predicts; choose another name."
            )
            raise LibraryError(message.format(name=label.name))
        if not any(_answers(self._database, label).values()):
            message = _("No photo is tagged “{name}”; tag about five that show it first.", name=name)
            raise LibraryError(message)
        with self._history.editing(_("Teach “{name}”", name=label.name)) as (connection, edit):
            edit["taught_tags"] = {(Labels(connection).id(label),): (latest_revision(connection)[0],)}

    def forget(self, name: str) -> None:
        """Stops predicting the tag. The photos that a person tagged keep it."""
        label = self._tags.label_in_use(name)
        title = _("Stop predicting “{name}”", name=label.name)
        with self._history.editing(title) as (connection, edit):
            edit["taught_tags"] = {(Labels(connection).find(label),): None}

    def is_outdated(self) -> bool:
        return any(tag.key != self._key(tag) for tag in self._taught())

    def update(self, progress: Progress = no_progress) -> None:
        """Learns the tags that need it, and guesses for the photos that need it."""
        if not (tags := self._taught()):
            return
        reader = _SampleReader(self._pieces.table())
        learned = {tag.label: weights for tag in tags if (weights := self._weights(reader, tag))}
        # A photo is stamped with the classifiers that its guesses are from.
        stamp = zlib.crc32(b"".join(b"%d%b" % pair for pair in learned.items())) + 1
        sql = f"SELECT id FROM photos WHERE guess_key != ? AND state <= {State.OFFLINE}"
        photos = reader.readable(self._database.ids(sql, stamp))
        labels = np.array(list(learned), int)
        classifiers = list(map(TaughtClassifier.restore, learned.values()))
        sql = "UPDATE photos SET guessed = ?, guess_key = ? WHERE id = ? AND content = ? AND model != 0"
        for batch, logits in _batch_logits(reader, photos, classifiers, progress):
            rows = [
                (as_text(labels[by_tag > 0].tolist()), stamp, photo, int(reader.hashes[photo]))
                for photo, by_tag in zip(batch.tolist(), logits.T, strict=True)
            ]
            with self._data.catalog.changing() as change:
                change.connection.executemany(sql, rows)
                update_shown(change, batch)

    def _taught(self) -> list[_TaughtTag]:
        rows = self._database.rows(
            "SELECT label, name, lesson, key, answers, weights FROM taught_tags "
            "JOIN labels ON id = label LEFT JOIN classifiers USING (label) ORDER BY label"
        )
        return list(map(_TaughtTag._make, rows))

    def _weights(self, reader: _SampleReader, tag: _TaughtTag) -> bytes | None:
        """Returns the tag's stored classifier, after learning it again if it is out of date."""
        label = Label(TAG, tag.name)
        answers = _answers(self._database, label)
        usable, before = reader.readable(list(answers)).tolist(), tag.answers or 0
        if tag.key == self._key(tag) and abs(len(usable) - before) <= _MORE_ANSWERS * before:
            return tag.weights
        has_example = any(answers[photo] for photo in usable)
        lesson = Lesson(self._database, reader, label, self._search) if has_example else None
        weights = bytes(lesson.learn().classifier) if lesson else None
        with self._database.writing() as connection:
            row = tag.label, self._key(tag), len(usable), weights
            connection.execute("REPLACE INTO classifiers VALUES (?, ?, ?, ?)", row)
        return weights

    def _key(self, tag: _TaughtTag) -> str:
        model = self._data.required_model()
        return f"{tag.lesson} {model.tags_key} {model.pieces_key}"


def _answers(database: Database, label: Label) -> dict[int, bool]:
    """Returns the person's answers by photo. A file's keyword is a yes, unless they removed it."""
    with database.reading() as connection:
        label_id = Labels(connection).find(label) or 0
        rows = connection.run("SELECT photo, present FROM user_tags WHERE label = ?", label_id)
        answers = {photo: bool(present) for photo, present in rows}
        return dict.fromkeys(photos_with_keyword(connection, label_id), True) | answers


def _meant_pieces(database: Database, label: Label) -> dict[int, PieceRef]:
    with database.reading() as connection:
        sql = "SELECT photo, piece FROM tagged_pieces WHERE label = ?"
        rows = connection.run(sql, Labels(connection).find(label))
        return {photo: restored_piece(piece) for photo, piece in rows}


def _batch_logits(
    reader: _SampleReader, photos: np.ndarray, classifiers: list[TaughtClassifier], progress: Progress
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields batches of photos, with their log-odds in a row for each classifier."""
    for number, batch in enumerate(chunks(photos, _READ_AT_ONCE)):
        progress(number * _READ_AT_ONCE, len(photos))
        sample = reader.read(batch)
        logits = [classifier.photo_logits(sample) for classifier in classifiers]
        yield batch, np.reshape(logits, (len(classifiers), len(batch)))
