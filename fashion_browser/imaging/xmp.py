"""Reads and edits an XMP packet. An edit keeps everything else in it."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

from lxml import etree

# From the broadest term to the keyword itself: ("Fabric", "Linen").
Keyword = tuple[str, ...]
# Between the terms of a tag that needs its parents to tell it from another: "Supplier › Coral".
PATH_SEPARATOR = " › "
RATING = "xmp:Rating"

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "mediapro": "http://ns.iview-multimedia.com/mediapro/1.0/",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0/",
    "fashionBrowser": "urn:fashion-browser:xmp:1.0/",
}
_BLANK = (
    '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
    f'<rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}"/></x:xmpmeta><?xpacket end="w"?>'
).encode()
_FLAT, _LIGHTROOM, _DIGIKAM = "dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList"
_WINDOWS = "MicrosoftPhoto:LastKeywordXMP"
_SEPARATORS = {_FLAT: "|", _LIGHTROOM: "|", _DIGIKAM: "/", _WINDOWS: "/", "mediapro:CatalogSets": "|"}
# The fields can't escape their separators, so a tag such as "S/S" is written with a look-alike.
_LOOK_ALIKES = {"/": "\u2215", "|": "\u2223"}
_BOOKKEEPING = ("darktable", "_Digikam_Internal_Tags_")
_NOT_IN_XML = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def clean_text(text: str) -> str:
    """Returns the text on one line, with accents in one form, and without what XML can't hold."""
    return unicodedata.normalize("NFC", " ".join(_NOT_IN_XML.sub(" ", text).split()))


def keyword_key(term: str) -> str:
    return clean_text(term).casefold()


def path_key(keyword: Keyword) -> Keyword:
    return tuple(map(keyword_key, keyword))


def distinct_keywords(keywords: Iterable[Keyword]) -> list[Keyword]:
    """Returns each keyword once, whatever its case, less the bare terms that a hierarchy already holds."""
    unique: dict[Keyword, Keyword] = {}
    for keyword in keywords:
        unique.setdefault(path_key(keyword), keyword)
    nested = {term for key in unique if key[1:] for term in key}
    return [keyword for key, keyword in unique.items() if key[1:] or key[0] not in nested]


