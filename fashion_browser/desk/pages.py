"""The pages that boards and line sheets are put on."""

from typing import NamedTuple

from fashion_browser.garments import Box
from fashion_browser.library.edits.boards import BoardStyle

# The long and the short side, in millimetres.
PAGE_SIZES = {
    "A4": (297, 210),
    "A3": (420, 297),
    "A2": (594, 420),
    "Letter": (279.4, 215.9),
    "Tabloid": (431.8, 279.4),
    "16:9": (338.7, 190.5),
}
_BOARD_MARGIN = 16 / 420  # A share of the long side.


class Page(NamedTuple):
    size: str = "A4"
    portrait: bool = True

    @property
    def millimetres(self) -> tuple[float, float]:
        long, short = PAGE_SIZES[self.size]
        return (short, long) if self.portrait else (long, short)

    @property
    def aspect(self) -> float:
        return self.millimetres[0] / self.millimetres[1]

    def around(self, content: Box) -> Box:
        """Returns where the page lies on a canvas, when the content is centred on it and fills it."""
        width, height = self.millimetres
        margins = 2 * _BOARD_MARGIN * max(width, height)
        scale = max(content.width / (width - margins), content.height / (height - margins))
        across, down = (scale * width - content.width) / 2, (scale * height - content.height) / 2
        return Box(content.x1 - across, content.y1 - down, content.x2 + across, content.y2 + down)


def page_of(style: BoardStyle) -> Page | None:
    """Returns the page that was chosen for a board, if any was."""
    return Page(style.page, style.portrait) if style.page in PAGE_SIZES else None
