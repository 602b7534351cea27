import struct

import pytest
from lxml import etree
from PIL import Image, PngImagePlugin

from fashion_browser.errors import PhotoError
from fashion_browser.imaging.metadata import read_metadata, write_sidecar

XMP = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><!-- from an editor -->
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/"
    xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4" xmp:Label="two&#xA;lines">
   <dc:creator><rdf:Seq><rdf:li>Studio</rdf:li></rdf:Seq></dc:creator>
   <dc:subject><rdf:Bag><rdf:li>Été</rdf:li><rdf:li> 丝绸 </rdf:li></rdf:Bag></dc:subject>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>"""


@pytest.fixture
def photo(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "dress.jpg")
    return tmp_path / "dress.jpg"


@pytest.mark.parametrize("suffix", ["jpg", "webp", "avif", "png", "tif"])
def test_embedded_xmp(suffix, tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP)
    options = {"png": {"pnginfo": text}, "tif": {"tiffinfo": {700: XMP.encode()}}}
    Image.new("RGB", (8, 8)).save(tmp_path / f"a.{suffix}", **options.get(suffix, {"xmp": XMP.encode()}))
    assert read_metadata(tmp_path / f"a.{suffix}").keywords == ["Été", "丝绸"]


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        (["soirée".encode()], ["soirée"]),
        ([b"soir\xe9e", b"SOIR\xc9E"], ["soirée"]),
        (["连衣裙".encode("gbk"), "春夏系列".encode("gbk")], ["连衣裙", "春夏系列"]),
        (["φόρεμα".encode("cp1253")], []),
        (["платье".encode("cp1251")], ["платье"]),
        (["лён".encode("cp1251"), b"2027"], ["2027"]),  # Too short to tell.
        (["Frühling".encode("mac_roman")], []),
    ],
)
def test_iptc_is_read_right_or_remarked_on(photo, keywords, expected, caplog):
    records = b"".join(b"\x1c\x02\x19" + struct.pack(">H", len(word)) + word for word in keywords)
    block = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + struct.pack(">I", len(records)) + records
    data = photo.read_bytes()
    photo.write_bytes(data[:2] + b"\xff\xed" + struct.pack(">H", len(block) + 2) + block + data[2:])
    assert read_metadata(photo).keywords == expected
    assert ("encoding" in caplog.text) == (expected in ([], ["2027"]))


@pytest.mark.parametrize("name", ["dress.xmp", "dress.jpg.xmp", "dress.XMP"])
def test_an_existing_sidecar_keeps_its_other_content(photo, name):
    sidecar = photo.with_name(name)
    sidecar.write_text(XMP, encoding="utf-8")
    assert write_sidecar(photo, ["été", "<b> & co"], without=["丝绸"]).samefile(sidecar)
    assert read_metadata(photo).keywords == ["Été", "<b> & co"]
    expected = etree.fromstring(XMP.replace(" 丝绸 ", "&lt;b&gt; &amp; co").encode()).getroottree()
    written = etree.fromstring(sidecar.read_bytes()).getroottree()
    etree.strip_elements(written, "{*}hierarchicalSubject", "{*}TagsList", "{*}Export")
    assert etree.tostring(written) == etree.tostring(expected)


def test_a_new_sidecar_leaves_the_photo_alone(photo):
    before = photo.read_bytes()
    write_sidecar(photo, ["linen", "bell\x07"])
    write_sidecar(photo, ["Linen", "SS27"])
    assert read_metadata(photo).keywords == ["linen", "bell", "SS27"]
    assert photo.read_bytes() == before


@pytest.mark.parametrize(
    "text",
    [XMP[:200], "<html/>", '<!DOCTYPE x [<!ENTITY e "x">]>' + XMP.partition("\n")[2].replace("Été", "&e;")],
)
def test_a_sidecar_that_is_not_understood_is_left_untouched(photo, text, caplog):
    sidecar = photo.with_suffix(".xmp")
    sidecar.write_bytes(text.encode())
    assert read_metadata(photo).keywords == [] and "is damaged" in caplog.text
    with pytest.raises(PhotoError, match="damaged"):
        write_sidecar(photo, ["linen"])
    assert sidecar.read_bytes() == text.encode()
