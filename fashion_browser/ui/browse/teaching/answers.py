"""A page of guesses, and the answers to it so far."""

from dataclasses import dataclass, field

from fashion_browser.library.teaching import Guess


@dataclass(frozen=True)
class Answers:
    guesses: list[Guess] = field(default_factory=list)
    yeses: int = 0  # On the pages before, with the first examples.
    noes: int = 0
    said: dict[int, bool] = field(default_factory=dict)  # By row.

    def give(self, rows: list[int], answer: bool) -> int | None:
        """Returns the next row that waits, or None once the page is answered."""
        self.said.update(dict.fromkeys(rows, answer))
        waiting = [row for row in range(len(self.guesses)) if row not in self.said]
        return min(waiting, key=lambda row: (row < max(rows, default=0), row), default=None)

    @property
    def given(self) -> list[tuple[Guess, bool]]:
        return [(self.guesses[row], answer) for row, answer in self.said.items()]

    @property
    def skipped(self) -> set[int]:
        return {guess.photo for row, guess in enumerate(self.guesses) if row not in self.said}
