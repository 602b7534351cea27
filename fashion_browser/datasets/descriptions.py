"""Reads the vocabulary's labels from products' titles and descriptions."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.vocabulary import CATEGORY, ENGLISH, Word, folded, inflections, rivals_of, with_broader

# Chinese and Japanese are matched a character at a time. Punctuation is kept, since it ends a phrase.
_TOKEN = re.compile(r"[\u2e80-\U0010ffff]|[^\W\u2e80-\U0010ffff]+(?:/\d)?|[.,;:!?()\n]")
_STOPS = frozenset(".;:!?()\n。；")
_GAP = "…"  # In a cue, it stands for a few words that describe the same thing.
_LONGEST_GAP = 4
_NOT_IN_A_GAP = _STOPS | {"with", "and", "at", "in", "sleeves", "legs", "pockets", "straps"}
_NEGATIONS = frozenset(
    {"no", "not", "non", "without", "sans", "pas", "sin", "ohne", "kein", "keine", "无", "不", "非", "没"}
)
_AFTER_A_NEGATION = frozenset({"a", "an", "any", "de", "带", "含", "有", "是"})
_ALTERNATIVES = frozenset({"or", "nor", "ou", "ni", "o", "oder", "或"})
_NEGATED_BY_WHAT_FOLLOWS = (("free",), ("な", "し"), ("無", "し"))
# Cloth that is only inside a garment, or under a shoe, isn't seen in its photo.
_HIDDEN_PARTS = frozenset(
    {"lining", "linings", "lined", "insoles", "soles", "gusset", "underdress", "content"}
)
# What follows these is another garment: "wear it with a leather jacket".
_STYLING = re.compile(
    r"\b(?:(?:wear|worn|pair|team|style)\w*(?: \w+){0,2} (?:with|over|under)|model wears)\b[^.]*"
)
_LANGUAGE_SAMPLE = 200

LEFT_OUT_WEIGHT = 0.5  # Descriptions leave much out, so their silence counts for half of a no.


class Reading(NamedTuple):
    """The ids of the labels that a text names."""

    category: str  # Empty where it names none.
    named: frozenset[str]  # Attributes, with the broader ones that they imply.
    denied: frozenset[str]  # Negated, or ruled out by a named one of the same choice.


class _Phrase(NamedTuple):
    parts: tuple[frozenset[str], ...]  # The spellings of each word. An empty set is a gap.
    label: Word
    near_miss: bool


class _Mention(NamedTuple):
    start: int
    end: int
    label: Word

    def overlaps(self, other: "_Mention") -> bool:
        """Returns whether the two are of one label, and share a word."""
        return self.label is other.label and other.start < self.end and self.start < other.end

    def hides(self, garment: "_Mention") -> bool:
        """Returns whether this phrase takes in a garment's name, which then names no garment.

        A "shirt collar" is no shirt and a "slip dress" no plain dress, but a "long dress" is one.
        """
        covers = self.start <= garment.start and garment.end <= self.end
        is_narrower = self.label.group == CATEGORY and self.start < garment.start
        return covers and (garment.end < self.end or is_narrower)


def read_descriptions(texts: Sequence[str]) -> list[Reading]:
    """Reads each text, in English and in the one language that finds most in them all."""
    distinct = list(dict.fromkeys(texts))
    sample = [_tokens(text) for text in distinct[:: len(distinct) // _LANGUAGE_SAMPLE + 1]]

    def words_found(language: str) -> int:
        spans = (_mentions(tokens, (language,)) for tokens in sample)
        return sum(len({word for span in text for word in range(span.start, span.end)}) for text in spans)

    language = max(vocabulary.LANGUAGES, key=words_found)
    readings = {text: _read(_tokens(text), language) for text in distinct}
    return [readings[text] for text in texts]


def with_readings(dataset: Dataset, readings: Sequence[Reading]) -> tuple[Dataset, np.ndarray]:
    """Fills in the dataset's unknown labels from each row's reading, where its schema has them by their ids.

    It also returns the weight of each attribute label in training. A row that names nothing stays unknown.
    """
    schema, categories = dataset.schema, dataset.categories.copy()
    numbers = {name: number for number, name in enumerate(schema.categories)}
    columns = {name: index for index, name in enumerate(schema.attributes) if name in vocabulary.labels()}
    read = np.full(dataset.attributes.shape, UNKNOWN, np.int8)
    left_out = np.zeros(read.shape, bool)
    readable = np.array(list(columns.values()), int)
    for row, (category, named, denied) in enumerate(readings):
        if categories[row] == UNKNOWN:
            known = (numbers[name] for name in with_broader(category) if name in numbers)
            categories[row] = next(known, UNKNOWN)
        if category or named or denied:
            left_out[row, readable] = True
            read[row, [columns[name] for name in denied if name in columns]] = 0
            read[row, [columns[name] for name in named if name in columns]] = 1
    attributes = np.where(dataset.attributes == UNKNOWN, read, dataset.attributes)
    left_out &= attributes == UNKNOWN
    attributes[left_out] = 0
    weights = np.where(left_out, np.float16(LEFT_OUT_WEIGHT), attributes != UNKNOWN)
    return replace(dataset, categories=categories, attributes=attributes), weights


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_STYLING.sub("", folded(text)))


def _read(tokens: list[str], language: str) -> Reading:
    mentions = _mentions(tokens, (ENGLISH, language))
    garments = [
        mention
        for mention in mentions
        if mention.label.group == CATEGORY and not any(other.hides(mention) for other in mentions)
    ]
    named: set[str] = set()
    negated: set[str] = set()
    negated_until = None
    for mention in mentions:
        if mention.label.group == CATEGORY or _is_hidden_cloth(tokens, mention):
            continue
        if _is_negated(tokens, mention, negated_until):
            negated.add(mention.label.id)
            negated_until = mention.end
        else:
            named.update(with_broader(mention.label.id))
    denied = (negated | rivals_of(named)) - named
    return Reading(_category(garments, language), frozenset(named), frozenset(denied))


def _category(garments: list[_Mention], language: str) -> str:
    """Returns the head of the first name: a "t-shirt dress" is a dress, and a "robe chemise" too."""
    if not garments:
        return ""
    head = garments[0]
    for following in garments[1:]:
        if following.start > head.end or language in vocabulary.NOUN_FIRST:
            break
        # "Bomber jacket" and "camisole top" only repeat the broader word.
        if following.label.id not in (*with_broader(head.label.id), "Top"):
            head = following
    return head.label.id


def _is_hidden_cloth(tokens: list[str], mention: _Mention) -> bool:
    is_lining = tokens[: mention.start][-2:] in (["lined", "with"], ["lined", "in"])
    is_hidden = is_lining or not _HIDDEN_PARTS.isdisjoint(tokens[mention.end : mention.end + 1])
    return mention.label.group == "fabric" and is_hidden


def _is_negated(tokens: list[str], mention: _Mention, negated_until: int | None) -> bool:
    before = mention.start - 1
    while before >= 0 and tokens[before] in _AFTER_A_NEGATION:
        before -= 1
    word = tokens[before] if before >= 0 else ""
    if word in _NEGATIONS or (word in _ALTERNATIVES and negated_until == before):
        return True
    return any(tuple(tokens[mention.end :][: len(words)]) == words for words in _NEGATED_BY_WHAT_FOLLOWS)


def _mentions(tokens: list[str], languages: tuple[str, ...]) -> list[_Mention]:
    """Returns every phrase of the vocabulary among the tokens, in order, but for near misses."""
    phrases = _phrases(languages)
    found: list[_Mention] = []
    misses: list[_Mention] = []
    for start, token in enumerate(tokens):
        for phrase in phrases.get(token, ()):
            if end := _match(tokens, start, phrase.parts):
                (misses if phrase.near_miss else found).append(_Mention(start, end, phrase.label))
    return [mention for mention in dict.fromkeys(found) if not any(map(mention.overlaps, misses))]


def _match(tokens: list[str], start: int, parts: tuple[frozenset[str], ...]) -> int:
    """Returns where the phrase ends if it begins at `start`, and otherwise 0."""
    if not parts:
        return start
    if parts[0]:
        return (
            _match(tokens, start + 1, parts[1:]) if start < len(tokens) and tokens[start] in parts[0] else 0
        )
    for skipped in range(start, min(start + _LONGEST_GAP + 1, len(tokens))):
        if end := _match(tokens, skipped, parts[1:]):
            return end
        if tokens[skipped] in _NOT_IN_A_GAP:
            break
    return 0


@cache
def _phrases(languages: tuple[str, ...]) -> dict[str, list[_Phrase]]:
    """Returns the labels' phrases, under each spelling of their first word."""
    phrases = defaultdict(list)
    for language in dict.fromkeys(languages):
        forms = vocabulary.forms_of(language)
        for label in vocabulary.labels().values():
            for text in label.spellings[language] + (label.cues if language == ENGLISH else ()):
                words = re.findall(f"{_GAP}|{_TOKEN.pattern}", folded(text.lstrip("!")))
                parts = [frozenset(() if word == _GAP else inflections(word, language)) for word in words]
                if len(words) == 1:  # "Tights" aren't tight.
                    parts = [frozenset(w for w in parts[0] if w == words[0] or forms.get(w, label) is label)]
                for first in parts[0]:
                    phrases[first].append(_Phrase(tuple(parts), label, near_miss=text.startswith("!")))
    return phrases
