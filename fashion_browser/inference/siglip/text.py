"""Turns a search's words into a vector, from shipped word vectors or by SigLIP's text encoder."""

import re
import string
import threading
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.arrays import chunks, unit
from fashion_browser.inference.runtime import Graph
from fashion_browser.inference.siglip import weights
from fashion_browser.inference.siglip.backbone import TEXT_GRAPH, siglip_graph
from fashion_browser.locations import shipped_dir
from fashion_browser.vocabulary import CONTENT, DETAIL, ENGLISH, FREE_TEXT, KIND, LANGUAGES, NOT, OR, Word
from fashion_browser.workers import cores

_MEANINGS = {
    "shirt": "button-up shirt",
    "tee": "t-shirt",
    "tank": "tank top",
    "polo": "polo shirt",
    "bomber": "bomber jacket",
    "jumper": "sweater",
}
_TERMS = "|".join(_MEANINGS)
# Next to one of these, a term is part of a longer name: "polo shirt", "shirt dress", "polo neck".
_BEFORE, _AFTER = f"{_TERMS}|t|sweat|rugby|football|henley", f"{_TERMS}|top|dress|jacket|neck|collar"
_NAME = re.compile(
    rf"\b(?:(?:{_BEFORE})[ -](?:{_TERMS})|(?:{_TERMS})[ -](?:{_AFTER})|({_TERMS}))(?:e?s)?\b", re.IGNORECASE
)


def spelt_out(words: str) -> str:
    """Spells out words that mean one thing in the clothing trade, and more to an encoder of the web."""
    return _NAME.sub(lambda name: _MEANINGS.get((name[1] or "").casefold(), name[0]), words)


_LENGTH = 64
_END = "</s>"
_BATCH = 16
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)  # The tokenizer's file misses / < and >.
# SigLIP learned from captions, and reads a bare word or two poorly. After each caption, common garments.
WORDING = {
    "en": ("a photo of {}", "top", "jacket", "dress", "trousers", "skirt", "shoes"),
    "zh": ("{}", "上衣", "外套", "连衣裙", "裤子", "半身裙", "鞋子"),
    "ja": ("{}", "トップス", "ジャケット", "ワンピース", "パンツ", "スカート", "靴"),
    "fr": ("une photo de {}", "haut", "veste", "robe", "pantalon", "jupe", "chaussures"),
    "es": ("una foto de {}", "camiseta", "chaqueta", "vestido", "pantalones", "falda", "zapatos"),
    "de": ("ein Foto von {}", "Oberteil", "Jacke", "Kleid", "Hose", "Rock", "Schuhe"),
}
_COMMON_SHARE = 0.6
_loading = threading.Lock()


class TextEncoder:
    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_buffer(weights.checked_file(weights.TOKENIZER, folder).read_bytes())
        self._tokenizer.enable_truncation(_LENGTH)
        self._tokenizer.enable_padding(
            length=_LENGTH, pad_id=self._tokenizer.token_to_id(_END), pad_token=_END
        )
        checkpoint = weights.checked_file(weights.CHECKPOINT, folder)
        self._graph = Graph(siglip_graph(TEXT_GRAPH), threads=cores(), checkpoint=checkpoint)

    def tokens(self, texts: Sequence[str]) -> np.ndarray:
        printable = [text.encode(errors="ignore").decode().translate(_NO_PUNCTUATION) for text in texts]
        return np.array([encoded.ids for encoded in self._tokenizer.encode_batch(printable)], np.int64)

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Returns one unit vector for each text."""
        ids = self.tokens(texts)
        batches = chunks(ids, _BATCH)
        return unit(np.concatenate([self._graph.run(ids=batch)["pooled"] for batch in batches]))

    def captions(self, subjects: Sequence[str], language: str) -> np.ndarray:
        """Returns a unit vector for each subject, worded as a photo's caption."""
        return self.encode([WORDING[language][0].format(subject) for subject in subjects])


_shared_encoder = cache(TextEncoder)


