"""The words for garments, in six languages: resources/vocabulary.csv.

One table serves the tags, the words of a search, the filters and the reading of descriptions.
"""

import csv
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from itertools import product

from fashion_browser.garments import CLOTHES, FOUND_CLOTHES, OTHER_KIND, AttributeGroup, LabelSchema
from fashion_browser.locations import shipped_dir

ENGLISH = "en"
LANGUAGES = (ENGLISH, "zh", "ja", "fr", "es", "de")  # Of two that read a text equally well, the first.
NOUN_FIRST = ("fr", "es")
CATEGORY = "category"  # The group of all categories.

# What a word does in a sentence. All the others are glue.
# What a word in a search names: a garment, a colour, an attribute such as "pleated", or anything else.
KIND, COLOUR, DETAIL, FREE_TEXT = CONTENT = ("kind", "colour", "tag", "words")
NOT, NOT_AFTER, OR, AND, WITH, FILLER = "not", "not after", "or", "and", "with", "filler"

_QUIET = "quiet"  # In the table, the role of a tag that tells a designer nothing.
_BODICES = ("top", "outerwear", "dress", "jumpsuit")
_CLOTHES = (*_BODICES, "skirt", "trousers", "shorts", "underwear", "swimwear")
# The table's short names for several kinds.
_KIND_SETS = {
    "clothes": _CLOTHES,
    "fabrics": (*_CLOTHES, "legwear", "scarf", "bag", "hat", "shoes"),
    "bodices": _BODICES,
    "necks": (*_BODICES, "swimwear"),
    "fastened": (*_BODICES, "skirt"),
    "waists": ("trousers", "shorts", "skirt", "underwear", "swimwear"),
    "legs": ("trousers", "shorts", "jumpsuit"),
}
_ENDINGS = {
    "en": ("s", "es"),
    "fr": ("e", "s", "es", "x"),
    "es": ("s", "es"),
    "de": ("e", "em", "en", "er", "es", "n", "s"),
}
_MARKS = str.maketrans("-_'’", "    ")
_FIRST_IDEOGRAPH = "\u2e80"


@dataclass(frozen=True, eq=False)
class Word:
    """A row of the table. One with an `id` is a label: a category or an attribute."""

    role: str
    spellings: dict[str, tuple[str, ...]] = field(default_factory=dict)  # By language, the usual one first.
    id: str = ""  # As it is stored, exported and printed.
    group: str = ""
    # An attribute applies to these kinds. A category is of the first, and may be found as the others.
    kinds: tuple[str, ...] = ()
    broader: str = ""  # The id of the label that this one is a sort of.
    choice: str = ""  # Labels of one choice exclude each other, as sleeve lengths do.
    cues: tuple[str, ...] = ()  # Further phrases of English descriptions; with "!", a near miss.
    quiet: bool = False  # It is predicted and can be filtered by, but is never shown.

    @property
    def synonyms(self) -> tuple[str, ...]:
        """Its English spellings."""
        return self.spellings.get(ENGLISH, ()) if self.role in CONTENT else ()

    @property
    def name(self) -> str:
        """Its usual English spelling."""
        return self.synonyms[0] if self.synonyms else ""

    @property
    def kind(self) -> str:
        """A category's kind, or "" for what is no piece."""
        return self.kinds[0] if self.kinds else ""

    def fits(self, kind: str) -> bool:
        """Returns whether a piece of this kind can be of this category.

        A hoodie is a top or outerwear. A bra is only ever found as a top, and is then underwear.
        """
        is_its_kind = kind in (self.kind, self.kind or OTHER_KIND)
        return is_its_kind or (kind in self.kinds and self.kind in FOUND_CLOTHES)


@cache
def words() -> tuple[Word, ...]:
    rows = csv.DictReader((shipped_dir("resources") / "vocabulary.csv").read_text("utf-8").splitlines())
    return tuple(
        Word(
            role=DETAIL if row["role"] == _QUIET else row["role"],
            spellings={language: _split(row[language]) for language in LANGUAGES},
            id=row["id"],
            group=row["group"],
            kinds=tuple(kind for name in _split(row["kinds"]) for kind in _KIND_SETS.get(name, (name,))),
            broader=row["broader"],
            choice=row["choice"],
            cues=_split(row["cues"]),
            quiet=row["role"] == _QUIET,
        )
        for row in rows
    )


@cache
def labels() -> dict[str, Word]:
    """Returns the categories and attributes, by id."""
    return {word.id: word for word in words() if word.id}


@cache
def with_broader(label: str) -> tuple[str, ...]:
    """Returns a label's id and those above it: Chelsea boots, Ankle boots, Boots, Shoes."""
    broader = labels()[label].broader if label in labels() else ""
    return (label, *with_broader(broader)) if broader else (label,)


def narrowest(ids: Collection[str]) -> list[str]:
    """Returns these labels without those that another implies: what is floral needn't be called patterned."""
    implied = {broader for label in ids for broader in with_broader(label)[1:]}
    return [label for label in ids if label not in implied]


def rivals_of(named: set[str] | frozenset[str]) -> set[str]:
    """Returns the labels that these rule out: a long sleeve is no short sleeve, and so no cap sleeve."""
    return set().union(*map(_rivals, named)) - named


@cache
def _rivals(named: str) -> set[str]:
    choice = labels()[named].choice
    return {
        label
        for label in labels()
        for above in with_broader(label)
        if choice and labels()[above].choice == choice and above != named
    }


def schema_of(ids: set[str] | None = None) -> LabelSchema:
    """Returns a schema of these labels, or of all, in the table's order."""
    groups: dict[str, list[str]] = {CATEGORY: []}
    for label in labels().values():
        if ids is None or label.id in ids:
            groups.setdefault(label.group, []).append(label.id)
    categories = groups.pop(CATEGORY)
    types = {
        name: CLOTHES[kind] for name in categories for kind in labels()[name].kinds[:1] if kind in CLOTHES
    }
    attributes = (AttributeGroup(name, tuple(values), exclusive=False) for name, values in groups.items())
    return LabelSchema(tuple(categories), tuple(attributes), types)


def folded(text: str) -> str:
    """Returns the text without case, accents or the marks inside words, and of the same length."""
    if text.isascii():
        return text.lower().translate(_MARKS)
    plain = (c if is_ideograph(c) else unicodedata.normalize("NFD", c)[0].lower()[0] for c in text)
    return "".join(plain).translate(_MARKS)


def is_ideograph(character: str) -> bool:
    """Returns whether it is an ideograph or kana: these scripts put no spaces between words."""
    return character >= _FIRST_IDEOGRAPH


@cache
def forms_of(language: str) -> dict[str, Word]:
    """Returns the word for every folded spelling, inflected ones too."""
    listed, inflected = {}, {}
    for word in words():
        for spelling in map(folded, word.spellings[language]):
            listed[spelling] = word
            if word.role in CONTENT:
                for parts in product(*(inflections(part, language) for part in spelling.split())):
                    inflected[" ".join(parts)] = word
    return inflected | listed


def inflections(word: str, language: str) -> list[str]:
    """Returns a folded word as it is, and with each regular ending."""
    feminine = [word[:-1] + "a", word[:-1] + "as"] if language == "es" and word.endswith("o") else []
    return [word, *feminine, *(word + ending for ending in _ENDINGS.get(language, ()) if len(word) > 2)]


def _split(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, cell.split("|")))
