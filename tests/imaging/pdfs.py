"""Builds PDFs as layout programs write them."""

import io
import zlib

import numpy as np
from PIL import Image, ImageOps
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, NumberObject, StreamObject, read_object

_SPACES = {"RGB": "/DeviceRGB", "L": "/DeviceGray", "CMYK": "/DeviceCMYK"}


def photo(seed, size=(400, 600)):
    """Returns a smooth picture that is unlike any other, and unlike itself when turned."""
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 4, 3), np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


class Lookbook:
    def __init__(self):
        self.writer, self._objects = PdfWriter(), DictionaryObject()

    def image(self, picture, matrix="200 0 0 300 50 50", *, jpeg=False, mask=None, **saving):
        """Returns the operators that place a picture."""
        return f"q {matrix} cm {self._named(self._image(picture, jpeg, mask, saving))} Do Q "

    def form(self, content, matrix):
        """Returns the operators that place a group, as a placed PDF or a transparent object is."""
        form = self._stream(content.encode(), "/Subtype /Form /BBox [-2000 -2000 2000 2000]")
        return f"q {matrix} cm {self._named(form)} Do Q "

    def page(self, content, rotation=0, size=(595, 842)):
        page = self.writer.add_blank_page(*size)
        page[NameObject("/Contents")] = self._stream(content.encode())
        page[NameObject("/Rotate")] = NumberObject(rotation)
        page[NameObject("/Resources")] = _parsed("/Font << /F << /Subtype /Type1 /BaseFont /Helvetica >> >>")
        page["/Resources"][NameObject("/XObject")] = self._objects
        return self

    def save(self, path):
        self.writer.write(path)
        return path

    def _image(self, picture, jpeg, mask, saving):
        if jpeg:
            picture.save(buffer := io.BytesIO(), "JPEG", quality=92, **saving)
        entries = f"/Subtype /Image /Width {picture.width} /Height {picture.height} /BitsPerComponent 8 "
        entries += f"/ColorSpace {_SPACES[picture.mode]} /Filter {'/DCTDecode' if jpeg else '/FlateDecode'} "
        entries += "/Decode [1 0 1 0 1 0 1 0]" * (jpeg and picture.mode == "CMYK")  # As Adobe's are inverted.
        image = self._stream(buffer.getvalue() if jpeg else zlib.compress(picture.tobytes(), 1), entries)
        if mask:
            image.get_object()[NameObject("/SMask")] = self._image(ImageOps.grayscale(mask), False, None, {})
        return image

    def _stream(self, data, entries=""):
        stream = StreamObject()
        stream.set_data(data)
        stream.update(_parsed(entries))
        return self.writer._add_object(stream)

    def _named(self, reference):
        self._objects[name := NameObject(f"/X{len(self._objects)}")] = reference
        return name


def _parsed(entries):
    return read_object(io.BytesIO(f"<< {entries} >> ".encode()), None)
