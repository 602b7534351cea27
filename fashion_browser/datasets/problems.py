"""What is wrong with a part of a label file. Readers report it, and go on."""

from dataclasses import dataclass
from pathlib import Path

from fashion_browser.translation import N_, _

# What became of a row, after its cause.
SKIPPED = N_("{cause}; the row is skipped.")
FILE_SKIPPED = N_("{cause}; the file is skipped.")
LABEL_LEFT_OUT = N_("{cause}; this label is left out.")
SPLIT_LEFT_OUT = N_("{cause}; the split is left out.")
BOX_LEFT_OUT = N_("{cause}; the box is left out.")
OUTLINE_LEFT_OUT = N_("{cause}; the outline is left out.")
LANDMARKS_LEFT_OUT = N_("{cause}; the landmarks are left out.")
KEPT = N_("{cause}; check it.")


class RowError(ValueError):
    """What is wrong with one row or value, as a sentence without its full stop."""


@dataclass(frozen=True)
class Problem:
    """A row that was skipped, or read only in part."""

    file: Path
    line: int | None
    cause: str

    @classmethod
    def of(cls, file: Path, line: int | None, cause: object, outcome: str) -> "Problem":
        return cls(file, line, _(outcome).format(cause=cause))

    def __str__(self) -> str:
        phrase = _("{file}, line {line}: {cause}") if self.line else _("{file}: {cause}")
        return phrase.format(file=self.file.name, line=self.line, cause=self.cause)
