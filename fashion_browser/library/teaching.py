"""Learning a tag of a person's own from a few examples and answers, on stored vectors."""

import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fashion_browser.errors import LibraryError
from fashion_browser.garments import PARTS, PIECE_KINDS
from fashion_browser.inference.card import VectorLayout
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import unit
from fashion_browser.library.edits.history import History
from fashion_browser.library.edits.tags import Tags
from fashion_browser.library.listing.photos import Pieces
from fashion_browser.library.query import Query, Results
from fashion_browser.library.records import PieceRecord, PieceRef
from fashion_browser.library.storage.catalog import latest_revision
from fashion_browser.library.storage.database import Connection, Database, chunks
from fashion_browser.library.storage.labels import TAG, Label, Labels
from fashion_browser.library.storage.work import taught
from fashion_browser.library.storage.work.rows import Edit
from fashion_browser.library.storage.work.taught import Taught
from fashion_browser.library.stores import Stores
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _

# How much each block of a stored vector counts.
_POOLED, _GARMENT, _PART, _COLOUR, _KIND = 1.0, 0.7, 0.35, 0.15, 0.15


def weighted(layout: VectorLayout, stored: np.ndarray, kinds: np.ndarray | None = None) -> np.ndarray:
    """`kinds` are places in PIECE_KINDS, or -1 for a whole photo."""
    of_kind = (np.full(len(stored), -1) if kinds is None else kinds)[:, None] == np.arange(len(PIECE_KINDS))
    blocks = [(layout.pooled, _POOLED), (layout.garment, _GARMENT), (layout.colour, _COLOUR)]
    blocks += [(layout.part(part), _PART) for part in PARTS]
    parts = [unit(stored[:, block].astype(np.float32)) * share**0.5 for block, share in blocks]
    return np.hstack([*parts, of_kind * np.float32(_KIND**0.5)])


@dataclass(frozen=True, eq=False)
class Sample:
    """A photo's rows lie side by side, the most prominent first. With no pieces, it is its own one row."""

    wholes: np.ndarray  # Weighted vectors, one a photo.
    pieces: np.ndarray  # The same, one a row.
    owners: np.ndarray  # For each row, its photo's place in `wholes`.

    def __len__(self) -> int:
        return len(self.wholes)

    @cached_property
    def firsts(self) -> np.ndarray:
        return np.searchsorted(self.owners, np.arange(len(self)))

    @cached_property
    def mean(self) -> np.ndarray:
        return np.concatenate([self.wholes.mean(axis=0), self.pieces.mean(axis=0)])

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        return np.hstack([self.wholes[self.owners[rows]], self.pieces[rows]])

    def project(self, direction: np.ndarray) -> np.ndarray:
        """Every row's vector times the direction."""
        of_wholes, of_pieces = np.split(direction.astype(np.float32), 2)
        return (self.wholes @ of_wholes)[self.owners] + self.pieces @ of_pieces

    def best_rows(self, scores: np.ndarray) -> np.ndarray:
        """For each photo."""
        return np.lexsort((-scores, self.owners))[self.firsts]


# Of the log-odds, before any answer: how far the words move them, and the variances of what may be learned.
_WORDS, _WORDS_VARIANCE, _LOOK_VARIANCE, _BIAS_VARIANCE = 0.6, 0.3, 15.0, 4.0
# Most photos lack any one tag. So many stand for them, and together weigh as so many noes.
_UNASKED, _UNASKED_WEIGHT = 200, 2.0
_MAIN_PIECE_LEAD = 0.5
_MOST_ANSWERS = 300  # Of each side.
_CANDIDATES = 400
_NEWTON_STEPS, _REFITS = 6, 2


