"""The places visited, for Back and Forward."""

from fashion_browser.ui.browse.state.place import Place

_MOST_REMEMBERED = 50


class Trail:
    def __init__(self) -> None:
        self.place = Place()
        self.top_row = 0  # The grid keeps it up to date, so that Back returns to the same photos.
        self.behind: list[tuple[Place, int]] = []
        self.ahead: list[tuple[Place, int]] = []

    def visit(self, place: Place) -> None:
        self.behind = [*self.behind[-_MOST_REMEMBERED:], (self.place, self.top_row)]
        self.ahead = []
        self.jump(place)

    def jump(self, place: Place, top_row: int = 0) -> None:
        """Leaves no step for Back."""
        self.place, self.top_row = place, top_row

    def back(self) -> None:
        self._step(self.behind, self.ahead)

    def forward(self) -> None:
        self._step(self.ahead, self.behind)

    def give_up_photo(self) -> None:
        """The query can't be analysed: return to where the user was, and leave no step to it."""
        self.jump(*(self.behind.pop() if self.behind else (self.place.without_photo(), 0)))

    def _step(self, source: list[tuple[Place, int]], other: list[tuple[Place, int]]) -> None:
        if source:
            other.append((self.place, self.top_row))
            self.jump(*source.pop())
