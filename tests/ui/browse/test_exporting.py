import numpy as np
from PIL import Image

from fashion_browser.imaging.metadata.read import read_metadata
from fashion_browser.imaging.metadata.write import write_sidecar
from fashion_browser.imaging.overlay import LANDMARK_COLOURS
from fashion_browser.ui import dialogs


def test_keywords_are_read_and_sidecars_keep_them(open_browser, photos, monkeypatch):
    photo = sorted(photos.rglob("*.jpg"))[0]
    write_sidecar(photo, ["runway"])
    browser = open_browser(photos)
    browser.click_photo(browser.shown.index(photo))
    assert "keyword" in browser.tags["runway"].accessibleDescription()

    browser.enter(browser.panel.tags.field, "favourite")
    monkeypatch.setattr(dialogs, "confirm", lambda *_: True)
    browser.choose("File", "Export", "XMP")
    assert {"runway", "favourite"} <= set(read_metadata(photo).keywords)


def test_a_photo_is_exported_with_its_overlay(browser, stranger, tmp_path, monkeypatch):
    browser.drop(stranger)
    monkeypatch.setattr(dialogs, "choose_save_path", lambda *_: tmp_path / "marked")
    browser.choose("File", "Export", "With its overlay")

    marked, marker = Image.open(tmp_path / "marked.png"), browser.panel.view.markers[-1]
    spot = np.array([marker.x, marker.y]) * marked.height / 320
    assert bytes(marked.getpixel(tuple(spot))).hex() == LANDMARK_COLOURS[marker.name][1:]
