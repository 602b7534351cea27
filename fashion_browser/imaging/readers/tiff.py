"""Reads TIFF, and camera RAW, which mostly builds on it."""

import logging
import re
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image

from fashion_browser.imaging.formats import photo_error
from fashion_browser.imaging.pixels import ColourSpace, PixelSamples, check_size
from fashion_browser.imaging.readers.base import TURNS, MetadataBlocks, PhotoReader
from fashion_browser.imaging.readers.pillow import PillowReader

# By photometric interpretation. libtiff turns the others, such as YCbCr and LogLuv, into RGB.
_MODES = {0: "L", 1: "L", 2: "RGB", 3: "RGB", 5: "CMYK", 8: "LAB", 9: "LAB"}
_WHITE_IS_ZERO, _RGB, _PALETTE, _YCBCR, _SIGNED_LAB = 0, 2, 3, 6, 8
_JPEG = 7
_PREMULTIPLIED, _STRAIGHT = 1, 2
_XMP, _IPTC = ExifTags.Base.XMLPacket, ExifTags.Base.IPTCNAA

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # It remarks on every odd tag.


def _read_exif(file: BinaryIO) -> Image.Exif:
    file.seek(0)
    exif = Image.Exif()
    exif.load_from_fp(file)
    return exif


class TiffReader(PhotoReader):
    """Reads any depth, layout and colour space. Spot colours and saved selections are left out."""

    def __init__(self, file: BinaryIO) -> None:
        import tifffile

        super().__init__(file)
        self._tiff = tifffile.TiffFile(file, name="photo")
        first = self._tiff.pages.first
        # A scanner may put a thumbnail first.
        pages = (page.aspage() for page in (*(first.pages or ()), *self._tiff.pages[1:2]))
        full_size = (page for page in pages if not page.is_reduced)
        self._page = next(full_size, first) if first.is_reduced else first
        self.size = int(self._page.imagewidth), int(self._page.imagelength)
        if (orientation := self._page.tags.valueof(ExifTags.Base.Orientation)) in TURNS:
            self.orientation = int(orientation)

    @property
    def is_rgb(self) -> bool:
        return bool(self._page.photometric == _RGB and not self._page.is_reduced)

    def load(self, side: int | None) -> Image.Image:
        import tifffile

        page = self._page
        check_size(page.nbytes)
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        if max(ends) > self._tiff.filehandle.size:
            raise photo_error("damaged")
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:
            raise photo_error("compression")
        is_jpeg = (page.photometric, page.compression) == (_YCBCR, _JPEG)
        mode = "RGB" if is_jpeg else _MODES.get(page.photometric)
        self.profile = page.iccprofile
        if mode is None:
            return self._by_libtiff()
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # Planes, rows, columns, samples.
        samples = self._samples(np.moveaxis(planes[..., 0], 0, 2) if len(planes) > 1 else planes[0], mode)
        image, self.profile = samples.to_image(side, self.profile)
        return image

    def blocks(self) -> MetadataBlocks:
        def stored(code: int) -> bytes:  # Writers disagree on these tags' types.
            if (tag := self._tiff.pages.first.tags.get(code)) is None:
                return b""
            self.file.seek(tag.valueoffset)
            return self.file.read(tag.valuebytecount)

        return MetadataBlocks(stored(_XMP), stored(_IPTC), _read_exif(self.file))

    def close(self) -> None:
        self._tiff.close()

    def _samples(self, values: np.ndarray, mode: str) -> PixelSamples:
        page = self._page
        channels = values.shape[2] - len(page.extrasamples)
        count = 1 if page.photometric == _PALETTE else min(len(mode), channels)
        # A fourth sample that nothing explains is alpha, as libtiff has it.
        extras = page.extrasamples or (_STRAIGHT,) * (mode == "RGB" and values.shape[2] == 4)
        place = next((at for at, role in enumerate(extras) if role in (_PREMULTIPLIED, _STRAIGHT)), None)
        colour, bits = values[..., :count], page.bitspersample if isinstance(page.bitspersample, int) else 8
        alpha = None if place is None else values[..., values.shape[2] - len(extras) + place]
        if page.photometric == _PALETTE:
            table = np.asarray(page.colormap).T
            colour = (table >> 8 * (table.max() > 255)).astype(np.uint8)[colour[..., 0].astype(np.uint16)]
            opacity = None if alpha is None else (alpha / (2**bits - 1)).astype(np.float32)
            return PixelSamples(colour, mode, 8, opacity)
        return PixelSamples(
            colour,
            mode,
            bits,
            alpha,
            premultiplied=place is not None and extras[place] == _PREMULTIPLIED,
            inverted=page.photometric == _WHITE_IS_ZERO,
            signed_chroma=page.photometric == _SIGNED_LAB,
        )

    def _by_libtiff(self) -> Image.Image:
        import imagecodecs

        self.file.seek(0)
        rgba = Image.fromarray(imagecodecs.tiff_decode(self.file.read(), self._page.index, asrgb=True))
        # It mirrors as the orientation asks, but never turns.
        mirrored = (self.orientation - 1) % 4 + 1
        return rgba.transpose(TURNS[mirrored]) if mirrored in TURNS else rgba


