"""From a query to the targets of a search."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets.values import label_key
from fashion_browser.errors import BackboneMissingError, LibraryError, PhotoError
from fashion_browser.garments import CLOTHES, PARTS, PIECE_KINDS, Box
from fashion_browser.imaging.decode import Photo
from fashion_browser.inference.analysis import Analysis, Piece
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, PIECE, WORDS, unit
from fashion_browser.library.query import Query, Source
from fashion_browser.library.search.ranking import Names, Target, Term
from fashion_browser.library.sentences import vocabulary
from fashion_browser.library.sentences.reading import LONGEST_SEARCH, UNKNOWN, Phrase, Sentence, read_sentence
from fashion_browser.library.sentences.vocabulary import COLOUR, ENGLISH, FREE_TEXT, KIND, TAG
from fashion_browser.translation import _
from fashion_browser.wording import comma_list, label_text

_ENGLISH_ORDER = (COLOUR, FREE_TEXT, TAG, KIND)


def caption_vector(model: Model, sentence: Sentence, phrases: Sequence[Phrase], noun: str = "") -> np.ndarray:
    """`noun` is the garment, where the phrases name none.

    The encoder reads English best, so it gets the vocabulary's English, and beside it whatever that lacks.
    """
    noun = "" if any(phrase.role == KIND for phrase in phrases) else noun
    whole = tuple(phrases) == sentence.phrases and not phrases[0].excluded
    typed = sentence.text if whole else " ".join(phrase.text for phrase in phrases)
    if sentence.language == ENGLISH:
        return model.encode_words(f"{noun} {typed}".strip())
    entries = [entry for phrase in phrases for entry in phrase.entries]
    known = sorted(
        (own for own in entries if own is not UNKNOWN), key=lambda own: _ENGLISH_ORDER.index(own.role)
    )
    english = " ".join([*(entry.name for entry in known), noun]).strip()
    vectors = [model.encode_words(english)] if english else []
    if len(known) < len(entries):
        vectors.append(model.encode_words(typed, sentence.language))
    return unit(np.sum(vectors, axis=0))


def added_vector(model: Model, sentence: Sentence, phrase: Phrase, garment: str) -> np.ndarray:
    """What a phrase adds to a garment. "Collar" alone is near every top, so taking it away finds no top."""
    english = sentence.language == ENGLISH
    if phrase.role in (KIND, COLOUR) or (not english and any(own is UNKNOWN for own in phrase.entries)):
        return caption_vector(model, sentence, [phrase])
    detail = phrase.text if english else " ".join(entry.name for entry in phrase.entries)
    return unit(model.encode_words(f"{garment} with {detail}") - model.encode_words(garment))


# Beside cosines with text, which span about 0.2.
_KIND_WEIGHT, _COLOUR_WEIGHT, _LABEL_WEIGHT = 0.35, 0.3, 0.02
_ACCESSORY = 0.1  # Where no garment is named, a colour or a pattern means clothes.
_EXCLUDED_SHARE = 1.0  # An exclusion is a filter, and also pushes down what the tags missed.
# Beside cosines between photos, which span far more. The change asked for should lead.
_WORDS_WEIGHT = 7.0
_OTHER_KIND = 0.5  # Otherwise a red bag finds red shorts before other bags.
_DENIM = "denim"


class Example(NamedTuple):
    """The piece that a search is by, or the whole photo."""

    analysis: Analysis
    kind: str | None = None


def require_answerable(query: Query, k: int) -> None:
    if k < 1 or not (query.by_photo or query.words or query.colour):
        raise LibraryError(_("There is nothing to search for; give a photo, words or a colour."))
    if query.words and not read_sentence(query.words).phrases:
        reason = _("That is too long to search for; describe the garment in under {count} characters.")
        raise LibraryError(reason.format(count=LONGEST_SEARCH))
    if query.part is not None and not (query.by_photo and query.part in PARTS):
        parts = comma_list([label_text(part) for part in PARTS])
        raise LibraryError(
            _("A search by part needs a photo, and one of these: {parts}.").format(parts=parts)
        )


def targets_of(query: Query, sentence: Sentence, example: Example | None, model: Model) -> list[Target]:
    garments = _garments(sentence, beside_photo=query.by_photo)
    if query.by_photo:
        targets = [_by_photo(query, garments[0], sentence, example, model)]
    else:
        targets = [_by_words(garments[0], sentence, model)]
        if query.colour:
            weight = _COLOUR_WEIGHT if targets[0].terms else 1
            targets[0] = replace(
                targets[0], colours=(*targets[0].colours, (query.colour, weight)), among="pieces"
            )
            if not targets[0].kinds:
                targets[0] = replace(targets[0], kinds=tuple(CLOTHES), kind_weight=_ACCESSORY)
    for phrases in garments[1:]:
        unwanted = any(phrase.role == KIND and phrase.excluded for phrase in phrases)
        scale = _WORDS_WEIGHT if query.by_photo else 1
        target = _by_words(
            [replace(own, excluded=own.excluded and not unwanted) for own in phrases], sentence, model, scale
        )
        targets.append(replace(target, unwanted=unwanted))
        if unwanted and len(phrases) == 1:
            targets[0] = replace(targets[0], without=(*targets[0].without, *_names(phrases[0])))
    return [replace(target, among="photos") for target in targets] if query.whole_look else targets


def _garments(sentence: Sentence, *, beside_photo: bool) -> list[list[Phrase]]:
    """The first is the one searched for. Beside a photo, "with a white skirt" is a second."""
    ordered = sorted(sentence.phrases, key=lambda phrase: phrase.garment)
    garments = {number: list(phrases) for number, phrases in groupby(ordered, lambda phrase: phrase.garment)}
    first = garments.pop(0, [])
    adds = beside_photo and sentence.adds and any(phrase.role == KIND for phrase in first)
    return [*([[]] if adds else []), first, *garments.values()]


def _by_words(
    phrases: Sequence[Phrase], sentence: Sentence, model: Model, scale: float = 1, noun: str = ""
) -> Target:
    wanted, excluded = ([own for own in phrases if own.excluded == side] for side in (False, True))
    roles = {phrase.role for phrase in phrases}
    vectors = []
    # Without a text encoder, what the vocabulary knows is still found by its tags.
    if model.has_text or any(phrase.role == vocabulary.FREE_TEXT for phrase in wanted):
        vectors = [caption_vector(model, sentence, wanted, noun)] if wanted else []
        garment = next((phrase.name for phrase in wanted if phrase.role == KIND), noun or "top")
        vectors += [-_EXCLUDED_SHARE * added_vector(model, sentence, own, garment) for own in excluded]
    kinds = tuple(kind for phrase in wanted if phrase.role == KIND for kind in phrase.entries[0].kinds)
    # "Beach" may be anywhere in a photo, and "floral" is on its clothes.
    anywhere = not kinds and any(phrase.role == vocabulary.FREE_TEXT for phrase in wanted)
    signs = [(phrase, -scale if phrase.excluded else scale) for phrase in phrases]
    return Target(
        terms=(Term(WORDS, scale * np.sum(vectors, axis=0, keepdims=True)),) if vectors else (),
        colours=tuple((own.name, sign * _COLOUR_WEIGHT) for own, sign in signs if own.role == COLOUR),
        labels=tuple((_names(own), scale * _LABEL_WEIGHT) for own in wanted if own.role in (KIND, TAG)),
        kinds=kinds or (() if anywhere or not roles else tuple(CLOTHES)),
        kind_weight=scale * (_KIND_WEIGHT if kinds or not wanted else _ACCESSORY),
        without=tuple(name for phrase in excluded for name in _names(phrase)),
        among="both" if anywhere else "photos" if excluded and not wanted else "pieces",
    )


def _by_photo(
    query: Query, phrases: Sequence[Phrase], sentence: Sentence, example: Example | None, model: Model
) -> Target:
    wanted = [phrase for phrase in phrases if not phrase.excluded]
    named = [phrase.name for phrase in wanted if phrase.role == COLOUR or phrase.name == _DENIM]
    colours = [query.colour] if query.colour else named
    spoken = bool(wanted) and model.has_text
    share = 1 / (1 + spoken + bool(colours))
    words = _by_words(phrases, sentence, model, share * _WORDS_WEIGHT if wanted else 1, _noun(query, example))
    kind = example.kind if example and not query.part else None
    preferred = like_kind(kind, share)
    if any(phrase.role == KIND for phrase in wanted):
        preferred = words
    elif kind and (wanted or colours):  # "In red" gives red dresses, not red tops.
        preferred = replace(like_kind(kind), related=())
    # "This, but in red" mustn't also ask for the colour that it has now.
    space = query.part or (
        PIECE if model.has_pieces and not (query.whole_look or (example and not example.kind)) else LOOK
    )
    stored = example.analysis.features.vector[None] if example else np.asarray(query.examples)
    if not (members := model.spaces.members(space, stored)).any():
        reason = _("No {part} was found in this photo; choose another part, or the whole garment.")
        raise PhotoError(reason.format(part=label_text(space)))
    vectors = [
        model.spaces.query(space, own, 0 if colours else query.colour_weight) for own in stored[members]
    ]
    # Beside words too, a full share would put any garment of that colour first.
    colour_weight = share / 2 if spoken else share
    return replace(
        words,
        terms=(Term(space, share * np.array(vectors)), *words.terms),
        colours=(
            *((colour, colour_weight) for colour in colours),
            *(own for own in words.colours if own[1] < 0),
        ),
        kinds=preferred.kinds,
        kind_weight=preferred.kind_weight,
        related=preferred.related,
        among="photos" if space == LOOK else "pieces",
    )


def _noun(query: Query, example: Example | None) -> str:
    """Beside a dress, "in denim" means "dress in denim": alone, it would find jeans."""
    if query.part or example is None:
        return ""
    own = example.analysis
    return label_key(own.categories[0].name) if own.tagged and own.categories else example.kind or ""


def like_kind(kind: str | None, share: float = 1) -> Target:
    """Related kinds come next, since one garment may be found as a top here and as outerwear there."""
    related = tuple(own for own in CLOTHES if own != kind and CLOTHES[own] == CLOTHES.get(kind or ""))
    return Target(kinds=(kind,) if kind else (), kind_weight=share * _OTHER_KIND, related=related)


def _names(phrase: Phrase) -> Names:
    """That a tag for the phrase may have."""
    synonyms = phrase.entries[0].synonyms if phrase.role in (KIND, TAG) else ()
    return tuple(dict.fromkeys((phrase.name, phrase.text, *synonyms)))


Decode = Callable[[Source, Box | None], Photo]  # With enough pixels for that region.

_SMALL = 0.35  # Of the long side that the backbone saw: five tokens.
_CLOSE_UP_MARGIN, _CLOSE_UP_SHARE = 0.5, 0.7


def example_of(model: Model, query: Query, analysis: Analysis, decode: Decode) -> Example:
    """The photo is decoded only for a guess at a kind that the analysis lacks, or for a close-up."""
    pieces, wanted = list(analysis.pieces), query.piece
    if isinstance(wanted, str):
        pieces = [piece for piece in pieces if piece.kind == wanted] or [
            _guess(model, query, analysis, wanted, decode)
        ]
    elif wanted is not None:
        if not 0 <= wanted < len(pieces):
            raise PhotoError(_("This photo has no such piece; choose one of its pieces."))
        pieces = [pieces[wanted]]
    if query.part:
        pieces = [piece for piece in pieces if piece.analysis.part_box(query.part)] or pieces
    if not pieces or query.whole_look:
        return Example(analysis)
    piece = max(pieces, key=lambda own: own.box.iou(query.box) if query.box else 0)
    small = max(piece.box.width, piece.box.height) < _SMALL * max(
        analysis.region.width, analysis.region.height
    )
    if small and wanted is not None and query.photo is not None and not query.part:
        with suppress(PhotoError, BackboneMissingError):  # What is stored will do.
            return Example(_with_close_up(model, query.photo, piece, decode), piece.kind)
    return Example(piece.analysis, piece.kind)


def _with_close_up(model: Model, source: Source, piece: Piece, decode: Decode) -> Analysis:
    """A shoe in the street is a token or two, which tell little of its cut, and less of its colour."""
    margin = _CLOSE_UP_MARGIN * max(piece.box.width, piece.box.height) * np.array([-1, -1, 1, 1])
    photo = decode(source, around := Box(*(piece.box + margin)))
    scale = photo.image.width / photo.width
    left, top, right, bottom = map(round, around.scaled(scale, scale).clipped(*photo.image.size))
    if min(right - left, bottom - top) < 1:
        return piece.analysis
    cut = photo.image.crop((left, top, right, bottom))
    box = Box(*np.subtract(piece.box.scaled(scale, scale), (left, top, left, top)))
    close, far = model.extract_piece(Photo(cut, *cut.size), piece.kind, box).features, piece.analysis.features
    vector = _CLOSE_UP_SHARE * close.vector + (1 - _CLOSE_UP_SHARE) * far.vector
    return replace(piece.analysis, features=replace(far, vector=vector))


def _guess(model: Model, query: Query, analysis: Analysis, kind: str, decode: Decode) -> Piece:
    if kind not in PIECE_KINDS:
        kinds = comma_list([label_text(own) for own in PIECE_KINDS])
        raise PhotoError(_("A piece is one of these: {kinds}.").format(kinds=kinds))
    if query.photo is None:
        raise PhotoError(_("This photo has no such piece; choose one of its pieces."))
    guess = model.extract_piece(decode(query.photo, query.box), kind, query.box)
    features = replace(analysis.features, pieces=(guess,))
    return model.describe(features, analysis.width, analysis.height).pieces[0]
