"""Turns a query into a search plan: chooses the photo's piece, and makes vectors of it and of the words."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from fashion_browser.arrays import unit
from fashion_browser.errors import BackboneMissingError, LibraryError, ModelError, PhotoError
from fashion_browser.garments import CLOTHES, OTHER_KIND, PARTS, PIECE_KINDS, Box, label_key
from fashion_browser.imaging.decode import Photo, load_for_analysis
from fashion_browser.inference.analysis import Analysis, Piece
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, PIECE, WORDS
from fashion_browser.library.listing.gallery import Level, SpaceQuery
from fashion_browser.library.query import Query, Source
from fashion_browser.library.search import ranking
from fashion_browser.library.search.ranking import Names, SearchPlan, Target
from fashion_browser.library.search.sentences import (
    LONGEST_SEARCH,
    UNKNOWN,
    Phrase,
    Sentence,
    has_unknown_words,
    read_sentence,
)
from fashion_browser.library.storage import meanings
from fashion_browser.translation import _
from fashion_browser.vocabulary import COLOUR, DETAIL, ENGLISH, FREE_TEXT, KIND
from fashion_browser.wording import comma_list, label_text

Decode = Callable[[Source, Box | None], Photo]  # It gives enough pixels for that box.

_SMALL_PIECE = 0.35  # Of the long side that the backbone saw, which is five tokens.
_CLOSE_UP_MARGIN = 0.5
_ENGLISH_ORDER = (COLOUR, FREE_TEXT, DETAIL, KIND)
_DENIM = "denim"


def require_answerable(query: Query, k: int) -> None:
    if k < 1 or query.is_blank:
        raise LibraryError(_("There is nothing to search for; give a photo, words or a colour."))
    if query.words and not read_sentence(query.words).phrases:
        reason = _("That is too long to search for; describe the garment in under {count} characters.")
        raise LibraryError(reason.format(count=LONGEST_SEARCH))
    if query.part is not None and not (query.by_photo and query.part in PARTS):
        parts = comma_list([label_text(part) for part in PARTS])
        raise LibraryError(_("A search by part needs a photo, and one of these: {parts}.", parts=parts))


def decode_file(source: Source, box: Box | None) -> Photo:
    """Decodes a query's photo where there is no library, and so no ids."""
    assert not isinstance(source, int)
    return source if isinstance(source, Photo) else load_for_analysis(source, box)


def plan_search(
    query: Query, model: Model, decode: Decode = decode_file, *, has_name_matches: bool = False
) -> SearchPlan:
    """Plans a query whose photo, if any, is analysed. It `has_name_matches` if its words name photos."""
    if has_name_matches and (not model.has_text or (model.needs_download and has_unknown_words(query.words))):
        return SearchPlan([Target(level="photos")], names_only=True)
    query_piece = _choose_piece(model, query, query.analysis, decode) if query.analysis else None
    return SearchPlan(_targets(model, query, query_piece))


def name_searches(query: Query) -> tuple[str, list[str]]:
    """Returns the words to find in photos' names, and those that exclude by name, as in "-lookbook".

    A tag such as "not for sale" is found by its name, but "-black" doesn't find "black.jpg".
    """
    sentence = read_sentence(query.words)
    excluded = [phrase for phrase in sentence.phrases if phrase.excluded]
    literal = not (query.by_photo or query.colour or (excluded and " -" in f" {sentence.text}"))
    return sentence.text if literal else "", [phrase.text for phrase in excluded if phrase.role == FREE_TEXT]


def labels_asked(query: Query) -> list[str]:
    """Returns the ids of the vocabulary's labels that the words ask for."""
    wanted = (phrase for phrase in read_sentence(query.words).phrases if not phrase.excluded)
    ids = (phrase.words[0].id for phrase in wanted if phrase.role in (KIND, DETAIL))
    return list(dict.fromkeys(filter(None, ids)))


# The photo's side of a query.


class _QueryPiece(NamedTuple):
    """The piece that a search is by or, with no kind, the whole photo."""

    analysis: Analysis
    kind: str | None = None


