"""What is wrong with a part of a label file. Readers report it, and go on."""

from dataclasses import dataclass
from pathlib import Path

from fashion_browser.translation import _


class RowError(ValueError):
    """What is wrong with one row or value, as a sentence without its full stop."""


@dataclass(frozen=True)
class Problem:
    """A row that was skipped, or read only in part."""

    file: Path
    line: int | None
    cause: str

    def __str__(self) -> str:
        phrase = _("{file}, line {line}: {cause}") if self.line else _("{file}: {cause}")
        return phrase.format(file=self.file.name, line=self.line, cause=self.cause)
