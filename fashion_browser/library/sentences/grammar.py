"""Which words a "not" covers, and which garment each word describes."""

from itertools import groupby, pairwise, takewhile

from fashion_browser.library.sentences.tokens import MINUS, QUOTE, UNKNOWN, Token
from fashion_browser.library.sentences.vocabulary import (
    AND,
    COLOUR,
    CONTENT,
    FILLER,
    KIND,
    NOT,
    NOT_AFTER,
    NOUN_FIRST,
    OR,
    TAG,
    WITH,
    WORDS,
)

_BREAKS = (AND, WITH, OR, NOT, NOT_AFTER, MINUS, QUOTE)


def parse(text: str, tokens: list[Token], language: str) -> None:
    """Sets each token's `negation` and `garment`."""
    noun_first = language in NOUN_FIRST
    _plain_words(text, [token for token in tokens if token.role != FILLER], noun_first)
    for place, token in enumerate(tokens):
        if token.negation is None and (covered := _covered(text, tokens, place)):
            span = min(token.start, covered[0].start), max(token.end, covered[-1].end)
            for member in (token, *covered):
                member.negation = span
    _bind(tokens, noun_first)


def _plain_words(text: str, tokens: list[Token], noun_first: bool) -> None:
    """Known words that mean something else here."""
    for first, second in pairwise(tokens):
        # "No 5", "size -2" and "non-iron" exclude nothing.
        hyphened = text[first.end] == "-" and second.entry is UNKNOWN
        if first.role in (NOT, MINUS) and (text[second.start].isdigit() or hyphened):
            first.entry = UNKNOWN
        elif first.role == second.role == KIND and _one_garment(text, first, second):
            lesser = second if noun_first else first
            lesser.entry = lesser.entry._replace(role=WORDS)
    for _, run in groupby(tokens, lambda token: token.role in _BREAKS):
        clause = list(run)[:: -1 if noun_first else 1]
        if not any(token.role == KIND for token in clause):
            for colour, thing in reversed(list(pairwise(clause))):
                if colour.role == COLOUR and thing.role == WORDS:  # "With red buttons".
                    colour.entry = colour.entry._replace(role=WORDS)


def _one_garment(text: str, first: Token, second: Token) -> bool:
    """A shirt dress is one, and so is a parka coat. "Blazer jeans" are two."""
    kinds = first.entry.kinds + second.entry.kinds
    related = len(set(kinds)) < len(kinds) or "dress" in kinds or first.entry.name == "jeans"
    return first.end == second.start or (related and second.start - first.end == 1)


def _covered(text: str, tokens: list[Token], place: int) -> list[Token]:
    """The tokens that the one at `place` negates."""
    role, rest = tokens[place].role, tokens[place + 1 :]
    if role == MINUS:
        quoted = rest and rest[0].role == QUOTE and len(list(takewhile(lambda t: t.role != QUOTE, rest[1:])))
        return rest[: quoted + 2 if quoted else 1]
    if role == NOT_AFTER:
        return _one_term([t for t in reversed(tokens[:place]) if t.negation is None], False)[::-1]
    if role != NOT:
        return []
    # "Not floral dress" asks for a dress; "jacket without a white skirt" for no such skirt.
    after_garment = any(token.role == KIND for token in tokens[:place]) and tokens[place - 1].role != WITH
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
    """From the start of `tokens`: one known word or a run of others, or else a garment with its words."""
    clause = list(takewhile(lambda token: token.role not in _BREAKS, tokens))
    content = [token for token in clause if token.role in CONTENT]
    if not content:
        return []
    if whole_garment and any(token.role == KIND for token in content):
        return clause[: clause.index(content[-1]) + 1]
    run = list(takewhile(lambda token: token.role == WORDS, content))
    following = content[len(run) : len(run) + 1]
    last = following[0] if following and (not run or following[0].role != KIND) else run[-1]  # "Big flowers".
    return clause[: clause.index(last) + 1]


def _bind(tokens: list[Token], noun_first: bool) -> None:
    garments = [token for token in tokens if token.role == KIND]
    wanted = [token for token in garments if not token.negation]
    for before, token in pairwise(wanted):
        either = any(between.role == OR for between in _between(tokens, before, token))
        token.garment = before.garment + (not either)
    first_unwanted = wanted[-1].garment + 1 if wanted else 1
    for number, token in enumerate(token for token in garments if token.negation):
        token.garment = first_unwanted + number
    for token in tokens:
        if token.role in CONTENT and token.role != KIND:
            unwanted = [own for own in garments if own.negation and own.negation == token.negation]
            if owner := _described(tokens, token, unwanted or wanted, noun_first):
                token.garment = owner.garment


def _described(tokens: list[Token], word: Token, garments: list[Token], noun_first: bool) -> Token | None:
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
    chained = word.role == COLOUR and not word.negation and COLOUR in until and until <= {AND, COLOUR, TAG}
    return after if chained and since & {AND, WITH} else before


def _between(tokens: list[Token], first: Token, second: Token) -> list[Token]:
    return tokens[tokens.index(first) + 1 : tokens.index(second)]
