import os
import time

import pytest
from PIL import Image, ImageOps

from fashion_browser.imaging.metadata import read_metadata, write_sidecar
from fashion_browser.imaging.xmp import RATING, Xmp
from tests.imaging.pictures import picture


def said(photo):
    metadata = read_metadata(photo)
    return sorted(metadata.keywords), metadata.stars


def edit_elsewhere(sidecar, add=(), remove=(), stars=None):
    packet = Xmp(sidecar.read_bytes() if sidecar.exists() else b"")
    packet.remove_keywords([(word,) for word in remove])
    packet.add_keywords([(word,) for word in add])
    if stars:
        packet.set_value(RATING, stars)
    sidecar.write_bytes(bytes(packet).replace(b'meta/">', b'meta/" x:xmptk="Editor">'))
    for other in set(sidecar.parents[1].rglob("*.xmp")) - {sidecar}:
        os.utime(other, (time.time() - 60,) * 2)


@pytest.fixture
def shoot(tmp_path):
    (tmp_path / "shoot").mkdir()
    return tmp_path / "shoot"


def test_a_renumbered_photo_does_not_take_its_neighbours_export(shoot):
    first, second = shoot / "1.jpg", shoot / "2.jpg"
    picture().save(first)
    Image.merge("RGB", picture().split()[::-1]).save(second)
    write_sidecar(first, ["red"], stars=5)
    write_sidecar(second, ["blue"], stars=2)
    second.replace(first)
    assert said(first) == ([], 0)
    edit_elsewhere(shoot / "1.jpg.xmp", add=["later"])
    assert said(first) == (["later"], 0)
    packet = Xmp(write_sidecar(first, ["blue"]).read_bytes())
    assert (packet.keywords(), packet.values(RATING)) == ([("later",), ("blue",)], [])


def test_an_export_holds_when_its_photo_is_saved_again(shoot):
    picture((600, 800)).save(photo := shoot / "1.jpg")
    write_sidecar(photo, ["red"], stars=5)
    ImageOps.scale(Image.open(photo), 0.5).save(photo, quality=60, comment="new")
    assert said(photo) == (["red"], 5)


@pytest.mark.parametrize("raws", [".", "RAW"])
def test_each_program_finds_a_pairs_export_and_their_later_changes_show(shoot, raws):
    picture().save(jpeg := shoot / "look.jpg")
    (shoot / raws).mkdir(exist_ok=True)
    (shoot / raws / "look.nef").write_bytes(b"raw")
    lightrooms, digikams = shoot / raws / "look.xmp", shoot / raws / "look.nef.xmp"
    edit_elsewhere(lightrooms, add=["theirs"])
    write_sidecar(jpeg, ["linen", "silk"], stars=3)
    for sidecar in (lightrooms, digikams, shoot / "look.jpg.xmp"):
        packet = Xmp(sidecar.read_bytes())
        assert (packet.keywords(), packet.values(RATING)) == ([("theirs",), ("linen",), ("silk",)], ["3"])
    edit_elsewhere(lightrooms, add=["new"], remove=["theirs", "silk"], stars="5")
    assert said(jpeg) == (["linen", "new"], 5)
    write_sidecar(jpeg, ["wool"])
    assert said(jpeg) == (["linen", "new", "wool"], 5)
    edit_elsewhere(digikams, remove=["new"], stars="1")
    assert said(jpeg) == (["linen", "new", "wool"], 1)  # Lightroom's sidecar still has its own keyword.


def test_an_earlier_releases_sidecar_does_not_hide_lightrooms_changes(shoot):
    picture().save(jpeg := shoot / "look.jpg")
    (shoot / "look.nef").write_bytes(b"raw")
    (old := Xmp()).add_keywords([("stale",)])
    old.set_value(RATING, "2")
    (shoot / "look.jpg.xmp").write_bytes(bytes(old))
    assert said(jpeg) == (["stale"], 2)
    edit_elsewhere(shoot / "look.xmp", add=["fresh"], stars="4")
    assert said(jpeg) == (["fresh"], 4)


def test_two_keywords_of_one_name_are_written_and_removed_apart(shoot):
    picture().save(photo := shoot / "1.jpg")
    sidecar = write_sidecar(photo, ["Colour › Coral", "Supplier › Coral", "Supplier"])
    assert read_metadata(photo).paths == [("Colour", "Coral"), ("Supplier", "Coral")]
    assert b"Supplier|Coral" in sidecar.read_bytes()
    write_sidecar(photo, [], without=["Colour › Coral"])
    assert read_metadata(photo).paths == [("Supplier", "Coral")]
