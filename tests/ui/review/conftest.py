import csv
import shutil

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication

from fashion_browser.demo.folders import LABELS_FILE, write_demo_dataset
from fashion_browser.library.library import Library
from fashion_browser.ui.page import AppContext
from fashion_browser.ui.window import MainWindow


@pytest.fixture(scope="module")
def _drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    write_demo_dataset(folder, 36, height=240, categories=("Tee", "Skirt", "Jeans"))
    return folder


@pytest.fixture
def sheet(_drawn, tmp_path):
    """Drawn garments. Rows 0 and 1 have copies labelled Coat, and the last row's photo is empty."""
    path = shutil.copytree(_drawn, tmp_path / "dataset") / LABELS_FILE
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [{**row, "note": f"note {number}"} for number, row in enumerate(csv.DictReader(file))]
    photo = next(iter(rows[0]))
    for number, (original, category) in enumerate([(0, None), (0, "Coat"), (1, None), (1, "Coat")]):
        shutil.copyfile(path.parent / rows[original][photo], path.parent / f"copy {number}.jpg")
        rows.append(
            {
                **rows[original],
                photo: f"copy {number}.jpg",
                "category": category or rows[original]["category"],
            }
        )
    (path.parent / "empty.jpg").touch()
    rows.append({**rows[3], photo: "empty.jpg"})
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


class Curator:
    """Drives the real window, through its menus' shortcuts."""

    def __init__(self, qtbot, model, library_folder):
        self._qtbot, self._model, self._folder = qtbot, model, library_folder
        self.window = None

    @property
    def page(self):
        return self.window.workspace.page("review")

    @property
    def workbench(self):
        return self.page.workbench

    @property
    def session(self):
        return self.workbench.review.session

    def start(self, dataset=None, demo=None, accept_setup=True):
        self.quit()
        self.window = MainWindow()
        self.window.resize(1280, 720)
        self.context = AppContext(Library(self._folder, self._model), self._model, demo)
        self.window.show_context(self.context)
        with self._qtbot.waitActive(self.window):
            self.window.show()
            self.window.activateWindow()
        self.context.open_in("review", dataset)
        self.wait()
        if accept_setup and self.page.setup.isVisible():
            self.click(self.page.setup.accept_button)
            self.wait()

    def quit(self):
        if self.window:
            assert self.window.close()
            self.window.deleteLater()
            self.window = None

    def wait(self):
        self._qtbot.waitUntil(lambda: not self.context.busy, timeout=120_000)

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        target = QApplication.activePopupWidget() or self.window.focusWidget() or self.window
        self._qtbot.keyClick(target, key, modifier)

    def type(self, text):
        for letter in text:
            self.press(letter)
        self.press(Qt.Key.Key_Return)

    def click(self, widget):
        self._qtbot.mouseClick(widget, Qt.MouseButton.LeftButton)

    def drag(self, view, start, end):
        """Between two points in the photo's pixels."""
        start, end = (view.to_screen.map(*map(float, point)) for point in (start, end))
        start, end = (QPoint(round(x), round(y)) for x, y in (start, end))
        self._qtbot.mousePress(view, Qt.MouseButton.LeftButton, pos=start)
        self._qtbot.mouseMove(view, end)
        self._qtbot.mouseRelease(view, Qt.MouseButton.LeftButton, pos=end)

    def open_photo(self, row):
        self.press("2")
        self.wait()
        self.workbench.photos.show_grid()
        self.workbench.photos.grid.select([row])
        self.press(Qt.Key.Key_Return)
        self.wait()
        return self.workbench.detail


@pytest.fixture
def curator(qtbot, tiny_model, tmp_path):
    person = Curator(qtbot, tiny_model, tmp_path / "library")
    yield person
    person.quit()
