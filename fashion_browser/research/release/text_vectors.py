"""What SigLIP's text encoder makes of the vocabulary's labels and words, and of photos' subjects."""

from pathlib import Path

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.arrays import unit
from fashion_browser.files import write_atomically
from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.inference.card import SUBJECTS_FILE
from fashion_browser.inference.siglip.text import WORDING, WORDS_FILE, spelt_out, text_encoder, word_arrays
from fashion_browser.research.vocabulary_data import SCHEMA
from fashion_browser.training.saving import pack_arrays
from fashion_browser.training.tags import prompt_vectors

_WHITENING = 0.25  # The power by which the directions that many attributes share are weakened.
_RIVALS_SHARE = 0.7  # Of what the labels of one choice have in common, this much is taken out.
# An attribute is described on the first three of these kinds that can have it.
_NOUNS = {
    "dress": "dress",
    "top": "top",
    "outerwear": "jacket",
    **{kind: kind for kind in ("trousers", "skirt", "shoes", "bag", "hat")},
    "underwear": "bra",
    "jewellery": "jewellery",
    "belt": "belt",
}


def category_vectors() -> np.ndarray:
    """Returns a unit text vector for each category."""
    names = [vocabulary.labels()[name].name for name in SCHEMA.categories]
    return prompt_vectors([[f"a fashion photo of {_with_article(name)}", name] for name in names])


def _with_article(name: str) -> str:
    is_plural = name.endswith("s") and not name.endswith("ss")
    return name if is_plural else f"{'an' if name[0].lower() in 'aeiou' else 'a'} {name}"


def attribute_vectors() -> np.ndarray:
    """Returns a unit vector for what each attribute adds to a garment, less what any attribute adds."""
    labels = [vocabulary.labels()[name] for name in SCHEMA.attributes]
    described, bare = [], []
    for label in labels:
        nouns = [noun for kind, noun in _NOUNS.items() if kind in label.kinds][:3]
        with_it = f"a photo of {nouns[0]} with {label.synonyms[:2][-1]}"
        described.append([*(f"a photo of {label.name} {noun}" for noun in nouns), with_it])
        bare.append([f"a photo of {noun}" for noun in (*nouns, nouns[0])])
    added = prompt_vectors(described) - prompt_vectors(bare)
    added = unit(added - added.mean(axis=0))
    variances, axes = np.linalg.eigh(np.cov(added.T))
    vectors = unit(added @ axes * (variances / variances.mean() + 2) ** -_WHITENING @ axes.T)
    choices = np.array([label.choice for label in labels])
    for choice in set(choices) - {""}:
        if (rivals := choices == choice).sum() > 2:
            vectors[rivals] -= _RIVALS_SHARE * vectors[rivals].mean(axis=0)
    return unit(vectors).astype(np.float32)


def colour_vectors() -> np.ndarray:
    """Returns a text vector for each colour family, less their mean."""
    nouns = ("top", "dress", "trousers")
    vectors = prompt_vectors([[f"a photo of {family} {noun}" for noun in nouns] for family in FAMILIES])
    return vectors - vectors.mean(axis=0)


