"""Reads Photoshop's PSD and PSB: the merged picture, or the layers where it was saved without one."""

import logging
from io import SEEK_CUR
from typing import BinaryIO, cast

import numpy as np
from PIL import Image

from fashion_browser.imaging.formats import MOST_PIXELS, photo_error
from fashion_browser.imaging.pixels import PixelSamples, check_size
from fashion_browser.imaging.readers import base
from fashion_browser.imaging.readers.base import IPTC_RESOURCE, XMP_RESOURCE, MetadataBlocks, PhotoReader

_PROFILE, _VERSION, _EXIF = 1039, 1057, 1058
_BITMAP, _INDEXED, _MULTICHANNEL = 0, 2, 7
_MODES = {3: "RGB", 4: "CMYK", _MULTICHANNEL: "CMYK", 9: "LAB"}  # The others have one channel.
_RUN_LENGTHS = 1
_TYPES = {1: "u1", 8: "u1", 16: ">u2", 32: ">f4"}
# Layers that hold their own pixels. An adjustment that was passed over would give wrong colours.
_MERGEABLE = ("pixel", "group", "artboard", "type", "smartobject", "shape", "solidcolorfill")
_MOST_MERGED_PIXELS = MOST_PIXELS // 10  # Merging takes about 100 bytes a pixel.

logging.getLogger("psd_tools").setLevel(logging.CRITICAL)  # It remarks on everything new in Photoshop.


class PsdReader(PhotoReader):
    def __init__(self, file: BinaryIO) -> None:
        from psd_tools.psd.color_mode_data import ColorModeData
        from psd_tools.psd.header import FileHeader
        from psd_tools.psd.image_resources import ImageResources

        super().__init__(file)
        self._header = header = FileHeader.read(file)
        self._palette = ColorModeData.read(file).value
        self._resources = ImageResources.read(file)
        self._layers_start = file.tell()
        self.size = header.width, header.height

    def load(self, side: int | None) -> Image.Image:
        header, file = self._header, self.file
        check_size(header.width * header.height * header.channels * header.depth // 8)
        file.seek(self._layers_start)
        length = int.from_bytes(file.read(width := 4 * header.version))
        # A negative count of layers says that the first extra channel is the transparency.
        layers = file.read(min(length, width + 2))
        transparent = any(layers[:width]) and int.from_bytes(layers[width:], signed=True) < 0
        file.seek(length - len(layers), SEEK_CUR)
        version = self._resources.get_data(_VERSION)
        samples = None if version and not version.has_composite else self._merged(transparent)
        may_be_blank = not version and any(layers[:width])
        if samples is None or (may_be_blank and samples.colour.min() == samples.colour.max()):
            samples = self._from_layers()
        image, self.profile = samples.to_image(side, self._resources.get_data(_PROFILE))
        return image

    def blocks(self) -> MetadataBlocks:
        xmp, iptc, exif = (self._resources.get_data(key, b"") for key in (XMP_RESOURCE, IPTC_RESOURCE, _EXIF))
        return MetadataBlocks(xmp, iptc, base.parse_exif(exif))

    def _merged(self, transparent: bool) -> PixelSamples:
        import imagecodecs
        from psd_tools.psd.image_data import ImageData

        header, stored = self._header, ImageData.read(self.file)
        if stored.compression == _RUN_LENGTHS:  # psd-tools would fill in a file that is cut off with black.
            sizes = np.frombuffer(stored.data, f">u{2 * header.version}", header.channels * header.height)
            data = imagecodecs.packbits_decode(stored.data[sizes.nbytes : sizes.nbytes + int(sizes.sum())])
        else:
            data = cast(bytes, stored.get_data(header, split=False))
        planes = np.frombuffer(data, _TYPES[header.depth]).reshape(header.channels, header.height, -1)
        if header.color_mode == _BITMAP:
            return PixelSamples(np.unpackbits(planes[0], 1, header.width)[..., None], "L", 1, inverted=True)
        values = np.moveaxis(planes.reshape(header.channels, header.height, header.width), 0, 2)
        if header.color_mode == _INDEXED:
            palette = np.frombuffer(self._palette, np.uint8, 768).reshape(3, -1).T
            return PixelSamples(palette[values[..., 0]], "RGB", 8)
        count = len(mode := _MODES.get(header.color_mode, "L"))
        colour = values[..., :count]
        if transparent and mode != "LAB" and header.channels > count:
            # Photoshop has laid the picture on white already; other programs leave that to the reader.
            white = 1 if header.depth == 32 else 2**header.depth - 1
            colour = np.maximum(colour, white - values[..., [count]])
        return self._samples(colour, header.depth)

    def _from_layers(self) -> PixelSamples:
        from psd_tools import PSDImage
        from psd_tools.composite import composite

        self.file.seek(0)
        document = PSDImage.open(self.file)
        layers = [layer for layer in document.descendants() if layer.is_visible()]
        pixels = sum(layer.width * layer.height for layer in layers if not layer.is_group())
        small = pixels <= MOST_PIXELS and document.width * document.height <= _MOST_MERGED_PIXELS
        if not (len(document) and small and all(layer.kind in _MERGEABLE for layer in layers)):
            raise photo_error("only_layers")
        try:
            colour, _shape, alpha = composite(document)
        except Exception as error:  # Some effects and outlines need libraries that we do without.
            raise photo_error("only_layers") from error
        return self._samples(colour, 32, alpha[..., 0])

    def _samples(self, colour: np.ndarray, bits: int, alpha: np.ndarray | None = None) -> PixelSamples:
        mode, linear = _MODES.get(self._header.color_mode, "L"), self._header.depth == 32
        return PixelSamples(colour, mode, bits, alpha, inverted=mode == "CMYK", linear=linear)
