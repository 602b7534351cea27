"""Decides which new files are photos that the library knew under another path."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from fashion_browser.imaging.scan import Found
from fashion_browser.library.storage.catalog import WITH_FOLDERS, State
from fashion_browser.library.storage.feature_rows import content_of
from fashion_browser.library.storage.paths import SEPARATOR, as_path, joined

# The columns of `Known`.
KNOWN = (
    "SELECT photos.id, path, name, size, mtime_ns, sidecar_mtime_ns, content * (model != 0), state "
    f"FROM {WITH_FOLDERS}"
)
# How many names at the end of two paths must agree: copies pair up with their namesakes first.
_AGREEING_NAMES = (None, 2, 1, 0)


class Known(NamedTuple):
    id: int
    folder: bytes
    name: bytes
    size: int
    mtime_ns: int
    sidecar_mtime_ns: int
    content: int  # 0 until analysed.
    state: int


class Arrival(NamedTuple):
    """A file that the catalog doesn't have at this path, as it is now."""

    folder: bytes
    name: bytes
    file: Found
    occupant: Known | None  # The row at its path.


def match_moves(
    arrivals: Sequence[Arrival], departed: Iterable[Known], tick: Callable[[], None]
) -> dict[int, Known]:
    """For the positions of those arrivals that are known photos, their rows."""
    waiting = {row.id: row for row in departed}
    hashed_sizes = {row.size for row in waiting.values() if row.content}
    identities = []
    for arrival in arrivals:
        tick()
        # A photo that was never analysed has no hash yet, but a rename keeps its size and date.
        own: list[object] = [(arrival.file.size, arrival.file.mtime_ns)]
        with suppress(OSError):
            if arrival.file.size in hashed_sizes:
                own.insert(0, content_of(as_path(arrival.folder, arrival.name)))
        identities.append(own)

    matches: dict[int, Known] = {}
    for names in _AGREEING_NAMES:
        rows_like: dict[object, list[Known]] = defaultdict(list)
        for row in sorted(waiting.values(), key=lambda row: (-row.state, -row.id)):
            rows_like[row.content or (row.size, row.mtime_ns), _ending(row, names)].append(row)
        for position, arrival in enumerate(arrivals):
            for identity in identities[position]:
                rows = rows_like.get((identity, _ending(arrival, names)))
                if position not in matches and rows and _may_be(rows[-1], arrival):
                    matches[position] = waiting.pop(rows.pop().id)

    # A photo saved again in place keeps its row, even where its old bytes live on under another name.
    place_of = {
        a.occupant.id: p for p, a in enumerate(arrivals) if a.occupant and a.occupant.state != State.GONE
    }
    while staying := [
        p for p, row in matches.items() if row.id in place_of and place_of[row.id] not in matches
    ]:
        for position in staying:
            del matches[position]
    return matches


def _ending(photo: Known | Arrival, names: int | None) -> tuple[bytes, ...]:
    return tuple(joined(photo.folder, photo.name).split(SEPARATOR)[::-1][:names])


def _may_be(row: Known, arrival: Arrival) -> bool:
    """A renamed root looks like an unplugged drive; a mere copy of one of its photos mustn't take its row."""
    return row.state != State.OFFLINE or (row.name, row.mtime_ns) == (arrival.name, arrival.file.mtime_ns)