_GARMENTS = (
    "t-shirt, shirt, blouse, tank top, sweater, cardigan, hoodie, jacket, blazer, coat, dress, skirt, "
    "pair of trousers, pair of jeans, pair of leggings, pair of shorts, jumpsuit, baby bodysuit, swimsuit, "
    "sports bra, kimono"
)
_GARMENT_FRAMES = ("a photo of a {}", "a {} lying flat", "a person wearing a {}", "a drawing of a {}")
_SCENES_WITH_GARMENTS = (
    "a fashion model posing in an outfit, a street style photo of an outfit, a model on a runway, "
    "clothes on a hanger, a piece of clothing, a close-up of a garment, a fashion sketch of an outfit"
)
_ACCESSORIES = (
    "a pair of shoes, a pair of sneakers, a pair of boots, sandals, high heels, slippers, a shoe, "
    "baby shoes, a hat, a baseball cap, a knitted beanie, a sun hat, a baby's hat, a fur hat, "
    "a helmet, a handbag, a backpack, a wallet, sunglasses, a wristwatch, jewellery, earrings, a necklace, "
    "a ring, a hair clip, a belt, a scarf, socks, gloves, underwear"
)
_OTHERS = (
    "an umbrella, "
    "a landscape, mountains, a beach, a forest, a lake, a field, a desert, the sky, a sunset, a waterfall, "
    "a city, a building, an empty street, an empty room, furniture, a bed, a bare floor, a blank wall, "
    "a document, a page of text, a receipt, a handwritten note, a spreadsheet, a chart, a map, a screenshot, "
    "a logo, a book, a blank image, random noise, a colour gradient, an abstract pattern, "
    "a dog, a cat, a bird, a wild animal, flowers, a plant, food, a drink, a car, a bicycle, an aeroplane, "
    "a boat, a computer, a phone, a toy, tools, kitchenware, cosmetics, a close-up of a face"
)
_CROWDS = (
    "a crowded street, a crowd of people, a group of people, several people standing side by side, "
    "several models in different outfits, a collage of outfits, a rack of many clothes"
)
_SWATCHES = (
    "a fabric swatch, a close-up of fabric texture, a seamless pattern, a textile print design, "
    "a close-up of plain fabric, a close-up of striped fabric, a close-up of plaid fabric, "
    "a close-up of floral fabric, a close-up of polka dot fabric, a close-up of patterned fabric, "
    "a close-up of knitted fabric, a close-up of lace fabric, a close-up of animal print fabric"
)
_PRINTED = ", ".join(
    f"a photo of a {pattern} {garment}"
    for pattern in ("patterned", "floral", "striped", "plaid", "polka dot", "geometric print")
    for garment in ("dress", "shirt", "skirt", "sweater")
)
_SCALE = 110  # SigLIP's own, near enough.
# Hiding a garment's tags is worse than showing a hat's.
_GARMENT_BONUS = 1.0


def _subjects(texts: str) -> np.ndarray:
    return (_SCALE * prompt_vectors([[text] for text in texts.split(", ")])).astype(np.float16)


def write_subjects(folder: Path) -> None:
    """Writes the subject classifier: written subjects to compare with a photo. No photo shapes it."""
    garments = [frame.format(name) for name in _GARMENTS.split(", ") for frame in _GARMENT_FRAMES]
    garments += _SCENES_WITH_GARMENTS.split(", ")
    others = [f"a photo of {name}" for name in f"{_ACCESSORIES}, {_OTHERS}".split(", ")]
    places = np.arange(len(garments) + len(others)) - len(garments)
    is_garment = places < 0
    vectors = prompt_vectors([[text] for text in garments + others])
    arrays = {
        "weights": (_SCALE * vectors).astype(np.float16),
        "bias": (_GARMENT_BONUS * is_garment).astype(np.float32),
        "is_garment": is_garment,
        "is_accessory": ~is_garment & (places < len(_ACCESSORIES.split(", "))),
        "crowds": _subjects(_CROWDS),
        "swatches": _subjects(_SWATCHES),
        "printed": _subjects(_PRINTED),
    }
    write_atomically(folder / SUBJECTS_FILE, pack_arrays(arrays))


def write_word_vectors(folder: Path) -> None:
    encoder = text_encoder()
    synonyms = (synonym for word in vocabulary.words() for synonym in word.synonyms)
    spellings = {vocabulary.folded(synonym): spelt_out(synonym) for synonym in synonyms}
    captions = encoder.captions(list(spellings.values()), vocabulary.ENGLISH)
    commons = [encoder.captions(WORDING[code][1:], code).mean(axis=0) for code in vocabulary.LANGUAGES]
    arrays = word_arrays(dict(zip(spellings, captions, strict=True)), np.array(commons))
    write_atomically(folder / WORDS_FILE, pack_arrays(arrays))
