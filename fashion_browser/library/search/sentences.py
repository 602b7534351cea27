"""Reads a search's words into phrases, for the search itself and for the chips that show it.

The text is cut into the vocabulary's words, in the language that knows most of it. Then the grammar says
which words a "not" covers, and which garment each word describes.
"""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby, pairwise, takewhile

from fashion_browser.vocabulary import (
    AND,
    COLOUR,
    CONTENT,
    DETAIL,
    ENGLISH,
    FILLER,
    FREE_TEXT,
    KIND,
    LANGUAGES,
    NOT,
    NOT_AFTER,
    NOUN_FIRST,
    OR,
    WITH,
    Word,
    folded,
    forms_of,
    is_ideograph,
)

MINUS, QUOTE = "minus", "quote"
UNKNOWN = Word(FREE_TEXT)

_LONGEST_FORM = 32
_QUOTES = '"“”„«»「」'
_KANA, _HAN = re.compile("[\u3040-\u30ff]"), re.compile("[\u4e00-\u9fff]")
_SHORTEST_STEM = 4  # Of a German compound: "Leder-jacke", but not "t-hose".


@dataclass(eq=False)
class Token:
    start: int
    end: int
    word: Word
    garment_number: int = 0
    negation: tuple[int, int] | None = None  # The span of "not …" that it lies in.

    @property
    def role(self) -> str:
        return self.word.role


def _tokenise(text: str) -> tuple[str, list[Token]]:
    """Returns the language and the tokens. English words are known in every language, as in the trade."""
    scripts = ("ja",) if _KANA.search(text) else ("zh", "ja") if _HAN.search(text) else None
    languages = scripts or [language for language in LANGUAGES if language not in ("zh", "ja")]
    language = max(languages, key=lambda candidate: _fit(text, candidate))
    return language, _scan(text, language, forms_of(ENGLISH) | forms_of(language))


def _fit(text: str, language: str) -> tuple[int, bool]:
    """Returns how many letters a language knows, and whether they name a garment and leave nothing over."""
    tokens = _scan(text, language, forms_of(language))
    known = [token for token in tokens if token.word is not UNKNOWN and text[token.start].isalpha()]
    letters = sum(token.end - token.start for token in known)
    telling = [token for token in known if token.role != FILLER]
    # One foreign word among others is chance, as in "rock chick" or "rose garden".
    if language != ENGLISH and len(telling) < 2 and 2 * letters <= len(text):
        letters = 0
    # What is all English stays so: "no collar" asks for no Spanish necklace.
    names_garment = language == ENGLISH or any(token.role == KIND for token in known)
    return letters, len(known) == len(tokens) and names_garment


def _scan(text: str, language: str, forms: dict[str, Word]) -> list[Token]:
    plain, pos = folded(text), 0
    tokens: list[Token] = []
    while pos < len(text):
        if token := _known(plain, pos, language, forms):
            tokens.append(token)
        elif text[pos] in _QUOTES:
            tokens.append(Token(pos, pos + 1, Word(QUOTE)))
        elif text[pos] == "-" and not text[pos - 1 : pos].strip() and text[pos + 1 : pos + 2].strip():
            tokens.append(Token(pos, pos + 1, Word(MINUS)))
        elif text[pos] != " " and tokens and tokens[-1].end == pos and tokens[-1].word is UNKNOWN:
            tokens[-1].end += 1
        elif unicodedata.category(text[pos])[0] not in "PZC":
            tokens.append(Token(pos, pos + 1, UNKNOWN))
        pos = token.end if token else pos + 1
    return tokens


