"""Taught tags, predicted over a whole library.

What lasts is the person's answers. A classifier is a cache, fitted to them again under any new model.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from fashion_browser.errors import LibraryError
from fashion_browser.inference.model import Model
from fashion_browser.library.edits.history import History
from fashion_browser.library.edits.tags import Tags
from fashion_browser.library.listing.pieces import Pieces
from fashion_browser.library.query import Query, Results
from fashion_browser.library.storage.catalog import latest_revision
from fashion_browser.library.storage.database import Connection, chunks
from fashion_browser.library.storage.photos.labels import TAG, Label, Labels
from fashion_browser.library.storage.work import taught
from fashion_browser.library.storage.work.rows import Edit
from fashion_browser.library.storage.work.taught import Taught
from fashion_browser.library.stores import Stores
from fashion_browser.library.teaching.learner import Classifier
from fashion_browser.library.teaching.lesson import Guess, Lesson
from fashion_browser.library.teaching.vectors import Vectors
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _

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
        batches = [logits[0] for _batch, logits in _scored(vectors, photos, [classifier], progress)]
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
        for batch, logits in _scored(vectors, photos, classifiers, progress):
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


def _scored(
    vectors: Vectors, photos: np.ndarray, classifiers: list[Classifier], progress: Progress
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of photos, with their log-odds in a row for each classifier."""
    for number, batch in enumerate(chunks(photos, _READ_AT_ONCE)):
        progress(number * _READ_AT_ONCE, len(photos))
        sample = vectors.read(batch)
        logits = [classifier.photo_logits(sample) for classifier in classifiers]
        yield batch, np.reshape(logits, (len(classifiers), len(batch)))
