"""Converts the numbers that a file stores, in any depth and colour space, to 8-bit sRGB."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageCms

from fashion_browser.imaging.formats import photo_error

D65 = (0.3127, 0.329)
_P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
_NTSC = (0.63, 0.34, 0.31, 0.595, 0.155, 0.07)
# Red, green and blue, as x and y.
PRIMARIES: dict[int, tuple[float, ...]] = {
    1: (0.64, 0.33, 0.3, 0.6, 0.15, 0.06),
    4: (0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    6: _NTSC,
    7: _NTSC,
    9: (0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: _P3,
    12: _P3,
}
LINEAR, SRGB, _PQ, _HLG = 8, 13, 16, 18
# Video's curves count as sRGB's, as in browsers.
_GAMMAS = {4: 2.2, 5: 2.8, LINEAR: 1.0, 17: 2.6}
_PAPER_WHITE, _HLG_PEAK = 203, 1000  # In nits (ITU-R BT.2408).
_LUMA = np.array([0.2627, 0.678, 0.0593], np.float32)


@dataclass(frozen=True)
class ColourSpace:
    """A colour space that is named by code (ITU-T H.273), as in HEIC, AVIF, PNG and JPEG XL."""

    primaries: tuple[float, ...] = PRIMARIES[1]
    white: tuple[float, float] = D65
    transfer: int = SRGB
    gamma: float | None = None  # If given, it replaces `transfer`.

    @classmethod
    def of_codes(cls, primaries: int, transfer: int) -> "ColourSpace":
        known = transfer in (*_GAMMAS, _PQ, _HLG)
        return cls(PRIMARIES.get(primaries, PRIMARIES[1]), D65, transfer if known else SRGB)

    def to_profiled_rgb(self, image: Image.Image) -> tuple[Image.Image, bytes | None]:
        """Returns the image as RGB without HDR's highlights, and the ICC profile that describes it."""
        image = image.convert("RGB")
        if self.transfer not in (_PQ, _HLG):
            return image, None if self == ColourSpace() else _icc_profile(self)
        codes = np.linspace(0, 1, 256, dtype=np.float32)
        light = (_pq_light(codes) if self.transfer == _PQ else _hlg_light(codes))[np.asarray(image)]
        if self.transfer == _HLG:
            light *= (light @ _LUMA)[..., None] ** 0.2 * (_HLG_PEAK / _PAPER_WHITE)
        # What is brighter than paper is dimmed as a whole, since clipping a channel would change its hue.
        light /= light.max(axis=2, keepdims=True).clip(1)
        shown = Image.fromarray((_srgb_curve(light) * 255 + 0.5).astype(np.uint8))
        return shown, _icc_profile(replace(self, transfer=SRGB))