def _known(plain: str, start: int, language: str, forms: dict[str, Word]) -> Token | None:
    """Returns the longest known word that begins here."""
    for end in range(min(start + _LONGEST_FORM, len(plain)), start, -1):
        if not (word := forms.get(plain[start:end])):
            continue
        before, after = _joined(plain, start), _joined(plain, end)
        if language == "de" and word.role in CONTENT:
            stem = len(re.split(r"\W", plain[:start])[-1])
            before &= not (word.role == KIND and stem >= _SHORTEST_STEM)
            after = after and not ((rest := _known(plain, end, language, forms)) and rest.role == KIND)
        # One character is a word only where the next word is known too: 红裙, but not 红毯 or 非洲.
        if end - start == 1 and is_ideograph(plain[start]) and word.role in (*CONTENT, NOT):
            after = plain[end : end + 1].isalpha() and not _known(plain, end, language, forms)
        if not (before or after):
            return Token(start, end, word)
    return None


def _joined(plain: str, cut: int) -> bool:
    """Returns whether a cut here would fall inside a word."""
    letters = plain[cut - 1 : cut + 1]
    return 0 < cut < len(plain) and letters.isalnum() and not any(map(is_ideograph, letters))


_BREAKS = (AND, WITH, OR, NOT, NOT_AFTER, MINUS, QUOTE)


def _parse(text: str, tokens: list[Token], language: str) -> None:
    """Sets each token's `negation` and `garment_number`."""
    noun_first = language in NOUN_FIRST
    _plain_words(text, [token for token in tokens if token.role != FILLER], noun_first)
    for position, token in enumerate(tokens):
        if token.negation is None and (covered := _covered(text, tokens, position)):
            span = min(token.start, covered[0].start), max(token.end, covered[-1].end)
            for member in (token, *covered):
                member.negation = span
    _bind(tokens, noun_first)


def _plain_words(text: str, tokens: list[Token], noun_first: bool) -> None:
    """Turns known words that mean something else here into free text."""
    for first, second in pairwise(tokens):
        # "No 5", "size -2" and "non-iron" exclude nothing.
        hyphened = text[first.end] == "-" and second.word is UNKNOWN
        if first.role in (NOT, MINUS) and (text[second.start].isdigit() or hyphened):
            first.word = UNKNOWN
        elif first.role == second.role == KIND and _one_garment(text, first, second):
            lesser = second if noun_first else first
            lesser.word = replace(lesser.word, role=FREE_TEXT)
    for _, run in groupby(tokens, lambda token: token.role in _BREAKS):
        clause = list(run)[:: -1 if noun_first else 1]
        if not any(token.role == KIND for token in clause):
            for colour, thing in reversed(list(pairwise(clause))):
                if colour.role == COLOUR and thing.role == FREE_TEXT:  # "With red buttons".
                    colour.word = replace(colour.word, role=FREE_TEXT)


def _one_garment(text: str, first: Token, second: Token) -> bool:
    """Returns whether two names are of one garment, as "shirt dress" is and "blazer jeans" isn't."""
    kinds = first.word.kinds + second.word.kinds
    related = len(set(kinds)) < len(kinds) or "dress" in kinds or first.word.name == "jeans"
    return first.end == second.start or (related and second.start - first.end == 1)


def _covered(text: str, tokens: list[Token], position: int) -> list[Token]:
    """Returns the tokens that the one at `position` negates."""
    role, rest = tokens[position].role, tokens[position + 1 :]
    if role == MINUS:
        quoted = list(takewhile(lambda token: token.role != QUOTE, rest[1:]))
        return rest[: len(quoted) + 2] if quoted and rest[0].role == QUOTE else rest[:1]
    if role == NOT_AFTER:
        return _one_term([word for word in reversed(tokens[:position]) if word.negation is None], False)[::-1]
    if role != NOT:
        return []
    # "Not floral dress" asks for a dress; "jacket without a white skirt" for no such skirt.
    after_garment = (
        any(token.role == KIND for token in tokens[:position]) and tokens[position - 1].role != WITH
    )
    covered = _one_term(rest, after_garment)
    while covered and (rest := tokens[tokens.index(covered[-1]) + 1 :]) and rest[0].role in (OR, AND):
        more = _one_term(rest[1:], after_garment)
        if not more:
            break
        # "No stripes, dots or checks" is a list; "not black, red" and "… not black and red skirt" are not.
        listed = text[rest[0].start] not in ",;" or any(token.role == OR for token in rest)
        alike = more[-1].role == covered[-1].role
        if rest[0].role == AND and not (listed and alike):
            break
        covered += [rest[0], *more]
    return covered


