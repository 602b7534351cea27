import threading

import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage

from fashion_browser.ui.grid import ThumbnailGrid
from fashion_browser.ui.thumbnails import GridSource, PathSource, Thumbnail

Key, Modifier = Qt.Key, Qt.KeyboardModifier


class Numbers(GridSource):
    def __init__(self, numbers):
        super().__init__(numbers)
        self.loaded, self.threads = [], set()
        self.may_load = threading.Event()
        self.may_load.set()

    def load(self, row, width, height):
        self.may_load.wait(20)
        self.loaded.append(row)
        self.threads.add(threading.current_thread())
        return Thumbnail(QImage(width, height, QImage.Format.Format_RGB32))


@pytest.fixture
def grid(qtbot):
    grid = ThumbnailGrid(size=100)
    qtbot.addWidget(grid, before_close_func=ThumbnailGrid.shut_down)
    grid.resize(490, 400)  # Four columns.
    grid.show()
    qtbot.waitExposed(grid)
    return grid


def click(qtbot, grid, row, modifier=Modifier.NoModifier):
    qtbot.mouseClick(grid.viewport(), Qt.MouseButton.LeftButton, modifier, grid.cell_rect(row).center())


def test_of_a_million_rows_only_those_in_view_load_and_the_newest_first(qtbot, grid):
    source = Numbers(range(1_000_000))
    source.may_load.clear()
    grid.set_source(source)
    for row in (0, 300_000, 600_000, 999_999):
        grid.select([row])
        grid.viewport().repaint()
    source.may_load.set()
    qtbot.waitUntil(lambda: not grid.loading)

    assert 999_999 in grid.visible_rows
    assert len(set(source.loaded) - set(grid.visible_rows)) <= 2  # Those that had already begun.
    assert threading.main_thread() not in source.threads


def test_a_range_is_selected_in_reading_order(qtbot, grid):
    grid.set_source(Numbers(range(40)))
    click(qtbot, grid, 2)
    click(qtbot, grid, 5, Modifier.ShiftModifier)
    assert grid.selected.tolist() == [2, 3, 4, 5]
    click(qtbot, grid, 3, Modifier.ControlModifier)
    assert grid.selected.tolist() == [2, 4, 5]
    click(qtbot, grid, 4)
    assert grid.selected.tolist() == [4]


def test_the_keyboard_moves_selects_and_activates(qtbot, grid):
    grid.set_source(Numbers(range(41)))
    for key in (Key.Key_Right, Key.Key_Down, Key.Key_Left):
        qtbot.keyClick(grid, key)
    assert grid.selected.tolist() == [3]
    qtbot.keyClick(grid, Key.Key_Down, Modifier.ShiftModifier)
    assert grid.selected.tolist() == [3, 4, 5, 6, 7]
    qtbot.keyClick(grid, Key.Key_End)
    assert grid.viewport().rect().contains(grid.cell_rect(40))
    with qtbot.waitSignal(grid.activated) as activated:
        qtbot.keyClick(grid, Key.Key_Return)
    assert activated.args == [40]
    qtbot.keyClick(grid, Key.Key_A, Modifier.ControlModifier)
    assert len(grid.selected) == 41


def test_the_selection_follows_its_photos_into_a_new_source(grid):
    grid.set_source(Numbers([10, 11, 12, 13]))
    grid.select([1, 3])
    grid.set_source(Numbers([9, 10, 11, 12]), keep_place=True)
    assert (grid.selected.tolist(), grid.current) == ([2], 2)


def test_resizing_thumbnails_keeps_the_place(grid):
    grid.set_source(Numbers(range(10_000)))
    grid.scroll_to(5000)
    grid.set_thumbnail_size(220)
    assert grid.cell_rect(0).width() > 200
    assert 5000 in grid.visible_rows


def test_files_show_and_a_broken_one_says_why(qtbot, grid, tmp_path):
    Image.new("RGB", (300, 400), "red").save(tmp_path / "red.png")
    (tmp_path / "broken.jpg").write_bytes(b"not a photo")
    grid.set_source(PathSource([tmp_path / "red.png", tmp_path / "broken.jpg"]))
    qtbot.waitUntil(lambda: not grid.loading)

    assert grid.viewport().grab().toImage().pixelColor(grid.cell_rect(0).center()).name() == "#ff0000"
    assert "not a photo" in grid.thumbnail(1).problem
