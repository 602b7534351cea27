from dataclasses import replace

import pytest

from fashion_browser.errors import LibraryError
from fashion_browser.garments import Box
from fashion_browser.library.edits.boards import CanvasItem
from fashion_browser.library.library import Library, recover
from fashion_browser.library.records import PieceRef
from fashion_browser.library.storage.migrations import CATALOG_FILE

COAT = PieceRef("outerwear", Box(0.1, 0.2, 0.7, 0.9))


@pytest.fixture
def arranged(library, archive):
    """A board with one photo on it twice, and a note."""
    photo = library.photos.find(archive / "spring" / "look 0.jpg")
    board = library.boards.create("Coats").id
    items = [
        CanvasItem("photo", 300, 400, 0.1, -7, angle=12.5, flipped=True, photo=photo),
        CanvasItem("photo", 90, 100, layer=1, photo=photo, piece=COAT, cut_out=True),
        CanvasItem("note", 200, 50, layer=2, text="<b>It's 大衣</b>\n'); --", text_size=14),
    ]
    library.canvases.change(board, "Arrange", items)
    return board, photo, items


def test_a_photo_is_on_the_board_until_its_last_item_goes(library, arranged):
    board, photo, items = arranged
    for item, left in zip(items, ([photo], []), strict=False):
        library.canvases.change(board, "Remove", [], [item])
        assert library.boards.photos(board).tolist() == left
    assert [library.history.undo() for _ in range(2)] == ["Remove", "Remove"]
    assert (library.canvases.read(board), library.boards.photos(board).tolist()) == ((items, []), [photo])


def test_a_photo_taken_off_in_the_grid_leaves_only_that_canvas(library, arranged):
    board, photo, items = arranged
    other = library.boards.create("Other").id
    library.canvases.change(other, "Arrange", items)
    library.boards.remove(board, [photo])
    assert [library.canvases.read(one) for one in (board, other)] == [(items[2:], []), (items, [])]
    library.history.undo()
    assert library.canvases.read(board) == (items, [])


def test_a_deleted_board_takes_no_edits_and_comes_back_whole(library, arranged):
    board, _, items = arranged
    library.boards.delete(board)
    with pytest.raises(LibraryError, match="deleted"):
        library.canvases.change(board, "Move", [replace(items[0], x=5)])
    library.history.undo()
    assert library.canvases.read(board) == (items, [])


def test_items_keep_their_places_while_a_photo_is_missing_and_follow_it_when_it_moves(
    library, archive, arranged, tmp_path
):
    board, _, items = arranged
    away = (archive / "spring" / "look 0.jpg").rename(tmp_path / "away.jpg")
    library.index()
    assert library.canvases.read(board) == (items, [])
    back = away.rename(archive / "autumn" / "renamed.jpg")
    library.index()
    photo = library.photos.find(back)
    assert library.canvases.read(board)[0] == [replace(item, photo=item.photo and photo) for item in items]


def test_a_canvas_comes_back_from_the_backup(library, archive, arranged, model):
    board, _, items = arranged
    library.close()
    (library.folder / CATALOG_FILE).write_bytes(b"damaged" * 1000)
    recover(library.folder)
    with Library(library.folder, model) as again:
        assert again.canvases.read(board) == (items, [])