@dataclass(frozen=True, eq=False)
class Classifier:
    direction: np.ndarray
    bias: float

    def logits(self, sample: Sample) -> np.ndarray:
        return sample.project(self.direction) + self.bias

    def photo_logits(self, sample: Sample) -> np.ndarray:
        """A photo is as likely as its likeliest row."""
        return np.maximum.reduceat(self.logits(sample), sample.firsts)

    def __bytes__(self) -> bytes:
        return np.append(self.direction, self.bias).astype("<f4").tobytes()

    @classmethod
    def restore(cls, data: bytes) -> "Classifier":
        values = np.frombuffer(data, "<f4")
        return cls(values[:-1], float(values[-1]))


class Learner:
    """`answers` are by a photo's place in the sample, and so are `pointed`, the rows that a person meant."""

    def __init__(
        self, sample: Sample, words: np.ndarray | None, answers: dict[int, bool], pointed: dict[int, int]
    ) -> None:
        self._sample = sample
        random = np.random.default_rng(0)
        self._words = self._standardised(words)
        spread = sample.vectors(random.permutation(len(sample.owners))[:_UNASKED]) - sample.mean
        self._look_variance = _LOOK_VARIANCE / max(np.square(spread).sum(axis=1).mean(), 1e-6)
        self._unasked = np.setdiff1d(np.arange(len(sample)), list(answers))
        yes, no = ([place for place, said in answers.items() if said == side] for side in (True, False))
        sides = [random.permutation(side)[:_MOST_ANSWERS] for side in (yes, no)]
        sides.append(random.permutation(self._unasked)[:_UNASKED])
        photos, counts = np.concatenate(sides).astype(int), [len(side) for side in sides]
        # As the paper's fixed weight: one less the share of an answer's own side.
        share = (counts[0] + 1) / (counts[0] + counts[1] + 2)
        weights = np.repeat([2 * (1 - share), 2 * share, _UNASKED_WEIGHT / max(counts[2], 1)], counts)
        targets = np.repeat([1.0, 0.0, 0.0], counts)

        # A yes is about one piece, which the words suggest. A no holds for any that looks likely.
        leads = sample.project(self._words)
        leads[sample.firsts] += _MAIN_PIECE_LEAD
        meant = sample.best_rows(leads)
        meant[list(pointed)] = list(pointed.values())
        rows, cases = meant[photos], np.arange(len(photos))
        for _step in range(_REFITS):
            self._fit(rows, targets[cases], weights[cases])
            missed = np.flatnonzero((targets == 0) & ~np.isin(self.rows[photos], rows))
            rows, cases = np.append(rows, self.rows[photos[missed]]), np.append(cases, missed)
        self._fit(rows, targets[cases], weights[cases])

    def questions(self, count: int, skipped: Sequence[int] = ()) -> np.ndarray:
        """Photos whose answers would say most about the others, with no two that say the same."""
        doubts = self.chances * (1 - self.chances) + 1e-6
        photos = np.setdiff1d(self._unasked, np.array(skipped, int))
        photos = photos[np.argsort(-doubts[photos], kind="stable")[:_CANDIDATES]]
        vectors, doubts = self._centred(self.rows[photos]), doubts[photos]
        across = self._kernel(self._vectors, vectors)
        unknown = self._kernel(vectors, vectors) - across.T @ np.linalg.solve(self._noisy_kernel, across)
        chosen: list[int] = []
        for _step in range(min(count, len(photos))):
            gains = np.square(unknown) @ doubts / (np.diag(unknown) + 1 / doubts)
            gains[chosen] = -1
            chosen.append(best := int(gains.argmax()))
            unknown -= np.outer(unknown[best], unknown[best]) / (unknown[best, best] + 1 / doubts[best])
        return photos[chosen]

    def _fit(self, rows: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        """In the dual, since there are far fewer answers than a vector has numbers."""
        from scipy.special import expit

        vectors = self._vectors = self._centred(rows)
        kernel, start = self._kernel(vectors, vectors), _WORDS * vectors @ self._words
        duals = np.zeros(len(rows))
        for _step in range(_NEWTON_STEPS):
            learned = kernel @ duals
            chances = expit(start + learned)
            curvature = weights * np.maximum(chances * (1 - chances), 0.01)
            self._noisy_kernel = kernel + np.diag(1 / curvature)
            duals = np.linalg.solve(self._noisy_kernel, learned + weights * (targets - chances) / curvature)
        drift = duals @ vectors
        direction = (
            self._look_variance * drift + (_WORDS + _WORDS_VARIANCE * drift @ self._words) * self._words
        )
        self.classifier = Classifier(direction, _BIAS_VARIANCE * duals.sum() - direction @ self._sample.mean)
        logits = self.classifier.logits(self._sample)
        self.rows = self._sample.best_rows(logits)  # Each photo's likeliest,
        self.chances = expit(logits[self.rows])  # and how likely that is.

    def _kernel(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        by_words = np.outer(first @ self._words, second @ self._words)
        return (
            self._look_variance * (first @ second.T) + _WORDS_VARIANCE * by_words + _BIAS_VARIANCE
        ).astype(float)

    def _centred(self, rows: np.ndarray) -> np.ndarray:
        return self._sample.vectors(rows) - self._sample.mean

    def _standardised(self, words: np.ndarray | None) -> np.ndarray:
        """The words as a direction along which the sample's spread is 1. The pooled block comes first."""
        direction = np.zeros((2, self._sample.wholes.shape[1]), np.float32)
        if words is not None:
            direction[:, : len(words)] = words
        return direction.ravel() / max(self._sample.project(direction.ravel()).std(), 1e-3)


class Vectors:
    def __init__(self, stores: Stores, pieces: Pieces, model: Model) -> None:
        self._stores, self.model, self._table = stores, model, pieces.table()
        self._order = np.argsort(self._table.photos, kind="stable")
        self._owners = self._table.photos[self._order]
        self.contents = stores.snapshots.analysed(stores.snapshots.current(), model)
        self.photos = np.intersect1d(self._owners, np.flatnonzero(self.contents))

    def among(self, ids: Sequence[int] | np.ndarray) -> np.ndarray:
        """Those that can be read, in order."""
        return np.intersect1d(self.photos, np.asarray(ids, np.int64))

    def read(self, photos: np.ndarray) -> Sample:
        layout, (rows, owners) = self.model.card.layout, self._rows(photos)
        wholes = self._stores.features.rows.vectors(self.model, self.contents[photos])
        pieces = weighted(layout, self._table.stored(rows), self._table.kinds[rows])
        return Sample(weighted(layout, wholes), pieces, owners)

    def pieces(self, photo: int) -> list[PieceRecord | None]:
        """One for each of its rows."""
        return self._table.records(self._rows(np.array([photo]))[0])

    def _rows(self, photos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        starts, ends = np.searchsorted(self._owners, [photos, photos + 1])
        owners = np.repeat(np.arange(len(photos)), ends - starts)
        within = np.arange(len(owners)) - np.searchsorted(owners, owners)
        return self._order[starts[owners] + within], owners


# In a larger library, a lesson holds the photos answered for, those like the examples, and so many others.
HELD = 2000
_SEARCHED_EXAMPLES = 5


class Guess(NamedTuple):
    photo: int
    piece: PieceRecord | None  # What it is about; None for a photo that has no pieces.
    chance: float


class Lesson:
    """`similar` gives the photos like an example, or like words."""

    def __init__(
        self, database: Database, vectors: Vectors, label: Label, similar: Callable[[int | str], np.ndarray]
    ) -> None:
        self._database, self._vectors, self.label = database, vectors, label
        model, random = vectors.model, np.random.default_rng(0)
        answers = self._answers()[0]
        yes, no = (vectors.among([x for x in answers if answers[x] == side]) for side in (True, False))
        reads_words = model.has_text and not model.needs_download
        if not len(vectors.photos):
            raise LibraryError(_("No photo has been analysed yet; let indexing finish first."))
        if not (len(yes) or reads_words):
            message = _("No analysed photo is tagged “{name}”; tag about five that show it first.")
            raise LibraryError(message.format(name=label.name))
        self._words = model.encode_words(label.name.replace("_", " ")) if reads_words else None
        held = [random.permutation(part)[:HELD] for part in (yes, no, vectors.photos)]
        if len(vectors.photos) > HELD:
            held += map(similar, [*held[0][:_SEARCHED_EXAMPLES].tolist(), *[label.name] * reads_words])
        self._photos = vectors.among(np.concatenate(held))
        self._sample = vectors.read(self._photos)
        self._meant: dict[tuple[int, PieceRef], int] = {}
        self.yeses = self.noes = 0

    def learn(self) -> Learner:
        """From the answers as they stand now."""
        answers, pieces = self._answers()
        places = {photo: place for place, photo in enumerate(self._photos.tolist()) if photo in answers}
        self.yeses = sum(answers[photo] for photo in places)
        self.noes = len(places) - self.yeses
        pointed = {places[x]: self._row(places[x], piece) for x, piece in pieces.items() if x in places}
        return Learner(self._sample, self._words, {places[x]: answers[x] for x in places}, pointed)

    def ask(self, count: int, skipped: Collection[int] = ()) -> list[Guess]:
        """Those whose answers would teach it most, the likeliest first."""
        learner = self.learn()
        guesses = []
        for place in learner.questions(
            count, np.flatnonzero(np.isin(self._photos, list(skipped))).tolist()
        ).tolist():
            photo, row = int(self._photos[place]), learner.rows[place] - self._sample.firsts[place]
            guesses.append(Guess(photo, self._vectors.pieces(photo)[row], float(learner.chances[place])))
        return sorted(guesses, key=lambda guess: -guess.chance)

    def _answers(self) -> tuple[dict[int, bool], dict[int, PieceRef]]:
        with self._database.reading() as connection:
            label = Labels(connection).find(self.label) or 0
            return taught.answers_on(connection, label), taught.tagged_pieces(connection, label)

    def _row(self, place: int, meant: PieceRef) -> int:
        if (place, meant) not in self._meant:
            pieces = self._vectors.pieces(int(self._photos[place]))
            fits = [
                piece.box.iou(meant.box) + (piece.kind == meant.kind) / 2 if piece else 0 for piece in pieces
            ]
            self._meant[place, meant] = int(self._sample.firsts[place] + np.argmax(fits))
        return self._meant[place, meant]


_READ_AT_ONCE = 1000
_MORE_ANSWERS = 0.2  # The share by which they may grow or shrink before a tag is learned again unasked.


class Teaching:
    def __init__(
        self,
        stores: Stores,
        pieces: Pieces,
        tags: Tags,
        history: History,
        model: Callable[[], Model],
        search: Callable[[Query], Results],
    ) -> None:
        self._stores, self._pieces, self._tags, self._history = stores, pieces, tags, history
        self._database, self._model, self._search = stores.catalog.database, model, search

    def names(self) -> list[str]:
        return [tag.name for tag in taught.taught_tags(self._database)]

    def lesson(self, name: str) -> Lesson:
        return self._lesson(self._vectors(), self._tags.label(name))

    def answer(self, name: str, answers: Sequence[tuple[Guess, bool]]) -> None:
        pieces = [guess.piece for guess, said in answers if said and guess.piece]
        self._tags.answer(name, {guess.photo: said for guess, said in answers}, pieces)

    def suggest(self, name: str, count: int, progress: Progress = no_progress) -> dict[int, float]:
        """Chances by id, likeliest first, among the photos that nobody has given it or removed it from."""
        from scipy.special import expit

        vectors, label = self._vectors(), self._tags.label(name)
        classifier = self._lesson(vectors, label).learn().classifier
        photos = np.setdiff1d(vectors.photos, list(self._answers(label)))
        batches = [logits[0] for _batch, logits in _batch_logits(vectors, photos, [classifier], progress)]
        logits = np.concatenate([np.zeros(0), *batches])
        best = np.argsort(-logits, kind="stable")[:count]
        return dict(zip(photos[best].tolist(), expit(logits[best]).tolist(), strict=True))

    def teach(self, name: str) -> None:
        """From the next `update` on it is predicted, as the answers so far have taught it."""
        label = self._tags.label(name)
        if label.kind != TAG:
            message = _(
                "“{name}” is a category or an attribute, which the model predicts; choose another name."
            )
            raise LibraryError(message.format(name=label.name))
        if not any(self._answers(label).values()):
            raise LibraryError(
                _("No photo is tagged “{name}”; tag about five that show it first.").format(name=name)
            )

        def plan(connection: Connection) -> Edit:
            return {"taught_tags": {(Labels(connection).id(label),): (latest_revision(connection)[0],)}}

        self._history.edit(_("Teach “{name}”").format(name=label.name), plan)

    def forget(self, name: str) -> None:
        """It is predicted no more. The photos that a person tagged keep it."""
        label = self._tags.label(name)
        self._history.edit(
            _("Stop predicting “{name}”").format(name=label.name),
            lambda connection: {"taught_tags": {(Labels(connection).find(label),): None}},
        )

    def is_outdated(self) -> bool:
        return any(tag.key != self._key(tag) for tag in taught.taught_tags(self._database))

    def update(self, progress: Progress = no_progress) -> None:
        """Learns the tags that need it, and guesses for the photos that need it. Indexing ends with this."""
        if not (tags := taught.taught_tags(self._database)):
            return
        vectors = self._vectors()
        learned = {
            tag.label: tag.weights for tag in (self._learned(vectors, tag) for tag in tags) if tag.weights
        }
        key = zlib.crc32(b"".join(b"%d%b" % pair for pair in learned.items())) + 1
        photos = vectors.among(taught.not_guessed(self._database, key))
        labels, classifiers = np.array(list(learned), int), list(map(Classifier.restore, learned.values()))
        for batch, logits in _batch_logits(vectors, photos, classifiers, progress):
            guesses = {
                photo: (int(vectors.contents[photo]), labels[own > 0].tolist())
                for photo, own in zip(batch.tolist(), logits.T, strict=True)
            }
            with self._stores.catalog.changing() as change:
                taught.save_guesses(change, key, guesses)

    def _learned(self, vectors: Vectors, tag: Taught) -> Taught:
        label = Label(TAG, tag.name)
        answers = self._answers(label)
        usable = vectors.among(list(answers)).tolist()
        before = tag.answers or 0
        if tag.key != self._key(tag) or abs(len(usable) - before) > _MORE_ANSWERS * before:
            weights = None
            if any(answers[photo] for photo in usable):
                weights = bytes(self._lesson(vectors, label).learn().classifier)
            tag = tag._replace(key=self._key(tag), answers=len(usable), weights=weights)
            taught.save_classifier(self._database, tag)
        return tag

    def _lesson(self, vectors: Vectors, label: Label) -> Lesson:
        def similar(example: int | str) -> np.ndarray:
            return self._search(Query(words=example) if isinstance(example, str) else Query(example)).ids

        return Lesson(self._database, vectors, label, similar)

    def _vectors(self) -> Vectors:
        return Vectors(self._stores, self._pieces, self._model())

    def _answers(self, label: Label) -> dict[int, bool]:
        with self._database.reading() as connection:
            return taught.answers_on(connection, Labels(connection).find(label) or 0)

    def _key(self, tag: Taught) -> str:
        return f"{tag.lesson} {self._model().features_key} {self._model().pieces_key}"


def _batch_logits(
    vectors: Vectors, photos: np.ndarray, classifiers: list[Classifier], progress: Progress
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of photos, with their log-odds in a row for each classifier."""
    for number, batch in enumerate(chunks(photos, _READ_AT_ONCE)):
        progress(number * _READ_AT_ONCE, len(photos))
        sample = vectors.read(batch)
        logits = [classifier.photo_logits(sample) for classifier in classifiers]
        yield batch, np.reshape(logits, (len(classifiers), len(batch)))
