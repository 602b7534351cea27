import pytest

from fashion_browser.imaging.metadata import read_metadata
from fashion_browser.imaging.scan import scan
from tests.imaging.pictures import add_eagle_item


def listed(folder):
    return [item.relative.rpartition(b"/")[2] for item in scan(folder)]


def test_a_library_gives_its_pictures_with_their_tags_stars_and_notes(tmp_path):
    library = tmp_path / "Refs.library"
    dress = add_eagle_item(library, "wrap dress", tags=["resort", "亚麻"], star=4, annotation="From\nMilan")
    add_eagle_item(library, "coat", isDeleted=True)
    add_eagle_item(library, "video_thumbnail")
    assert listed(tmp_path) == listed(library / "images") == [b"wrap dress.jpg", b"video_thumbnail.jpg"]
    metadata = read_metadata(dress)
    assert (metadata.keywords, metadata.stars, metadata.caption) == (["resort", "亚麻"], 4, "From Milan")


@pytest.mark.parametrize("encoding", ["utf_8_sig", "utf_16"])
def test_an_odd_record_gives_what_it_can(tmp_path, encoding):
    photo = add_eagle_item(tmp_path / "A.library", "a", tags=["silk", None, 2027], star="3", annotation=None)
    record = photo.with_name("metadata.json")
    record.write_text(record.read_text("utf_8"), encoding)
    metadata = read_metadata(photo)
    assert (metadata.keywords, metadata.stars, metadata.caption) == (["silk", "2027"], 3, "")


@pytest.mark.parametrize("text", ["", '{"name": "a", "ta', "[]"])
def test_a_damaged_record_is_reported_and_loses_no_picture(tmp_path, text):
    photo = add_eagle_item(tmp_path / "A.library", "a")
    photo.with_name("metadata.json").write_text(text)
    picture, record = scan(tmp_path)
    assert picture.relative.endswith(b"/a.jpg") and "Eagle's tags" in record.reason
    assert read_metadata(photo).keywords == []
