"""The garment gate: written subjects, compared with a photo in SigLIP's shared space. No photo shapes it."""

import numpy as np

from fashion_browser.training.tags.text_prior import prompt_vectors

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
