"""A reader for each format of picture, apart from JPEG XL. `decode.open_photo` chooses among them."""

import logging
import re
import struct
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from io import SEEK_CUR, SEEK_END, BytesIO
from typing import BinaryIO, NamedTuple, cast

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from fashion_browser.imaging.formats import MOST_PIXELS, photo_error
from fashion_browser.imaging.pixels import ColourSpace, PixelSamples, check_size, to_eight_bits

# The numbers of Photoshop's resources, which a JPEG holds too.
IPTC_RESOURCE, XMP_RESOURCE = 1028, 1060
_PROFILE_RESOURCE, _VERSION_RESOURCE, _EXIF_RESOURCE = 1039, 1057, 1058
# What turns the stored pixels upright, by EXIF orientation.
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class MetadataBlocks(NamedTuple):
    """A file's metadata, not yet parsed."""

    xmp: bytes = b""
    iptc: bytes = b""
    exif: Image.Exif | None = None  # It may read from the open file.


class PhotoReader(ABC):
    """Reads one format. Opening reads only the header, and imports the library of a rarer format."""

    size: tuple[int, int]  # As stored.
    orientation = 1
    profile: bytes | ColourSpace | None = None  # What the pixels' numbers mean, once they are loaded.

    def __init__(self, file: BinaryIO) -> None:
        self.file = file

    @abstractmethod
    def load(self, side: int | None) -> Image.Image:
        """Returns the stored pixels in a mode that `to_srgb` takes. The long side may shrink to `side`."""

    @abstractmethod
    def blocks(self) -> MetadataBlocks: ...

    def close(self) -> None:  # noqa: B027
        """Frees the decoder, and leaves the file open."""


def parse_exif(data: bytes) -> Image.Exif | None:
    with suppress(Exception):  # Damaged metadata is no reason to refuse good pixels.
        exif = Image.Exif()
        exif.load(data)
        return exif
    return None


def orientation_in(exif: Image.Exif | None) -> int:
    with suppress(Exception):
        if exif is not None and (orientation := exif.get(ExifTags.Base.Orientation)) in TURNS:
            return int(orientation)
    return 1


# Pillow refuses twice its limit, before it decodes anything, and warns in between.
Image.MAX_IMAGE_PIXELS = MOST_PIXELS // 2
# Its other warnings are about odd metadata, which a user can't act on.
warnings.filterwarnings("ignore", module=r"PIL\.")


