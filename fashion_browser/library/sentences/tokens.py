"""Cuts a search into the vocabulary's words, in the language that knows most of it."""

import re
import unicodedata
from dataclasses import dataclass

from fashion_browser.library.sentences.vocabulary import (
    CONTENT,
    ENGLISH,
    FILLER,
    KIND,
    LANGUAGES,
    NOT,
    WORDS,
    Entry,
    folded,
    forms_of,
    is_ideograph,
)

MINUS, QUOTE = "minus", "quote"
UNKNOWN = Entry(WORDS)

_LONGEST_FORM = 32
_QUOTES = '"“”„«»「」'
_KANA, _HAN = re.compile("[\u3040-\u30ff]"), re.compile("[\u4e00-\u9fff]")
_SHORTEST_STEM = 4  # Of a German compound: "Leder-jacke", but not "t-hose".


@dataclass(eq=False)
class Token:
    start: int
    end: int
    entry: Entry
    garment: int = 0
    negation: tuple[int, int] | None = None  # The span of "not …" that it lies in.

    @property
    def role(self) -> str:
        return self.entry.role


def tokenise(text: str) -> tuple[str, list[Token]]:
    """With the language. English words are known in every language, as the trade uses them."""
    scripts = ("ja",) if _KANA.search(text) else ("zh", "ja") if _HAN.search(text) else None
    languages = scripts or [language for language in LANGUAGES if language not in ("zh", "ja")]
    language = max(languages, key=lambda own: _fit(text, own))
    return language, _scan(text, language, forms_of(ENGLISH) | forms_of(language))


def _fit(text: str, language: str) -> tuple[int, bool]:
    """The letters that it knows, and whether they name a garment and leave nothing over."""
    tokens = _scan(text, language, forms_of(language))
    known = [token for token in tokens if token.entry is not UNKNOWN and text[token.start].isalpha()]
    letters = sum(token.end - token.start for token in known)
    telling = [token for token in known if token.role != FILLER]
    # One foreign word among others is chance, as in "rock chick" or "rose garden".
    if language != ENGLISH and len(telling) < 2 and 2 * letters <= len(text):
        letters = 0
    return letters, len(known) == len(tokens) and any(token.role == KIND for token in known)


def _scan(text: str, language: str, forms: dict[str, Entry]) -> list[Token]:
    plain, at = folded(text), 0
    tokens: list[Token] = []
    while at < len(text):
        if token := _known(plain, at, language, forms):
            tokens.append(token)
        elif text[at] in _QUOTES:
            tokens.append(Token(at, at + 1, Entry(QUOTE)))
        elif text[at] == "-" and not text[at - 1 : at].strip() and text[at + 1 : at + 2].strip():
            tokens.append(Token(at, at + 1, Entry(MINUS)))
        elif text[at] != " " and tokens and tokens[-1].end == at and tokens[-1].entry is UNKNOWN:
            tokens[-1].end += 1
        elif unicodedata.category(text[at])[0] not in "PZC":
            tokens.append(Token(at, at + 1, UNKNOWN))
        at = token.end if token else at + 1
    return tokens


def _known(plain: str, start: int, language: str, forms: dict[str, Entry]) -> Token | None:
    """The longest form that begins here."""
    for end in range(min(start + _LONGEST_FORM, len(plain)), start, -1):
        if not (entry := forms.get(plain[start:end])):
            continue
        before, after = _joined(plain, start), _joined(plain, end)
        if language == "de" and entry.role in CONTENT:
            stem = len(re.split(r"\W", plain[:start])[-1])
            before &= not (entry.role == KIND and stem >= _SHORTEST_STEM)
            after = after and not ((rest := _known(plain, end, language, forms)) and rest.role == KIND)
        # One character is a word only where the next word is known too: 红裙, but not 红毯 or 非洲.
        if end - start == 1 and is_ideograph(plain[start]) and entry.role in (*CONTENT, NOT):
            after = plain[end : end + 1].isalpha() and not _known(plain, end, language, forms)
        if not (before or after):
            return Token(start, end, entry)
    return None


def _joined(plain: str, at: int) -> bool:
    """Whether a cut here would fall inside a word."""
    return 0 < at < len(plain) and all(c.isalnum() and not is_ideograph(c) for c in plain[at - 1 : at + 1])
