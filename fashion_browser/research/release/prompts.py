"""The words that SigLIP's text encoder reads for the shipped models: their labels, and the garment gate."""

import numpy as np

from fashion_browser.demo.designs import SCHEMA as DRAWN
from fashion_browser.garments import GarmentType, LabelSchema, display_name
from fashion_browser.training.tags import prompt_vectors

_UNDRAWN: dict[str, GarmentType] = {
    "Top": "upper",
    "Polo": "upper",
    "Parka": "upper",
    "Poncho": "upper",
    "Sweatpants": "lower",
    "Kimono": "full",
    "Onesie": "full",
}
_KINDS = DRAWN.garment_types | _UNDRAWN
COMMERCIAL_SCHEMA = LabelSchema(tuple(sorted(_KINDS)), DRAWN.groups, _KINDS)

_CATEGORY_FRAMES = ("a fashion photo of a {}", "a product photo of a {}", "{}")
_CATEGORIES = {
    "Tee": "t-shirt",
    "Tank": "tank top",
    "Bomber": "bomber jacket",
    "Button-Down": "button-down shirt",
    "Flannel": "flannel shirt",
    "Halter": "halter top",
    "Henley": "henley shirt",
    "Jersey": "sports jersey",
    "Polo": "polo shirt",
    "Turtleneck": "turtleneck sweater",
    "Coverup": "beach cover-up",
    "Kimono": "kimono cardigan",
    "Onesie": "onesie bodysuit",
    "Capris": "pair of capri pants",
    "Chinos": "pair of chino trousers",
    "Cutoffs": "pair of frayed denim cutoff shorts",
    "Gauchos": "pair of gaucho pants",
    "Joggers": "pair of jogger pants",
    "Sweatshorts": "pair of sweat shorts",
    "Trunks": "pair of swim trunks",
} | {
    name: f"pair of {name.lower()}"
    for name in ("Culottes", "Jeans", "Jeggings", "Jodhpurs", "Leggings", "Shorts", "Sweatpants")
}
_ATTRIBUTES = {
    "graphic": ("clothing with a graphic print", "patterned clothing"),
    "solid": ("plain clothing in one solid colour",),
    "lattice": ("checked clothing", "plaid clothing"),
    "sleeveless": ("a sleeveless top", "a sleeveless dress", "trousers, shorts or a skirt"),
    "maxi_length": ("a long maxi dress",),
    "mini_length": ("a short mini dress",),
    "no_dress": ("a top", "trousers or shorts", "a jacket"),
    "crew_neckline": ("clothing with a crew neck", "clothing with a round neck"),
    "v_neckline": ("clothing with a v-neck",),
    "square_neckline": ("clothing with a square neck",),
    "no_neckline": ("trousers, shorts or a skirt", "a strapless dress"),
    "faux": ("faux fur clothing", "faux suede clothing"),
    "tight": ("tight bodycon clothing", "skinny fit clothing"),
    "loose": ("loose oversized clothing",),
    "conventional": ("regular fit clothing",),
}
_PIECE_KINDS = {
    "outerwear": "Anorak Blazer Bomber Cardigan Jacket Parka Peacoat Poncho Cape Coat Kimono Robe",
    "skirt": "Skirt Sarong",
    "shorts": "Shorts Cutoffs Sweatshorts Trunks",
}


def piece_kind(schema: LabelSchema, category: int) -> str:
    name = schema.categories[category]
    usual = {"upper": "top", "lower": "trousers", "full": "dress"}[schema.garment_types[name]]
    return next((kind for kind, names in _PIECE_KINDS.items() if name in names.split()), usual)


def described_labels(schema: LabelSchema) -> np.ndarray:
    """Returns one text vector a label: the categories, then the attributes."""
    prompts = [
        [frame.format(_CATEGORIES.get(name, name.lower())) for frame in _CATEGORY_FRAMES]
        for name in schema.categories
    ]
    prompts += [
        [
            f"a fashion photo of {words}"
            for words in _ATTRIBUTES.get(name, (f"{display_name(name)} clothing",))
        ]
        for name in schema.attributes
    ]
    return prompt_vectors(prompts)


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
    "a helmet, a handbag, a backpack, a wallet"
)
_OTHERS = (
    "sunglasses, a wristwatch, jewellery, an umbrella, "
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
_SCALE = 110  # SigLIP's own, near enough.
# Hiding a garment's tags is worse than showing a hat's.
_GARMENT_BONUS = 1.0


def gate_arrays() -> dict[str, np.ndarray]:
    """Returns the garment gate: written subjects to compare with a photo. No photo shapes it."""
    garments = [frame.format(name) for name in _GARMENTS.split(", ") for frame in _GARMENT_FRAMES]
    garments += _SCENES_WITH_GARMENTS.split(", ")
    others = [f"a photo of {name}" for name in f"{_ACCESSORIES}, {_OTHERS}".split(", ")]
    places = np.arange(len(garments) + len(others)) - len(garments)
    is_garment = places < 0
    vectors = prompt_vectors([[text] for text in garments + others])
    return {
        "weights": (_SCALE * vectors).astype(np.float16),
        "bias": (_GARMENT_BONUS * is_garment).astype(np.float32),
        "is_garment": is_garment,
        "is_accessory": ~is_garment & (places < len(_ACCESSORIES.split(", "))),
        "crowds": (_SCALE * prompt_vectors([[text] for text in _CROWDS.split(", ")])).astype(np.float16),
    }
