"""Decides which files are, byte for byte, photos that the library knew."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from fashion_browser.library.scan.drives import device_at
from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.paths import SEPARATOR, joined
from fashion_browser.library.storage.photos.photo_rows import Arrival, Known


def match_moves(arrivals: Sequence[Arrival], departed: Sequence[Known]) -> dict[int, Known]:
    """For the positions of those arrivals that are known photos, their rows."""
    waiting = {row.id: row for row in departed}
    matches: dict[int, Known] = {}
    for clue in _CLUES:
        rows_like: dict[object, list[Known]] = defaultdict(list)
        for row in sorted(waiting.values(), key=lambda row: (-row.state, row.pinned, -row.id)):
            # A photo that was never read has no hash, but a rename keeps its size and date.
            rows_like[row.content or (row.size, row.mtime_ns), clue(row)].append(row)
        for position, arrival in enumerate(arrivals):
            for identity in (arrival.content, (arrival.file.size, arrival.file.mtime_ns)):
                rows = rows_like.get((identity, clue(arrival)))
                if position not in matches and rows and _may_be(rows[-1], arrival):
                    matches[position] = waiting.pop(rows.pop().id)
    return matches


def _inode(photo: Known | Arrival) -> object:
    if isinstance(photo, Known):
        return photo.inode or None, photo.mtime_ns
    return photo.file.inode, photo.file.mtime_ns


def _ending(names: int | None, photo: Known | Arrival) -> object:
    return tuple(joined(photo.folder, photo.name).split(SEPARATOR)[::-1][:names])


# Among copies, the very file pairs up first, and then those whose paths end in the most equal names.
_CLUES: list[Callable[[Known | Arrival], object]] = [_inode, *(partial(_ending, n) for n in (None, 2, 1, 0))]


def _may_be(row: Known, arrival: Arrival) -> bool:
    """A renamed root looks like an unplugged drive, whose rows only the very same files may take."""
    if row.state != State.OFFLINE:
        return True
    return _inode(row) == _inode(arrival) and (
        row.ctime_ns == arrival.file.ctime_ns or device_at(row.folder) == device_at(arrival.folder)
    )
