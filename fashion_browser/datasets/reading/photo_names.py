"""What shops, labelling tools and spreadsheets do to a photo's name."""

import re
from urllib.parse import unquote

from fashion_browser.imaging.formats import PHOTO_SUFFIXES

_SERVER = re.compile(r"(?!file:)[a-z][a-z0-9]+://|//cdn\.", re.IGNORECASE)
_LABEL_STUDIO = re.compile(r"(^|[\\/])(data|media)[\\/](upload[\\/]|local-files/?\?d=)")
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_ADDED = re.compile(
    rf"^(?:{_UUID}|[0-9a-f]{{8}})(?:-|__)(?=.*\.)"  # Label Studio's prefix.
    rf"|(?:_{_UUID})?(?:[_-](?:\d{{2,}}x\d*|scaled|grande|large|master)(?:@\dx)?)?(?=\.\w+$)"  # Size.
)
_NUMBER = re.compile(r"0*(\d+)(?:[.,](\d*?)0*)?")
_SEPARATORS = re.compile(r"[;,|\n]\s*|\s+(?=https?://)")


def is_address(written: str) -> bool:
    """A place on a shop's or a tool's server, whose folders say nothing about this computer."""
    return bool(_SERVER.match(written.strip().strip('"')) or _LABEL_STUDIO.search(written))


def plain_name(written: str) -> str:
    """As a path with forward slashes."""
    name = written.strip().strip('"')
    if name.lower().startswith("file://"):
        name = re.sub(r"^/(?=[A-Za-z]:)", "", unquote(name[len("file://") :]))
    elif is_address(name):
        name = unquote(re.split(r"[?#]", name.replace("?d=", "/"))[0])
    return name.replace("\\", "/")


def uploaded_as(name: str) -> str:
    """A file's name before a server added to it."""
    return _ADDED.sub("", re.sub(r"_(\w{3,4})\.rf\.[0-9a-f]{32}\.\w+$", r".\1", name))


def loose_key(name: str) -> str:
    """Equal where a server has replaced spaces and brackets, or a spreadsheet has dropped zeros."""
    stem, dot, suffix = name.rpartition(".") if is_photo_name(name) else (name, "", "")
    if number := _NUMBER.fullmatch(stem):
        return f"{number[1]}.{number[2] or ''}{dot}{suffix}"
    return re.sub(r"[ _-]+", "_", re.sub(r"[^\w .-]", "", stem)) + dot + suffix


def is_photo_name(text: str) -> bool:
    return "." + plain_name(text).rpartition(".")[2].lower() in PHOTO_SUFFIXES and "." in text


def photo_names(cell: str) -> list[str]:
    """One name, unless the cell is a list of them. A comma may be part of a name."""
    names, start = [], 0
    for separator in _SEPARATORS.finditer(cell):
        if is_photo_name(cell[start : separator.start()]):
            names.append(cell[start : separator.start()].strip())
            start = separator.end()
    return [*names, cell[start:].strip()] if cell[start:].strip() else names
