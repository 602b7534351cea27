"""Where a writer writes: a draft folder, whose files take their places only once all are complete."""

import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from fashion_browser.datasets.reading.source import pasted_pictures
from fashion_browser.errors import PhotoError
from fashion_browser.imaging.decode import read_header
from fashion_browser.progress import Progress


@dataclass
class Output:
    folder: Path  # Where the files end up.
    draft: Path
    files: list[Path]  # In the draft: the label files of a format that has a suffix.
    progress: Progress
    copies: dict[Path, Path] = field(default_factory=dict)  # By photo, the copy that the labels name.
    roles: dict[str, str] = field(default_factory=dict)  # By heading, for the columns added to a sheet.
    carried_over: bool = False  # The fields that were not read are written all the same.
    _taken: set[str] = field(default_factory=set)
    _pasted: Path = field(default_factory=pasted_pictures)

    def photo_name(self, photo: Path) -> str:
        """Relative where the photo lies beside or below the labels, and otherwise absolute."""
        if photo not in self.copies and photo.is_relative_to(self._pasted):  # The cache may be emptied.
            self.copy_photo(photo, Path("pictures", photo.parent.name + photo.suffix))
        path = self.copies.get(photo, photo)
        return (path.relative_to(self.folder) if path.is_relative_to(self.folder) else path).as_posix()

    def copy_photo(self, photo: Path, wanted: Path, *, own_stem: bool = False) -> Path:
        """`wanted` is relative, and gets a number if it is taken or, with `own_stem`, if its stem is."""
        for number in count(1):
            name = wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted
            if (key := str(name.with_suffix("") if own_stem else name).casefold()) not in self._taken:
                break
        self._taken.add(key)
        self.copy_file(photo, name)
        self.copies[photo] = self.folder / name
        return name

    def copy_file(self, file: Path, name: Path) -> None:
        (self.draft / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, self.draft / name)
        (self.draft / name).chmod(file.stat().st_mode | 0o200)  # The source may be on a read-only drive.

    def write_lines(self, name: Path, lines: Iterable[str]) -> None:
        (self.draft / name).parent.mkdir(parents=True, exist_ok=True)
        with (self.draft / name).open("w", encoding="utf_8", errors="backslashreplace", newline="\n") as file:
            file.writelines(f"{line}\n" for line in lines)


def size_of(photo: Path) -> dict[str, int]:
    """Its width and height by name, or nothing if it can't be read."""
    with suppress(PhotoError):
        header = read_header(photo)
        return {"width": header.width, "height": header.height}
    return {}


@contextmanager
def drafted(folder: Path, files: Sequence[Path], progress: Progress) -> Iterator[Output]:
    draft = folder / f".{uuid.uuid4().hex}.part"
    draft.mkdir(parents=True)
    try:
        yield Output(folder, draft, [draft / file for file in files], progress)
        _move_into(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _move_into(draft: Path, folder: Path) -> None:
    """Nothing is replaced. What is there already is a pasted picture, which is named by its content."""
    for entry in list(draft.iterdir()):
        if (folder / entry.name).is_dir():
            _move_into(entry, folder / entry.name)
        elif not (folder / entry.name).exists():
            entry.rename(folder / entry.name)
