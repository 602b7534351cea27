"""The library's folders and boards, read as the rows of a tree."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from fashion_browser.library.library import Library
from fashion_browser.library.records import Board, FolderRecord
from fashion_browser.ui.browse.sidebar.tree import Node

ALL, DUPLICATES, SKIPPED, ADD_FOLDER, NEW_BOARD = "all", "duplicates", "skipped", "add folder", "new board"


@dataclass(frozen=True)
class Shelves:
    """In the tree, a folder's key is its path and a board's is its id."""

    photos: int = 0
    skipped: int = 0
    folders: dict[Path, FolderRecord] = field(default_factory=dict)
    boards: dict[int, Board] = field(default_factory=dict)
    nodes: tuple[Node, ...] = ()

    @cached_property
    def roots(self) -> list[FolderRecord]:
        return [self.folders[node.key] for node in self.nodes if isinstance(node.key, Path)]


def load_shelves(library: Library) -> Shelves:
    folders, boards, skipped = library.folders.tree(), library.boards.all(), library.photos.skipped_count()
    board_nodes = [Node(board.id, board.name, "bookmark-simple", tooltip=board.name) for board in boards]
    nodes = (
        Node(ALL, "All photos", "squares-four"),
        Node(DUPLICATES, "Duplicates", "copy-simple"),
        *([Node(SKIPPED, "Skipped files", "warning-circle")] if skipped else []),
        *_folder_nodes(folders),
        Node(ADD_FOLDER, "Add a folder…", "plus", look="quiet"),
        *board_nodes,
        Node(NEW_BOARD, "New board…", "plus", look="quiet"),
    )
    by_path, by_id = {folder.path: folder for folder in folders}, {board.id: board for board in boards}
    return Shelves(library.photos.count(), skipped, by_path, by_id, nodes)


def _folder_nodes(folders: list[FolderRecord]) -> list[Node]:
    children: dict[Path | None, list[Node]] = defaultdict(list)
    for folder in reversed(folders):
        path, is_root = folder.path, folder.path == folder.root
        node = Node(path, path.name or str(path), "folder", tuple(children[path][::-1]), tooltip=str(path))
        if folder.offline:
            node = replace(node, icon="link-break", look="warning", tooltip=f"{path} is offline")
        children[None if is_root else path.parent].append(node)
    return children[None][::-1]
