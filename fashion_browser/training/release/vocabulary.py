"""What the shipped models' labels mean, in words that SigLIP's text encoder reads well."""

import numpy as np

from fashion_browser.demo.designs import SCHEMA as DRAWN
from fashion_browser.garments import GarmentType, LabelSchema, display_name
from fashion_browser.training.tags.text_prior import prompt_vectors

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
    """One text vector a label: the categories, then the attributes."""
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
