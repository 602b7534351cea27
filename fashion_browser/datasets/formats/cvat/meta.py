"""A CVAT file's list of labels, without which CVAT can't import its shapes."""

from collections import defaultdict

from lxml import etree

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.reading.files import Element, add, attribute_value, child
from fashion_browser.datasets.tables import printable
from fashion_browser.datasets.values import label_key


def blank_document(dataset: Dataset) -> Element:
    root = etree.Element("annotations")
    add(root, "version", "1.1")
    task = add(add(root, "meta"), "task")
    for tag, text in {
        "name": dataset.name,
        "size": len(dataset.photos),
        "mode": "annotation",
        "labels": None,
    }.items():
        add(task, tag, text)
    return root


def declare_labels(root: Element, dataset: Dataset) -> None:
    """Adds the labels, attributes and values that the list lacks."""
    if (labels := root.find("meta//labels")) is None:
        return
    types = dict.fromkeys(map(printable, dataset.schema.categories), "any")
    values: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    spelled = {label_key(label.findtext("name") or ""): label for label in labels.iterfind("label")}
    for shape in root.iterfind("image/*[@label]"):
        types.setdefault(shape.get("label"), "points" if shape.tag == "points" else "any")
        for each in shape.iterfind("attribute"):
            values[shape.get("label"), each.get("name", "")][(each.text or "").strip()] = None
    for name, shape_type in types.items():
        if label_key(name) not in spelled:
            spelled[label_key(name)] = add(labels, "label")
            for tag, text in {"name": name, "type": shape_type, "attributes": None}.items():
                add(spelled[label_key(name)], tag, text)
    for (label, name), used in values.items():
        _declare_attribute(child(spelled[label_key(label)], "attributes"), name, list(used))


def _declare_attribute(attributes: Element, name: str, used: list[str]) -> None:
    attribute = next((each for each in attributes if each.findtext("name") == name), None)
    if attribute is None:
        checkbox = any(isinstance(attribute_value(text), bool) for text in used)
        attribute, default = add(attributes, "attribute"), "false" if checkbox else "__undefined__"
        fields = {"name": name, "mutable": "False", "input_type": "checkbox" if checkbox else "select"}
        for tag, text in (fields | {"default_value": default, "values": default}).items():
            add(attribute, tag, text)
    if attribute.findtext("input_type") in ("select", "radio"):
        listed = child(attribute, "values")
        listed.text = "\n".join(dict.fromkeys([*(listed.text or "").split("\n"), *used]))
