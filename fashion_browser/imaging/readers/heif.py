"""HEIC and AVIF, which may name their colour space by code rather than by profile."""

from contextlib import suppress
from functools import cache
from typing import BinaryIO

from PIL import Image

from fashion_browser.imaging.pixels.encoding import Encoding
from fashion_browser.imaging.readers.pillow import PillowReader


class HeifReader(PillowReader):
    def __init__(self, file: BinaryIO) -> None:
        try:
            super().__init__(file)
        except Image.UnidentifiedImageError:  # Then it is no AVIF.
            self.decoders = (_heic_decoder(),)
            super().__init__(file)

    def load(self, side: int | None) -> Image.Image:
        image = super().load(side)
        codes = self.opened.info.get("nclx_profile")
        if self.opened.format == "AVIF":  # Pillow doesn't tell; libheif reads the same boxes.
            with suppress(Exception):
                import pi_heif

                self.file.seek(0)
                codes = pi_heif.open_heif(self.file.read()).info.get("nclx_profile")
        if codes and not self.profile:
            self.profile = Encoding.of_codes(codes["color_primaries"], codes["transfer_characteristics"])
        return image


@cache
def _heic_decoder() -> str:
    import pi_heif  # Which isn't built for Windows on ARM.

    pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    return "HEIF"
