"""What can be compared: a folder, a board or a saved search."""

from pathlib import Path
from typing import Literal, NamedTuple

from fashion_browser.datasets.values import label_key
from fashion_browser.errors import LibraryError
from fashion_browser.library.library import Library
from fashion_browser.library.query import Filters, Query
from fashion_browser.library.records import FolderRecord

_RESULTS = 100  # A search ranks every photo, and stands for its best.


class Side(NamedTuple):
    source: Literal["folder", "board", "search"]
    name: str
    filters: Filters
    query: Query | None = None
    within: str = ""  # The library's folders that a folder lies in.

    @property
    def full_name(self) -> str:
        return f"{self.within}/{self.name}" if self.within else self.name

    @property
    def key(self) -> str:
        """What `side_named` takes, and never finds ambiguous."""
        return f"{self.source}:{next(iter(self.filters.folders)) if self.source == 'folder' else self.name}"

    def as_filters(self, library: Library) -> Filters:
        query = self.query
        if query is None or not (query.by_photo or query.words or query.colour):
            return self.filters
        return Filters(photos=frozenset(library.search(query, self.filters, _RESULTS).ids.tolist()))


def all_sides(library: Library) -> list[Side]:
    return [
        *map(_folder_side, library.folders.tree()),
        *(Side("board", board.name, Filters(board=board.id)) for board in library.boards.all()),
        *(Side("search", search.name, search.filters, search.query) for search in library.searches.all()),
    ]


def _folder_side(folder: FolderRecord) -> Side:
    path = folder.path
    within = "/".join(path.parts[max(len(folder.root.parts) - 1, 1) : -1])
    return Side("folder", path.name or str(path), Filters(folders=frozenset({path})), within=within)


def side_named(library: Library, text: str) -> Side:
    """A folder's path, or any side's name. “board:”, “search:” or “folder:” tells namesakes apart."""
    source, colon, name = text.partition(":")
    if not (colon and source in ("folder", "board", "search")):
        source, name = "", text
    sides = [side for side in all_sides(library) if source in ("", side.source)]
    path = Path(name).resolve()
    at_path = [side for side in sides if name and side.source == "folder" and path in side.filters.folders]
    named = [
        side
        for side in sides
        if label_key(side.name) == label_key(name) and not (at_path and side.source == "folder")
    ]
    if len(found := at_path + named) == 1:
        return found[0]
    if found:
        raise LibraryError(
            f"“{text}” could be {' or '.join(f'“{side.key}”' for side in found)}; give one of those."
        )
    raise LibraryError(
        f"“{text}” is no folder, board or saved search of the library; check its name, or index it."
    )
