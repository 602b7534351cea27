"""An XMP packet's keywords, rating and dates. Changing it keeps everything else."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

from lxml import etree

# From the broadest term to the keyword itself: ("Fabric", "Linen").
Keyword = tuple[str, ...]

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "mediapro": "http://ns.iview-multimedia.com/mediapro/1.0/",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0/",
}
_BLANK = (
    '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
    f'<rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}"/></x:xmpmeta><?xpacket end="w"?>'
).encode()
_FLAT, _LIGHTROOM, _DIGIKAM = "dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList"
_WINDOWS, _RATING = "MicrosoftPhoto:LastKeywordXMP", "xmp:Rating"
_SEPARATORS = {_FLAT: "|", _LIGHTROOM: "|", _DIGIKAM: "/", _WINDOWS: "/", "mediapro:CatalogSets": "|"}
# The fields can't escape their separators, so a tag such as "S/S" is written with a look-alike.
_LOOK_ALIKES = {"/": "\u2215", "|": "\u2223"}
_BOOKKEEPING = ("darktable", "_Digikam_Internal_Tags_")
_NOT_IN_XML = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def tidy(keyword: str) -> str:
    return unicodedata.normalize("NFC", " ".join(_NOT_IN_XML.sub(" ", keyword).split()))


def key(keyword: str) -> str:
    return tidy(keyword).casefold()


class Xmp:
    """Raises ValueError for what isn't XMP. No bytes give an empty packet."""

    def __init__(self, data: bytes = b"") -> None:
        parser = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
        try:
            self._root = etree.fromstring(data or _BLANK, parser)
        except etree.XMLSyntaxError as error:
            raise ValueError("not XML") from error
        graph = next(self._root.iter(_tag("rdf:RDF")), None)
        if graph is None or self._root.getroottree().docinfo.doctype:  # Which could define entities.
            raise ValueError("not XMP")
        self._graph = graph

    @classmethod
    def or_empty(cls, data: bytes) -> "Xmp":
        for attempt in (data, data.strip(b"\0 \r\n")):  # A photo's packet may be padded.
            with suppress(ValueError):
                return cls(attempt)
        return cls()

    def __bytes__(self) -> bytes:
        return etree.tostring(self._root.getroottree(), encoding="utf-8") + b"\n"

    def value(self, name: str) -> str:
        for description in self._graph:
            if text := description.get(_tag(name)) or description.findtext(_tag(name)):
                return text.strip()
        return ""

    def keywords(self) -> list[Keyword]:
        found = [keyword for field in _SEPARATORS for _item, keyword in self._entries(field)]
        internal = {
            part for keyword in found if keyword[0] in _BOOKKEEPING and keyword[1:] for part in keyword
        }
        return [keyword for keyword in found if keyword[0] not in internal]

    def change_keywords(self, wanted: Iterable[Keyword], without: Iterable[str]) -> None:
        """Each program reads its own field first, and only that, so each field gets every keyword."""
        wanted = [tuple(map(tidy, keyword)) for keyword in wanted if tidy(keyword[-1])]
        unwanted = set(map(key, without)) - {key(keyword[-1]) for keyword in wanted}
        for item, keyword in [entry for field in _SEPARATORS for entry in self._entries(field)]:
            if key(keyword[-1]) in unwanted:
                item.getparent().remove(item)
        every = [*self.keywords(), *wanted]
        nested = {key(part) for keyword in every if keyword[1:] for part in keyword}
        branches = [keyword for keyword in every if keyword[1:] or key(keyword[0]) not in nested]
        self._add(_FLAT, [keyword[-1:] for keyword in every])
        self._add(_LIGHTROOM, branches)
        self._add(_DIGIKAM, branches)

    def set_stars(self, stars: int) -> None:
        for description in self._graph.iterfind(_tag("rdf:Description")):
            if _tag(_RATING) in description.attrib:
                description.set(_tag(_RATING), str(stars))
                return
        self._property(_RATING).text = str(stars)

    def _items(self, field: str) -> list[etree._Element]:
        # Older Windows leaves the last slash off its namespace.
        tags = {_tag(field), _tag(field).replace("/}", "}")}
        return [item for found in self._graph.iter(*tags) for item in found.iter(_tag("rdf:li"))]

    def _entries(self, field: str) -> list[tuple[etree._Element, Keyword]]:
        texts = {name: {tidy(item.text or "") for item in self._items(name)} for name in (_FLAT, _WINDOWS)}
        whole = {text.replace("|", _LOOK_ALIKES["|"]) for text in texts[_FLAT] if "|" in text}
        whole &= {tidy(item.text or "") for item in self._items(_LIGHTROOM)}
        entries = []
        for item in self._items(field):
            text, separator = tidy(item.text or ""), _SEPARATORS[field]
            if text in texts[_WINDOWS] and not re.search(r"(^|/)[ -~]{0,2}(/|$)|^[A-Z]/", text):
                parts = text.split("/")  # Windows puts the whole path in both fields; "A/W 27" is none.
            elif field == _WINDOWS or (separator == "/" and text in texts[_FLAT]):
                parts = [text]
            else:
                parts = [text] if text.replace("|", _LOOK_ALIKES["|"]) in whole else text.split(separator)
            names = (part.replace(_LOOK_ALIKES[separator], separator).strip() for part in parts)
            if keyword := tuple(filter(None, names)):
                entries.append((item, keyword))
        return entries

    def _add(self, field: str, keywords: list[Keyword]) -> None:
        separator = _SEPARATORS[field]
        present = {key(keyword[-1]) for _item, keyword in self._entries(field)}
        for keyword in keywords:
            if key(keyword[-1]) not in present:
                present.add(key(keyword[-1]))
                holder = self._property(field)
                if (items := holder.find(_tag("rdf:*"))) is None:
                    items = etree.SubElement(holder, _tag("rdf:Seq" if field == _DIGIKAM else "rdf:Bag"))
                escaped = (part.replace(separator, _LOOK_ALIKES[separator]) for part in keyword)
                etree.SubElement(items, _tag("rdf:li")).text = (
                    keyword[0] if field == _FLAT else separator.join(escaped)
                )

    def _property(self, name: str) -> etree._Element:
        if (found := self._graph.find(f"rdf:Description/{name}", _NAMESPACES)) is not None:
            return found
        if (description := self._graph.find(_tag("rdf:Description"))) is None:
            description = etree.SubElement(self._graph, _tag("rdf:Description"), {_tag("rdf:about"): ""})
        prefix = name.partition(":")[0]
        return etree.SubElement(description, _tag(name), nsmap={prefix: _NAMESPACES[prefix]})


def _tag(name: str) -> str:
    prefix, _colon, local = name.partition(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"