def _choose_piece(model: Model, query: Query, analysis: Analysis, decode: Decode) -> _QueryPiece:
    """Returns the piece that the query asks for, or else the first, which is the most prominent.

    The photo is decoded only for one that was asked for: to guess at a missing kind, or for a close-up.
    """
    pieces, wanted = list(analysis.pieces), query.piece
    if isinstance(wanted, str):
        pieces = [piece for piece in pieces if piece.kind == wanted]
        pieces = pieces or [_guessed_piece(model, query, analysis, wanted, decode)]
    elif wanted is not None:
        if not 0 <= wanted < len(pieces):
            raise PhotoError(_("This photo has no such piece; choose one of its pieces."))
        pieces = [pieces[wanted]]
    if query.part:
        pieces = [piece for piece in pieces if piece.analysis.part_box(query.part)] or pieces
    if not pieces or query.whole_look:
        return _QueryPiece(analysis)
    piece = pieces[0]
    long_side = max(analysis.crop.width, analysis.crop.height)
    small = max(piece.box.width, piece.box.height) < _SMALL_PIECE * long_side
    if small and wanted is not None and query.photo is not None and not query.part:
        with suppress(PhotoError, BackboneMissingError):  # Then what is stored will do.
            return _QueryPiece(_close_up(model, query.photo, piece, decode), piece.kind)
    return _QueryPiece(piece.analysis, piece.kind)


def _guessed_piece(model: Model, query: Query, analysis: Analysis, kind: str, decode: Decode) -> Piece:
    if kind not in PIECE_KINDS:
        kinds = comma_list([label_text(known) for known in PIECE_KINDS])
        raise PhotoError(_("A piece is one of these: {kinds}.", kinds=kinds))
    if query.photo is None or kind == OTHER_KIND:
        raise PhotoError(_("This photo has no such piece; choose one of its pieces."))
    guess = model.extract_piece(decode(query.photo, query.box), kind, query.box)
    features = replace(analysis.features, pieces=(guess,))
    return model.analyze_features(features, analysis.width, analysis.height, keep_kinds=True).pieces[0]


def _close_up(model: Model, source: Source, piece: Piece, decode: Decode) -> Analysis:
    """Takes a close-up's vector. A shoe in the street is a token or two, which tell little about it."""
    photo = decode(source, around := piece.box.grown(_CLOSE_UP_MARGIN))
    scale = photo.image.width / photo.width
    left, top, right, bottom = map(round, around.scaled(scale, scale).clipped(*photo.image.size))
    if min(right - left, bottom - top) < 1:
        return piece.analysis
    close_up = photo.image.crop((left, top, right, bottom))
    box = Box(*np.subtract(piece.box.scaled(scale, scale), (left, top, left, top)))
    vector = model.extract_piece(Photo(close_up, *close_up.size), piece.kind, box).features.vector
    return replace(piece.analysis, features=replace(piece.analysis.features, vector=vector))


# What the results should show.


def _targets(model: Model, query: Query, query_piece: _QueryPiece | None) -> list[Target]:
    """Returns a target for each garment that the query describes. Only the first can be from a photo."""
    sentence = read_sentence(query.words)
    main, *others = _phrases_by_garment(sentence, beside_photo=query.by_photo)
    if query.by_photo:
        first = _by_photo(model, query, sentence, main, query_piece)
    else:
        first = _by_words(model, sentence, main)
        if query.colour:
            colours = (*first.colours, (query.colour, ranking.COLOUR_WEIGHT if first.queries else 1))
            first = replace(first, colours=colours, level="pieces")
            if not first.kinds:
                first = replace(first, kinds=tuple(CLOTHES), kind_penalty=ranking.ACCESSORY_PENALTY)
    further = []
    for phrases in others:
        unwanted = any(phrase.role == KIND and phrase.excluded for phrase in phrases)
        described = [replace(phrase, excluded=phrase.excluded and not unwanted) for phrase in phrases]
        target = _by_words(model, sentence, described, ranking.WORDS_WEIGHT if query.by_photo else 1)
        further.append(replace(target, unwanted=unwanted))
        if unwanted and len(phrases) == 1:
            first = replace(first, without=(*first.without, *_label_names(phrases[0])))
    return [replace(target, level="photos") if query.whole_look else target for target in (first, *further)]


def _phrases_by_garment(sentence: Sentence, *, beside_photo: bool) -> list[list[Phrase]]:
    """The first garment is the one searched for. Beside a photo, "with a white skirt" is a second."""
    number_of = attrgetter("garment_number")
    ordered = sorted(sentence.phrases, key=number_of)
    garments = {number: list(phrases) for number, phrases in groupby(ordered, number_of)}
    first = garments.pop(0, [])
    adds = beside_photo and sentence.adds and any(phrase.role == KIND for phrase in first)
    return [[], first, *garments.values()] if adds else [first, *garments.values()]


