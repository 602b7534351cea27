"""A JPEG XL stream's size and colour space (ISO/IEC 18181-1), which its decoder won't tell."""

from dataclasses import dataclass

from fashion_browser.imaging.pixels.encoding import D65, LINEAR, PRIMARIES, SRGB, Encoding

_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_ALPHA, _SPOT, _FILTER_ARRAY = 0, 2, 5
_GREY, _CUSTOM = 1, 2
_WHITES = {10: (1 / 3, 1 / 3), 11: (0.314, 0.351)}


@dataclass
class JxlHeader:
    size: tuple[int, int]
    orientation: int = 1
    bits: int = 8
    colours: int = 3
    extras: int = 0
    has_alpha: bool = False
    premultiplied: bool = False
    linear: bool = False
    encoding: Encoding | None = None


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._rest = int.from_bytes(data, "little")

    def take(self, count: int = 1) -> int:
        self._rest, value = divmod(self._rest, 1 << count)
        return value

    def choice(self, *ways: int | tuple[int, int]) -> int:
        """One of four: a constant, or an offset and a count of bits."""
        way = ways[self.take(2)]
        return way if isinstance(way, int) else way[0] + self.take(way[1])

    def enum(self) -> int:
        return self.choice(0, 1, (2, 4), (18, 6))

    def size(self) -> tuple[int, int]:
        small = self.take()

        def side() -> int:
            return 8 * (self.take(5) + 1) if small else self.choice((1, 9), (1, 13), (1, 18), (1, 30))

        height, ratio = side(), self.take(3)
        return (height * _RATIOS[ratio - 1][0] // _RATIOS[ratio - 1][1] if ratio else side()), height

    def depth(self) -> int:
        if not self.take():
            return self.choice(8, 10, 12, (1, 6))
        bits, _exponent = self.choice(32, 16, 24, (1, 6)), self.take(4)
        return bits

    def point(self) -> tuple[float, float]:
        packed = (self.choice((0, 19), (1 << 19, 19), (1 << 20, 20), (1 << 21, 21)) for _ in "xy")
        x, y = ((-(value + 1) if value % 2 else value) / 2e6 for value in packed)
        return x, y


def read_jxl_header(start: bytes) -> JxlHeader:
    if not start.startswith(b"\xff\x0a") or len(start) < 8:
        raise ValueError("no JPEG XL stream")
    bits = _Bits(start[2:])
    header = JxlHeader(bits.size())
    if bits.take():
        return header
    if bits.take():
        header.orientation = bits.take(3) + 1
        _skip_preview_and_animation(bits)
    header.bits, _modular = bits.depth(), bits.take()
    header.extras = bits.choice(0, 1, (2, 4), (1, 12))
    channels = [_extra_channel(bits) for _ in range(header.extras)]
    header.has_alpha, header.premultiplied = channels[0] if channels else (False, False)
    lossy = bits.take()
    if not bits.take():
        _colour_space(bits, header, bool(lossy))
    return header


def _skip_preview_and_animation(bits: _Bits) -> None:
    if bits.take():
        bits.size()
    if bits.take():
        ways = (16, 32, (1, 5), (33, 9)) if bits.take() else ((1, 6), (65, 8), (321, 10), (1345, 12))
        bits.choice(*ways)
        if not bits.take(3):
            bits.choice(*ways)
    if bits.take():
        bits.choice(100, 1000, (1, 10), (1, 30))
        bits.choice(1, 1001, (1, 8), (1, 10))
        bits.choice(0, (0, 3), (0, 16), (0, 32))
        bits.take()


def _extra_channel(bits: _Bits) -> tuple[bool, bool]:
    """Whether it is alpha, and premultiplied."""
    if bits.take():
        return True, False
    role, _depth, _shift = bits.enum(), bits.depth(), bits.choice(0, 3, 4, (1, 3))
    bits.take(8 * bits.choice(0, (0, 4), (16, 5), (48, 10)))  # Its name.
    if role == _SPOT:
        bits.take(64)
    elif role == _FILTER_ARRAY:
        bits.choice(1, (0, 2), (3, 4), (19, 8))
    return role == _ALPHA, role == _ALPHA and bool(bits.take())


def _colour_space(bits: _Bits, header: JxlHeader, lossy: bool) -> None:
    has_profile, grey = bits.take(), bits.enum() == _GREY
    header.colours = 1 if grey else 3
    if has_profile:
        header.linear = lossy  # The decoder then gives linear sRGB, whatever the profile.
        return
    white = bits.point() if (code := bits.enum()) == _CUSTOM else _WHITES.get(code, D65)
    code = 1 if grey else bits.enum()
    primaries = (*bits.point(), *bits.point(), *bits.point()) if code == _CUSTOM else PRIMARIES[code]
    gamma, transfer = (1e7 / bits.take(24), SRGB) if bits.take() else (None, bits.enum())
    header.linear = transfer == LINEAR
    header.encoding = Encoding(primaries, white, SRGB if header.linear else transfer, gamma)