def _srgb_curve(light: np.ndarray) -> np.ndarray:
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def _pq_light(code: np.ndarray) -> np.ndarray:
    """Returns the linear light, relative to paper white, of codes of the PQ curve from 0 to 1."""
    root = code ** (32 / 2523)
    share = ((root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)
    return share * (10_000 / _PAPER_WHITE)


def _hlg_light(code: np.ndarray) -> np.ndarray:
    """Returns the scene light of codes of the HLG curve from 0 to 1."""
    return np.where(code <= 0.5, code**2 / 3, (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12)


@lru_cache(maxsize=16)
def _icc_profile(space: ColourSpace) -> bytes:
    import imagecodecs

    code = np.linspace(0, 1, 1024, dtype=np.float32)
    if gamma := space.gamma or _GAMMAS.get(space.transfer):
        curve = code**gamma
    else:
        curve = np.where(code <= 0.04045, code / 12.92, ((code + 0.055) / 1.055) ** 2.4)
    table = (curve * 65535).round().astype(np.uint16)
    primaries = [value for start in (0, 2, 4) for value in (*space.primaries[start : start + 2], 1)]
    return imagecodecs.cms_profile(
        "rgb", whitepoint=[*space.white, 1], primaries=primaries, transferfunction=table
    )


_MOST_BYTES = 2_000_000_000
_BAND_PIXELS = 1 << 20
# Skipping pixels doesn't harm stripes and checks while this many are left for each one wanted.
_OVERSAMPLING = 4


def check_size(decoded_bytes: int) -> None:
    """Refuses a photo whose channels would take too much memory."""
    if decoded_bytes > _MOST_BYTES:
        raise photo_error("too_deep")


@dataclass(frozen=True)
class PixelSamples:
    """A decoder's array of any depth, with what is needed to interpret it."""

    colour: np.ndarray  # (rows, columns, channels), of which CMYK may lack some.
    mode: str  # L, RGB, CMYK or LAB.
    bits: int
    alpha: np.ndarray | None = None
    premultiplied: bool = False
    inverted: bool = False
    signed_chroma: bool = False  # Otherwise Lab's a and b are 0 in the middle of their range.
    linear: bool = False  # Whether the values are linear light, where no profile says.

    def to_image(self, side: int | None, profile: bytes | None) -> tuple[Image.Image, bytes | None]:
        """Returns an image in a mode that `to_srgb` takes, and the profile that is still to be applied."""
        step = max(max(self.colour.shape[:2]) // (_OVERSAMPLING * side), 1) if side else 1
        colour = self.colour[::step, ::step]
        if colour.dtype.kind == "i" and not self.signed_chroma and colour.min() < -(2 ** (self.bits - 4)):
            colour = (colour >> 1) + 2 ** (self.bits - 2)  # Black is the lowest value, not 0.
        alpha = None if self.alpha is None else self.alpha[::step, ::step, None]
        # At 8 bits, linear light would lose its dark colours, so its profile is applied here.
        linear_profile = profile if colour.dtype.kind == "f" and self.mode in ("L", "RGB") else None
        needs_arithmetic = alpha is not None or self.inverted or self.signed_chroma or self.linear
        if colour.dtype != np.uint8 or self.bits != 8 or needs_arithmetic:
            rows, white = max(_BAND_PIXELS // colour.shape[1], 1), self._white_level(colour)
            bands = (np.s_[top : top + rows] for top in range(0, len(colour), rows))
            pairs = ((colour[band], None if alpha is None else alpha[band]) for band in bands)
            colour = np.concatenate([self._convert_band(*pair, white, linear_profile) for pair in pairs])
        planes = [Image.fromarray(np.ascontiguousarray(plane)) for plane in np.moveaxis(colour, 2, 0)]
        mode = self.mode + "A" * (len(planes) > len(self.mode))
        planes += [Image.new("L", planes[0].size)] * (len(mode) - len(planes))
        return Image.merge(mode, planes), None if linear_profile else profile

    def _largest_integer(self, values: np.ndarray) -> int:
        return 2 ** (self.bits - (values.dtype.kind == "i")) - 1

    def _white_level(self, values: np.ndarray) -> float:
        """Returns the value that stands for white."""
        if values.dtype.kind == "f":
            # Highlights in linear light may be many times white; a typical pixel is not.
            typical = np.nanmedian(values[:: len(values) // 64 + 1])
            if self.linear or not typical > 4:
                return 1
            return 255 if np.nanmax(values) < 256 else 65535
        full = self._largest_integer(values)
        if self.mode != "L" or self.bits < 16 or self.inverted:
            return full
        # Scanners rarely say how many of their bits are in use, so take the least depth that will do.
        peak = values.max()
        return next((depth for depth in (255, 4095, 65535) if peak <= depth < full), full)

    def _convert_band(
        self, colour: np.ndarray, alpha: np.ndarray | None, white: float, profile: bytes | None
    ) -> np.ndarray:
        """Converts some rows to 8 bits. Working in bands keeps the memory small."""
        values = np.nan_to_num(colour.astype(np.float32) / np.float32(white))
        if self.signed_chroma and colour.dtype.kind == "f":
            values = (colour + np.array([0, 128, 128], np.float32)) / np.array([100, 255, 255], np.float32)
        elif self.signed_chroma:
            values[..., 1:] = (colour[..., 1:] / 2 ** (self.bits - 8) + 128) % 256 / 255
        if alpha is not None:
            opaque = 1 if alpha.dtype.kind == "f" else self._largest_integer(alpha)
            alpha = np.nan_to_num(alpha.astype(np.float32) / np.float32(opaque)).clip(0, 1)
            values = values / alpha.clip(1e-6) if self.premultiplied else values
        values = (1 - values if self.inverted else values).clip(0, 1)
        if profile:
            values = _apply_profile(values, profile)
        elif self.linear:
            values = _srgb_curve(values)
        if alpha is not None and self.mode in ("L", "RGB"):
            values = np.concatenate([values, alpha], axis=2)
        elif alpha is not None:  # Pillow has no such mode with alpha, so it goes on bare paper here.
            paper = np.array([1, 128 / 255, 128 / 255] if self.mode == "LAB" else [0], np.float32)
            values = values * alpha + paper * (1 - alpha)
        return (values * 255 + 0.5).astype(np.uint8)


def _apply_profile(values: np.ndarray, profile: bytes) -> np.ndarray:
    import imagecodecs

    with suppress(imagecodecs.CmsError, ValueError):  # A profile that is damaged or doesn't fit is ignored.
        space = "rgb" if values.shape[2] == 3 else "gray"
        deep = np.ascontiguousarray((values * 65535).round().astype(np.uint16))
        converted = imagecodecs.cms_transform(
            deep if space == "rgb" else deep[..., 0],
            profile,
            imagecodecs.cms_profile("srgb"),
            colorspace=space,
            outcolorspace="rgb",
            flags=imagecodecs.CMS.FLAGS.NOOPTIMIZE,
        )
        return converted[..., : values.shape[2]] / np.float32(65535)
    return values


_TEST_COLOURS = np.stack(np.meshgrid(*[np.arange(0, 256, 51, dtype=np.uint8)] * 3), axis=-1).reshape(1, -1, 3)


def to_eight_bits(image: Image.Image) -> Image.Image:
    """Converts to L, RGB, CMYK or LAB, or to LA or RGBA where any part may be transparent."""
    if image.mode.startswith("I"):
        values, clear = np.asarray(image), image.info.get("transparency")
        alpha = None if clear is None else (values != clear).astype(np.float32)
        return PixelSamples(values[..., None], "L", 16, alpha).to_image(None, None)[0]
    grey = image.mode in ("1", "L", "LA", "La")
    if image.has_transparency_data:
        mode = "LA" if grey else "RGBA"
    elif image.mode in ("CMYK", "LAB"):
        mode = image.mode
    else:
        mode = "L" if grey else "RGB"
    return image if image.mode == mode else image.convert(mode)


def to_srgb(image: Image.Image, profile: bytes | ColourSpace | None) -> Image.Image:
    """Converts an image from `to_eight_bits` to sRGB on white. A damaged or unfitting profile is ignored."""
    alpha = None
    if image.mode in ("LA", "RGBA"):
        alpha = image.getchannel("A")
        image = image.convert(image.mode[:-1])
    if isinstance(profile, ColourSpace):
        image, profile = profile.to_profiled_rgb(image)
    if isinstance(profile, bytes) and (transform := _transform_to_srgb(profile, image.mode)):
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    return Image.composite(image, Image.new("RGB", image.size, "white"), alpha) if alpha else image


@lru_cache(maxsize=16)
def _transform_to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Returns the transform to sRGB, or None if the profile is unusable or is sRGB already."""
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
