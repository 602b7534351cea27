"""Which files are photos."""

import re

FORMAT_NAMES = "JPEG, PNG, WebP, AVIF, HEIC, JPEG XL, TIFF, BMP, GIF, PSD, RAW"


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


RAW_SUFFIXES = _suffixes(
    "3fr arw cr2 cr3 crw dcr dng erf fff gpr iiq kdc mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f"
)
PHOTO_SUFFIXES = RAW_SUFFIXES | _suffixes(
    "jpg jpeg jpe jfif mpo png webp avif heic heif hif jxl tif tiff bmp gif psd psb"
)
OTHER_PICTURE_SUFFIXES = _suffixes("ai eps exr ico j2k jp2 pcx ppm svg tga xcf")

SIGNATURE_SIZE = 16
_SIGNATURE = re.compile(
    rb"(?P<jpeg>\xff\xd8\xff)|(?P<png>\x89PNG)|(?P<gif>GIF8[79]a)|(?P<psd>8BPS\x00[\x01\x02])"
    rb"|(?P<tiff>II[*+]\x00|MM\x00[*+])|(?P<bmp>BM....\x00{4})|(?P<webp>RIFF....WEBP)"
    rb"|(?P<heif>....ftyp(?:avi[fs]|he[iv][cxms]|mif1|msf1))|(?P<jxl>\xff\x0a|\x00\x00\x00\x0cJXL )",
    re.DOTALL,
)


def format_of(start: bytes) -> str | None:
    """Judges a file by its first `SIGNATURE_SIZE` bytes. AVIF is a "heif", and most RAW files a "tiff"."""
    return match.lastgroup if (match := _SIGNATURE.match(start)) else None


def has_photo_signature(start: bytes) -> bool:
    return format_of(start) is not None
