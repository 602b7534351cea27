"""Reads labels from products' titles and descriptions, and adds the common ones to a dataset."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.report import attribute_ids
from fashion_browser.garments import LabelSchema
from fashion_browser.translation import _
from fashion_browser.vocabulary import CATEGORY, ENGLISH, Word, folded, inflections, rivals_of, with_broader
from fashion_browser.wording import comma_list, label_text, listed, plural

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


def fill_from_descriptions(dataset: Dataset, readings: Sequence[Reading]) -> tuple[Dataset, np.ndarray]:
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
        fits = start < len(tokens) and tokens[start] in parts[0]
        return _match(tokens, start + 1, parts[1:]) if fits else 0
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


# A learned label takes the place of the shipped one of its name, so a handful of examples would do harm.
FEWEST_DESCRIPTIONS = 10


@dataclass(frozen=True, eq=False)
class DescriptionLabels:
    """A dataset with what its descriptions add to it."""

    dataset: Dataset
    texts: list[str]  # By row.
    readings: list[Reading]
    added: tuple[str, ...]  # Ids of the vocabulary.

    @classmethod
    def of(cls, dataset: Dataset) -> "DescriptionLabels":
        """Reads the descriptions. They give the categories only to a dataset that has none of its own."""
        texts = _texts(dataset)
        readings = _readings(texts)
        distinct = list(dict(zip(texts, readings, strict=True)).values())  # Colourways share a description.
        counts = Counter(name for reading in distinct for name in reading.named)
        telling = sum(map(any, distinct))
        ids = {name for name, count in counts.items() if FEWEST_DESCRIPTIONS <= count < telling}
        ids -= set(attribute_ids(dataset.schema))
        categories = set() if dataset.schema.categories else _common_categories(distinct)
        if not (ids or categories):
            return cls(dataset, texts, readings, ())
        read = _labels_from(dataset, vocabulary.schema_of(ids | categories), readings)[0]
        added = read.schema.categories + read.schema.attributes
        return cls(_append_labels(dataset, read), texts, readings, added)

    @property
    def sentence(self) -> str:
        """Says what there is to learn from the descriptions, or that there is nothing."""
        columns = listed(self.dataset.description_columns)
        if not self.added:
            text = _(
                "There is nothing to learn from {columns}: no word for a garment or a detail "
                "is in {least} or more different descriptions, and not in all."
            )
            return text.format(columns=columns, least=FEWEST_DESCRIPTIONS)
        return plural(
            "{count} label is read from {columns}. A word that is left out counts as a weak no.",
            "{count} labels are read from {columns}. A word that is left out counts as a weak no.",
            len(self.added),
            columns=columns,
        )

    def examples(self, count: int) -> list[int]:
        """Returns rows with different descriptions, from the whole length of the dataset."""
        last_rows = {text: row for row, text in enumerate(self.texts) if text}
        rows = list(last_rows.values())
        return rows[:: max(len(rows) // count, 1)][:count]

    def read_from(self, row: int) -> tuple[str, str]:
        """Returns the words read from a row's description: those that are learned, and the others."""
        category, named, _denied = self.readings[row]
        above = [name for name in vocabulary.with_broader(category) if name in self.added]
        in_order = [name for name in vocabulary.labels() if name in named]
        learned = [*above[:1], *vocabulary.narrowest([name for name in in_order if name in self.added])]
        others = [name for name in vocabulary.narrowest(in_order) if name not in self.added]
        return comma_list([*map(label_text, learned)]), comma_list([*map(label_text, others)])


def attribute_weights(dataset: Dataset) -> np.ndarray | None:
    """Returns each attribute label's weight in training, or None where all count alike."""
    if not (described := dataset.described_attributes):
        return None
    schema, weights = vocabulary.schema_of(set(described)), np.ones(dataset.attributes.shape, np.float16)
    weights[:, -len(described) :] = _labels_from(dataset, schema, _readings(_texts(dataset)))[1]
    return weights


def _texts(dataset: Dataset) -> list[str]:
    """Returns each row's description. One that several boxes of a photo share may be about any of them."""
    pairs = list(zip(dataset.photo_of.tolist(), dataset.descriptions, strict=True))
    counts = Counter(pairs)
    return [text if counts[photo, text] == 1 else "" for photo, text in pairs]


def _readings(texts: list[str]) -> list[Reading]:
    """Reads the texts, without what can't be said of the thing named: a mini backpack has no mini length."""
    labels, readings = vocabulary.labels(), []
    for category, named, denied in read_descriptions(texts):
        fitting = (name for name in named if not category or labels[category].kind in labels[name].kinds)
        readings.append(Reading(category, frozenset(fitting), denied))
    return readings


def _common_categories(readings: list[Reading]) -> set[str]:
    """Returns the categories with enough descriptions. A rare one's count for the one above it."""
    counts = Counter(reading.category for reading in readings if reading.category)
    chosen = set()
    for name in sorted(vocabulary.labels(), key=lambda name: -len(vocabulary.with_broader(name))):
        if counts[name] >= FEWEST_DESCRIPTIONS:
            chosen.add(name)
        else:
            counts[vocabulary.labels()[name].broader] += counts[name]
    return chosen if len(chosen) > 1 else set()


def _labels_from(
    dataset: Dataset, schema: LabelSchema, readings: list[Reading]
) -> tuple[Dataset, np.ndarray]:
    unknown = np.full((len(dataset), len(schema.attributes)), UNKNOWN, np.int8)
    blank = replace(dataset, schema=schema, categories=np.full_like(dataset.categories, UNKNOWN))
    return fill_from_descriptions(replace(blank, attributes=unknown), readings)


def _append_labels(given: Dataset, read: Dataset) -> Dataset:
    """Returns the given labels, followed by those that were read."""
    taken = {group.name.casefold() for group in given.schema.groups}
    groups = [
        replace(group, name=f"described {group.name}") if group.name in taken else group
        for group in read.schema.groups
    ]
    leading = read if read.schema.categories else given
    return replace(
        leading,
        schema=replace(leading.schema, groups=(*given.schema.groups, *groups)),
        attributes=np.hstack([given.attributes, read.attributes]),
        described_attributes=read.schema.attributes,
    )
