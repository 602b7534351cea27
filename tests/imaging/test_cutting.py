from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageDraw

from fashion_browser.garments import Box
from fashion_browser.imaging.masks import cut_by_mask

WHOLE = Box(0, 0, 300, 400)


def shape(*corners):
    image = Image.new("L", (300, 400))
    ImageDraw.Draw(image).polygon(corners, 255)
    return image


def piece(kind, outline, shift=0):
    return SimpleNamespace(
        kind=kind,
        box=WHOLE,
        mask=np.roll(np.asarray(outline.resize((15, 20), Image.Resampling.BOX)), shift, 1),
    )


@pytest.mark.parametrize("shift", [0, 1])
def test_the_cut_follows_the_cloth_though_the_mask_is_coarse_and_a_little_off(shift):
    skirt = shape((110, 40), (190, 40), (260, 360), (40, 360))
    photo = Image.composite(
        Image.new("RGB", skirt.size, "navy"), Image.new("RGB", skirt.size, "beige"), skirt
    )
    kept = np.asarray(cut_by_mask(photo, WHOLE, piece("skirt", skirt, shift)).getchannel("A")) > 127
    true = np.asarray(skirt) > 0
    assert (kept & true).sum() / (kept | true).sum() > 0.96 and (kept & ~true).mean() < 0.005


def test_an_open_coat_keeps_what_is_worn_between_its_halves():
    coat, top = (
        shape((40, 40), (260, 40), (260, 360), (40, 360)),
        shape((120, 40), (180, 40), (180, 200), (120, 200)),
    )
    coat.paste(0, (120, 0, 180, 400))
    photo = Image.new("RGB", coat.size, "white")
    photo.paste("brown", mask=coat)
    photo.paste("green", mask=top)
    alpha = cut_by_mask(photo, WHOLE, piece("outerwear", coat), [piece("top", top)]).getchannel("A")
    assert [alpha.getpixel(at) for at in ((80, 120), (150, 120), (150, 300), (10, 120))] == [255, 255, 0, 0]