def _one_term(tokens: list[Token], whole_garment: bool) -> list[Token]:
    """Returns the first known word or run of other words, or else the first garment with its words."""
    clause = list(takewhile(lambda token: token.role not in _BREAKS, tokens))
    content = [token for token in clause if token.role in CONTENT]
    if not content:
        return []
    if whole_garment and any(token.role == KIND for token in content):
        return clause[: clause.index(content[-1]) + 1]
    run = list(takewhile(lambda token: token.role == FREE_TEXT, content))
    following = content[len(run) : len(run) + 1]
    last = following[0] if following and (not run or following[0].role != KIND) else run[-1]  # "Big flowers".
    return clause[: clause.index(last) + 1]


def _bind(tokens: list[Token], noun_first: bool) -> None:
    """Numbers the garments, and gives each word the number of the one that it describes."""
    garments = [token for token in tokens if token.role == KIND]
    wanted = [token for token in garments if not token.negation]
    for before, token in pairwise(wanted):
        either = any(between.role == OR for between in _between(tokens, before, token))
        token.garment_number = before.garment_number + (not either)
    first_unwanted = wanted[-1].garment_number + 1 if wanted else 1
    for number, token in enumerate(token for token in garments if token.negation):
        token.garment_number = first_unwanted + number
    for token in tokens:
        if token.role in CONTENT and token.role != KIND:
            unwanted = [
                garment for garment in garments if garment.negation and garment.negation == token.negation
            ]
            if owner := _described(tokens, token, unwanted or wanted, noun_first):
                token.garment_number = owner.garment_number


def _described(tokens: list[Token], word: Token, garments: list[Token], noun_first: bool) -> Token | None:
    """Returns the garment that a word describes."""
    before = next((token for token in reversed(garments) if token.start < word.start), None)
    after = next((token for token in garments if token.start > word.start), None)
    if not (before and after):
        return before or after
    since, until = (
        {token.role for token in _between(tokens, *pair)} for pair in ((before, word), (word, after))
    )
    if not until & {AND, WITH}:
        return before if noun_first and not since & {AND, WITH} else after
    # "A jacket with a black and white skirt".
    chained = word.role == COLOUR and not word.negation and COLOUR in until and until <= {AND, COLOUR, DETAIL}
    return after if chained and since & {AND, WITH} else before


def _between(tokens: list[Token], first: Token, second: Token) -> list[Token]:
    return tokens[tokens.index(first) + 1 : tokens.index(second)]


LONGEST_SEARCH = 500  # Characters. The text encoder reads only about half as many.


@dataclass(frozen=True)
class Phrase:
    text: str  # As typed.
    role: str  # "kind", "colour", "tag", or "words" for what goes to the text encoder alone.
    name: str  # In English, where the vocabulary has it.
    excluded: bool  # The colour and tags of an excluded garment are not: they describe it.
    garment_number: int  # Phrases with one number describe one piece.
    removed: str  # The whole search without this phrase,
    turned: str  # and with it excluded, or no longer so.
    words: tuple[Word, ...]  # Several only in free text.


@dataclass(frozen=True)
class Sentence:
    text: str
    language: str
    phrases: tuple[Phrase, ...]
    adds: bool = False  # It begins with "with".


def read_words(text: str) -> tuple[Phrase, ...]:
    """Returns a text's phrases, or none if it is blank or too long to search for."""
    return read_sentence(text).phrases


