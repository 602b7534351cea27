"""Where a writer writes: a draft folder, whose files take their places only once all are complete."""

import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from fashion_browser.progress import Progress


@dataclass
class Output:
    folder: Path  # Where the files end up.
    draft: Path
    files: list[Path]  # The label files of a sheet or COCO dataset, in the draft.
    photos: list[Path]  # For each row, the photo that the labels will name.
    progress: Progress
    roles: dict[str, str] = field(default_factory=dict)  # By heading, for the columns added to a sheet.
    _taken: set[str] = field(default_factory=set)

    def photo_name(self, row: int) -> str:
        """Relative where the photo lies beside or below the labels, and otherwise absolute."""
        path = self.photos[row]
        return (path.relative_to(self.folder) if path.is_relative_to(self.folder) else path).as_posix()

    def copy_photo(self, row: int, wanted: Path) -> None:
        """`wanted` is relative, and gets a number if it is taken."""
        names = (wanted.with_stem(f"{wanted.stem}-{n}") if n > 1 else wanted for n in count(1))
        name = next(name for name in names if str(name).casefold() not in self._taken)
        self._taken.add(str(name).casefold())
        (self.draft / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(self.photos[row], self.draft / name)
        self.photos[row] = self.folder / name

    def write_lines(self, name: Path, lines: Iterable[str]) -> None:
        (self.draft / name).parent.mkdir(parents=True, exist_ok=True)
        with (self.draft / name).open("w", encoding="utf_8", errors="backslashreplace", newline="\n") as file:
            file.writelines(f"{line}\n" for line in lines)


@contextmanager
def drafted(
    folder: Path, files: Sequence[Path], photos: Sequence[Path], progress: Progress
) -> Iterator[Output]:
    draft = folder / f".{uuid.uuid4().hex}.part"
    draft.mkdir(parents=True)
    try:
        yield Output(folder, draft, [draft / file for file in files], list(photos), progress)
        for entry in list(draft.iterdir()):
            entry.replace(folder / entry.name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
