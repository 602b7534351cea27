"""Tells which files are photos, and explains why one can't be read."""

import os
import re

from fashion_browser.errors import PhotoError
from fashion_browser.translation import N_, _

FORMAT_NAMES = "JPEG, PNG, WebP, AVIF, HEIC, JPEG XL, TIFF, BMP, GIF, PSD, RAW"


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


RAW_SUFFIXES = _suffixes(
    "3fr arw cr2 cr3 crw dcr dng erf fff gpr iiq kdc mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f"
)
PHOTO_SUFFIXES = RAW_SUFFIXES | _suffixes(
    "jpg jpeg jpe jfif mpo png webp avif heic heif hif jxl tif tiff bmp gif psd psb"
)
LOOKBOOK_SUFFIXES = _suffixes("pdf ai")
OTHER_PICTURE_SUFFIXES = _suffixes("ai eps exr ico j2k jp2 pcx ppm svg tga xcf")

# Windows' offline, recall-on-open and recall-on-access attributes, and macOS's dataless flag.
_WINDOWS_IN_CLOUD, _MACOS_IN_CLOUD = 0x1000 | 0x40000 | 0x400000, 0x40000000

SIGNATURE_SIZE = 16
_SIGNATURE = re.compile(
    rb"(?P<jpeg>\xff\xd8\xff)|(?P<png>\x89PNG)|(?P<gif>GIF8[79]a)|(?P<psd>8BPS\x00[\x01\x02])"
    rb"|(?P<tiff>II[*+]\x00|MM\x00[*+])|(?P<bmp>BM....\x00{4})|(?P<webp>RIFF....WEBP)"
    rb"|(?P<heif>....ftyp(?:avi[fs]|he[iv][cxms]|mif1|msf1))|(?P<jxl>\xff\x0a|\x00\x00\x00\x0cJXL )",
    re.DOTALL,
)


def format_of(start: bytes) -> str | None:
    """Returns a file's format from its first bytes. AVIF is a "heif", and most RAW files are a "tiff"."""
    return match.lastgroup if (match := _SIGNATURE.match(start)) else None


MOST_PIXELS = 250_000_000

_REASONS = {
    "missing": N_("This file doesn't exist; check its name, or plug in its drive."),
    "not_a_file": N_("This is a folder or a device, not a photo; choose a photo file."),
    "unreadable": N_("This file can't be read ({cause}); check its permissions and its drive."),
    "unreachable": N_("This can't be read ({cause}); check its permissions and its drive."),
    "not_downloaded": N_("This photo is not downloaded from the cloud; download it to include it."),
    "other_file": N_("Not a photo."),
    "eagle_record": N_(
        "Eagle's tags, stars and note for this picture can't be read; edit it in Eagle again."
    ),
    "empty": N_("This file is empty; copy or download the photo again."),
    "damaged": N_("This photo is cut off or damaged; copy or download it again."),
    "not_a_photo": N_("This file is not a photo; choose one of these: {formats}."),
    "other_picture": N_("This kind of picture can't be opened; save a copy as JPEG, PNG or TIFF."),
    "no_reader": N_("This kind of picture can't be opened on this system; save a copy as JPEG or PNG."),
    "too_large": N_("This photo is over the limit of {megapixels} megapixels; save a smaller copy."),
    "too_deep": N_("This photo's channels hold over 2 GB; save a flattened copy at 8 bits."),
    "too_much_text": N_("This photo holds over 250 MB of notes; save a copy without its metadata."),
    "no_memory": N_("This photo needs more memory than is free; save a smaller copy."),
    "compression": N_("This photo is compressed in a way that can't be read; save a copy as PNG or JPEG."),
    "only_layers": N_(
        "This Photoshop file holds only layers that can't be merged here; "
        "save it again with Maximize Compatibility."
    ),
    "raw": N_("This RAW file is damaged, or from a camera that isn't known; export a JPEG or DNG copy."),
}


def photo_error(code: str) -> PhotoError:
    """Returns the error for a cause's code, which may end in a colon and the system's error number."""
    return PhotoError(reason_for(code), code)


def reason_for(code: str) -> str:
    """Returns the sentence for a cause's code. Other text, which earlier releases stored, is unchanged."""
    name, _colon, number = code.partition(":")
    if name not in _REASONS:
        return code
    cause = os.strerror(int(number)) if number.isdecimal() else ""
    return _(_REASONS[name], cause=cause, formats=FORMAT_NAMES, megapixels=MOST_PIXELS // 10**6)


def is_placeholder(status: os.stat_result) -> bool:
    """Tells whether a file's bytes are in the cloud, so that opening it would download them."""
    return bool(
        getattr(status, "st_file_attributes", 0) & _WINDOWS_IN_CLOUD
        or getattr(status, "st_flags", 0) & _MACOS_IN_CLOUD
    )