def _by_words(
    model: Model, sentence: Sentence, phrases: Sequence[Phrase], scale: float = 1, noun: str = ""
) -> Target:
    """Returns the target for one garment's phrases. `noun` is the garment, where they name none."""
    wanted, excluded = ([phrase for phrase in phrases if phrase.excluded == side] for side in (False, True))
    free_text = any(phrase.role == FREE_TEXT for phrase in wanted)
    vectors = []
    # Without a text encoder, what the vocabulary knows is still found by its labels.
    if model.has_text or free_text:
        vectors = [_caption_vector(model, sentence, wanted, noun)] if wanted else []
        garment = next((phrase.name for phrase in wanted if phrase.role == KIND), noun or "top")
        vectors += [
            -ranking.EXCLUDED_WEIGHT * _detail_vector(model, sentence, phrase, garment) for phrase in excluded
        ]
    kinds = tuple(kind for phrase in wanted if phrase.role == KIND for kind in phrase.words[0].kinds)
    anywhere = free_text and not kinds  # "Beach" may be anywhere in a photo, but "floral" is on its clothes.
    level: Level = "photos" if excluded and not wanted else "pieces"
    details = [phrase.words[0] for phrase in wanted if phrase.role == DETAIL and phrase.words[0].kinds]
    fitting = tuple(kind for kind in PIECE_KINDS if details and all(kind in word.kinds for word in details))
    labelled = [phrase for phrase in wanted if phrase.role in (KIND, DETAIL)]

    def label_weight(phrase: Phrase) -> float:
        # "Lace top" asks for any top, and not only for one whose category is just Top.
        is_kind = label_key(phrase.words[0].id) in PIECE_KINDS and len(sentence.phrases) > 1
        return scale * ranking.HINT_WEIGHT if free_text or is_kind or scale != 1 else ranking.LABEL_WEIGHT

    return Target(
        queries=(SpaceQuery(WORDS, scale * np.sum(vectors, axis=0, keepdims=True)),) if vectors else (),
        colours=tuple(
            (phrase.name, (-scale if phrase.excluded else scale) * ranking.COLOUR_WEIGHT)
            for phrase in phrases
            if phrase.role == COLOUR
        ),
        labels=tuple((_label_names(phrase), label_weight(phrase)) for phrase in labelled),
        kinds=kinds or (fitting or tuple(CLOTHES) if phrases and not anywhere else ()),
        kind_penalty=scale * (ranking.KIND_PENALTY if kinds or not wanted else ranking.ACCESSORY_PENALTY),
        without=tuple(name for phrase in excluded for name in _label_names(phrase)),
        level="both" if anywhere else level,
    )


def _by_photo(
    model: Model, query: Query, sentence: Sentence, phrases: Sequence[Phrase], query_piece: _QueryPiece | None
) -> Target:
    """Returns the target for a photo or several examples, steered by any phrases about the same garment."""
    wanted = [phrase for phrase in phrases if not phrase.excluded]
    typed = [phrase.name for phrase in wanted if phrase.role == COLOUR or phrase.name == _DENIM]
    colours = [query.colour] if query.colour else typed
    with_words = bool(wanted) and model.has_text
    weight = 1 / (1 + with_words + bool(colours))  # The photo, the words and the colours weigh alike.
    words_weight = weight * ranking.WORDS_WEIGHT if wanted else 1
    target = Target()
    if phrases:
        target = _by_words(model, sentence, phrases, words_weight, _garment_name(query, query_piece))

    if not any(phrase.role == KIND for phrase in wanted):
        kind = query_piece.kind if query_piece and not query.part else None
        target = _prefer_kind(target, query, kind, weight, steered=bool(wanted or colours))
    elif query.goes_by_print:
        target = replace(target, kind_penalty=ranking.OTHER_KIND_PENALTY)

    # "This, but in red" mustn't also ask for the colour that it has now.
    space, vectors = _photo_vectors(model, query, query_piece, 0 if colours else query.colour_weight)
    # Beside words too, a full weight would put any garment of that colour first.
    preferred = [(colour, weight / 2 if with_words else weight) for colour in colours]
    avoided = [(colour, gain) for colour, gain in target.colours if gain < 0]
    return replace(
        target,
        queries=(SpaceQuery(space, weight * vectors), *target.queries),
        colours=(*preferred, *avoided),
        level="photos" if space == LOOK else "pieces",
    )