class PillowReader(PhotoReader):
    """Reads the formats that Pillow decodes. Its subclasses mend what it misses in some of them."""

    # The only decoders that may run. JPEG covers MPO.
    decoders: tuple[str, ...] = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "AVIF")

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self.opened = Image.open(file, formats=self.decoders)
        self.size, self.profile = self.opened.size, self.opened.info.get("icc_profile")
        self.orientation = orientation_in(self.exif())

    def load(self, side: int | None) -> Image.Image:
        width, height = self.size
        if side and (factor := min(max(width, height) // side, width, height)) > 1:
            self.opened.draft(None, (width // factor, height // factor))
        self.opened.load()
        return to_eight_bits(self.opened)

    def blocks(self) -> MetadataBlocks:
        xmp = self.opened.info.get("xmp") or b""
        iptc = self.opened.info.get("photoshop", {}).get(IPTC_RESOURCE, b"")
        return MetadataBlocks(xmp.encode() if isinstance(xmp, str) else xmp, iptc, self.exif())

    def exif(self) -> Image.Exif | None:
        with suppress(Exception):  # Damaged metadata is no reason to refuse good pixels.
            # The base class's method, since PNG's own decodes the whole file in search of late metadata.
            return Image.Image.getexif(self.opened)
        return None


_JPEG_TAIL = 16  # A download that stopped may be filled up with zeros.
_JPEG_END = b"\xff\xd9"
_JPEG_RESTARTS = [bytes([0xFF, marker]) for marker in range(0xD0, 0xD8)]


class JpegReader(PillowReader):
    """Also reads a JPEG that lacks only its end marker."""

    def load(self, side: int | None) -> Image.Image:
        self.file.seek(-_JPEG_TAIL, SEEK_END)
        if any(self.file.read()):
            with suppress(OSError):
                return super().load(side)
        # Whatever follows a whole picture leaves it as it is; a cut one takes it for its own data.
        first, second = (self._load_with_filler(filler, side) for filler in (b"\x55" * 64, b"\x2e\x91" * 32))
        if first != second:
            raise photo_error("damaged")
        return first

    def _load_with_filler(self, filler: bytes, side: int | None) -> Image.Image:
        """Decodes the file with filler and an end marker appended."""
        self.file.seek(0)
        data = self.file.read()
        data = data[: len(data.rstrip(b"\0")) + 2]
        data += b"\0" * data.endswith(b"\xff") + filler + filler.join(_JPEG_RESTARTS) + filler + _JPEG_END
        return PillowReader(BytesIO(data)).load(side).copy()


_FRAMES, _APP1, _SCAN = (0xFFC0, 0xFFC1, 0xFFC2), 0xFFE1, 0xFFDA
_OTHER_SEGMENTS = frozenset({0xFFC4, 0xFFDB, 0xFFDD, 0xFFFE, *range(0xFFE0, 0xFFF0)})


def skim_jpeg(file: BinaryIO) -> tuple[tuple[int, int], int] | None:
    """Returns an ordinary JPEG's stored size and orientation, or None for any other file.

    A dataset needs them for every photo, and Pillow takes several times as long to open one.
    """
    size, exif = None, b""
    with suppress(struct.error, OSError):
        if file.read(2) != b"\xff\xd8":
            return None
        while True:
            marker, length = struct.unpack(">HH", file.read(4))
            if marker == _SCAN and size and 0 < size[0] * size[1] <= MOST_PIXELS:
                return size, orientation_in(parse_exif(exif)) if exif else 1
            data = file.read(max(length - 2, 0))
            if marker in _FRAMES and data[:1] == b"\x08":
                size = struct.unpack_from(">xHH", data)[::-1]
            elif marker == _APP1 and data.startswith(b"Exif\0\0") and not exif:
                exif = data
            elif marker not in _OTHER_SEGMENTS or data.startswith(b"Exif") or b"tiff:Orientation" in data:
                break
    return None


PNG_SIGNATURE_SIZE = 8
_PNG_METADATA = (b"iTXt", b"tEXt", b"zTXt", b"eXIf")

# Photoshop lists every document that a picture was ever pasted from, which runs to many megabytes.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY = 250_000_000


def png_chunks(file: BinaryIO) -> Iterator[tuple[bytes, int, int]]:
    """Yields each chunk's name, and the start and length of its data, at which the file then stands."""
    offset, name = PNG_SIGNATURE_SIZE, b""
    while name != b"IEND":
        file.seek(offset)
        if len(header := file.read(8)) < 8:
            return
        length, name = struct.unpack(">I4s", header)
        yield name, offset + 8, length
        offset += length + 12


class PngReader(PillowReader):
    """Also reads the chunks that Pillow passes over, or finds only as it decodes."""

    def __init__(self, file: BinaryIO) -> None:
        try:
            super().__init__(file)
        except ValueError as error:
            raise photo_error("too_much_text" if "MAX_TEXT" in str(error) else "damaged") from error
        late, after_pixels = PngImagePlugin.PngStream(file), False
        for name, start, length in png_chunks(file):
            after_pixels |= name == b"IDAT"
            if name == b"cICP":
                self.profile = ColourSpace.of_codes(*file.read(2))
            elif name in _PNG_METADATA and after_pixels:
                with suppress(OSError, ValueError, SyntaxError):
                    late.call(name, start, length)
        if late.im_info:
            self.opened.info.update(late.im_info)
            self.opened._exif = None  # The cached EXIF was read without these chunks.
            self.orientation = orientation_in(self.exif())

    def blocks(self) -> MetadataBlocks:
        blocks = super().blocks()
        return MetadataBlocks(blocks.xmp or self._raw_profile("xmp"), self._raw_profile("iptc"), blocks.exif)

    def _raw_profile(self, name: str) -> bytes:
        """Returns a block as ImageMagick and digiKam store it: a name, a length, and hexadecimal digits."""
        with suppress(ValueError):
            return bytes.fromhex("".join(self.opened.info.get(f"Raw profile type {name}", "").split()[2:]))
        return b""


class HeifReader(PillowReader):
    """Reads HEIC and AVIF, which may name their colour space by code rather than by profile."""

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
            self.profile = ColourSpace.of_codes(codes["color_primaries"], codes["transfer_characteristics"])
        return image


@cache
def _heic_decoder() -> str:
    import pi_heif  # It isn't built for Windows on ARM.

    pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    return "HEIF"


# By photometric interpretation. libtiff turns the others, such as YCbCr and LogLuv, into RGB.
_TIFF_MODES = {0: "L", 1: "L", 2: "RGB", 3: "RGB", 5: "CMYK", 8: "LAB", 9: "LAB"}
_WHITE_IS_ZERO, _RGB, _PALETTE, _YCBCR, _SIGNED_LAB = 0, 2, 3, 6, 8
_JPEG_COMPRESSION = 7
_PREMULTIPLIED, _STRAIGHT = 1, 2
TIFF_XMP, TIFF_IPTC = ExifTags.Base.XMLPacket, ExifTags.Base.IPTCNAA

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # It remarks on every odd tag.


class TiffReader(PhotoReader):
    """Reads any depth, layout and colour space. Spot colours and saved selections are left out."""

    def __init__(self, file: BinaryIO) -> None:
        import tifffile

        super().__init__(file)
        file.seek(0)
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
        is_jpeg = (page.photometric, page.compression) == (_YCBCR, _JPEG_COMPRESSION)
        mode = "RGB" if is_jpeg else _TIFF_MODES.get(page.photometric)
        self.profile = page.iccprofile
        if mode is None:
            return self._load_with_libtiff()
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # Planes, rows, columns, samples.
        samples = self._samples(np.moveaxis(planes[..., 0], 0, 2) if len(planes) > 1 else planes[0], mode)
        image, self.profile = samples.to_image(side, self.profile)
        return image

    def blocks(self) -> MetadataBlocks:
        def tag_bytes(code: int) -> bytes:  # Writers disagree on these tags' types.
            if (tag := self._tiff.pages.first.tags.get(code)) is None:
                return b""
            self.file.seek(tag.valueoffset)
            return self.file.read(tag.valuebytecount)

        xmp, iptc = tag_bytes(TIFF_XMP), tag_bytes(TIFF_IPTC)
        self.file.seek(0)
        exif = Image.Exif()
        exif.load_from_fp(self.file)
        return MetadataBlocks(xmp, iptc, exif)

    def close(self) -> None:
        self._tiff.close()

    def _samples(self, values: np.ndarray, mode: str) -> PixelSamples:
        page = self._page
        channels = values.shape[2] - len(page.extrasamples)
        count = 1 if page.photometric == _PALETTE else min(len(mode), channels)
        # A fourth sample that nothing explains is alpha, as libtiff has it.
        extras = page.extrasamples or (_STRAIGHT,) * (mode == "RGB" and values.shape[2] == 4)
        alpha_index = next(
            (index for index, role in enumerate(extras) if role in (_PREMULTIPLIED, _STRAIGHT)), None
        )
        colour = values[..., :count]
        bits = page.bitspersample if isinstance(page.bitspersample, int) else 8
        alpha = None if alpha_index is None else values[..., values.shape[2] - len(extras) + alpha_index]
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
            premultiplied=alpha_index is not None and extras[alpha_index] == _PREMULTIPLIED,
            inverted=page.photometric == _WHITE_IS_ZERO,
            signed_chroma=page.photometric == _SIGNED_LAB,
        )

    def _load_with_libtiff(self) -> Image.Image:
        import imagecodecs

        self.file.seek(0)
        rgba = Image.fromarray(imagecodecs.tiff_decode(self.file.read(), self._page.index, asrgb=True))
        # It mirrors as the orientation asks, but never turns.
        mirrored = (self.orientation - 1) % 4 + 1
        return rgba.transpose(TURNS[mirrored]) if mirrored in TURNS else rgba


_RAW_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # By LibRaw's flip.
_SENSOR_MARGIN = 0.03  # A preview lacks the sensor's outermost pixels.
_XMP_PACKET = re.compile(rb"<x:xmpmeta.*?</x:xmpmeta>", re.DOTALL)
_RAW_HEADER_SIZE = 1 << 18


class RawReader(PhotoReader):
    """Reads the camera's preview where that is large enough, and otherwise lets LibRaw develop the photo."""

    def __init__(self, file: BinaryIO) -> None:
        import rawpy

        super().__init__(file)
        self._raw = rawpy.imread(file)
        sizes = self._raw.sizes
        self.size, self.orientation = (sizes.width, sizes.height), _RAW_ORIENTATIONS[sizes.flip]

    def load(self, side: int | None) -> Image.Image:
        import rawpy

        width, height = self.size
        image = None
        with suppress(Exception):  # There is none, or it is damaged.
            preview, self.profile = self._preview(side)
            # One that the camera has cropped or padded would put every landmark in the wrong place.
            if abs(preview.width * height / (preview.height * width) - 1) < _SENSOR_MARGIN:
                image = preview
        wanted = min(side or max(self.size), max(self.size) * (1 - _SENSOR_MARGIN))
        if image is None or max(image.size) < wanted:
            try:
                half = bool(side and 2 * side <= max(self.size))
                pixels = self._raw.postprocess(use_camera_wb=True, half_size=half, user_flip=0)
                image, self.profile = Image.fromarray(pixels.squeeze()), None
            except rawpy.LibRawError:  # The newest cameras' compression.
                if image is None:
                    raise
        return image if side else image.resize(self.size)

    def blocks(self) -> MetadataBlocks:
        self.file.seek(0)
        packet = _XMP_PACKET.search(self.file.read(_RAW_HEADER_SIZE))
        with suppress(Exception):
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
            if (scan := TiffReader(self.file)).is_rgb and scan.size == self.size:
                return scan.load(side), scan.profile
        if isinstance(data := self._raw.extract_thumb().data, bytes):
            reader = PillowReader(BytesIO(data))
            image, profile = reader.load(side), reader.profile
        else:
            image, profile = Image.fromarray(data.squeeze()), None
        if self.orientation in (6, 8) and (image.width > image.height) != (self.size[0] > self.size[1]):
            image = image.transpose(TURNS[14 - self.orientation])  # It was stored upright.
        return image, profile


_BITMAP, _INDEXED, _MULTICHANNEL = 0, 2, 7
_PSD_MODES = {3: "RGB", 4: "CMYK", _MULTICHANNEL: "CMYK", 9: "LAB"}  # The others have one channel.
_RUN_LENGTHS = 1
_PSD_DTYPES = {1: "u1", 8: "u1", 16: ">u2", 32: ">f4"}
# Layers that hold their own pixels. An adjustment that was passed over would give wrong colours.
_MERGEABLE_LAYERS = ("pixel", "group", "artboard", "type", "smartobject", "shape", "solidcolorfill")
_MOST_MERGED_PIXELS = MOST_PIXELS // 10  # Merging takes about 100 bytes a pixel.

logging.getLogger("psd_tools").setLevel(logging.CRITICAL)  # It remarks on everything new in Photoshop.


class PsdReader(PhotoReader):
    """Reads Photoshop's PSD and PSB: the merged picture, or the layers where it was saved without one."""

    def __init__(self, file: BinaryIO) -> None:
        from psd_tools.psd.color_mode_data import ColorModeData
        from psd_tools.psd.header import FileHeader
        from psd_tools.psd.image_resources import ImageResources

        super().__init__(file)
        self._header = header = FileHeader.read(file)
        self._palette = ColorModeData.read(file).value
        self._resources = ImageResources.read(file)
        self._layers_start = file.tell()
        self._mode = _PSD_MODES.get(header.color_mode, "L")
        self.size = header.width, header.height

    def load(self, side: int | None) -> Image.Image:
        header, file = self._header, self.file
        check_size(header.width * header.height * header.channels * header.depth // 8)
        file.seek(self._layers_start)
        length_size = 4 * header.version
        length = int.from_bytes(file.read(length_size))
        # A negative count of layers says that the first extra channel is the transparency.
        layers = file.read(min(length, length_size + 2))
        has_layers = any(layers[:length_size])
        transparent = has_layers and int.from_bytes(layers[length_size:], signed=True) < 0
        file.seek(length - len(layers), SEEK_CUR)
        version = self._resources.get_data(_VERSION_RESOURCE)
        samples = None if version and not version.has_composite else self._read_merged(transparent)
        may_be_blank = not version and has_layers
        if samples is None or (may_be_blank and samples.colour.min() == samples.colour.max()):
            samples = self._merge_layers()
        image, self.profile = samples.to_image(side, self._resources.get_data(_PROFILE_RESOURCE))
        return image

    def blocks(self) -> MetadataBlocks:
        keys = (XMP_RESOURCE, IPTC_RESOURCE, _EXIF_RESOURCE)
        xmp, iptc, exif = (self._resources.get_data(key, b"") for key in keys)
        return MetadataBlocks(xmp, iptc, parse_exif(exif))

    def _read_merged(self, transparent: bool) -> PixelSamples:
        import imagecodecs
        from psd_tools.psd.image_data import ImageData

        header, stored = self._header, ImageData.read(self.file)
        if stored.compression == _RUN_LENGTHS:  # psd-tools would fill in a file that is cut off with black.
            sizes = np.frombuffer(stored.data, f">u{2 * header.version}", header.channels * header.height)
            data = imagecodecs.packbits_decode(stored.data[sizes.nbytes : sizes.nbytes + int(sizes.sum())])
        else:
            data = cast(bytes, stored.get_data(header, split=False))
        planes = np.frombuffer(data, _PSD_DTYPES[header.depth]).reshape(header.channels, header.height, -1)
        if header.color_mode == _BITMAP:
            return PixelSamples(np.unpackbits(planes[0], 1, header.width)[..., None], "L", 1, inverted=True)
        values = np.moveaxis(planes.reshape(header.channels, header.height, header.width), 0, 2)
        if header.color_mode == _INDEXED:
            palette = np.frombuffer(self._palette, np.uint8, 768).reshape(3, -1).T
            return PixelSamples(palette[values[..., 0]], "RGB", 8)
        count = len(self._mode)
        colour = values[..., :count]
        if transparent and self._mode != "LAB" and header.channels > count:
            # Photoshop has laid the picture on white already; other programs leave that to the reader.
            white = 1 if header.depth == 32 else 2**header.depth - 1
            colour = np.maximum(colour, white - values[..., [count]])
        return self._samples(colour, header.depth)

    def _merge_layers(self) -> PixelSamples:
        from psd_tools import PSDImage
        from psd_tools.composite import composite

        self.file.seek(0)
        document = PSDImage.open(self.file)
        layers = [layer for layer in document.descendants() if layer.is_visible()]
        pixels = sum(layer.width * layer.height for layer in layers if not layer.is_group())
        small = pixels <= MOST_PIXELS and document.width * document.height <= _MOST_MERGED_PIXELS
        if not (len(document) and small and all(layer.kind in _MERGEABLE_LAYERS for layer in layers)):
            raise photo_error("only_layers")
        try:
            colour, _shape, alpha = composite(document)
        except Exception as error:  # Some effects and outlines need libraries that we do without.
            raise photo_error("only_layers") from error
        return self._samples(colour, 32, alpha[..., 0])

    def _samples(self, colour: np.ndarray, bits: int, alpha: np.ndarray | None = None) -> PixelSamples:
        inverted, linear = self._mode == "CMYK", self._header.depth == 32
        return PixelSamples(colour, self._mode, bits, alpha, inverted=inverted, linear=linear)
