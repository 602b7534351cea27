"""Reads and edits the XML of label files, and the attributes that CVAT writes there."""

import re
from pathlib import Path
from typing import TypeAlias

from lxml import etree

from fashion_browser.datasets.builder import CVAT_FIELDS, is_label
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.labels import FLAG_GROUP, answer_of
from fashion_browser.datasets.source import read_text
from fashion_browser.datasets.values import RowError, is_blank
from fashion_browser.tables import printable
from fashion_browser.translation import _

Element: TypeAlias = etree._Element
SAFELY = {"resolve_entities": False, "no_network": True}


def read(path: Path) -> Element:
    """Reads XML, fetching and expanding nothing. Its declared encoding is ignored, as editors do."""
    text = re.sub(r"^(\s*)<\?xml[^>]*\?>", r"\1", read_text(path))
    try:
        return etree.fromstring(text.encode(), etree.XMLParser(remove_comments=False, **SAFELY))
    except etree.XMLSyntaxError as error:
        raise RowError(_("It is not valid XML ({error})", error=error.msg)) from error


def add(parent: Element, tag: str, text: object = None, /, **attributes: object) -> Element:
    child = etree.SubElement(parent, tag, {name: printable(str(value)) for name, value in attributes.items()})
    child.text = None if text is None else printable(str(text))
    return child


def add_record(parent: Element, tag: str, /, **fields: object) -> Element:
    """Adds an element that has a child for each field."""
    record = add(parent, tag)
    for name, text in fields.items():
        add(record, name, text)
    return record


def child(parent: Element, tag: str) -> Element:
    """Returns the child with this tag, which is added if there is none."""
    found = parent.find(tag)
    return add(parent, tag) if found is None else found


def remove(*elements: Element) -> None:
    for element in elements:
        if (parent := element.getparent()) is not None:
            parent.remove(element)


def to_text(root: Element) -> str:
    """Returns the document as text, indented as it was."""
    etree.indent(root, (root.text or "").strip("\r\n") or "  " if (root.text or " ").isspace() else "  ")
    return '<?xml version="1.0" encoding="utf-8"?>\n' + etree.tostring(root, encoding="unicode")


def attribute_value(text: str | None) -> bool | float | str:
    """Returns the checkbox, number or choice that one of CVAT's attributes holds as text."""
    text = (text or "").strip()
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return float(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def attribute_texts(dataset: Dataset, row: int, index: int) -> dict[str, str]:
    """Returns a row's labels in one group as CVAT's attributes: a choice, or else checkboxes."""
    group, answer = dataset.schema.groups[index], answer_of(dataset, row, index)
    if answer is None:
        return {}
    if group.exclusive and len(answer.present) == 1 and not answer.unknown:
        value = answer.present[0]
        if attribute_value(value) == value and not is_blank(value):
            return {group.name: value}
    words = dict.fromkeys(answer.present, "true") | dict.fromkeys(answer.unknown, "__undefined__")
    if group.name == FLAG_GROUP:
        words = dict.fromkeys(group.values, "false") | words
    misread = any(":" in name or name in CVAT_FIELDS for name in words)
    plain = group.name == FLAG_GROUP and not answer.unknown and not misread
    words = words or {group.values[0]: "false"}
    return {name if plain else f"{group.name}:{name}": word for name, word in words.items()}


def group_of(name: str, text: str) -> str:
    """Returns the group that one of CVAT's attributes is read into, if any."""
    value, (group, _colon, flag) = attribute_value(text), name.partition(":")
    if not is_label(name, value):
        return ""
    if flag.strip() and (isinstance(value, bool) or value == "__undefined__"):
        return group
    return FLAG_GROUP if isinstance(value, bool) else name
