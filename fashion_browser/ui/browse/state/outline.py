"""The library's folders, boards and saved searches, and which of them a place shows."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

from fashion_browser.library.edits.searches import SavedSearch
from fashion_browser.library.library import Library
from fashion_browser.library.records import Board, FolderRecord, KeptAside
from fashion_browser.translation import _
from fashion_browser.ui.browse.state.place import GRID, Place
from fashion_browser.ui.browse.state.rows import Node


@dataclass(frozen=True)
class Outline:
    loaded: bool = False
    photos: int = 0
    skipped: int = 0
    not_downloaded: int = 0
    kept_aside: tuple[KeptAside, ...] = ()
    folders: dict[Path, FolderRecord] = field(default_factory=dict)
    boards: dict[int, Board] = field(default_factory=dict)
    searches: tuple[SavedSearch, ...] = ()
    folder_rows: tuple[Node, ...] = ()  # Made with the rest, since thousands would hold up the UI thread.

    def board_of(self, place: Place) -> Board | None:
        return self.boards.get(place.filters.board or -1)

    def folder_of(self, place: Place) -> FolderRecord | None:
        return self.folders.get(next(iter(place.filters.folders))) if place.filters.folders else None

    def search_of(self, place: Place) -> SavedSearch | None:
        return next(
            (saved for saved in self.searches if place.asking(saved) == replace(place, view=GRID)), None
        )

    def offline_folder(self, place: Place) -> FolderRecord | None:
        """The one in view, or the library's first if all are offline: only then is it worth a banner."""
        roots = [self.folders[cast(Path, node.key)] for node in self.folder_rows]
        folders = [shown] if (shown := self.folder_of(place)) else roots
        return folders[0] if folders and all(folder.offline for folder in folders) else None

    def has_lost(self, place: Place, before: "Outline") -> bool:
        """Whether the place's board was deleted, or its folder has moved. A new folder isn't listed yet."""
        had_folder = before.folder_of(place) or (place.filters.folders and not before.loaded)
        lost_board = place.filters.board is not None and not self.board_of(place)
        return lost_board or bool(had_folder and not self.folder_of(place))


def load_outline(library: Library, before: Outline) -> Outline:
    """Folders that are as before keep their very rows, which spares the UI thread comparing thousands."""
    folders = library.folders.tree()
    rows, in_cloud = _folder_rows(folders), len(library.folders.not_downloaded())
    return Outline(
        loaded=True,
        photos=library.photos.count(),
        skipped=library.photos.skipped_count() - in_cloud,
        not_downloaded=in_cloud,
        kept_aside=tuple(library.kept_aside.all()),
        folders={folder.path: folder for folder in folders},
        boards={board.id: board for board in library.boards.all()},
        searches=tuple(library.searches.all()),
        folder_rows=before.folder_rows if rows == before.folder_rows else rows,
    )


def _folder_rows(folders: list[FolderRecord]) -> tuple[Node, ...]:
    children: dict[Path | None, list[Node]] = defaultdict(list)
    for folder in reversed(folders):
        path, is_root = folder.path, folder.path == folder.root
        node = Node(path, path.name or str(path), "folder", tuple(children[path][::-1]), tooltip=str(path))
        if folder.offline:
            tooltip = _("{folder} is offline").format(folder=path)
            node = replace(node, icon="link-break", look="warning", tooltip=tooltip)
        children[None if is_root else path.parent].append(node)
    return tuple(children[None][::-1])
