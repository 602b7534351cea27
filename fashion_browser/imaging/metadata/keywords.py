"""Keywords in a photo (XMP, IPTC) or in its XMP sidecar, and sidecars for other programs to read."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lxml import etree
from PIL import Image, IptcImagePlugin

from fashion_browser.errors import PhotoError
from fashion_browser.files import write_atomically
from fashion_browser.imaging.decode import open_photo

_NAMESPACES = {"rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#", "dc": "http://purl.org/dc/elements/1.1/"}
_RDF, _DC = (f"{{{uri}}}" for uri in _NAMESPACES.values())
_BLANK_SIDECAR = (
    f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}"/></x:xmpmeta>'
)
_NOT_IN_XML = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_IPTC_KEYWORDS = (2, 25)
_PSD_XMP = 1060


def read_keywords(photo: Path) -> list[str]:
    """Each keyword once, whatever its case. Damaged metadata gives none, and is no error."""
    found: list[str] = []
    with suppress(PhotoError), open_photo(photo) as opened:
        found += _xmp_keywords(_embedded_xmp(opened))
        found += _iptc_keywords(opened)
    for sidecar in _existing_sidecars(photo):
        with suppress(OSError):
            found += _xmp_keywords(sidecar.read_bytes())
    return list(_by_key(found).values())


def write_sidecar(photo: Path, keywords: Iterable[str], *, without: Iterable[str] = ()) -> Path:
    """Adds keywords to the photo's sidecar, and takes out those in `without`.

    Everything else in an existing sidecar is kept. One that can't be understood is left as it is.
    """
    existing = _existing_sidecars(photo)
    sidecar = existing[0] if existing else photo.with_name(f"{photo.name}.xmp")
    try:
        root = _parse((existing and sidecar.read_bytes()) or _BLANK_SIDECAR.encode())
        _merge(_keyword_list(root), _by_key(keywords), _by_key(without))
        write_atomically(sidecar.resolve(), etree.tostring(root.getroottree(), encoding="utf-8") + b"\n")
    except (etree.XMLSyntaxError, ValueError) as error:
        raise PhotoError(f"The sidecar {sidecar.name} is damaged; mend it or move it away.") from error
    except OSError as error:
        raise PhotoError(
            f"The sidecar {sidecar.name} can't be written ({error.strerror}); "
            "check the folder's permissions and free space."
        ) from error
    return sidecar


def _existing_sidecars(photo: Path) -> list[Path]:
    """darktable and digiKam keep the photo's suffix in the name; Adobe's programs drop it."""
    names = (base + suffix for base in (photo.name, photo.stem) for suffix in (".xmp", ".XMP"))
    found = []
    for name in names:
        with suppress(OSError):  # The name may be too long with its new suffix.
            found += [photo.parent / name] if (photo.parent / name).is_file() else []
    return found


def _parse(xmp: bytes) -> etree._Element:
    root = etree.fromstring(xmp, etree.XMLParser(resolve_entities=False, no_network=True))
    if root.getroottree().docinfo.doctype:
        raise ValueError("XMP has no document type, and one could define entities")
    return root


def _embedded_xmp(opened: Image.Image) -> bytes:
    resources = {number: data for number, _, data in getattr(opened, "resources", ())}
    xmp = opened.info.get("xmp") or resources.get(_PSD_XMP, b"")
    return (xmp.encode() if isinstance(xmp, str) else bytes(xmp)).strip(b"\0 \r\n")


def _xmp_keywords(xmp: bytes) -> list[str]:
    try:
        return [item.text or "" for item in _parse(xmp).iterfind(".//dc:subject//rdf:li", _NAMESPACES)]
    except (etree.XMLSyntaxError, ValueError):
        return []


def _iptc_keywords(opened: Image.Image) -> list[str]:
    values = (IptcImagePlugin.getiptcinfo(opened) or {}).get(_IPTC_KEYWORDS) or []  # type: ignore[arg-type]
    return [_iptc_text(value) for value in ([values] if isinstance(values, bytes) else values) if value]


def _iptc_text(value: bytes) -> str:
    """The Metadata Working Group's rule for IPTC: UTF-8 where that is valid, otherwise Windows-1252."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("cp1252", "replace")


def _by_key(keywords: Iterable[str]) -> dict[str, str]:
    unique: dict[str, str] = {}
    for keyword in keywords:
        if tidy := unicodedata.normalize("NFC", " ".join(_NOT_IN_XML.sub(" ", keyword).split())):
            unique.setdefault(tidy.casefold(), tidy)
    return unique


def _keyword_list(root: etree._Element) -> etree._Element:
    """The rdf:Bag under dc:subject, made where there is none."""
    graph = next(root.iter(f"{_RDF}RDF"), None)
    if graph is None:
        raise ValueError("not XMP")
    subject = graph.find("rdf:Description/dc:subject", _NAMESPACES)
    if subject is None:
        description = graph.find(f"{_RDF}Description")
        if description is None:
            description = etree.SubElement(graph, f"{_RDF}Description", {f"{_RDF}about": ""})
        subject = etree.SubElement(description, f"{_DC}subject", nsmap={"dc": _NAMESPACES["dc"]})
    bag = subject.find(f"{_RDF}*")
    return etree.SubElement(subject, f"{_RDF}Bag") if bag is None else bag


def _merge(bag: etree._Element, wanted: dict[str, str], unwanted: dict[str, str]) -> None:
    for item in bag.findall(f"{_RDF}li"):
        for key in _by_key([item.text or ""]):
            if wanted.pop(key, None) is None and key in unwanted:
                bag.remove(item)
    for keyword in wanted.values():
        etree.SubElement(bag, f"{_RDF}li").text = keyword
