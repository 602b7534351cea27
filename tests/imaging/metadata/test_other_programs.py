"""ExifTool writes what we read, and reads what we write."""

import json
import shutil
import stat
import subprocess
from datetime import datetime

import numpy as np
import pytest

from fashion_browser.errors import PhotoError
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.metadata import embed_tags, read_metadata, write_sidecar
from tests.imaging.pictures import picture, psd

pytestmark = pytest.mark.skipif(not shutil.which("exiftool"), reason="ExifTool is not installed")


def exiftool(path, *arguments):
    listed = "\n".join(["-q", "-overwrite_original", *arguments, str(path)])
    return subprocess.run(
        ["exiftool", "-@", "-"], input=listed, capture_output=True, encoding="utf-8", check=True
    ).stdout


def fields(path):
    (found,) = json.loads(exiftool(path, "-json", "-struct", "-validate", "-all"))
    assert "Error" not in found
    return found


def photo(path, *arguments):
    path.write_bytes(psd(np.asarray(picture()))) if path.suffix == ".psd" else picture().save(path)
    if arguments:
        exiftool(path, *arguments)
    return path


def test_each_programs_field_is_read_and_its_bookkeeping_is_not(tmp_path):
    path = photo(
        tmp_path / "a.jpg",
        *("-HierarchicalSubject=Season|Resort", "-HierarchicalSubject=darktable|format|jpg", "-Subject=jpg"),
        *("-TagsList=Fabric/Tweed", "-TagsList=_Digikam_Internal_Tags_/Color Label None"),
        *("-LastKeywordXMP=Cut/Bias", "-Subject=Cut/Bias", "-LastKeywordXMP=A/W 27", "-Subject=A/W 27"),
        *("-XPKeywords=Cut/Bias;晚装", "-XMP:Rating=4", "-DateTimeOriginal=2026:03:04 05:06:07"),
    )
    found = read_metadata(path)
    assert sorted(found.keywords) == ["A/W 27", "Bias", "Resort", "Tweed", "晚装"]
    assert (found.stars, found.taken) == (4, datetime(2026, 3, 4, 5, 6, 7))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "psd", "xmp"])
def test_exports_reach_every_field_and_keep_the_hierarchy(tmp_path, suffix):
    theirs = ["-HierarchicalSubject=Fabric|Linen", "-Subject=old", "-Creator=Studio"]
    theirs += (
        ["-IPTC:Keywords=old", "-IPTC:Keywords=kept"]
        if suffix in ("jpg", "tif", "psd")
        else ["-Subject=kept"]
    )
    path = photo(
        tmp_path / f"a.{suffix.replace('xmp', 'jpg')}", *theirs, *["-XPKeywords=old;kept"] * (suffix == "jpg")
    )
    before, words = path.read_bytes(), ["linen", "S/S 27", "a|b", "丝绸"]
    if suffix == "xmp":
        out = write_sidecar(path, words, without=["old"], stars=3)
    else:
        (out := tmp_path / f"copy.{suffix}").write_bytes(embed_tags(path, words, ["old"], 3))
        assert load_photo(out) == load_photo(path)
        assert sorted(read_metadata(out).keywords) == ["Linen", "S/S 27", "a|b", "kept", "丝绸"]
        assert fields(out)["Creator"] == ["Studio"]
    found = fields(out)
    assert sorted(found["Subject"]) == ["Linen", "S/S 27", "a|b", "kept", "丝绸"]
    assert sorted(found["HierarchicalSubject"]) == ["Fabric|Linen", "S/S 27", "a∣b", "kept", "丝绸"]
    assert sorted(found["TagsList"]) == ["Fabric/Linen", "S∕S 27", "a|b", "kept", "丝绸"]
    assert (found["Rating"], path.read_bytes()) == (3, before)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "psd"])
def test_a_photo_with_no_metadata_takes_tags(tmp_path, suffix):
    path = photo(tmp_path / f"a.{suffix}")
    (out := tmp_path / f"b.{suffix}").write_bytes(embed_tags(path, ["silk"], [], None))
    assert fields(out)["Subject"] == ["silk"] and load_photo(out) == load_photo(path)


def test_a_sidecar_that_others_share_is_never_edited(tmp_path):
    raw, jpeg, png = tmp_path / "look.CR2", photo(tmp_path / "look.jpg"), photo(tmp_path / "look.png")
    raw.write_bytes(b"raw")
    shared = write_sidecar(raw, ["studio"])
    before = shared.read_bytes()
    assert shared.name == "look.xmp"
    write_sidecar(png, ["mine"], without=["studio"])
    assert (shared.read_bytes(), read_metadata(png).keywords) == (before, ["mine"])
    raw.unlink()
    assert write_sidecar(jpeg, ["also mine"]).name == "look.jpg.xmp" and shared.read_bytes() == before


def test_a_sidecar_keeps_its_permissions_and_a_read_only_one_its_content(tmp_path):
    sidecar = write_sidecar(path := photo(tmp_path / "a.jpg"), ["one"])
    sidecar.chmod(0o660)
    mode = stat.S_IMODE(sidecar.stat().st_mode)
    assert stat.S_IMODE(write_sidecar(path, ["two"]).stat().st_mode) == mode
    sidecar.chmod(0o444)
    with pytest.raises(PhotoError, match="read-only"):
        write_sidecar(path, ["three"])
    assert read_metadata(path).keywords == ["one", "two"]


@pytest.mark.parametrize("text", ["Fitting at Harrowgate", "Défilé, “été” 1998", "春夏系列 试衣"])
def test_titles_and_captions_are_read_from_every_field(tmp_path, text):
    tags = [
        "XMP:Title",
        "XMP:Title-de",
        "XMP:Description",
        "XMP:Headline",
        "XPTitle",
        "XPComment",
        "XPSubject",
    ]
    tags += ["IPTC:ObjectName", "IPTC:Headline", "IPTC:Caption-Abstract", "EXIF:ImageDescription"]
    arguments = [f"-{tag}={number:02} {text}" for number, tag in enumerate([*tags, "EXIF:UserComment"])]
    path = photo(tmp_path / "a.jpg", "-IPTC:CodedCharacterSet=UTF8", *arguments)
    assert sorted(read_metadata(path).caption.splitlines()) == [f"{number:02} {text}" for number in range(12)]


def test_a_caption_is_given_once_and_a_cameras_name_is_none(tmp_path):
    same = [f"-{tag}=Défilé, “été”" for tag in ("XMP:Description", "IPTC:Caption-Abstract", "XPComment")]
    path = photo(
        tmp_path / "a.jpg", *same, "-XMP:Title=Coat", "-EXIF:ImageDescription=OLYMPUS DIGITAL CAMERA  "
    )
    assert read_metadata(path).caption == "Coat\nDéfilé, “été”"
