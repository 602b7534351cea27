"""Which files are photos."""

import re

# Pillow's names for the only decoders that may run. JPEG covers MPO.
DECODERS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PSD", "AVIF", "HEIF")
FORMAT_NAMES = "JPEG, PNG, WebP, AVIF, HEIC, TIFF, BMP, GIF or PSD"


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


PHOTO_SUFFIXES = _suffixes("jpg jpeg jpe jfif mpo png webp avif heic heif hif tif tiff bmp gif psd")
RAW_SUFFIXES = _suffixes(
    "3fr arw cr2 cr3 crw dcr dng erf fff gpr iiq kdc mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f"
)
OTHER_PICTURE_SUFFIXES = _suffixes("ai eps exr ico j2k jp2 jxl pcx ppm psb svg tga xcf")

RAW_REASON = "Camera RAW files can't be opened; export a JPEG or TIFF copy."
OTHER_PICTURE_REASON = f"This kind of picture can't be opened; save a copy as {FORMAT_NAMES}."
NOT_A_PHOTO_REASON = f"This file is not a photo; choose a {FORMAT_NAMES} file."

SIGNATURE_SIZE = 16
_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|8BPS\x00\x01|II[*+]\x00|MM\x00[*+]|BM....\x00{4}|RIFF....WEBP"
    rb"|....ftyp(avi[fs]|he[iv][cxms]|mif1|msf1)",
    re.DOTALL,
)


def has_photo_signature(start: bytes) -> bool:
    """Judges a file by its first `SIGNATURE_SIZE` bytes."""
    return _SIGNATURE.match(start) is not None
