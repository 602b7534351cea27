"""Any of Pillow's modes and colour profiles as 8-bit sRGB on white."""

from functools import lru_cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageCms

from fashion_browser.imaging.pixels.encoding import Encoding
from fashion_browser.imaging.pixels.samples import Samples

_TEST_COLOURS = np.stack(np.meshgrid(*[np.arange(0, 256, 51, dtype=np.uint8)] * 3), axis=-1).reshape(1, -1, 3)


def to_eight_bits(image: Image.Image) -> Image.Image:
    """As L, RGB, CMYK or LAB, or as LA or RGBA where any part may be transparent."""
    if image.mode.startswith("I"):
        values, clear = np.asarray(image), image.info.get("transparency")
        alpha = None if clear is None else (values != clear).astype(np.float32)
        return Samples(values[..., None], "L", 16, alpha).to_image(None, None)[0]
    grey = image.mode in ("1", "L", "LA", "La")
    if image.has_transparency_data:
        mode = "LA" if grey else "RGBA"
    else:
        mode = "L" if grey else image.mode if image.mode in ("CMYK", "LAB") else "RGB"
    return image if image.mode == mode else image.convert(mode)


def to_srgb(image: Image.Image, profile: bytes | Encoding | None) -> Image.Image:
    """`image` comes from `to_eight_bits`. A profile that is damaged or doesn't fit is ignored."""
    alpha = None
    if image.mode in ("LA", "RGBA"):
        alpha = image.getchannel("A")
        image = image.convert(image.mode[:-1])
    if isinstance(profile, Encoding):
        image, profile = profile.with_profile(image)
    if isinstance(profile, bytes) and (transform := _transform(profile, image.mode)):
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    return Image.composite(image, Image.new("RGB", image.size, "white"), alpha) if alpha else image


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        transform = ImageCms.buildTransform(
            ImageCms.getOpenProfile(BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            ImageCms.Intent.RELATIVE_COLORIMETRIC,
            # The cache of the last pixel isn't safe to share between threads.
            flags=ImageCms.Flags.BLACKPOINTCOMPENSATION | ImageCms.Flags.NOCACHE,
        )
    except ImageCms.PyCMSError:
        return None
    if mode == "RGB":  # The many variants of the sRGB profile differ only by rounding.
        shift = np.asarray(transform.apply(Image.fromarray(_TEST_COLOURS)), int) - _TEST_COLOURS
        if np.abs(shift).mean() < 0.5:
            return None
    return transform