def has_unknown_words(text: str) -> bool:
    """Returns whether a search for this text needs the text encoder."""
    return any(word is UNKNOWN for phrase in read_words(text) for word in phrase.words)


@lru_cache(32)
def read_sentence(typed: str) -> Sentence:
    text = " ".join(unicodedata.normalize("NFKC", typed).split())
    if not 0 < len(text) <= LONGEST_SEARCH:
        return Sentence(text, ENGLISH, ())
    language, tokens = _tokenise(text)
    _parse(text, tokens, language)
    runs = _runs(tokens) or [[Token(0, len(text), UNKNOWN)]]
    phrases = tuple(map(_Rewriter(text, tokens, runs).phrase, runs))
    return Sentence(text, language, phrases, adds=any(token.role == WITH for token in tokens[:1]))


@lru_cache(4096)
def kinds_named(category: str) -> tuple[str, ...]:
    """Returns the kinds that a piece of that category may be, where the vocabulary knows its name."""
    return tuple(
        kind for phrase in read_words(category) if phrase.role == KIND for kind in phrase.words[0].kinds
    )


def _runs(tokens: list[Token]) -> list[list[Token]]:
    """Returns the tokens of each phrase. Free text runs on over small words, as in "bird on a wire"."""
    runs: list[list[Token]] = []
    for token in tokens:
        last = runs[-1][-1] if runs else None
        context = token.role, token.garment_number, token.negation
        if last and token.role == FREE_TEXT and context == (last.role, last.garment_number, last.negation):
            runs[-1].append(token)
        elif token.role in CONTENT:
            runs.append([token])
    return runs


@dataclass(frozen=True)
class _Rewriter:
    """Makes phrases, each with the texts that removing or excluding it would leave."""

    text: str
    tokens: list[Token]
    runs: list[list[Token]]

    def phrase(self, run: list[Token]) -> Phrase:
        first = run[0]
        name = " ".join(token.word.name or self._typed([token]) for token in run)
        together = self._unit(run)
        excluded = bool(first.negation) and (first.role == KIND or together == [run])
        if first.negation:
            # The rest of "not black or white" is spelt out, each with its minus.
            units = [self._unit(other) for other in self.runs if other[0].negation == first.negation]
            distinct = (unit for count, unit in enumerate(units) if unit not in (together, *units[:count]))
            others = list(map(self._minus, distinct))
            kept = [] if excluded else [self._minus([other for other in together if other is not run])]
            removed = self._replaced(*first.negation, *others, *kept)
            turned = self._replaced(*first.negation, *others, *map(self._typed, together))
        else:
            removed = self._replaced(first.start, run[-1].end)
            turned = self._replaced(together[0][0].start, together[-1][-1].end, self._minus(together))
        words = tuple(token.word for token in run)
        return Phrase(
            self._typed(run), first.role, name, excluded, first.garment_number, removed, turned, words
        )

    def _unit(self, run: list[Token]) -> list[list[Token]]:
        """Returns what is excluded as one: a second garment with its words, or else just the phrase."""
        first = run[0]
        same = [
            other
            for other in self.runs
            if (other[0].garment_number, other[0].negation) == (first.garment_number, first.negation)
        ]
        if first.negation:
            return same if any(other[0].role == KIND for other in same) else [run]
        garments = {
            token.garment_number for token in self.tokens if token.role == KIND and not token.negation
        }
        return same if first.role == KIND and garments - {first.garment_number} else [run]

    def _minus(self, runs: list[list[Token]]) -> str:
        words = " ".join(map(self._typed, runs))
        return f'-"{words}"' if len(runs) > 1 or len(runs[0]) > 1 else f"-{words}"

    def _typed(self, run: list[Token]) -> str:
        return self.text[run[0].start : run[-1].end]

    def _replaced(self, start: int, end: int, *words: str) -> str:
        """Returns the text with a span replaced, and without small words left with nothing to join."""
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
