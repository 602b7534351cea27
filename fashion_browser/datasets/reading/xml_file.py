"""XML label files, in which nothing is fetched or expanded."""

import re
from pathlib import Path
from typing import TypeAlias

from lxml import etree

from fashion_browser.datasets.problems import RowError
from fashion_browser.datasets.reading.text import read_text
from fashion_browser.datasets.tables import printable
from fashion_browser.translation import _

Element: TypeAlias = etree._Element
SAFELY = {"resolve_entities": False, "no_network": True}


def read_xml(path: Path) -> Element:
    """The text decides the encoding: editors save in their own, whatever the declaration says."""
    text = re.sub(r"^(\s*)<\?xml[^>]*\?>", r"\1", read_text(path))
    try:
        return etree.fromstring(text.encode(), etree.XMLParser(remove_comments=False, **SAFELY))
    except etree.XMLSyntaxError as error:
        raise RowError(_("It is not valid XML ({error})").format(error=error.msg)) from error


def add(parent: Element, tag: str, text: object = None, /, **attributes: object) -> Element:
    child = etree.SubElement(parent, tag, {name: printable(str(value)) for name, value in attributes.items()})
    child.text = None if text is None else printable(str(text))
    return child


def child(parent: Element, tag: str) -> Element:
    """Adds it if there is none."""
    found = parent.find(tag)
    return add(parent, tag) if found is None else found


def remove(element: Element) -> None:
    if (parent := element.getparent()) is not None:
        parent.remove(element)


def xml_text(root: Element) -> str:
    """Indented as it was."""
    etree.indent(root, (root.text or "").strip("\r\n") or "  " if (root.text or " ").isspace() else "  ")
    return '<?xml version="1.0" encoding="utf-8"?>\n' + etree.tostring(root, encoding="unicode")


def attribute_value(text: str | None) -> bool | float | str:
    """CVAT's attributes are all text: a checkbox's, a number's or a choice's."""
    text = (text or "").strip()
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return float(text)
    return {"true": True, "false": False}.get(text.lower(), text)
