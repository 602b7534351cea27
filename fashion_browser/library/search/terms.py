"""What a query asks for, as weighted vectors."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets.names import label_key
from fashion_browser.errors import PhotoError
from fashion_browser.imaging.colours import FAMILIES, Colour
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, WORDS
from fashion_browser.library.query import Query

# Cosines with text span about a third of those between photos, and the change asked for should lead.
_WORDS_WEIGHT = 7.0
_COLOUR_WORDS = frozenset(
    {*FAMILIES, "gray", "navy", "cream", "khaki", "burgundy", "teal", "olive", "gold", "denim"}
)


class Term(NamedTuple):
    space: str
    vector: np.ndarray
    weight: float


def with_named_colour(query: Query) -> Query:
    """Beside a photo, "in red" means the garment, where the text encoder would take a red backdrop too."""
    words = [word for word in re.findall(r"\w+", query.words.casefold()) if word not in ("this", "but", "in")]
    if query.by_photo and not query.colour and len(words) == 1 and words[0] in _COLOUR_WORDS:
        return replace(query, colour=Colour.parse(words[0]))
    return query


def terms_of(query: Query, analysis: Analysis | None, model: Model) -> tuple[list[Term], float]:
    """With the weight left for the query's colour. `analysis` is this model's, of the query's photo."""
    share = 1 / max(query.by_photo + bool(query.words) + bool(query.colour), 1)
    terms = [Term(query.part or LOOK, _photo_vector(query, analysis, model), share)] if analysis else []
    if query.words:
        vector = model.encode_words(_in_full(query, analysis, model))
        terms.append(Term(WORDS, vector, _WORDS_WEIGHT * share if share < 1 else 1))
    # Beside both, a full share would put any garment of that colour first.
    return terms, share / 2 if query.by_photo and query.words else share


def _photo_vector(query: Query, analysis: Analysis, model: Model) -> np.ndarray:
    space, stored = query.part or LOOK, analysis.features.vector
    if not model.spaces.members(space, stored[None])[0]:
        raise PhotoError(f"No {space} was found in this photo; choose another part, or the whole garment.")
    # "This, but in red" mustn't also ask for the colour that it has now.
    recoloured = query.colour or _COLOUR_WORDS.intersection(query.words.casefold().split())
    return model.spaces.query(space, stored, 0 if recoloured else query.colour_weight)


def _in_full(query: Query, analysis: Analysis | None, model: Model) -> str:
    """Beside a dress, "in denim" means "dress in denim": alone, it would find jeans."""
    if query.part or not (analysis and analysis.tagged and analysis.categories):
        return query.words
    spoken = f" {label_key(query.words)} "
    if any(f" {label_key(name)} " in spoken for name in model.schema.categories):
        return query.words
    return f"{label_key(analysis.categories[0].name)} {query.words}"
