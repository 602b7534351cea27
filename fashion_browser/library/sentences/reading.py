"""A search's words as they were understood: for the search itself, and for the chips that show it."""

import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from fashion_browser.library.sentences.grammar import parse
from fashion_browser.library.sentences.tokens import UNKNOWN, Token, tokenise
from fashion_browser.library.sentences.vocabulary import AND, CONTENT, ENGLISH, KIND, OR, WITH, WORDS, Entry

LONGEST_SEARCH = 500  # Characters. The text encoder reads only about half as many.


@dataclass(frozen=True)
class Phrase:
    text: str  # As typed.
    role: str  # "kind", "colour", "tag", or "words" for what goes to the text encoder alone.
    name: str  # In English, where the vocabulary has it.
    excluded: bool  # The colour and tags of an excluded garment are not: they describe it.
    garment: int  # Phrases with one number describe one piece.
    removed: str  # The whole search without this phrase,
    turned: str  # and with it excluded, or no longer so.
    entries: tuple[Entry, ...]  # One, but in "words" one a word.


@dataclass(frozen=True)
class Sentence:
    text: str
    language: str
    phrases: tuple[Phrase, ...]
    adds: bool = False  # It begins with "with".


def read_words(text: str) -> tuple[Phrase, ...]:
    """Empty for a text that is blank, or too long to search for."""
    return read_sentence(text).phrases


@lru_cache(32)
def read_sentence(typed: str) -> Sentence:
    text = " ".join(unicodedata.normalize("NFKC", typed).split())
    if not 0 < len(text) <= LONGEST_SEARCH:
        return Sentence(text, ENGLISH, ())
    language, tokens = tokenise(text)
    parse(text, tokens, language)
    runs = _runs(tokens) or [[Token(0, len(text), UNKNOWN)]]
    phrases = tuple(map(_Rewriter(text, tokens, runs).phrase, runs))
    return Sentence(text, language, phrases, adds=any(token.role == WITH for token in tokens[:1]))


@lru_cache(4096)
def kinds_named(category: str) -> tuple[str, ...]:
    """The kinds that a piece of that category may be, where the vocabulary knows its name."""
    return tuple(
        kind for phrase in read_words(category) if phrase.role == KIND for kind in phrase.entries[0].kinds
    )


def _runs(tokens: list[Token]) -> list[list[Token]]:
    """The tokens of each phrase. Plain words run on, over the glue between them: "bird on a wire"."""
    runs: list[list[Token]] = []
    for token in tokens:
        last = runs[-1][-1] if runs else None
        place = token.role, token.garment, token.negation
        if last and token.role == WORDS and place == (last.role, last.garment, last.negation):
            runs[-1].append(token)
        elif token.role in CONTENT:
            runs.append([token])
    return runs


@dataclass(frozen=True)
class _Rewriter:
    text: str
    tokens: list[Token]
    runs: list[list[Token]]

    def phrase(self, run: list[Token]) -> Phrase:
        first = run[0]
        name = " ".join(token.entry.name or self._typed([token]) for token in run)
        together = self._unit(run)
        excluded = bool(first.negation) and (first.role == KIND or together == [run])
        if first.negation:
            # The rest of "not black or white" is spelt out, each with a minus of its own.
            units = [self._unit(own) for own in self.runs if own[0].negation == first.negation]
            others = [
                self._minus(unit) for at, unit in enumerate(units) if unit not in (together, *units[:at])
            ]
            kept = [] if excluded else [self._minus([own for own in together if own is not run])]
            removed = self._replaced(*first.negation, *others, *kept)
            turned = self._replaced(*first.negation, *others, *map(self._typed, together))
        else:
            removed = self._replaced(first.start, run[-1].end)
            turned = self._replaced(together[0][0].start, together[-1][-1].end, self._minus(together))
        entries = tuple(token.entry for token in run)
        return Phrase(self._typed(run), first.role, name, excluded, first.garment, removed, turned, entries)

    def _unit(self, run: list[Token]) -> list[list[Token]]:
        """What is excluded as one: a second garment with its words, and otherwise a phrase by itself."""
        first = run[0]
        same = [
            own for own in self.runs if (own[0].garment, own[0].negation) == (first.garment, first.negation)
        ]
        if first.negation:
            return same if any(own[0].role == KIND for own in same) else [run]
        others = any(t.role == KIND and not t.negation and t.garment != first.garment for t in self.tokens)
        return same if first.role == KIND and others else [run]

    def _minus(self, runs: list[list[Token]]) -> str:
        words = " ".join(map(self._typed, runs))
        return f'-"{words}"' if len(runs) > 1 or len(runs[0]) > 1 else f"-{words}"

    def _typed(self, run: list[Token]) -> str:
        return self.text[run[0].start : run[-1].end]

    def _replaced(self, start: int, end: int, *words: str) -> str:
        """Glue that is left with nothing to join goes too."""
        before = [token for token in self.tokens if token.end <= start]
        after = [token for token in self.tokens if token.start >= end]
        head, tail = self.text[:start], self.text[end:]
        if not any(token.role in CONTENT for token in after):
            tail = ""
            while before and not (words or before[-1].role in CONTENT or before[-1].negation):
                head = self.text[: before.pop().start]
        if not any(token.role in CONTENT for token in before):
            head = ""
            while after and not words and after[0].role in (AND, OR, WITH):
                tail = self.text[after.pop(0).end :]
        return " ".join(" ".join((head, *words, tail)).split())
