"""Rounds of guesses at one tag. The answers are ordinary tags and removals, so Undo covers them."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from fashion_browser.errors import LibraryError
from fashion_browser.library.records import PieceRecord, PieceRef
from fashion_browser.library.storage.database import Database
from fashion_browser.library.storage.photos.labels import Label, Labels
from fashion_browser.library.storage.work import taught
from fashion_browser.library.teaching.learner import Learner
from fashion_browser.library.teaching.vectors import Vectors
from fashion_browser.translation import _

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
