"""The end of a scan: which files in doubt have moved, changed or are new, and which have gone."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from fashion_browser.library.records import IndexReport
from fashion_browser.library.scan.folders import IN_FOLDERS, is_online
from fashion_browser.library.scan.moves import KNOWN, Arrival, Known, match_moves
from fashion_browser.library.storage import photo_rows
from fashion_browser.library.storage.catalog import Catalog, Change, State
from fashion_browser.library.storage.database import IN_LIST, listed
from fashion_browser.library.storage.paths import as_path, joined, subtree


def settle(
    catalog: Catalog,
    arrivals: Sequence[Arrival],
    absent: Sequence[Known],
    report: IndexReport,
    tick: Callable[[], None],
) -> None:
    if not (arrivals or absent):
        return
    matches = match_moves(arrivals, _departed(catalog, arrivals, absent), tick)
    placed = {row.id: arrivals[position] for position, row in matches.items()}
    keywords = photo_rows.changed_keywords((row, placed[row.id]) for row in matches.values())
    found = set(placed)
    new, rewritten, heirs = [], [], {}
    for position, arrival in enumerate(arrivals):
        occupant = arrival.occupant if arrival.occupant and arrival.occupant.id not in found else None
        if row := matches.get(position):
            stayed = (row.folder, row.name) == arrival[:2]
            report.unchanged += bool(row.content) and stayed
            report.moved += bool(row.content) and not stayed
            if occupant and occupant.state != State.GONE:
                heirs[occupant.id] = row.id
        elif occupant:
            placed[occupant.id] = arrival
            rewritten.append(occupant.id)
        else:
            new.append(arrival)
    gone = [*(row.id for row in absent if row.id not in placed), *heirs]
    report.missing += len(gone)
    left_behind = {row.folder for row in matches.values() if row.state == State.OFFLINE}
    with catalog.changing(paths=True, back_up=bool(matches)) as change:
        photo_rows.forget_analyses(change, rewritten)
        photo_rows.place_photos(change, placed)
        photo_rows.add_photos(change, new)
        photo_rows.set_keywords(change, keywords)
        photo_rows.inherit_edits(change, heirs)
        photo_rows.set_state(change, gone, State.GONE)
        for root in set(map(catalog.root_of, left_behind)):
            if root and _is_vacated(change, root):
                change.connection.execute("DELETE FROM roots WHERE path = ?", (root,))
                report.offline = [path for path in report.offline if path != as_path(root)]


def _departed(catalog: Catalog, arrivals: Sequence[Arrival], absent: Sequence[Known]) -> Iterator[Known]:
    """The rows, of the arrivals' sizes, whose files are no longer where they were."""
    left = {row.id for row in absent} | {arrival.occupant.id for arrival in arrivals if arrival.occupant}
    sizes = listed({arrival.file.size for arrival in arrivals})
    online = cache(lambda folder: is_online(catalog.root_of(folder) or folder))
    for row in map(Known._make, catalog.database.rows(f"{KNOWN} WHERE size {IN_LIST}", sizes)):
        if row.id in left:
            yield row if row.state == State.GONE else row._replace(state=State.PRESENT)
        elif row.state in (State.OFFLINE, State.GONE):
            yield row
        elif not os.path.lexists(joined(row.folder, row.name)):  # From a folder that isn't being scanned.
            yield row if online(row.folder) else row._replace(state=State.OFFLINE)


def _is_vacated(change: Change, root: bytes) -> bool:
    """A root that was renamed, and then added under its new name."""
    sql = f"SELECT 1 FROM photos WHERE {IN_FOLDERS} AND state <= {State.OFFLINE}"
    return not (as_path(root).exists() or change.connection.execute(sql, subtree(root)).fetchone())