def text_encoder(folder: Path | None = None) -> TextEncoder:
    """Returns the shared encoder. The first call loads it, which takes seconds."""
    with _loading:
        return _shared_encoder(weights.weights_dir(folder))


@lru_cache(256)  # Each page and each filter asks again.
def _encoded_caption(folder: Path | None, words: str, language: str) -> np.ndarray:
    return text_encoder(folder).captions([spelt_out(words)], language)[0]


WORDS_FILE = "words.npz"

_STEP = 0.007  # Rounding to it leaves a query at a cosine of 0.996 to the true one.
_DETAIL_WEIGHT = 0.65  # Chosen on the val splits.
_LONGEST_FORM = 5  # In words.


def word_arrays(captions: Mapping[str, np.ndarray], commons: np.ndarray) -> dict[str, np.ndarray]:
    """Returns the file's arrays, from each folded spelling's vector and each language's common one."""
    vectors = np.array(list(captions.values()))
    mean = vectors.mean(axis=0)
    return {
        "spellings": np.array(list(captions)),
        "codes": np.rint((vectors - mean) / _STEP).clip(-127, 127).astype(np.int8),
        "mean": mean.astype(np.float16),
        "commons": commons.astype(np.float16),
    }


class KnownWords:
    """The text vectors of the vocabulary's English words. They are shipped, so they need no text encoder."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._codes = dict(zip(arrays["spellings"].tolist(), arrays["codes"], strict=True))
        self._mean = arrays["mean"].astype(np.float32)
        # What the captions of common garments share, in each language.
        self.commons = dict(zip(LANGUAGES, arrays["commons"].astype(np.float32), strict=True))

    def caption(self, text: str, *, roughly: bool = False) -> np.ndarray | None:
        """Returns the unit vector of a garment with its colours and details, or None for other texts.

        With `roughly`, it also adds up known words that change each other's meaning, as in "long dress".
        """
        words = _split(text)
        roles = [word.role for word, _form in words]
        tangled = FREE_TEXT in roles or (roles.count(KIND) > 1 and OR not in roles)
        tangled |= KIND not in roles and roles.count(DETAIL) > 1  # "Solid pattern" is no sum of its words.
        if NOT in roles or (tangled and len(words) > 1 and not roughly):
            return None
        garments, details = list[np.ndarray](), list[np.ndarray]()
        for word, form in words:
            if word.role in CONTENT:
                if (codes := self._codes.get(form, self._codes.get(vocabulary.folded(word.name)))) is None:
                    return None  # It was added to the vocabulary later.
                (garments if word.role == KIND else details).append(_STEP * codes.astype(np.float32))
        if len(garments + details) < 2:
            return unit(self._mean + (garments + details)[0]) if garments + details else None
        garment = self._mean + np.mean(garments, axis=0) if garments else self.commons[ENGLISH]
        return unit(garment + _DETAIL_WEIGHT * sum(details))


@cache
def known_words() -> KnownWords:
    with np.load(shipped_dir("models") / "siglip" / WORDS_FILE, allow_pickle=False) as arrays:
        return KnownWords(arrays)


def _split(text: str) -> list[tuple[Word, str]]:
    """Returns the vocabulary's words that make up a text, each as it is spelt there, or none at all."""
    forms, rest = vocabulary.forms_of(ENGLISH), re.findall(r"\w+(?:/\d)?", vocabulary.folded(text))
    words = []
    while rest:
        starts = (" ".join(rest[:count]) for count in range(_LONGEST_FORM, 0, -1))
        if not (form := next(filter(forms.__contains__, starts), None)):
            return []
        words.append((forms[form], form))
        rest = rest[len(form.split()) :]
    return words


def query_vector(words: str, language: str = ENGLISH, folder: Path | None = None) -> np.ndarray:
    """Encodes a search, less most of what all garments' captions share, which favours typical photos.

    The vocabulary's words need no encoder.
    """
    known = known_words()
    caption = known.caption(words, roughly=not weights.is_ready(folder)) if language == ENGLISH else None
    if caption is None:
        caption = _encoded_caption(folder, words, language)
    return unit(caption - _COMMON_SHARE * known.commons[language])