def _prefer_kind(target: Target, query: Query, kind: str | None, weight: float, *, steered: bool) -> Target:
    """Has a target prefer the photo's kind of piece. It is `steered` if words or colours ask for a change."""
    penalty = weight * ranking.OTHER_KIND_PENALTY
    if query.goes_by_print:  # Clothes come first, and other swatches last.
        others = tuple(other for other in PIECE_KINDS if other not in CLOTHES)
        return replace(target, kinds=tuple(CLOTHES), kind_penalty=penalty, related=others)
    if not kind:
        return replace(target, kinds=(), kind_penalty=penalty)
    if steered:  # "In red" gives red dresses, not red tops.
        return replace(target, kinds=(kind,), kind_penalty=ranking.OTHER_KIND_PENALTY)
    # Kinds that are worn on the same part of the body come next.
    related = tuple(other for other in CLOTHES if other != kind and CLOTHES[other] == CLOTHES.get(kind))
    return replace(target, kinds=(kind,), kind_penalty=penalty, related=related)


def _photo_vectors(
    model: Model, query: Query, query_piece: _QueryPiece | None, colour_weight: float
) -> SpaceQuery:
    """Chooses the search space (a part's, the whole look's or the pieces') and puts the examples in it."""
    spaces, by_print = model.spaces, query.goes_by_print
    whole = query.whole_look or (query_piece and not query_piece.kind and not by_print)
    space = query.part or (LOOK if whole else spaces.for_pieces)
    stored = query_piece.analysis.features.vector[None] if query_piece else np.asarray(query.examples)
    if not (members := spaces.members(space, stored)).any():
        reason = _("No {part} was found in this photo; choose another part, or the whole garment.")
        raise PhotoError(reason.format(part=label_text(space)))
    if not by_print:
        vectors = [spaces.query_vector(space, row, colour_weight) for row in stored[members]]
    elif space == PIECE:
        vectors = [spaces.print_query_vector(row) for row in stored[members]]
    else:
        reason = _("The model “{name}” can't search by print; switch to a model built on frozen SigLIP.")
        raise ModelError(reason.format(name=model.card.name))
    return SpaceQuery(space, np.array(vectors))


def _garment_name(query: Query, query_piece: _QueryPiece | None) -> str:
    """Names the query's garment. Beside a dress, "in denim" means a dress, but alone it finds jeans."""
    if query.part or query.goes_by_print or query_piece is None:
        return ""
    analysis = query_piece.analysis
    has_category = analysis.tagged and analysis.categories
    return label_key(analysis.categories[0].name) if has_category else query_piece.kind or ""


def _label_names(phrase: Phrase) -> Names:
    """Returns the label names that match this phrase. A user's model may have any synonym as a label."""
    word = phrase.words[0]
    ids = sorted(meanings.with_narrower(word.id)) if word.id else []
    known = (*word.synonyms, *ids) if phrase.role in (KIND, DETAIL) else ()
    return tuple(dict.fromkeys((phrase.name, phrase.text, *known)))


def _caption_vector(
    model: Model, sentence: Sentence, phrases: Sequence[Phrase], noun: str = ""
) -> np.ndarray:
    """Encodes a garment's phrases.

    The encoder reads English best, so it gets the vocabulary's English, and beside it whatever that lacks.
    """
    noun = "" if any(phrase.role == KIND for phrase in phrases) else noun
    whole = tuple(phrases) == sentence.phrases and not phrases[0].excluded
    typed = sentence.text if whole else " ".join(phrase.text for phrase in phrases)
    if sentence.language == ENGLISH:
        return model.encode_words(f"{noun} {typed}".strip())
    words = [word for phrase in phrases for word in phrase.words]
    known = [word for word in words if word is not UNKNOWN]
    known.sort(key=lambda word: _ENGLISH_ORDER.index(word.role))
    english = " ".join([*(word.name for word in known), noun]).strip()
    vectors = [model.encode_words(english)] if english else []
    if len(known) < len(words):
        vectors.append(model.encode_words(typed, sentence.language))
    return unit(np.sum(vectors, axis=0))


def _detail_vector(model: Model, sentence: Sentence, phrase: Phrase, garment: str) -> np.ndarray:
    """Encodes what a phrase adds to a garment. "Collar" alone is near every top, so it is no exclusion."""
    english = sentence.language == ENGLISH
    if phrase.role in (KIND, COLOUR) or (not english and any(word is UNKNOWN for word in phrase.words)):
        return _caption_vector(model, sentence, [phrase])
    detail = phrase.text if english else " ".join(word.name for word in phrase.words)
    return unit(model.encode_words(f"{garment} with {detail}") - model.encode_words(garment))