class Xmp:
    """An XMP packet, which is empty if no bytes are given. Raises ValueError for what isn't XMP."""

    def __init__(self, data: bytes = b"") -> None:
        parser = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
        try:
            self._root = etree.fromstring(data or _BLANK, parser)
        except etree.XMLSyntaxError as error:
            raise ValueError("not XML") from error
        graph = next(self._root.iter(_tag("rdf:RDF")), None)
        if graph is None or self._root.getroottree().docinfo.doctype:  # A doctype could define entities.
            raise ValueError("not XMP")
        self._graph = graph

    @classmethod
    def or_empty(cls, data: bytes) -> "Xmp":
        """Returns the packet, or an empty one if it is damaged."""
        for attempt in (data, data.strip(b"\0 \r\n")):  # A photo's packet may be padded.
            with suppress(ValueError):
                return cls(attempt)
        return cls()

    def __bytes__(self) -> bytes:
        return etree.tostring(self._root.getroottree(), encoding="utf-8") + b"\n"

    def values(self, name: str) -> list[str]:
        """Returns the text of a property such as "dc:title", in each of its languages."""
        texts = []
        for description in self._graph:
            texts.append(description.get(_tag(name)))
            for element in description.iterfind(_tag(name)):
                texts += ["".join(item.itertext()) for item in element.iter(_tag("rdf:li"))] or [element.text]
        return [text.strip() for text in texts if text and text.strip()]

    def set_value(self, name: str, text: str | None) -> None:
        """Sets a simple property where it stands, be that an attribute or an element. None removes it."""
        for description in self._graph.iterfind(_tag("rdf:Description")):
            if text is None:
                description.attrib.pop(_tag(name), None)
                etree.strip_elements(description, _tag(name))
            elif _tag(name) in description.attrib:
                description.set(_tag(name), text)
                return
        if text is not None:
            self._property(name).text = text

    def keywords(self) -> list[Keyword]:
        """Returns the keywords of every program's field, less their bookkeeping."""
        found = [keyword for field in _SEPARATORS for _item, keyword in self._entries(field)]
        internal = {term for path in found if path[0] in _BOOKKEEPING and path[1:] for term in path}
        return distinct_keywords(keyword for keyword in found if keyword[0] not in internal)

    def add_keywords(self, keywords: Iterable[Keyword]) -> None:
        """Adds these and the other fields' keywords to every field, as a program reads only its own."""
        cleaned = (tuple(map(clean_text, keyword)) for keyword in keywords)
        merged = distinct_keywords([*self.keywords(), *(keyword for keyword in cleaned if keyword[-1])])
        self._add(_FLAT, [keyword[-1:] for keyword in merged])
        self._add(_LIGHTROOM, merged)
        self._add(_DIGIKAM, merged)

    def remove_keywords(self, keywords: Iterable[Keyword]) -> None:
        """Removes them from every field. A bare term goes from under any parent."""
        unwanted = set(map(path_key, keywords))
        entries = [(item, path_key(path)) for field in _SEPARATORS for item, path in self._entries(field)]
        kept_terms = {term for _item, key in entries if key[1:] and key not in unwanted for term in key}
        # The flat field repeats a keyword's last term, which goes unless another keyword has it too.
        repeats = {key[-1:] for key in unwanted if key[-1] not in kept_terms}
        for item, key in entries:
            if key in unwanted or key[-1:] in unwanted or key in repeats:
                item.getparent().remove(item)

    def is_unstamped_export(self) -> bool:
        """Tells whether an earlier release wrote it. Others that write digiKam's field name their toolkit."""
        return bool(self._items(_DIGIKAM)) and "{adobe:ns:meta/}xmptk" not in self._root.attrib

    def _items(self, field: str) -> list[etree._Element]:
        # Older Windows leaves the last slash off its namespace.
        tags = {_tag(field), _tag(field).replace("/}", "}")}
        return [item for found in self._graph.iter(*tags) for item in found.iter(_tag("rdf:li"))]

    def _texts(self, field: str) -> set[str]:
        return {clean_text(item.text or "") for item in self._items(field)}

    def _entries(self, field: str) -> list[tuple[etree._Element, Keyword]]:
        """Returns each list item of a keyword field, with the keyword that it holds."""
        flat, windows, lightroom = map(self._texts, (_FLAT, _WINDOWS, _LIGHTROOM))
        whole = {text.replace("|", _LOOK_ALIKES["|"]) for text in flat if "|" in text} & lightroom
        entries = []
        for item in self._items(field):
            text, separator = clean_text(item.text or ""), _SEPARATORS[field]
            if text in windows and not re.search(r"(^|/)[ -~]{0,2}(/|$)|^[A-Z]/", text):
                parts = text.split("/")  # Windows puts the whole path in both fields; "A/W 27" is none.
            elif field == _WINDOWS or (separator == "/" and text in flat):
                parts = [text]
            else:
                parts = [text] if text.replace("|", _LOOK_ALIKES["|"]) in whole else text.split(separator)
            names = (part.replace(_LOOK_ALIKES[separator], separator).strip() for part in parts)
            if keyword := tuple(filter(None, names)):
                entries.append((item, keyword))
        return entries

    def _add(self, field: str, keywords: list[Keyword]) -> None:
        separator = _SEPARATORS[field]
        present = {path_key(keyword) for _item, keyword in self._entries(field)}
        for keyword in keywords:
            if path_key(keyword) not in present:
                present.add(path_key(keyword))
                holder = self._property(field)
                if (items := holder.find(_tag("rdf:*"))) is None:
                    items = etree.SubElement(holder, _tag("rdf:Seq" if field == _DIGIKAM else "rdf:Bag"))
                escaped = (part.replace(separator, _LOOK_ALIKES[separator]) for part in keyword)
                text = keyword[0] if field == _FLAT else separator.join(escaped)
                etree.SubElement(items, _tag("rdf:li")).text = text

    def _property(self, name: str) -> etree._Element:
        """Returns the property's element, which is added if need be."""
        if (found := self._graph.find(f"rdf:Description/{name}", _NAMESPACES)) is not None:
            return found
        if (description := self._graph.find(_tag("rdf:Description"))) is None:
            description = etree.SubElement(self._graph, _tag("rdf:Description"), {_tag("rdf:about"): ""})
        prefix = name.partition(":")[0]
        return etree.SubElement(description, _tag(name), nsmap={prefix: _NAMESPACES[prefix]})


def _tag(name: str) -> str:
    prefix, _colon, local = name.partition(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"
