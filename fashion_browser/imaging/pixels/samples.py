"""Arrays of any depth as 8-bit pictures."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from PIL import Image

from fashion_browser.imaging.pixels.encoding import srgb_curve
from fashion_browser.imaging.problems import problem

_MOST_BYTES = 2_000_000_000
_BAND_PIXELS = 1 << 20
# Of so many pixels for each one wanted, the rest can be passed over without harm to stripes and checks.
_OVERSAMPLING = 4


def check_size(decoded_bytes: int) -> None:
    if decoded_bytes > _MOST_BYTES:
        raise problem("too_deep")


@dataclass(frozen=True)
class Samples:
    colour: np.ndarray  # (rows, columns, channels), of which CMYK may lack some.
    mode: str  # L, RGB, CMYK or LAB.
    bits: int
    alpha: np.ndarray | None = None
    premultiplied: bool = False
    inverted: bool = False
    signed_chroma: bool = False  # Otherwise Lab's a and b are 0 in the middle of their range.
    linear: bool = False  # Where no profile says so.

    def to_image(self, side: int | None, profile: bytes | None) -> tuple[Image.Image, bytes | None]:
        """In a mode that `to_srgb` takes, with the profile that is still to be applied."""
        step = max(max(self.colour.shape[:2]) // (_OVERSAMPLING * side), 1) if side else 1
        colour = self.colour[::step, ::step]
        if colour.dtype.kind == "i" and not self.signed_chroma and colour.min() < -(2 ** (self.bits - 4)):
            colour = (colour >> 1) + 2 ** (self.bits - 2)  # Black is the lowest value, not 0.
        alpha = None if self.alpha is None else self.alpha[::step, ::step, None]
        # At 8 bits, linear light would lose its dark colours, so its profile is applied here.
        early = profile if colour.dtype.kind == "f" and self.mode in ("L", "RGB") else None
        if colour.dtype != np.uint8 or self.bits != 8 or alpha is not None or self._needs_arithmetic:
            rows, white = max(_BAND_PIXELS // colour.shape[1], 1), self._white(colour)
            bands = (np.s_[top : top + rows] for top in range(0, len(colour), rows))
            colour = np.concatenate(
                [self._band(colour[at], None if alpha is None else alpha[at], white, early) for at in bands]
            )
        planes = [Image.fromarray(np.ascontiguousarray(plane)) for plane in np.moveaxis(colour, 2, 0)]
        mode = self.mode + "A" * (len(planes) > len(self.mode))
        planes += [Image.new("L", planes[0].size)] * (len(mode) - len(planes))
        return Image.merge(mode, planes), None if early else profile

    @property
    def _needs_arithmetic(self) -> bool:
        return self.inverted or self.signed_chroma or self.linear

    def _white(self, values: np.ndarray) -> float:
        if values.dtype.kind == "f":
            # Highlights in linear light may be many times white; a typical pixel is not.
            typical = np.nanmedian(values[:: len(values) // 64 + 1])
            return 1 if self.linear or not typical > 4 else 255 if np.nanmax(values) < 256 else 65535
        full = 2 ** (self.bits - (values.dtype.kind == "i")) - 1
        if self.mode != "L" or self.bits < 16 or self.inverted:
            return full
        # Scanners rarely say how many of their bits are in use, so take the least depth that will do.
        peak = values.max()
        return next((depth for depth in (255, 4095, 65535) if peak <= depth < full), full)

    def _band(
        self, colour: np.ndarray, alpha: np.ndarray | None, white: float, profile: bytes | None
    ) -> np.ndarray:
        values = np.nan_to_num(colour.astype(np.float32) / np.float32(white))
        if self.signed_chroma and colour.dtype.kind == "f":
            values = (colour + np.array([0, 128, 128], np.float32)) / np.array([100, 255, 255], np.float32)
        elif self.signed_chroma:
            values[..., 1:] = (colour[..., 1:] / 2 ** (self.bits - 8) + 128) % 256 / 255
        if alpha is not None:
            opaque = 1 if alpha.dtype.kind == "f" else 2 ** (self.bits - (alpha.dtype.kind == "i")) - 1
            alpha = np.nan_to_num(alpha.astype(np.float32) / np.float32(opaque)).clip(0, 1)
            values = values / alpha.clip(1e-6) if self.premultiplied else values
        values = (1 - values if self.inverted else values).clip(0, 1)
        if profile:
            values = _in_srgb(values, profile)
        elif self.linear:
            values = srgb_curve(values)
        if alpha is not None and self.mode in ("L", "RGB"):
            values = np.concatenate([values, alpha], axis=2)
        elif alpha is not None:  # Pillow has no such mode with alpha, so it goes on bare paper here.
            paper = np.array([1, 128 / 255, 128 / 255] if self.mode == "LAB" else [0], np.float32)
            values = values * alpha + paper * (1 - alpha)
        return (values * 255 + 0.5).astype(np.uint8)


def _in_srgb(values: np.ndarray, profile: bytes) -> np.ndarray:
    import imagecodecs

    with suppress(imagecodecs.CmsError, ValueError):  # A profile that is damaged or doesn't fit is ignored.
        space = "rgb" if values.shape[2] == 3 else "gray"
        deep = np.ascontiguousarray((values * 65535).round().astype(np.uint16))
        shown = imagecodecs.cms_transform(
            deep if space == "rgb" else deep[..., 0],
            profile,
            imagecodecs.cms_profile("srgb"),
            colorspace=space,
            outcolorspace="rgb",
            flags=imagecodecs.CMS.FLAGS.NOOPTIMIZE,
        )
        return shown[..., : values.shape[2]] / np.float32(65535)
    return values