_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # By LibRaw's flip.
_MARGIN = 0.03  # A preview lacks the sensor's outermost pixels.
_XMP_PACKET = re.compile(rb"<x:xmpmeta.*?</x:xmpmeta>", re.DOTALL)
_HEADER_SIZE = 1 << 18


class RawReader(PhotoReader):
    """Reads the camera's preview where that is large enough, and otherwise lets LibRaw develop the photo."""

    def __init__(self, file: BinaryIO) -> None:
        import rawpy

        super().__init__(file)
        self._raw = rawpy.imread(file)
        sizes = self._raw.sizes
        self.size, self.orientation = (sizes.width, sizes.height), _ORIENTATIONS[sizes.flip]

    def load(self, side: int | None) -> Image.Image:
        import rawpy

        (width, height), preview, profile = self.size, None, None
        with suppress(Exception):  # There is none, or it is damaged.
            preview, profile = self._preview(side)
        wanted = min(side or max(self.size), max(self.size) * (1 - _MARGIN))
        # One that the camera has cropped or padded would put every landmark in the wrong place.
        fits = preview and abs(preview.width * height / (preview.height * width) - 1) < _MARGIN
        image = preview
        if not (preview and fits and max(preview.size) >= wanted):
            try:
                half = bool(side and 2 * side <= max(self.size))
                pixels = self._raw.postprocess(use_camera_wb=True, half_size=half, user_flip=0)
                image, profile = Image.fromarray(pixels.squeeze()), None
            except rawpy.LibRawError:  # The newest cameras' compression.
                if not fits:
                    raise
        assert image
        self.profile = profile
        return image if side else image.resize(self.size)

    def blocks(self) -> MetadataBlocks:
        self.file.seek(0)
        packet = _XMP_PACKET.search(self.file.read(_HEADER_SIZE))
        with suppress(Exception):
            self.file.seek(0)
            if (blocks := TiffReader(self.file).blocks()).exif:
                return blocks
        with suppress(Exception):  # Canon's and Fujifilm's are no TIFF.
            blocks = PillowReader(BytesIO(bytes(self._raw.extract_thumb().data))).blocks()
            return blocks._replace(xmp=packet[0]) if packet else blocks
        return MetadataBlocks(packet[0] if packet else b"")

    def close(self) -> None:
        self._raw.close()

    def _preview(self, side: int | None) -> tuple[Image.Image, bytes | ColourSpace | None]:
        """Returns the picture that the file already holds, and its profile."""
        with suppress(Exception):  # A film scanner's holds a finished picture, which LibRaw would burn out.
            self.file.seek(0)
            if (scan := TiffReader(self.file)).is_rgb and scan.size == self.size:
                return scan.load(side), scan.profile
        if isinstance(data := self._raw.extract_thumb().data, bytes):
            reader = PillowReader(BytesIO(data))
            image, profile = reader.load(side), reader.opened.info.get("icc_profile")
        else:
            image, profile = Image.fromarray(data.squeeze()), None
        if self.orientation in (6, 8) and (image.width > image.height) != (self.size[0] > self.size[1]):
            image = image.transpose(TURNS[14 - self.orientation])  # It was stored upright.
        return image, profile
