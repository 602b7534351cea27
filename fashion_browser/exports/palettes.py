"""Saves a board's palette as an Adobe Swatch Exchange file."""

import struct
from pathlib import Path

from fashion_browser.desk.boards import palette_of, swatch_name
from fashion_browser.library.library import Library
from fashion_browser.library.records import Board

_GROUP_START, _GROUP_END, _COLOUR = 0xC001, 0xC002, 0x0001
_GLOBAL = 0  # Changing such a swatch recolours all that was painted with it.


def write_palette(library: Library, board: Board, out: Path, force: bool = False) -> None:
    """Writes the board's swatches as a group with its name."""
    colours: dict[str, str] = {}
    for swatch in palette_of(library, board.id):
        name = swatch_name(swatch)
        # Adobe's programs tell swatches apart by name.
        unique = name if colours.get(name) in (None, swatch.colour) else f"{name} {swatch.colour.upper()}"
        colours[unique] = swatch.colour
    blocks = [
        _block(_GROUP_START, _name(board.name)),
        *(_block(_COLOUR, _name(name) + _rgb(code)) for name, code in colours.items()),
        _block(_GROUP_END, b""),
    ]
    with library.output_file(out, force=force) as draft:
        draft.write_bytes(struct.pack(">4sHHI", b"ASEF", 1, 0, len(blocks)) + b"".join(blocks))


def _block(kind: int, body: bytes) -> bytes:
    return struct.pack(">HI", kind, len(body)) + body


def _name(text: str) -> bytes:
    units = f"{text}\0".encode("utf_16_be", "replace")
    return struct.pack(">H", len(units) // 2) + units


def _rgb(code: str) -> bytes:
    return struct.pack(">4s3fH", b"RGB ", *(level / 255 for level in bytes.fromhex(code[1:])), _GLOBAL)
