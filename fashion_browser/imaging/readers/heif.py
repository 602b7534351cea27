"""HEIC and AVIF, which may name their colour space by code rather than by profile."""

from contextlib import suppress

import pi_heif
from PIL import Image

from fashion_browser.imaging.pixels.encoding import Encoding
from fashion_browser.imaging.readers.pillow import PillowReader


class HeifReader(PillowReader):
    def load(self, side: int | None) -> Image.Image:
        image = super().load(side)
        codes = self.opened.info.get("nclx_profile")
        if self.opened.format == "AVIF":  # Pillow doesn't tell; libheif reads the same boxes.
            with suppress(Exception):
                self.file.seek(0)
                codes = pi_heif.open_heif(self.file.read()).info.get("nclx_profile")
        if codes and not self.profile:
            self.profile = Encoding.of_codes(codes["color_primaries"], codes["transfer_characteristics"])
        return image
